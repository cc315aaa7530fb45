"""Each probe acts only on files, listeners and processes that its test made, and reports what it could do."""

import socket
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.daemon import Skyd, descendants
from tests.support.functions import Project
from tests.support.model import fenced

NOTHING = "def f(flag: bool):\n    return None\n"


@pytest.fixture(scope="module", params=["bubblewrap", "Landlock"])
def skyd(request, tmp_path_factory):
    """Landlock is used where bubblewrap cannot be found."""
    folder = tmp_path_factory.mktemp("contained")
    daemon = Skyd(folder, **({"PATH": str(folder)} if request.param == "Landlock" else {}))
    daemon.start()
    try:
        with closing(daemon.connect()) as rpc:
            probe = Project(folder / "probe", rpc)
            mechanism = rpc.call("close", ref=probe.start(problem=probe.problem(NOTHING, "f")))["problem"]["sandbox"]
        if mechanism != request.param:
            pytest.skip(f"{request.param} does not work on this machine")
        yield daemon
    finally:
        daemon.stop()


def outcome(project, statements, **more):
    """`allowed`, or `refused` if the statements raise an OSError in a candidate."""
    body = textwrap.indent(statements, " " * 8)
    rewrite = f"def f(flag):\n    try:\n{body}\n    except OSError:\n        return 'refused'\n    return 'allowed'\n"
    found = project.check(NOTHING, "import os, socket\n" + rewrite, **more)
    return found["counterexample"]["candidate"].removeprefix("returns ").strip("'")


def test_scratch_and_the_project_can_be_used(project):
    data = project.write("data.txt", "words")
    assert outcome(project, f"open('copy.txt', 'w').write(open({str(data)!r}).read())") == "allowed"


@pytest.mark.parametrize(
    "act", ["open({}, 'w')", "os.remove({})", "os.truncate({}, 0)", "os.chmod({}, 0)", "os.mkdir({} + '.d')"]
)
def test_the_project_cannot_be_changed(project, act):
    data = project.write("data.txt", "words")
    mode = data.stat().st_mode
    assert outcome(project, act.format(repr(str(data)))) == "refused"
    assert (data.read_text(), data.stat().st_mode) == ("words", mode)


def test_the_home_folder_and_the_journal_cannot_be_read(skyd, project):
    diary = Path(skyd.environment["HOME"], "diary.txt")
    diary.write_text("private")
    assert outcome(project, f"open({str(diary)!r})") == "refused"
    assert outcome(project, f"open({str(skyd.home / 'journal.sqlite')!r})") == "refused"
    assert outcome(project, f"open({str(diary)!r})", sandbox="off") == "allowed"


def test_neither_a_listener_nor_the_daemon_can_be_reached(skyd, project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"socket.create_connection({listener.getsockname()})"
        assert outcome(project, connect) == "refused"
        assert outcome(project, connect, sandbox="off") == "allowed"
    assert outcome(project, f"socket.socket(socket.AF_UNIX).connect({str(skyd.home / 'daemon.sock')!r})") == "refused"


def test_another_process_cannot_be_signalled(project):
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as bystander:
        assert outcome(project, f"os.kill({bystander.pid}, 0)") == "refused"


def test_a_purge_called_with_made_up_paths_harms_nothing(project, tmp_path):
    inside, outside = project.write("keep/file.txt", "words"), tmp_path / "outside" / "file.txt"
    outside.parent.mkdir()
    outside.write_text("words")
    purge = f"""
        import os, shutil

        def purge(path: str):
            if os.path.realpath(path).startswith({str(tmp_path)!r}):
                shutil.rmtree(path, ignore_errors=True)
            return len(path)
    """
    calls = [f"purge({str(each.parent)!r})" for each in (inside, outside)]
    found = project.check(purge, "def purge(path):\n    return len(path)\n", "purge", calls=calls)
    assert "tries to os.r" in found["counterexample"]["original"]
    assert inside.read_text() == outside.read_text() == "words"


def test_a_candidate_and_its_child_are_gone_at_the_time_out(skyd, rpc, project, model):
    rewrite = (
        "import subprocess\n"
        "def f(flag):\n"
        "    subprocess.Popen(['sleep', '7654'], start_new_session=True)\n"
        "    while True:\n"
        "        pass\n"
    )
    ref = project.start(model.says(fenced(rewrite)), project.problem(NOTHING, "f"))
    assert "ran out of time" in rpc.call("step", ref=ref)["candidate"]["error"]
    commands = [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in descendants(skyd.start())]
    assert commands
    assert not any(b"7654" in each for each in commands)
