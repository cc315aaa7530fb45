"""A search ranks only scores that mean the same, and says how it came by them."""

import os
import time

import pytest

from tests.support.model import fenced
from tests.support.programs import evaluator_problem, injected, scoring, write
from tests.support.wire import RpcError

BLOCKED = f"import os\n# EVOLVE-BLOCK-START\n{scoring(1)}# EVOLVE-BLOCK-END\n"


@pytest.fixture
def start(rpc, tmp_path):
    def starting(seed, problem=None, **more):
        settings = {"budget": {"evaluations": 9}, "stepped": True, **more}
        return rpc.call("start", problem=problem or evaluator_problem(tmp_path, seed=seed), **settings)["ref"]

    return starting


def result(**metrics):
    return f"RESULT = {metrics!r}\n"


def notices(rpc, ref):
    return [each["text"] for each in rpc.history(ref) if each["type"] == "notice"]


@pytest.mark.parametrize("seed", [result(accuracy=0.5, recall=0.5, characters=10), None])
def test_a_feature_stays_out_of_a_mean_and_the_mean_is_named(rpc, start, seed):
    ref = start(seed, search="openevolve_native", options={"feature_dimensions": ["characters"]})
    injected(rpc, ref, result(accuracy=1, recall=0.5, characters=10))
    injected(rpc, ref, result(accuracy=0, recall=0, characters=900))
    assert rpc.call("openSearch", ref=ref)["best"]["valScore"] == 0.75
    (notice,) = notices(rpc, ref)
    assert "the mean of accuracy and recall" in notice


@pytest.mark.parametrize(
    ("search", "options", "complaint"),
    [
        ("adaevolve", {"pareto_objectives": ["eval_time"]}, "higher_is_better: {eval_time: false}"),
        ("adaevolve", {"pareto_objectives": ["cost_saving"]}, "Did you mean 'cost_savings'"),
        ("gepa", {"candidate_selection_strategy": "pareto"}, "eval_time would be maximised"),
        ("openevolve_native", {"feature_dimensions": ["colour"]}, "'colour', which is not among the metrics"),
    ],
)
def test_a_doubtful_direction_or_an_unknown_metric_is_refused(start, search, options, complaint):
    with pytest.raises(RpcError) as refusal:
        start(scoring(1, eval_time=2, cost_savings=3), search=search, options=options)
    assert complaint in str(refusal.value)


def test_without_a_seed_the_first_score_shows_an_unknown_metric(rpc, start):
    ref = start(None, search="adaevolve", options={"pareto_objectives": ["colour"]})
    assert "'colour', which is not among the metrics" in injected(rpc, ref, scoring(1))["reason"]


@pytest.mark.parametrize(
    "reading",
    [
        pytest.param("DATA = (HERE / 'd').with_suffix('.txt').read_text()\nread = lambda: DATA", id="on import"),
        pytest.param("read = lambda: next(HERE.glob('d.t*')).read_text()", id="in a call"),
        pytest.param("read = lambda: subprocess.check_output(['cat', HERE / 'd.txt'])", id="by a program"),
    ],
)
def test_changed_data_parks_the_search_until_it_is_restored(rpc, start, tmp_path, reading):
    evaluator = f"import pathlib, subprocess\nHERE = pathlib.Path(__file__).parent\n{reading}\n"
    evaluator += "def evaluate(path):\n    return {'combined_score': int(read()) * len(open(path).read())}\n"
    data = write("d.txt", "1", tmp_path)
    ref = start(None, evaluator_problem(tmp_path, evaluator, "x"))
    write("notes.txt", "Files that it does not read may change.", tmp_path)
    assert injected(rpc, ref, "xxxxx")["kind"] == "evaluated"
    data.write_text("10")
    assert "d.txt has changed" in injected(rpc, ref, "xx")["reason"]
    with pytest.raises(RpcError, match=r"d\.txt has changed"):
        rpc.call("resume", ref=ref)
    data.write_text("1")
    rpc.call("resume", ref=ref)
    assert injected(rpc, ref, "xx")["candidate"]["valScore"] == 2


