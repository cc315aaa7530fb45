import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support.functions import FAST, SLOW, WRONG
from tests.support.model import Reply, fenced

TARGET = "slow.py::unique"
SEEN = """\
def unique(items: list[int]) -> list[int]:
    kept = []
    seen = set()
    for item in items:
        if item not in seen:
            kept.append(item)
            seen.add(item)
    return kept
"""
UNREACHED = """\
def unique(items: list[int]) -> list[int]:
    if hash(tuple(items)) % 2**60 == len(items) * 7919:
        return sorted(items) if items[0] else items[1:] if items[1] else [0]
    return list(dict.fromkeys(items))
"""


@pytest.fixture
def run(skyd, project):
    project.write("slow.py", SLOW)
    return lambda *arguments, **options: skyd.run(*arguments, cwd=project.folder, **options)


def test_evolve_shows_its_evidence_and_a_command_that_accepts(run, project):
    done = run("evolve", TARGET)
    assert "pass --model or set SKYD_MODEL" in done.stderr
    assert re.search(r"c001 +[\d.,]+× faster", done.stderr)
    for part in ("+    seen = set()", "95% interval", " saved, on ", "held out", "not proof", "no tokens"):
        assert part in done.stdout
    assert (project.folder / "slow.py").read_text() == SLOW
    assert "Wrote c001 into slow.py" in run(*shlex.split(done.stdout.rpartition("  skyd ")[2])).stdout
    assert (project.folder / "slow.py").read_text() == SEEN


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "text"), [("y", SEEN), ("n", SLOW)])
def test_a_terminal_gets_a_yes_or_no_question(skyd, project, answer, text):
    path = project.write("slow.py", SLOW)
    ours, theirs = pty.openpty()
    with skyd.spawn("evolve", f"{path}:3", stdin=theirs, stdout=theirs, stderr=theirs) as process:
        shown = b""
        while b"[y/N]" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, f"{answer}\n".encode())
    os.close(ours), os.close(theirs)
    assert (process.returncode, path.read_text()) == (0, text)


@pytest.mark.slow
@pytest.mark.parametrize("indent", ["\t", "  "])
def test_a_rewrite_is_indented_as_the_file_is(run, project, indent):
    path = project.write("slow.py", SLOW.replace("    ", indent))
    run("evolve", TARGET, "--accept", "--evaluations", 1)
    assert path.read_text() == SEEN.replace("    ", indent)


def test_nothing_faster_is_a_normal_result(run, project):
    project.write("slow.py", FAST)
    assert "Nothing faster found for unique." in run("evolve", TARGET, "--accept").stdout


def test_check_gives_the_verdict_and_the_exit_status(run, project):
    project.write("fast.py", FAST), project.write("wrong.py", WRONG)
    found = json.loads(run("check", TARGET, "--against", "fast.py", "--json").stdout)
    assert (found["verdict"], found["speedup"] > 5) == ("faster", True)
    assert re.search(r"different\n +Input +unique\(", run("check", TARGET, "--against", "wrong.py", status=1).stdout)


@pytest.mark.parametrize(
    ("original", "rewrite", "verdict"),
    [
        (FAST, "def unique(items):\n    return [list(dict.fromkeys(items)) for _ in range(30)][0]\n", "slower"),
        (UNREACHED, FAST, "unverified"),
    ],
    ids=["slower", "unverified"],
)
@pytest.mark.slow
def test_check_fails_a_rewrite_that_it_cannot_recommend(run, project, original, rewrite, verdict):
    project.write("slow.py", original), project.write("new.py", rewrite)
    assert json.loads(run("check", TARGET, "--against", "new.py", "--json", status=1).stdout)["verdict"] == verdict


@pytest.mark.parametrize(
    ("text", "arguments", "status", "message"),
    [
        (SLOW, ["absent.py::f"], 2, "There is no file absent.py"),
        (SLOW, ["slow.py"], 2, "Write FILE::NAME or FILE:LINE"),
        (SLOW, ["slow.py::uniqe"], 2, "Did you mean 'unique'"),
        (SLOW, ["slow.py:99"], 2, "not inside a function"),
        (SLOW, [TARGET, "--time", "soon"], 2, "such as 90s"),
        (SLOW, [TARGET, "--evaluations", "0"], 2, "--evaluations"),
        (SLOW, [TARGET, "--search", "magic"], 2, "Choose from: greedy"),
        (SLOW, [TARGET, "--python", "/absent/python"], 2, "no Python at"),
        (SLOW, [TARGET, "--call", "unique(absent)"], 1, "NameError"),
        (SLOW + "def (", [TARGET], 1, "syntax error on line 7"),
        (b"x = '\xff'", [TARGET], 1, "Save it as UTF-8"),
        ("# coding: hex\n" + SLOW, [TARGET], 1, "Save it as UTF-8"),
        ("import absent_package\n" + SLOW, [TARGET], 1, f"'absent_package', which {sys.executable} lacks"),
        ("1 / 0\n" + SLOW, [TARGET], 1, "cannot be imported: ZeroDivisionError"),
    ],
)
def test_bad_input_gets_one_line_and_no_model_call(run, project, model, text, arguments, status, message):
    project.write("slow.py", text)
    done = run("evolve", *arguments, *model.flags, status=status)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert (done.stdout, model.requests) == ("", [])


@pytest.mark.slow
def test_without_inputs_it_shows_a_call_that_works(run, project):
    project.write("slow.py", SLOW.replace(": list[int]", ""))
    hint = run("evolve", TARGET, status=1).stderr.rpartition("such as: ")[2]
    assert "c001" in run("evolve", TARGET, *shlex.split(hint), "--evaluations", 1).stdout


@pytest.mark.slow
def test_the_nearest_virtual_environment_runs_the_code_without_skyd_in_it(run, project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"], check=True)
    (packages,) = project.folder.glob(".venv/lib/*/site-packages")
    (packages / "only_here.py").write_text("")
    project.write("slow.py", "import only_here\n" + SLOW)
    assert "faster" in run("evolve", TARGET).stdout
    assert "lacks" in run("evolve", TARGET, "--python", sys.executable, status=1).stderr


def test_ctrl_c_says_that_the_search_goes_on(skyd, run, project, model):
    model.says(Reply(gate=model.gate()))
    with skyd.spawn("evolve", TARGET, *model.flags, cwd=project.folder) as process:
        ref = process.stderr.readline().split()[-1]
        model.arrivals.get()
        process.send_signal(signal.SIGINT)
        told = process.stderr.read()
    assert process.returncode == 130
    assert re.search(r"goes on.*skyd attach \S+\n.*skyd stop ", told, re.DOTALL)
    assert skyd.json("status", ref)["state"] == "running"
    assert "is stopped" in run(*shlex.split(told.rpartition("  skyd ")[2])).stdout


def test_a_parked_search_exits_with_1_and_says_how_to_go_on(run, model):
    model.says(Reply("No such model", status=404))
    assert "skyd resume" in run("evolve", TARGET, *model.flags, status=1).stdout


def test_a_models_text_cannot_act_on_the_terminal(run, model):
    model.says("\x1b]0;title\x07 Done:\n" + fenced(FAST.replace("    return", "    # \x1b[2J\n    return")))
    done = run("evolve", TARGET, *model.flags, "--evaluations", "1")
    assert "\\x1b]0;title\\x07" in done.stderr
    assert "\\x1b[2J" in done.stdout
