import os
from pathlib import Path

import pytest

from skyd import Budget, Climber, run_discovery
from tests.support.model import Reply, fenced, using
from tests.support.programs import EVALUATOR, answering, folder_problem, scoring, served_by, write

pytestmark = pytest.mark.usefixtures("script")


def found(request):
    return [each["content"] for each in request["messages"] if each["role"] == "tool"]


def discover(model, iterations=1, **more):
    write("project/pyproject.toml", "")
    evaluator = write("project/evaluator.py", EVALUATOR)
    return run_discovery(evaluator, scoring(1), iterations=iterations, agentic=True, **served_by(model), **more)


def test_the_model_lists_searches_and_reads_the_project_and_every_reply_is_charged(model, rpc):
    write("project/lib/hints.py", "# Nothing here.\nBEST_RATE = 7\n")
    looks = using(("list_files", {}), ("search", {"text": "best_rate"}))
    result = discover(model.says(looks, using(("read_file", {"path": "lib/hints.py", "start_line": 2})), scoring(7)))
    listing, hits, text = found(model.requests[-1])
    assert listing.split() == ["evaluator.py", "pyproject.toml", "lib/hints.py"]
    assert (hits, text) == ("lib/hints.py:2: BEST_RATE = 7\n", "2: BEST_RATE = 7\n")
    assert result.best_score == 7
    assert rpc.call("openSearch")["spend"]["tokens"] == 300
    assert "BEST_RATE = 7" in rpc.call("source")["prompt"]


def test_at_the_step_limit_or_near_a_cap_the_model_must_answer(model, rpc):
    model.says(using(("list_files", {})))
    discover(model, config={"agentic": {"max_steps": 2}})
    assert [each.get("tool_choice") for each in model.requests] == [None, None, "none"]
    discover(model, iterations=5, tokens=450)
    assert rpc.call("openSearch")["spend"]["tokens"] <= 450


def test_a_bad_call_is_explained_to_the_model(model):
    calls = [("write_file", {}), ("read_file", {"file": 1}), ("read_file", {"path": "a\0"}), ("search", {"text": ""})]
    assert discover(model.says(using(*calls), Reply(scoring(2)))).best_score == 2
    unknown, *wrong = found(model.requests[-1])
    assert "no such tool" in unknown
    assert all("will not do" in each for each in wrong)


def test_keys_holdouts_and_all_outside_the_root_stay_unseen(model, monkeypatch):
    secret = "MARKED_WORD"
    write("outside.txt", secret)
    name = folder_problem("holdout: true\nholdout_inputs: split\nprivate: answers.txt\n", "project/problem")
    write("project/pyproject.toml", "")
    files = [".env", ".env.local", "deploy/prod.env", ".git/config", "id_rsa", "secrets.yaml", "data/HoldOut_2.csv"]
    files += ["problem/split/b.txt", "problem/answers.txt", "out/results.json"]
    for each in files:
        write(f"project/{each}", secret)
    write(f"{name}/score.py", Path(name, "score.py").read_text() + f"# {secret}\n")
    links = {"to_env": ".env", "to_split": "problem/split", "to_outside": "../outside.txt", "up": ".."}
    for link, target in links.items():
        Path("project", link).symlink_to(target)
    os.mkfifo("project/pipe")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-key-in-a-file")
    write("project/notes.txt", "A marked key: sk-a-key-in-a-file")
    paths = [*files, *links, "problem/score.py", "to_split/b.txt", "up/outside.txt", "../outside.txt", "pipe"]
    calls = [("read_file", {"path": each}) for each in (*paths, os.path.abspath("outside.txt"))]
    calls += [("search", {"text": "marked", "path": each}) for each in (".", "..", "to_split")]
    model.says(*(using(*calls[start : start + 8]) for start in range(0, len(calls), 8)), fenced(answering(1)))
    Climber().search(name, budget=Budget(evaluations=1), agentic=True, output_dir="project/out", **served_by(model))
    seen = found(model.requests[-1])
    assert len(seen) == len(calls)
    assert secret not in str(seen)
    assert "notes.txt:1: A marked key: <OPENAI_API_KEY>\n" in seen


def test_earlier_results_linked_holdouts_and_passed_secrets_stay_out_of_sight(model, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "planted-password")
    problem = folder_problem("holdout: true\nholdout_inputs: split", settings_py="PASSWORD = 'planted-password'")
    write(f"{problem}/run1/results.json", "planted"), write(f"{problem}/run1/events.jsonl", "planted")
    Path(problem, "split").mkdir()
    Path(problem, "split/test.csv").symlink_to(write(f"{problem}/data/test.csv", "planted").resolve())
    model.says(using(("search", {"text": "planted"}), ("read_file", {"path": "settings.py"})), fenced(answering(2)))
    options = {"budget": Budget(evaluations=1), "agentic": True, "env": ["DB_PASSWORD"], **served_by(model)}
    Climber().search(problem, seed_from=answering(1), **options)
    assert found(model.requests[-1]) == ["Nothing was found.", "1: PASSWORD = '<DB_PASSWORD>'\n"]
