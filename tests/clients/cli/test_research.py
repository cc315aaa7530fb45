"""Many searches on one problem: configs for OpenEvolve, starting from a search, comparing, and the Pareto front."""

import csv
import io
from pathlib import Path

import pytest

import skyd as sdk
from skyd_protocol.algorithms import SELECTORS
from tests.support.model import fenced
from tests.support.programs import EVALUATOR, advice_for, counting, scoring, write

PROBLEM = ("seed.py", "evaluator.py")


@pytest.fixture(autouse=True)
def problem(script):
    write("seed.py", scoring(0.5, size=5)), write("evaluator.py", EVALUATOR)


def test_a_config_for_openevolve_runs_its_algorithm_with_its_templates_and_stops_early(skyd, model):
    write("prompts/system_message.txt", "You pack circles.")
    write("prompts/diff_user.txt", "Now {fitness_score} {{sic}}\n{metrics}\n{current_program}")
    config = """
        max_code_length: 80
        early_stopping_patience: 2
        convergence_threshold: 0.1
        prompt: {template_dir: prompts, num_top_programs: 1}
        database: {num_islands: 1, population_size: 2000, feature_bins: {complexity: 3}, db_path: db}
    """
    model.says(fenced(scoring(1) + "#" * 80 + "\n"), *(fenced(scoring(score)) for score in (1, 1.05, 1.08, 9)))
    summary = skyd.json("run", *PROBLEM, "-c", write("config.yaml", config), *model.flags)

    assert (summary["spec"]["search"], summary["spec"]["options"]["num_context_programs"]) == ("openevolve_native", 3)
    assert (summary["stopReason"], summary["best"]["valScore"]) == ("no_gain", 1.08)
    assert model.prompts[0].startswith(
        "You pack circles.\n\nNow 0.5000 {sic}\n- combined_score: 0.5\n- size: 5\nRESULT"
    )
    assert "over the limit of 80" in model.prompts[1]

    write("prompts/diff_user.txt", "{current_program.__class__}")
    assert "none of current_program" in skyd.run("run", *PROBLEM, "-c", "config.yaml", *model.flags, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", sorted(SELECTORS.keys() - {"gepa"}))
def test_any_algorithm_goes_on_from_a_search_whose_evaluator_has_changed(skyd, rpc, model, algorithm):
    model.says(lambda number, prompt: advice_for(prompt) or counting(number, prompt))
    old = skyd.json("run", *PROBLEM, "-s", "topk", "-i", 3, *model.flags)["ref"]
    write("evaluator.py", EVALUATOR.replace('["RESULT"]', '["RESULT"] | {"checked": 1}'))
    new = skyd.json("run", "--from", old, "-s", algorithm, "--evaluations", 2, "--parallel", 2, *model.flags)
    skyd.run("rm", old, "--yes")

    candidates = rpc.call("candidates", ref=new["ref"])
    assert [each["parentId"] for each in candidates[:4]] == [None, "c000", "c001", "c002"]
    assert ([each["metrics"].get("checked") for each in candidates], new["state"]) == ([1] * 6, "done")
    scored = [event["candidateId"] for event in rpc.history(new["ref"]) if event["type"] == "candidateScored"]
    assert "c001" not in scored[:2]
    assert rpc.call("source", ref=new["ref"], candidateId="c003")["source"] == scoring(3)


@pytest.mark.slow
def test_the_sdk_rescores_and_compares(model):
    def search(score, seed, algorithm):
        model.says(fenced(scoring(score)))
        options = {"model": "scripted", "api_base": model.url, "learning": False, "progress": False}
        budget = sdk.Budget(evaluations=1)
        return sdk.run("evaluator.py", seed_from="seed.py", budget=budget, seed=seed, search=algorithm, **options)

    scores = {"topk": (10, 11, 12), "greedy": (9, 10.5, 12), "blend": (1, 2, 3), "best_of_n": (4,)}
    searches = [search(score, seed, name) for name, each in scores.items() for seed, score in enumerate(each)]
    groups = sdk.api.compare(*searches).groups

    assert [(group.label, group.best, group.standing) for group in groups] == [
        *[("topk", 11, "best"), ("greedy", 10.5, "noise"), ("best_of_n", 4, "unknown"), ("blend", 2, "worse")]
    ]
    assert groups[0].interval == pytest.approx((8.52, 13.48), abs=0.01)
    assert [(point.score, point.calls) for point in groups[0].curves[0]] == [(0.5, 0), (10, 1), (10, 1)]

    searches.append(search(10, 0, "topk"))
    assert sdk.api.compare(*searches).groups[0].interval == groups[0].interval  # a seed counts once

    write("evaluator.py", "def evaluate(path):\n    return {'combined_score': -len(open(path).read())}\n")
    best = sdk.api.rescore(searches[0]).best
    assert (best.val_score, best.inherited.score, len(model.requests)) == (-len(scoring(10)), 10, len(searches))
    (rescored,) = sdk.api.compare(*map(sdk.api.rescore, searches[:3])).groups
    assert (len(rescored.refs), rescored.calls, bool(rescored.interval)) == (3, 1, True)


def test_the_front_the_table_and_a_source_are_there_to_take(skyd, model):
    write(
        "config.yaml", "search: {database: {pareto_objectives: [combined_score, size], higher_is_better: {size: no}}}"
    )
    model.says(*(fenced(scoring(score, size=size)) for score, size in ((3, 9), (2, 9), (1, 4), (2, 6))))
    summary = skyd.json("run", *PROBLEM, "-c", "config.yaml", "-i", 4, *model.flags)
    ref = summary["ref"]

    assert [point["candidateId"] for point in summary["front"]] == ["c001", "c004", "c003"]
    assert [candidate.metrics["size"] for candidate in sdk.open_search(ref).front] == [9, 6, 4]
    assert "c004: combined_score = 2, size = 6" in skyd.run("export", ref, "-f", "html").stdout
    *_, last = csv.DictReader(io.StringIO(skyd.run("export", ref, "-f", "csv").stdout))
    assert (last["model"], last["iteration"], last["tokens"]) == ("scripted", "4", "100")

    for name in ("c001", "c003"):
        skyd.run("export", ref, name, "-o", "best.py")
    assert Path("best.py").read_text() == scoring(1, size=4)
    assert "did not write" in skyd.run("export", ref, "-o", "seed.py", status=1).stderr


@pytest.mark.slow
def test_scores_are_kept_only_while_the_data_that_they_came_from_is_the_same(skyd, model):
    write("factor.txt", "1")
    reading = """
        import runpy

        def evaluate(path):
            score = runpy.run_path(path)["RESULT"]["combined_score"]
            return {"combined_score": score * int(open("factor.txt").read()) if score >= 1 else score}
    """
    write("evaluator.py", reading)
    model.says(fenced(scoring(3)), "No code.")
    summary = skyd.json("run", *PROBLEM, "-s", "topk", "-i", 1, *model.flags)
    for factor, expected in (("1", (3, 0)), ("2", (6, 1))):
        write("factor.txt", factor)
        summary = skyd.json("run", "--from", summary["ref"], "-s", "topk", "-i", 1, *model.flags)
        assert (summary["best"]["valScore"], summary["spend"]["evaluations"]) == expected


SCALING = """
    import glob, runpy

    def evaluate(path):
        from lib import factor
        more = sum(int(open(name).read()) for name in glob.glob("data/*/*"))
        return {"combined_score": runpy.run_path(path)["RESULT"]["combined_score"] * (factor.VALUE + more)}
"""


@pytest.mark.slow
@pytest.mark.parametrize(("file", "text"), [("lib/factor.py", "VALUE = 11\n"), ("data/deep/second", "10")])
def test_scores_are_not_kept_after_a_late_import_has_changed_or_data_has_been_added(skyd, model, file, text):
    write("evaluator.py", SCALING), write("lib/factor.py", "VALUE = 1\n"), write("data/deep/first", "1")
    model.says(fenced(scoring(3)), "No code.")
    ref = skyd.json("run", *PROBLEM, "-s", "topk", "-i", 1, *model.flags)["ref"]
    write(file, text)
    assert skyd.json("run", "--from", ref, "-s", "topk", "-i", 1, *model.flags)["best"]["valScore"] == 36


@pytest.mark.slow
def test_searches_on_other_data_are_not_grouped_and_the_comparison_says_so(skyd):
    write("evaluator.py", SCALING), write("lib/factor.py", "VALUE = 1\n")
    refs = []
    for text in ("1", "20"):
        write("data/deep/first", text)
        refs.append(skyd.json("run", *PROBLEM, "--evaluations", 1)["ref"])
    comparison = skyd.json("compare", *refs)
    assert len(comparison["groups"]) == 2
    assert "not all scored on the same first." in comparison["notes"][0]


@pytest.mark.slow
def test_scores_are_not_kept_if_they_may_depend_on_a_passed_variable(skyd, model):
    write(
        "evaluator.py",
        "import os\n\ndef evaluate(path):\n    return {'x': int(os.getenv('K', 1)) * os.path.getsize(path)}\n",
    )
    model.says(fenced("#" * 99 + "\n"), "No code.")
    ref = skyd.json("run", *PROBLEM, "-s", "topk", "-i", 1, *model.flags)["ref"]
    summary = skyd.json("run", "--from", ref, "--env", "K", "-s", "topk", "-i", 1, *model.flags, env={"K": "2"})
    assert summary["best"]["valScore"] == 200


@pytest.mark.slow
def test_a_comparison_names_each_model_that_a_search_has_had(skyd, model):
    model.says(counting)
    refs = [skyd.json("run", *PROBLEM, "-s", "topk", "-i", 1, *model.flags)["ref"] for _ in range(2)]
    skyd.run("resume", refs[1], "-i", 1, "--model", "large", "--api-base", model.url)
    labels = [group["label"] for group in skyd.json("compare", *refs)["groups"]]
    assert labels == ["topk, scripted then large", "topk, scripted"]
