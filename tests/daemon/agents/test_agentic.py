import json
import os
import subprocess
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


def looked(model, *calls):
    discover(model.says(using(*calls), scoring(2)))
    return found(model.requests[-1])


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
    secret = "Marked words"  # nothing that would be masked
    write("outside.txt", secret)
    name = folder_problem("holdout: true\nholdout_inputs: split\nprivate: answers.txt\n", "project/problem")
    write("project/pyproject.toml", "")
    files = [".env", ".env.local", "deploy/prod.env", ".git/config", "secrets.yaml", "data/HoldOut_2.csv"]
    files += ["plain.key", "id_rsa", "secrets/prod.yaml"]
    files += ["problem/split/b.txt", "problem/answers.txt", "out/results.json"]
    for each in files:
        write(f"project/{each}", secret)
    write(f"{name}/score.py", Path(name, "score.py").read_text() + f"# {secret}\n")
    links = {"to_env": ".env", "to_split": "problem/split", "to_outside": "../outside.txt", "up": ".."}
    for link, target in links.items():
        Path("project", link).symlink_to(target)
    os.mkfifo("project/pipe")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-a-key-in-a-file")
    write("project/notes.md", "A marked one is sk-a-key-in-a-file")
    write("project/seen.txt", f"These {secret.lower()} are not hidden.")
    paths = [*files, *links, "problem/score.py", "to_split/b.txt", "up/outside.txt", "../outside.txt", "pipe"]
    calls = [("read_file", {"path": each}) for each in (*paths, os.path.abspath("outside.txt"))]
    calls += [("search", {"text": "marked", "path": each}) for each in (".", "..", "to_split")]
    model.says(*(using(*calls[start : start + 8]) for start in range(0, len(calls), 8)), fenced(answering(1)))
    Climber().search(name, budget=Budget(evaluations=1), agentic=True, output_dir="project/out", **served_by(model))
    seen = found(model.requests[-1])
    assert len(seen) == len(calls)
    assert secret not in str(seen)
    assert "notes.md:1: A marked one is <OPENAI_API_KEY>\nseen.txt:1: These marked words are not hidden.\n" in seen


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


@pytest.mark.parametrize("in_a_checkout", [True, False])
def test_what_git_ignores_is_not_listed_found_or_read(model, in_a_checkout):
    write("project/.gitignore", "local/\n*.dump\n!kept.dump\n")
    write("project/lib/.gitignore", "mine.py\n")
    ignored = ["local/notes.md", "users.dump", "lib/mine.py"]
    for each in [*ignored, "kept.dump", "lib/ours.py"]:
        write(f"project/{each}", "some plain words\n")
    Path("project/link.md").symlink_to("local/notes.md")
    if in_a_checkout:
        subprocess.run("git init -q && git add -f users.dump", shell=True, cwd="project", check=True)
        write("project/.git/info/exclude", "excluded.md\n")
        write("project/excluded.md", "some plain words\n")
    reads = [("read_file", {"path": each}) for each in (*ignored, "link.md")]
    listing, hits, *texts = looked(model, ("list_files", {}), ("search", {"text": "plain words"}), *reads)
    assert listing.split() == ["evaluator.py", "kept.dump", "pyproject.toml", "lib/ours.py"]
    assert [each.partition(":")[0] for each in hits.splitlines()] == ["kept.dump", "lib/ours.py"]
    assert all("nothing there that you may see" in each for each in texts)


def test_settings_and_data_that_hold_a_secret_are_hidden_whatever_their_names(model):
    key_file = "-----BEGIN OPENSSH {0}-----\n{1}\n-----END OPENSSH {0}-----\n".format("PRIVATE KEY", "b3Blbn" * 10)
    files = {
        "client_secret.json": json.dumps({"installed": {"client_secret": "made-up-Zx81"}}),
        "token.json": json.dumps({"refresh_token": "1//made-up-7Hq2"}),
        "terraform.tfstate": json.dumps({"terraform_version": "1.5.0", "outputs": {"db": {"result": "tiger"}}}),
        "deploy": key_file,
        "hosts.ini": "[db]\nurl = postgres://app:made-up-9@db/shop\n",
        "export.csv": "user,id\nann,AKIA" + "MADEUP1234567QRS\n",
        "sizes.json": json.dumps({"width": 3, "sort_key": "created_at"}),
    }
    for name, text in files.items():
        write(f"project/{name}", text)
    listing, *texts, harmless = looked(model, ("list_files", {}), *(("read_file", {"path": each}) for each in files))
    assert listing.split() == ["evaluator.py", "pyproject.toml", "sizes.json"]
    assert all("nothing there that you may see" in each for each in texts)
    assert harmless == f"1: {files['sizes.json']}\n"


def test_code_is_shown_without_its_secrets_and_they_cannot_be_searched_for(model):
    write("project/db.py", "HOST = 'db'\nPASSWORD = 'made-up-Zx81'\n")
    write("project/db.js", "const port = 1;\nconst password = 'made-up-7Hq2';  // pragma: allowlist secret\n")
    reads = [("read_file", {"path": each}) for each in ("db.py", "db.js")]
    python, script, hits = looked(model, *reads, ("search", {"text": "made-up"}))
    assert python == "1: HOST = 'db'\n2: PASSWORD = '<PASSWORD>'\n"
    assert script == "1: const port = 1;\n2: [This line is left out, as it may hold a secret.]\n"
    assert hits == "Nothing was found."
