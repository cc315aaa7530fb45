"""`--env`, `--setup` and `--allow-connect`, from the first check to long after the daemon has gone."""

import json
import select
import socket
import subprocess
import sys

import pytest

from skyd._requests import function, function_env, settings
from skyd_protocol.specs import VariableSource
from tests.support.applications import WITH_VAT, write_shop
from tests.support.functions import FAST, SLOW
from tests.support.model import Reply, fenced
from tests.support.wire import RpcError

TOKEN = "tok-4f9a81c7e2"
NEEDY = (
    "import builtins, os\n"
    "SETTINGS = (os.environ['REGION'], os.environ['SHOP'], builtins.SETUPS)\n"
    "assert SETTINGS[0] == 'eu' and SETTINGS[1].startswith('tok-') and SETTINGS[2] == 1\n" + SLOW
)
SETUP = "import builtins; builtins.SETUPS = getattr(builtins, 'SETUPS', 0) + 1"


def exported_test_run(project, name, **variables):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:django", name]
    return subprocess.run(command, cwd=project.folder, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("setting", "flags", "message"),
    [
        ('allow-connect = "localhost:5432"', [], "sets allow-connect, which a project may not"),
        ('env = ["REGION"]', [], "passes on your variable REGION"),
        ('env = { LD_PRELOAD = "./evil.so" }', [], "sets the variable LD_PRELOAD, which a project may not"),
        ('env = "PYTHONPATH=."', [], "sets the variable PYTHONPATH, which a project may not"),
        ("", ["--env", "ABSENT"], "ABSENT is not set"),
        ("", ["--env", f"={TOKEN}"], "Write NAME or NAME=VALUE"),
        ("", ["--allow-connect", "localhost"], "Give HOST:PORT"),
        ("", ["--allow-connect", "localhost:65536"], "Give HOST:PORT"),
        ("", ["--allow-connect", f"postgres://me:{TOKEN}@localhost:5432/shop"], "A URL is not a server's address"),
    ],
)
def test_what_may_not_be_given_is_refused_without_showing_a_value(skyd, project, setting, flags, message):
    project.write("pyproject.toml", f"[tool.skyd]\n{setting}\n")
    target = f"{project.write('slow.py', SLOW)}::unique"
    error = skyd.json("evolve", target, *flags, status=2)["error"]["message"]
    assert (message in error, TOKEN in error) == (True, False)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"allowConnect": ["relative/socket"]}, "is not a server's address"),
        ({"passed": ["A=1"]}, "takes the names of variables"),
        ({"passed": ["REGION"]}, "Give it with --env REGION=VALUE"),
        ({"setup": "import absent"}, "the setup code raises ModuleNotFoundError.*Correct --setup"),
    ],
)
def test_the_daemon_checks_for_itself(project, more, message):
    with pytest.raises(RpcError, match=message):
        project.check(SLOW, FAST, "unique", **more)


def test_servers_and_a_cluster_are_refused_together(project):
    with pytest.raises(RpcError, match="each worker's own server"):
        project.start(problem=project.problem(allowConnect=["localhost:1"]), cluster="tcp://127.0.0.1:1")


def test_a_lost_value_is_looked_for_only_where_it_came_from(project, monkeypatch):
    path = project.write("slow.py", SLOW)
    project.write("pyproject.toml", "[tool.skyd]\nenv = { A = 'project', B = 'project', C = 'project' }\n")
    for name in "ABC":
        monkeypatch.setenv(name, "shell")
    chosen = settings.load(path, {"env": ["A=scratch", "B"]})
    by_flag = function.problem(path, SLOW, "unique", (), chosen)
    by_editor = function.problem(path, SLOW, "unique", (), chosen, given_by=VariableSource.EDITOR)
    in_editor = ["A=editor", "B=editor", "C=editor"]
    assert function_env.values_again(by_flag, in_editor=in_editor) == {"B": "shell", "C": "project"}
    assert function_env.values_again(by_flag, ["A=again"]) == {"A": "again", "B": "shell", "C": "project"}
    assert function_env.values_again(by_editor, in_editor=in_editor) == {"A": "editor", "B": "shell", "C": "project"}
    assert "A" not in function_env.values_again(by_editor)


