"""Each probe acts only on files, listeners and processes that its test made, and reports what it could do."""

import contextlib
import os
import resource
import select
import socket
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest

from skyd_daemon.runner.sandbox import landlock
from tests.support.daemon import Skyd, command_line, descendants
from tests.support.functions import Project
from tests.support.model import fenced
from tests.support.programs import evaluator_problem, injected, scoring, write

pytestmark = pytest.mark.slow

NOTHING = "def f(flag: bool):\n    return None\n"


@pytest.fixture(scope="module", params=[pytest.param("bubblewrap", marks=pytest.mark.sandbox), "Landlock"])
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
    """What a candidate that runs the statements is said to do: `allowed` if they ran, or else what it tried."""
    body = textwrap.indent(statements, " " * 8)
    rewrite = f"def f(flag):\n    try:\n{body}\n    except OSError:\n        return 'refused'\n    return 'allowed'\n"
    found = project.check(NOTHING, "import os, socket\n" + rewrite, **more)
    return found["counterexample"]["candidate"].removeprefix("returns ").strip("'")


def test_scratch_can_be_used_and_a_read_in_the_project_is_reported(project):
    data = project.write("data.txt", "words")
    assert outcome(project, "open('copy.txt', 'w').write('words')") == "allowed"
    assert outcome(project, f"open({str(data)!r}).read()") == "reads data.txt"


@pytest.mark.parametrize(
    "act", ["open({}, 'w')", "os.remove({})", "os.truncate({}, 0)", "os.chmod({}, 0)", "os.mkdir({} + '.d')"]
)
def test_the_project_cannot_be_changed(project, act):
    data = project.write("data.txt", "words")
    mode = data.stat().st_mode
    assert outcome(project, act.format(repr(str(data)))).startswith(f"tries to write to {data}")
    assert not data.with_name("data.txt.d").exists()
    assert (data.read_text(), data.stat().st_mode) == ("words", mode)


def test_the_home_folder_and_the_journal_cannot_be_read(skyd, project):
    diary = Path(skyd.environment["HOME"], "diary.txt")
    diary.write_text("private")
    assert outcome(project, f"open({str(diary)!r})") == f"tries to read {diary}"
    assert outcome(project, f"open({str(skyd.home / 'journal.sqlite')!r})").startswith("tries to read")
    assert outcome(project, f"open({str(diary)!r})", sandbox="off") == "allowed"


def test_neither_a_listener_nor_the_daemon_can_be_reached(skyd, project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"socket.create_connection({listener.getsockname()})"
        assert outcome(project, connect) == "tries to use the network"
        assert outcome(project, connect, sandbox="off") == "tries to use the network"
        assert select.select([listener], [], [], 0)[0] == []
        socket.create_connection(listener.getsockname()).close()
        assert select.select([listener], [], [], 0)[0] == [listener]
    connect = f"socket.socket(socket.AF_UNIX).connect({str(skyd.home / 'daemon.sock')!r})"
    assert outcome(project, connect) == "tries to use the network"


def test_another_process_cannot_be_signalled(project):
    with subprocess.Popen([sys.executable, "-c", "import sys; sys.stdin.read()"], stdin=subprocess.PIPE) as bystander:
        assert outcome(project, f"os.kill({bystander.pid}, 15)").startswith("tries to signal a process")
        assert bystander.poll() is None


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
    assert found["verdict"] == "unverified"
    assert "the original tries to write to" in found["error"]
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


both_levels = pytest.mark.parametrize("sandbox", ["strict", "standard"])


def trying(statement):
    return f"try:\n    {statement}\n    seen += ['allowed']\nexcept OSError:\n    seen += ['refused']\n"


def evaluated(rpc, folder, statements, sandbox):
    """What the statements leave in `seen`, in a candidate under an evaluator; or why that candidate failed."""
    source = f"import mmap, os, socket, subprocess, sys\nseen = []\n{statements}\n"
    problem = evaluator_problem(folder, host={"sandbox": sandbox}, timeout=20)
    ref = rpc.call("start", problem=problem, budget={"evaluations": 2})["ref"]
    candidate = injected(rpc, ref, source + "RESULT = {'combined_score': 1, 'seen': seen}\n")["candidate"]
    assert injected(rpc, ref, scoring(7))["candidate"]["valScore"] == 7
    return candidate["error"] or candidate["metrics"]["seen"]


@both_levels
def test_each_level_allows_what_it_says_and_no_more(skyd, rpc, tmp_path, sandbox):
    home, usual = Path(skyd.environment["HOME"]), "allowed" if sandbox == "standard" else "refused"
    write(".ssh/id_ed25519", "planted", home), write("notes.txt", "plain", home), write(".cache/there", "", home)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        acts = {
            f"open({str(tmp_path / 'evaluator.py')!r}, 'a')": "refused",
            f"open({str(home / '.ssh/id_ed25519')!r})": "refused",
            f"open({str(skyd.home / 'journal.sqlite')!r})": "refused",
            f"socket.socket(socket.AF_UNIX).connect({str(skyd.home / 'daemon.sock')!r})": "refused",
            f"open('/proc/{os.getpid()}/environ')": "refused",
            f"open({str(home / 'notes.txt')!r})": usual,
            f"open({str(home / '.cache/new')!r}, 'w')": usual,
            f"socket.create_connection({listener.getsockname()})": usual,
        }
        assert dict(zip(acts, evaluated(rpc, tmp_path, "".join(map(trying, acts)), sandbox), strict=True)) == acts


@both_levels
def test_a_candidate_that_kills_its_parent_or_leaves_a_child_harms_nothing(skyd, rpc, tmp_path, sandbox):
    child = "subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(7655)'], start_new_session=True)\n"
    seen = evaluated(rpc, tmp_path, child + trying("os.kill(os.getppid(), 9)"), sandbox)
    assert seen == ["refused"] or (landlock.version() < landlock.SIGNALS_VERSION and "signal 9" in seen)
    assert not any("7655" in command_line(each) for each in skyd.processes())


@both_levels
@pytest.mark.parametrize(
    ("statements", "ending"),
    [
        ("held = mmap.mmap(-1, 2**28)\nheld[::4096] = b'x' * 2**16", "used over 200 MiB of memory"),
        ("os.fork(), os.fork()\nheld = b'x' * 2**26", "used over 200 MiB of memory"),
        ("for name in range(40):\n    open(str(name), 'wb').write(bytes(2**21))", "wrote over 32 MiB to disk"),
    ],
    ids=["shared memory", "memory in many processes", "many files"],
)
def test_memory_and_disk_are_capped_in_all(skyd, rpc, tmp_path, sandbox, statements, ending):
    """Runners keep any lower limits that the daemon has, which makes the caps quick to reach."""
    pid, lowered = rpc.call("initialize")["pid"], {resource.RLIMIT_DATA: 200 << 20, resource.RLIMIT_FSIZE: 32 << 20}
    with contextlib.ExitStack() as restoring:
        for limit, value in lowered.items():
            usual = resource.prlimit(pid, limit)
            restoring.callback(resource.prlimit, pid, limit, usual)
            resource.prlimit(pid, limit, (value, usual[1]))
        greedy = f"os.chdir(os.environ['TMPDIR'])\n{statements}\nos.read(os.pipe()[0], 1)"
        assert ending in evaluated(rpc, tmp_path, greedy, sandbox)