def test_a_database_in_a_folder_and_a_file_that_joins_the_data_are_seen(rpc, start, tmp_path):
    evaluator = """
        import pathlib, sqlite3
        HERE = pathlib.Path(__file__).parent

        def evaluate(path):
            sqlite3.connect(HERE / "data" / "w.db").close()
            return {"combined_score": sum(int(each.read_text()) for each in HERE.glob("data/*.txt"))}
    """
    database, _ = write("data/w.db", "", tmp_path), write("data/val_tokens.txt", "1", tmp_path)
    ref = start(None, evaluator_problem(tmp_path, evaluator, "x"))
    added = write("data/more.txt", "2", tmp_path)
    os.utime(added, (0, time.time() + 1))
    assert "more.txt has joined" in injected(rpc, ref, "xx")["reason"]
    database.write_text("changed")
    with pytest.raises(RpcError, match=r"w\.db has changed"):
        rpc.call("resume", ref=ref)


def test_a_file_that_the_evaluator_writes_itself_is_not_data(rpc, start, tmp_path):
    evaluator = f"""
        import subprocess

        def evaluate(path):
            subprocess.run(["cp", path, "{tmp_path}/last.txt"])
            return {{"combined_score": len(open("{tmp_path}/last.txt").read())}}
    """
    ref = start(None, evaluator_problem(tmp_path, evaluator, "x", host={"allowWrite": [str(tmp_path)]}))
    assert [injected(rpc, ref, each)["candidate"]["valScore"] for each in ("xx", "xxx")] == [2, 3]


def test_a_problem_folders_data_is_watched(rpc, start, tmp_path):
    write("problem.yaml", "{metric: points, higher_is_better: true, score: score.py}", tmp_path)
    write("description.md", "Get points.", tmp_path)
    write(
        "score.py",
        "import glob, os, shutil\nshutil.copy(*glob.glob('data/*'), os.environ['HILLCLIMB_RESULT'])",
        tmp_path,
    )
    data = write("data/points", "1", tmp_path)
    ref = start(None, {"kind": "folder", "path": str(tmp_path), "seed": "pass"})
    data.write_text("2")
    assert "points has changed" in injected(rpc, ref, "0")["reason"]


def edit(old, new):
    return f"<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


def test_edits_are_refused_together_if_one_is_outside_the_block(rpc, start, model):
    model.says(edit("import os\n", "import os, math\n") + edit(scoring(1), "RESULT = {'combined_score': math.pi}\n"))
    ref = start(BLOCKED, models=[model.spec()], search="topk")
    assert [rpc.call("step", ref=ref)["kind"] for _ in range(2)] == ["no_solution"] * 2
    assert "`import os, math`, which is outside the evolve blocks" in model.prompts[1]


@pytest.mark.parametrize("program", [BLOCKED, f"import os\n{scoring(1)}"], ids=["with markers", "without"])
def test_the_model_is_told_what_was_left_out_of_a_whole_program(rpc, start, model, program):
    model.says(fenced("import math\n" + program.replace(": 1", ": math.pi")))
    ref = start(BLOCKED, models=[model.spec()], search="topk")
    assert rpc.call("step", ref=ref)["candidate"]["error"].startswith("`import math` was left out")


def test_a_trial_that_improves_the_leader_is_a_rise(rpc, start):
    ref = start(scoring(-1))
    params = {"X": {"type": "int", "low": 1, "high": 2, "default": 1}}
    source = "X = 1\nRESULT = {'combined_score': X}\n"
    rpc.call("run", ref=ref, action={"operator": "inject", "source": source, "params": params})
    rpc.call("run", ref=ref, action={"operator": "tune", "targetId": "c001"})
    assert [each[1:] for each in rpc.call("history", ref=ref)] == [["c000", -1], ["c001", 1], ["c001", 2]]
