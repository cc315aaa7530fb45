"""`--workload`: a search on a whole command, and a command as the source of a function's or a change's calls."""

import subprocess
import sys

import pytest

from skyd_daemon.runner.sandbox import landlock
from tests.support.functions import FAST, SLOW
from tests.support.model import fenced
from tests.support.repositories import change, commit, git
from tests.support.workloads import COMMAND, JOB, write_job

pytestmark = pytest.mark.slow

UNORDERED = "def unique(items):\n    return list(set(items))\n"


def test_a_search_repairs_a_wrong_step_survives_a_kill_and_ends_in_one_patch(own_skyd, project, model):
    folder = write_job(project)
    model.says(lambda number, _: fenced(FAST if number > 1 else UNORDERED))
    flags = ("--model", "scripted", "--api-base", model.url, "--evaluations", 2, "--detach")
    ref = own_skyd.json("evolve", "--workload", COMMAND, *flags, cwd=folder)["ref"]
    with own_skyd.spawn("attach", ref, "--json") as watching:
        next(line for line in watching.stdout if '"candidateScored"' in line and "c001" in line)
        watching.kill()
    own_skyd.kill()
    own_skyd.run("attach", ref)

    summary = own_skyd.json("status", ref)
    wrong = own_skyd.json("show", ref, "c001")["candidate"]["judgement"]
    assert wrong["verdict"] == "different"
    assert wrong["reproducer"]
    assert [row["target"] for row in summary["changes"]] == ["slow.py::unique"]
    assert summary["speedup"] > 1
    assert summary["remains"]
    assert "in line 1 of standard output" in summary["selected"]["judgement"]["notes"][0]
    assert (folder / "slow.py").read_text() == SLOW

    assert "+++ b/slow.py" in own_skyd.run("export", ref, cwd=folder).stdout
    project.write("slow.py", SLOW + "    pass\n")
    assert "has been edited" in own_skyd.run("accept", ref, status=1).stderr
    project.write("slow.py", SLOW)
    assert "job.py goes from" in own_skyd.run("accept", ref).stdout
    assert (folder / "slow.py").read_text() == FAST


def test_a_change_that_only_the_commands_output_shows_is_different(skyd, project):
    folder = write_job(project)
    commit(project, {})
    change(project, {"job.py": JOB.replace("{len(kept)} kept", "{len(kept) + 1} kept")})
    result = skyd.json("check", "--base", "HEAD", "--workload", COMMAND, cwd=folder, status=1)
    assert result["verdict"] == "different"
    assert "'8001 kept in" in result["counterexample"]["candidate"]

    def run_reproducer():
        return subprocess.run([sys.executable, "-c", result["reproducer"]], cwd=folder, env=skyd.environment).returncode

    assert run_reproducer() != 0
    git(folder, "checkout", "job.py")
    assert run_reproducer() == 0


def test_a_changed_file_that_only_the_shell_reads_is_in_place_on_each_side(skyd, project):
    folder = write_job(project)
    project.write("job.sh", "python job.py\necho 1 > count.txt\n")
    (folder / "job.sh").chmod(0o755)
    commit(project, {})
    change(project, {"job.sh": "python job.py\necho 2 > count.txt\n"})
    result = skyd.json("check", "--base", "HEAD", "--workload", "./job.sh", cwd=folder, status=1)
    assert (result["verdict"], result["counterexample"]["candidate"]) == ("different", "has '2' in line 1 of count.txt")


def test_a_gain_that_has_only_moved_into_the_import_makes_the_command_slower(skyd, project):
    folder = write_job(project)
    project.write("job.py", "from slow import unique\nprint(len(unique(list(range(1000)))))\n")
    commit(project, {})
    costly = (
        "_COSTLY = sum(range(60_000_000))\n\ndef unique(items):\n    return _COSTLY and list(dict.fromkeys(items))\n"
    )
    change(project, {"slow.py": costly})
    result = skyd.json("check", "--base", "HEAD", "--workload", COMMAND, cwd=folder, status=1)
    assert (result["verdict"], result["timing"]["workload"]) == ("slower", "whole runs of job.py")


@pytest.mark.sandbox
@pytest.mark.skipif(landlock.version() < landlock.MOVING_VERSION, reason="It needs Landlock.")
def test_a_command_that_gets_past_the_copy_to_the_project_itself_is_refused(skyd, project):
    folder = write_job(project)
    project.write("job.sh", f"python {folder}/job.py\n")
    assert f"runs {folder}/job.py itself" in skyd.run("profile", "sh job.sh", cwd=folder, status=1).stderr


@pytest.mark.parametrize(("command", "word"), [("PYTHONPATH=. python job.py", "own"), ("python job.py", "none")])
def test_a_sitecustomize_of_the_projects_runs_where_it_would_by_hand(skyd, project, command, word):
    project.write("sitecustomize.py", "import os\nos.environ['WORD'] = 'own'\n")
    project.write("job.py", "import os\nraise SystemExit(os.environ.get('WORD', 'none'))\n")
    assert f"status 1: {word}." in skyd.run("profile", command, cwd=project.folder, status=1).stderr


def test_a_script_that_the_base_lacks_is_no_part_of_the_change(skyd, project):
    folder = write_job(project)
    commit(project, {})
    project.write("new_job.py", JOB)
    change(project, {"slow.py": FAST})
    result = skyd.json("check", "--base", "HEAD", "--workload", "python new_job.py", cwd=folder)
    assert [(row["target"], row["verdict"]) for row in result["changes"]] == [("slow.py::unique", "faster")]


def test_the_workloads_calls_alone_are_timed_however_small(skyd, project):
    folder = write_job(project)
    project.write("job.py", "from slow import unique\nprint([unique([number, 1]) for number in range(7)])\n")
    project.write("fast.py", FAST)
    with skyd.spawn("check", "slow.py::unique", "--against", "fast.py", "--workload", COMMAND, cwd=folder) as check:
        output = check.communicate()[0]
    assert "on the 7 real calls" in output
    assert "job.py has the same exit status, output and written files" in output

    project.write("job.py", "print(1)\n")
    refusal = skyd.run("evolve", "slow.py::unique", "--workload", COMMAND, cwd=folder, status=1)
    assert "job.py never calls unique" in refusal.stderr


def test_an_executable_script_may_set_its_own_path_and_log_its_line_numbers(skyd, project):
    script = (
        "#!/usr/bin/env python\nimport logging, os\nlogging.basicConfig(format='%(module)s:%(lineno)d %(message)s')\n"
        "def double(number: int):\n    return number + number\nlogging.error(double(int(os.environ['NUMBER'])))\n"
    )
    project.write("job.py", script)
    (project.folder / "job.py").chmod(0o755)
    commit(project, {})
    change(
        project,
        {"job.py": script.replace("    return number + number", "    twice = number + number\n    return twice")},
    )
    flags = ("--workload", "PYTHONPATH=. ./job.py", "--setup", "import os; os.environ['NUMBER'] = '4'", "--json")
    with skyd.spawn("check", "--base", "HEAD", *flags, cwd=project.folder) as check:
        assert "job.py has the same exit status, output and written files" in check.communicate()[0]


def test_a_command_that_reads_the_projects_source_is_compared_without_the_profiles_counters(skyd, project, model):
    folder = write_job(project)
    project.write("job.py", JOB + "print(*open('slow.py').read().split(), sep='\\n')\n")
    model.says("Nothing.")
    ref = skyd.json("evolve", "--workload", COMMAND, *model.flags, "--evaluations", 1, "--detach", cwd=folder)["ref"]
    skyd.run("stop", ref)
    assert skyd.json("status", ref)["remains"]
