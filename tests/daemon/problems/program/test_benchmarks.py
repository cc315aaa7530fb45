"""Evaluator folders with an `evaluate.sh`."""

from pathlib import Path

import pytest

from tests.support.model import fenced
from tests.support.programs import write

pytestmark = pytest.mark.usefixtures("script")

SCORER = """
import json, runpy, sys
value = runpy.run_path(sys.argv[1])["VALUE"]
weight = json.load(open("/benchmark/data/weights.json"))[sys.argv[2]]
result = {"status": "success", "combined_score": value * weight, "metrics": {"value": value}}
print("Scoring...")
print(json.dumps(result if value >= 0 else {"status": "error", "artifacts": {"error": "negative"}}, indent=1))
"""


@pytest.fixture
def folder():
    write("packing/evaluator/evaluate.sh", '#!/usr/bin/env bash\nset -e\npython /benchmark/score.py "$1" "$2"\n')
    write("packing/evaluator/score.py", SCORER)
    write("packing/evaluator/data/weights.json", '{"train": 10, "test": 100}')
    write("packing/evaluator/requirements.txt", "# needed\nmsgspec>=0.1\npywin32; sys_platform == 'win32'\n")
    write("seed.py", "VALUE = 1\n")
    return Path("packing/evaluator")


@pytest.mark.sandbox
@pytest.mark.slow
def test_it_trains_on_one_split_and_tests_the_winner_on_the_other(skyd, rpc, folder, model):
    model.says(fenced("VALUE = -1\n"), fenced("VALUE = 2\n"))
    summary = skyd.json("run", "seed.py", folder, "-i", 2, *model.flags)

    assert (summary["selected"]["valScore"], summary["selected"]["holdoutScore"]) == (20, 200)
    assert summary["ref"].endswith("-packing/packing")
    assert "status error: negative" in rpc.call("candidates")[1]["error"]


def test_a_package_that_it_needs_is_named_before_any_model_call(skyd, folder, model):
    write("packing/evaluator/requirements.txt", "msgspec\nno-such-package==1.0  # pinned\n")
    assert "name no-such-package, which" in skyd.run("run", "seed.py", folder, *model.flags, status=1).stderr
    assert not model.requests


def test_an_evaluator_that_lacks_a_models_key_is_pointed_to_env(skyd):
    complaint = "The api_key client option must be set, or the OPENAI_API_KEY environment variable"
    write("evaluator.py", f"def evaluate(path):\n    raise RuntimeError({complaint!r})\n"), write("seed.py", "X = 1\n")
    assert "--env OPENAI_API_KEY" in skyd.run("run", "seed.py", "evaluator.py", status=1).stderr


@pytest.mark.slow
def test_a_seed_around_it_leaves_out_its_data(skyd, folder, model):
    write("packing/main.py", "VALUE = 1\n")
    write("packing/evaluator/evaluate.sh", """echo '{"combined_score": 1}'\n""")
    model.says("No.")
    skyd.run("run", ".", "evaluator", "-s", "topk", "-i", 1, *model.flags, cwd="packing")
    assert "main.py" in model.prompts[0]
    assert "weights.json" not in model.prompts[0]
