"""What an evaluator starts ends with its runner, however that ends."""

import os
import signal
from contextlib import closing

import pytest

from tests.support.daemon import command_line, descendants, wait_for_exit
from tests.support.programs import evaluator_problem

pytestmark = pytest.mark.slow

DETACHING = """
import subprocess, time

def evaluate(path):
    if "detach" in open(path).read():
        child = subprocess.Popen(["/bin/sleep", "600"], start_new_session=True, env={{}}, cwd="/")
        with open({fifo!r}, "w") as told:
            told.write(str(child.pid))
        time.sleep(600)
    return {{"combined_score": 1}}
"""


@pytest.mark.parametrize("with_daemon", [False, True])
def test_a_detached_child_does_not_outlive_a_killed_runner(own_skyd, tmp_path, with_daemon):
    fifo, daemon = tmp_path / "fifo", own_skyd.start()
    os.mkfifo(fifo)
    problem = evaluator_problem(tmp_path, DETACHING.format(fifo=str(fifo)), "x", host={"sandbox": "off"})
    with closing(own_skyd.connect()) as rpc:
        ref = rpc.call("start", problem=problem, budget={"evaluations": 5}, stepped=True, tied=True)["ref"]
        rpc.request("run", ref=ref, action={"operator": "inject", "source": "detach"})
        child = int(fifo.read_text())
        runner = next(each for each in descendants(daemon) if "skyd_runner" in command_line(each))
        os.kill(runner, signal.SIGSTOP)
        if with_daemon:
            own_skyd.kill()
        os.kill(runner, signal.SIGKILL)
        own_skyd.start()
        wait_for_exit(child)
