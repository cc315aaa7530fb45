"""A solution that runs in a fork of a warm interpreter must end just as it would in a new one."""

import pytest

from tests.support.programs import answering, folder_problem, injected

SETTINGS = {"budget": {"evaluations": 99}, "stepped": True}
WRITE = "open('answer', 'w').write('7')"
SOLUTIONS = [
    "file = open('answer', 'w'); file.write('7')",
    "import os; os.close(0); file = open('answer', 'w'); file.write('7')",
    f"class Saver:\n    def __del__(self, open=open):\n        {WRITE}\nsaver = Saver()",
    f"def saving(open=open):\n    try:\n        yield\n    finally:\n        {WRITE}\nnext(held := saving())",
    f"import atexit; atexit.register(lambda: {WRITE})",
    f"import threading; threading.Timer(0.05, lambda: {WRITE}).start()",
    f"import os; {WRITE}; os._exit(0)",
    f"import os; {WRITE}; os.closerange(0, 100)",
    "import os; os.execvp('sh', ['sh', '-c', 'printf 7 > answer'])",
    f"import ctypes; {WRITE}; ctypes.CDLL(None).puts(b'from C')",
    f"import sys; {WRITE}; print(__name__, __file__ == sys.argv[0], sys.path[0] + '/', sys.stdin.read())",
    f"import multiprocessing as m\ndef f():\n    {WRITE}\nif __name__ == '__main__':\n"
    "    m.get_context('spawn').Process(target=f).start()",
    "def f():\n    1 / 0\nf()",
    "x = (",
    "raise SystemExit(3)",
    "raise SystemExit('no good')",
    "raise SystemExit('')",
    "import os; os.kill(os.getpid(), 15)",
]


def outcomes(rpc, folder, manifest):
    scorer = "import os, random\nopen(os.environ['HILLCLIMB_RESULT'], 'w').write(open('answer').read() + random.DIGIT)"
    path = folder_problem(manifest, str(folder), score_py=scorer, random_py="DIGIT = '0'")
    ref = rpc.call("start", problem={"kind": "folder", "path": path, "seed": answering(1)}, **SETTINGS)
    for source in SOLUTIONS:
        found = injected(rpc, ref["ref"], source)["candidate"]
        printed = rpc.call("source", ref=ref["ref"], candidateId=found["candidateId"])["artifacts"]
        yield found["valScore"], found["error"], printed


@pytest.mark.sandbox
@pytest.mark.slow
def test_a_script_ends_as_it_does_in_an_interpreter_of_its_own(rpc, tmp_path):
    """The scorer has a module of its own beside it, with the name of one that the runner has loaded."""
    forked = list(outcomes(rpc, tmp_path / "forked", ""))
    assert forked == list(outcomes(rpc, tmp_path / "started", 'run: ["{python}", "-B", "{solution}"]\n'))
    assert [score for score, *_ in forked] == [70] * 12 + [None] * 6