@pytest.mark.slow
@pytest.mark.parametrize("sandbox", ["standard", "off"])
def test_the_import_may_reach_a_server_but_no_call_does(project, sandbox):
    with socket.create_server(("127.0.0.1", 0), backlog=500) as server:
        original = f"""
            import socket
            ADDRESS = {server.getsockname()}
            KEPT = socket.create_connection(ADDRESS)
            KEPT.send(b"import")

            def f(n: int):
                KEPT.send(b"DELETE")
                socket.create_connection(ADDRESS).send(b"DELETE")
        """
        with pytest.raises(RpcError, match="network"):
            project.check(original, "def f(n: int):\n    pass\n", sandbox=sandbox)
        received = set()
        while select.select([server], [], [], 0)[0]:
            with server.accept()[0] as connection:
                received.add(connection.recv(100))
    assert received == {b"import"}


@pytest.mark.slow
def test_variables_are_set_only_once_the_runner_is_confined(rpc, project):
    original = """
        import os, time
        AT_START = open("/proc/self/environ").read()
        assert "HOOK" not in AT_START and "PYTHONUTF8" in AT_START
        assert (os.environ["HOOK"], time.timezone) == ("./mine.py", -7200)

        def f(n: int):
            return n
    """
    variables = {"HOOK": "./mine.py", "TZ": "EET-2", "PYTHONUTF8": "1"}
    problem = project.problem(original, "f", passed=list(variables))
    found = rpc.call("check", problem=problem, variables=variables, against="def f(n: int):\n    return 0\n")
    assert found["verdict"] == "different"


@pytest.mark.slow
def test_variables_add_up_reach_the_tests_and_are_masked(skyd, project):
    project.write("pyproject.toml", "[tool.skyd]\nenv = { REGION = 'us', LEVEL = 3 }\n")
    project.write("slow.py", "import os\ndef f(n):\n    return n, os.environ['SHOP'], os.environ['REGION']\n")
    project.write("new.py", "def f(n):\n    return n, '', ''\n")
    project.write("test_slow.py", "import os, slow\ndef test_f():\n    slow.f(int(os.environ['LEVEL']))\n")
    flags = ["--env", "SHOP", "--env", "REGION=eu", "--json"]
    where = {"cwd": project.folder, "env": {"SHOP": TOKEN}, "status": 1}
    found = json.loads(skyd.run("check", "slow.py::f", "--against", "new.py", *flags, **where).stdout)
    assert found["counterexample"]["original"].endswith("'<SHOP>', 'eu')")


@pytest.mark.slow
def test_a_search_keeps_its_variables_and_asks_again_only_for_a_lost_secret(own_skyd, project, model):
    path = project.write("slow.py", NEEDY)
    here = {"cwd": project.folder}
    model.says(fenced(FAST), Reply(gate=model.gate()))
    flags = ["--env", "REGION=eu", "--env", f"SHOP={TOKEN}", "--setup", SETUP, "--parallel", 1, *model.flags]
    ref = own_skyd.json("evolve", "slow.py::unique", *flags, "--detach", **here)["ref"]
    model.arrivals.get(), model.arrivals.get()
    own_skyd.run("steer", ref, "--call", "unique([5, 5])", **here)
    own_skyd.kill()
    own_skyd.run("attach", ref, status=1)
    assert "SHOP" in own_skyd.json("status", ref)["reason"]

    # The shell's value is not taken, since the search's did not come from there.
    refusal = own_skyd.run("export", ref, "--test", env={"SHOP": "other"}, status=1, **here).stderr
    assert "Give it with --env SHOP=VALUE" in refusal
    own_skyd.run("export", ref, "-o", "test_pinned.py", "--env", f"SHOP={TOKEN}", **here)
    assert TOKEN not in (project.folder / "test_pinned.py").read_text()
    assert "Set the variable SHOP" in exported_test_run(project, "test_pinned.py").stdout
    assert exported_test_run(project, "test_pinned.py", SHOP=TOKEN).returncode == 0

    own_skyd.run("resume", ref, "--env", "SHOP", "--detach", env={"SHOP": TOKEN}, **here)
    own_skyd.run("stop", ref)
    path.write_text(NEEDY + "\n\ndict = dict\n")
    assert "judged again" in own_skyd.run("accept", ref, **here).stdout
    assert not own_skyd.has_stored(TOKEN)
    assert TOKEN not in "".join(model.prompts)
    own_skyd.run("rm", ref)
    assert not list((own_skyd.home / "variables").iterdir())


@pytest.mark.slow
def test_an_exported_test_sets_django_up(rpc, project):
    write_shop(project, "backend", app="apps.shop")
    text = WITH_VAT.replace("def f", "VAT = settings.VAT\ndef f").replace("* settings.VAT", "* VAT")
    ref = project.start(problem=project.problem(text, "f", file="backend/apps/shop/prices.py"))
    project.write("test_pinned.py", rpc.call("testFile", ref=ref).encode())
    done = exported_test_run(project, "test_pinned.py")
    assert done.returncode == 0, done.stdout
