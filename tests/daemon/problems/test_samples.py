"""What is made of py-spy's samples."""

from skyd_daemon.runner.workload.sampler import Frame, with_lost_callers

NAMES = ["importing", "main", "report", "encode", "items", "shutdown"]
FRAMES = [Frame("job.py", 1, name) for name in NAMES]


def mended(*stacks):
    samples = [[NAMES.index(name) for name in stack.split()] for stack in stacks]
    return [" ".join(NAMES[index] for index in stack) for stack in with_lost_callers(samples, FRAMES)]


def test_a_generator_that_has_lost_its_callers_gets_those_of_the_sample_before():
    stacks = mended("items", "main report encode", "items", "encode items", "main")

    assert stacks[1:] == ["main report encode", "main report encode items", "main report encode items", "main"]


def test_what_runs_before_and_after_the_program_is_not_charged_to_it():
    stacks = ["importing", "main report", "main", "shutdown"]

    assert mended(*stacks) == stacks
