"""On a machine with neither bubblewrap nor Landlock, nothing runs until the user agrees."""

import os
import pty
import socket
import subprocess
import sys

import pytest

from skyd import Climber, Problem, run_discovery
from skyd_protocol.errors import Uncontained
from tests.support.daemon import Skyd
from tests.support.programs import EVALUATOR, scoring, write
from tests.support.viewer import viewing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]

WITHOUT_LANDLOCK = """
import runpy
from skyd_daemon.runner.sandbox import landlock
landlock.version = lambda: 0
runpy.run_module("skyd_daemon", run_name="__main__")
"""
RUN = ("run", "seed.py", "evaluator.py", "-i", 1)


@pytest.fixture(scope="module")
def skyd(tmp_path_factory):
    """It has one search already, which had a sandbox until the machine lost it."""
    folder = tmp_path_factory.mktemp("bare")
    bare = Skyd(folder)
    write("evaluator.py", EVALUATOR, folder), write("seed.py", scoring(0.5), folder)
    bare.earlier = bare.json(*RUN, cwd=folder)["ref"]
    bare.stop()
    with bare.spawn("-c", WITHOUT_LANDLOCK, bare.home, command=[sys.executable], env={"PATH": str(folder)}) as daemon:
        try:
            while not (bare.home / "daemon.sock").exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    daemon.wait(0.01)
            yield bare
        finally:
            daemon.terminate()


@pytest.fixture
def trace(script, tmp_path):
    """A file that the seed leaves if it is run."""
    write("evaluator.py", EVALUATOR)
    write("seed.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{scoring(0.5)}")
    return tmp_path / "ran"


def answered(skyd, answer, *arguments):
    """The exit status of a command that is given this answer on a terminal."""
    ours, theirs = pty.openpty()
    with skyd.spawn(*arguments, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE) as process:
        os.write(ours, f"{answer}\n".encode())
        assert "anyway? [y/N]" in process.stderr.read()
    os.close(ours), os.close(theirs)
    return process.returncode


def test_off_a_terminal_run_and_check_need_the_flag(skyd, trace):
    for command in (RUN, ("check", "seed.py", "evaluator.py")):
        assert "--sandbox off" in skyd.run(*command, status=1).stderr
    assert not trace.exists()
    assert skyd.json(*RUN, "--sandbox", "off")["problem"]["sandbox"] == "none"
    assert trace.exists()


@pytest.mark.parametrize(("answer", "status"), [("n", 1), ("y", 0)])
def test_on_a_terminal_run_asks(skyd, trace, answer, status):
    assert answered(skyd, answer, *RUN) == status
    assert trace.exists() == (answer == "y")


def test_the_sdk_raises_unless_told_to_go_without(trace):
    with pytest.raises(Uncontained, match='sandbox="off"'):
        run_discovery("evaluator.py", "seed.py", iterations=1)
    with pytest.raises(Uncontained):
        Climber().search(Problem("circle-packing"))
    assert not trace.exists()
    assert run_discovery("evaluator.py", "seed.py", iterations=1, sandbox="off").initial_score == 0.5


def test_an_agents_command_needs_a_sandbox_here_though_the_problem_is_on_a_cluster(skyd, trace):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cluster = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        assert "--sandbox off" in skyd.run(*RUN, "--cluster", cluster, "--agent-command", "true", status=1).stderr


def test_resuming_needs_agreement_each_time(skyd):
    resume = ("resume", skyd.earlier, "-i", 1)
    assert skyd.json(*resume, "--sandbox", "off")["problem"]["sandbox"] == "none"
    assert "--sandbox off" in skyd.run(*resume, status=1).stderr
    assert answered(skyd, "y", *resume) == 0
    config = write("config.toml", 'sandbox = "off"', skyd.home)
    try:
        assert skyd.json(*resume)["state"] == "done"
    finally:
        config.unlink()


async def test_the_viewer_asks_before_it_resumes(skyd, rpc):
    before = rpc.call("openSearch", ref=skyd.earlier)["spend"]["evaluations"]
    async with viewing(skyd.earlier) as viewer:
        await viewer.answer("p", "1")
        await viewer.sees("There is no sandbox")
        await viewer.press("y")
        await viewer.sees(f"{before + 1} evaluations")
