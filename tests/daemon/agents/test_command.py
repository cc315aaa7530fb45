import socket
from pathlib import Path

import pytest

from skyd import Budget, Climber
from skyd_protocol.errors import InvalidParams
from tests.support.functions import FAST, SLOW
from tests.support.programs import EVALUATOR, answering, folder_problem, scoring, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]


def climber(line, **more):
    opened = Climber()
    opened.start(write("evaluator.py", EVALUATOR), seed_from=scoring(1), agent_command=line, learning=False, **more)
    return opened


def test_it_gets_the_prompt_and_the_parent_and_what_it_leaves_is_the_candidate(skyd, rpc):
    agent = """
        import os, sys
        assert os.listdir() == ["solution.py"] and os.path.samefile("solution.py", os.environ["SKYD_SOLUTION"])
        assert "in the file `solution.py`" in sys.stdin.read() == open(os.environ["SKYD_PROMPT"]).read()
        parent = open("solution.py").read()
        open("solution.py", "w").write(parent + "RESULT['combined_score'] *= 2\\n")
        print("Doubled it with", os.environ["AGENT_API_KEY"])
    """
    write("my agent/agent.py", agent), write("seed.py", scoring(1), Path("my agent"))
    write("my agent/evaluator.py", EVALUATOR)
    where = {"cwd": "my agent", "env": {"AGENT_API_KEY": "sk-the-agents-own-key"}}
    flags = ["--agent-command", "python agent.py", "-s", "topk", "--evaluations", 2]
    ref = skyd.json("run", "seed.py", "evaluator.py", *flags, **where)["ref"]
    summary = skyd.json("resume", ref, "--evaluations", 1, **where)
    assert (summary["best"]["valScore"], summary["spend"]["costUsd"]) == (8, None)
    assert summary["best"]["summary"] == "Doubled it with <AGENT_API_KEY>"


def test_it_rewrites_a_function(rpc, project):
    line = f"cp {project.write('rewrite.txt', FAST)} solution.py"
    outcome = rpc.call("step", ref=project.start(command={"line": line}))
    assert outcome["candidate"]["judgement"]["verdict"] == "faster"


def test_its_diff_of_the_project_is_the_candidate_without_what_it_did_to_tests(rpc, project):
    project.write("pyproject.toml", "")
    project.write("test_slow.py", "from slow import unique\n\ndef test_it():\n    assert unique([1, 1]) == [1]\n")
    project.write("lists.py", SLOW.replace("unique", "firsts"))
    project.write("new.txt", "def firsts(items: list[int]) -> list[int]:\n    return list(dict.fromkeys(items))\n")
    text = "from lists import firsts\n\n\ndef unique(items: list[int]) -> list[int]:\n    return firsts(items)\n"
    line = "cp new.txt lists.py; echo 'def test_it(): pass' > test_slow.py; touch scratch.py"
    ref = project.start(problem=project.problem(text), command={"line": line})

    assert rpc.call("step", ref=ref)["candidate"]["judgement"]["verdict"] == "faster"
    edit = rpc.call("acceptEdit", ref=ref, text=text)
    assert {Path(file["path"]).name: file["text"] for file in edit["files"] if file["text"] != text} == {
        "lists.py": (project.folder / "new.txt").read_text()
    }


@pytest.mark.parametrize(
    ("line", "kind", "reason"),
    [
        ("true", "unchanged", "changes nothing"),
        ("rm solution.py", "no_solution", "left nothing in solution.py"),
        ("echo Out of credit >&2; exit 3", "agent_failed", "status 3: Out of credit"),
        ("no-such-agent -p", "parked", "no-such-agent: not found"),
        ("sleep 600", "agent_failed", "within 0.3 s. See --agent-timeout"),
    ],
)
def test_a_command_that_gives_nothing_says_why(line, kind, reason):
    outcome = climber(line, agent_timeout=0.3 if "sleep" in line else None).step()
    assert outcome.kind == kind
    assert reason in outcome.reason


def test_stop_ends_it_and_its_children(rpc):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        child = f"import socket, time; held = socket.create_connection({listener.getsockname()}); time.sleep(600)"
        opened = climber(f'setsid python -c "{child}" & wait')
        opened.session.detach()
        with listener.accept()[0] as held:
            assert rpc.call("stop", ref=opened.session.ref)["state"] == "stopped"
            assert held.recv(1) == b""


def test_it_writes_only_where_allowed_and_reads_no_holdout(tmp_path):
    name = folder_problem("holdout: true\nholdout_inputs: split.txt\n", split_txt="HELD BACK")
    (tmp_path / "state").mkdir()
    line = f'echo "{answering(1)}" > solution.py; cd {tmp_path}; touch stray; cat {name}/split.txt > state/kept; true'
    result = Climber().search(name, budget=Budget(evaluations=1), agent_command=line, agent_write="state").result
    assert result.best.val_score == 1
    assert (Path("stray").exists(), Path("state/kept").read_text()) == (False, "")


def test_what_cannot_be_kept_is_refused_before_it_runs(monkeypatch):
    monkeypatch.setenv("AGENT_API_KEY", "sk-the-agents-own-key")
    for line, more, reason in (
        ("agent --key sk-the-agents-own-key", {}, "single quotes"),
        ("agent", {"budget": Budget(cost_usd=1)}, "cannot cap"),
        ("agent", {"model": "gpt-5"}, "either a model or"),
    ):
        with pytest.raises(InvalidParams, match=reason):
            climber(line, **more)
    write("pyproject.toml", "[tool.skyd]\nagent-command = 'agent'\n")
    with pytest.raises(InvalidParams, match="sets agent-command, which a project may not"):
        climber(None)
