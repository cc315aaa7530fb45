from pathlib import Path

import pytest

from skyd import Action, Budget, Climber, SkydError, run_discovery
from tests.support.model import Reply, fenced
from tests.support.programs import EVALUATOR, counting, inject, scoring, served_by, write

pytestmark = pytest.mark.usefixtures("script")


def opened(evaluator=EVALUATOR, seed="RESULT = {'combined_score': -9}\n", **options):
    climber = Climber()
    climber.start(write("evaluator.py", evaluator), seed_from=seed, **options)
    return climber


def test_the_combined_score_leads_whatever_the_other_metrics(skyd, model):
    climber = opened(**served_by(model.says(counting)))
    inject(climber, scoring(0.9, extra=1))
    inject(climber, scoring(0.2, extra=5000))
    for _ in range(3):
        model.says(lambda number, _: fenced(scoring(-number)))
        climber.run(Action("draft"))
    assert (climber.best.candidate_id, climber.select().target_id) == ("c001", "c001")
    assert "c001, 0.9" in skyd.run("status", climber.result.ref).stdout


def test_without_a_combined_score_the_numbers_are_averaged():
    assert inject(opened(), "RESULT = {'a': 1, 'b': 2.0, 'flag': True, 'name': 'x'}").val_score == 1.5


def test_no_failure_is_a_score_even_where_valid_scores_are_negative():
    climber = opened(budget=Budget(evaluations=20))
    failures = {
        "raise ValueError('boom')": "ValueError: boom",
        "import sys; sys.exit(0)": "SystemExit",
        "import os; os._exit(0)": "exit",
        "import os; os.kill(os.getpid(), 11)": "Segmentation fault",
        scoring(0, error="bad shape"): "bad shape",
        scoring(5, validity=0): "validity is 0",
        scoring(5, validity=-1): "validity is -1",
        scoring("high"): "not a number",
        "RESULT = {'combined_score': float('nan')}": "not finite",
        "RESULT = {'combined_score': float('inf')}": "not finite",
        "RESULT = {'combined_score': 10 ** 400}": "not finite",
        "RESULT = {'note': 'none'}": "no numeric metric",
        "RESULT = 5": "not a dict",
    }
    for source, reason in failures.items():
        failed = inject(climber, source)
        assert (failed.val_score, reason in failed.error) == (None, True), failed.error
    assert climber.best.candidate_id == "c000"
    assert inject(climber, scoring(0)) == climber.best


def test_after_a_seed_that_scores_nan_the_first_valid_candidate_is_best():
    with pytest.warns(UserWarning, match="c000, has no score.*not finite"):
        climber = opened(seed="RESULT = {'combined_score': float('nan'), 'x': 1.5}\n")
    assert (climber.best, climber.candidates[0].status) == (None, "failing")
    assert inject(climber, scoring(-100)) == climber.best


def test_a_candidate_that_spins_is_ended_with_its_children(model):
    spinner = "import subprocess\nsubprocess.Popen(['sleep', '987.654'])\nwhile True: pass\n"
    config = write("config.yaml", "evaluator: {timeout: 1}")
    model.says(fenced(spinner), counting)
    result = run_discovery(write("evaluator.py", EVALUATOR), iterations=2, config=config, **served_by(model))
    assert (result.best_score, "within 1 s" in model.prompts[1]) == (2, True)
    assert not [each for each in Path("/proc").glob("[0-9]*/cmdline") if b"987.654" in readable(each)]


def readable(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


@pytest.mark.parametrize(
    "module",
    ["openevolve.evaluation_result", "skydiscover.evaluation", "skydiscover.evaluation.evaluation_result"],
)
def test_an_evaluation_result_needs_no_package_and_its_artifacts_reach_the_prompt(model, module):
    evaluator = f"""
        import numpy
        from {module} import EvaluationResult

        def evaluate(path):
            metrics = {{"combined_score": numpy.float32(0.5), "valid": numpy.bool_(True), "n": numpy.int64(3)}}
            return EvaluationResult(metrics=metrics, artifacts={{"log": "ç" * 5000, "raw": b"bytes"}})
    """
    climber = opened(evaluator, **served_by(model.says(counting)))
    assert climber.best.metrics == {"combined_score": 0.5, "valid": True, "n": 3}
    climber.run(Action("improve", "c000"))
    assert (1900 < model.prompts[0].count("ç") <= 2000, "bytes" in model.prompts[0]) == (True, True)


def test_a_cascade_goes_on_while_the_score_reaches_each_threshold():
    stages = "".join(
        f"def evaluate_stage{n}(path):\n"
        f"    return {{'combined_score': eval(open(path).read())[{n - 1}], 'stage': {n}}}\n"
        for n in (1, 2, 3)
    )
    climber = opened(stages + "def evaluate(path):\n    return {'combined_score': 7}\n", seed="[0.1, 1, 1]\n")
    inject(climber, "[0.3, 0.5, 1]")
    inject(climber, "[0.3, 0.6, 0.2]")
    assert [(each.metrics["stage"], each.val_score) for each in climber.candidates] == [(1, 0.1), (2, 0.5), (3, 0.2)]
    config = write("config.yaml", "evaluator: {cascade_evaluation: false}")
    assert run_discovery("evaluator.py", "[0.1, 1, 1]\n", iterations=1, config=config).initial_score == 7


def test_only_the_evolve_blocks_of_a_seed_in_any_language_change(model):
    layout = "// {}\n// EVOLVE-BLOCK-START\n{}\n// EVOLVE-BLOCK-END\n" * 2 + "{}\n"
    seed = write("seed.rs", layout.format("head", "one", "middle", "two", "tail"))
    model.says("```rust\n" + layout.format("HEAD", "one more", "MIDDLE", "two more", "TAIL") + "```")
    evaluator = "def evaluate(path):\n    assert path.endswith('.rs')\n    return {'size': len(open(path).read())}\n"
    result = run_discovery(write("evaluator.py", evaluator), seed, iterations=1, output_dir="out", **served_by(model))
    assert result.best_solution == layout.format("head", "one more", "middle", "two more", "tail")
    assert (result.best_program.language, Path("out/best/best_program.rs").exists()) == ("rust", True)


def test_edits_apply_in_order_and_not_outside_the_block(model):
    seed = "BONUS = 0\n# EVOLVE-BLOCK-START\nA = 1\n# EVOLVE-BLOCK-END\nRESULT = {'combined_score': A + BONUS}\n"
    edit = "<<<<<<< SEARCH\n{}\n=======\n{}\n>>>>>>> REPLACE\n".format
    model.says(edit("A = 1", "A = 2") + edit("A = 2", "A = 3"), edit("BONUS = 0", "BONUS = 100"))
    result = run_discovery(write("evaluator.py", EVALUATOR), seed, iterations=2, **served_by(model))
    assert result.best_solution == seed.replace("A = 1", "A = 3")
    assert "<<<<<<< SEARCH" in model.prompts[0]


def test_an_evaluator_runs_as_it_does_by_hand_but_gets_no_secret_and_changes_no_file(skyd, tmp_path):
    write("task/sibling.py", "VALUE = 1")
    write("task/beside.txt", "20")
    write("relative.txt", "300")
    write("seed.py", "")
    evaluator = """
        import os, subprocess, sibling

        def evaluate(path):
            beside = subprocess.check_output(["cat", os.path.join(os.path.dirname(__file__), "beside.txt")])
            open("litter.txt", "w").close()
            score = sibling.VALUE + int(beside) + int(open("relative.txt").read()) + int(os.environ["PLAIN"])
            return {"combined_score": score, "key": os.environ.get("JUDGE_API_KEY")}
    """
    check = ["check", "seed.py", write("task/evaluator.py", evaluator)]
    where = {"cwd": tmp_path, "env": {"PLAIN": "4000", "JUDGE_API_KEY": "sk-0123456789"}}
    before = set(tmp_path.rglob("*"))
    assert skyd.json(*check, **where)["metrics"] == {"combined_score": 4321, "key": None}
    assert skyd.json(*check, "--env", "JUDGE_API_KEY", **where)["metrics"]["key"] == "<JUDGE_API_KEY>"
    assert set(tmp_path.rglob("*")) == before


def test_a_baseline_that_may_not_write_names_the_option(tmp_path):
    evaluator = f"def evaluate(path):\n    return {{'size': open('{tmp_path}/log', 'w').write('ran')}}\n"
    with pytest.raises(SkydError, match="see allow_write="):
        opened(evaluator)
    assert opened(evaluator, allow_write=[tmp_path]).best.val_score == 3
    assert (tmp_path / "log").read_text() == "ran"


@pytest.mark.parametrize(
    ("evaluator", "told"),
    [
        ("def evaluate(:\n", "SyntaxError"),
        ("import not_installed\n", "'not_installed', which .* lacks"),
        ("def score(path): ...\n", "no function `evaluate"),
    ],
)
def test_an_evaluator_that_cannot_load_costs_no_model_call(model, evaluator, told):
    with pytest.raises(SkydError, match=told):
        opened(evaluator, **served_by(model))
    assert not model.requests


def test_editing_the_evaluator_parks_the_search_until_it_is_restored(skyd):
    climber = opened(budget=Budget(evaluations=2))
    write("evaluator.py", EVALUATOR + "# edited\n")
    assert climber.run(Action("inject", source=scoring(1))).kind == "parked"
    result = climber.close()
    assert (result.state, result.best.candidate_id, "evaluator.py has changed" in result.error) == (
        "parked",
        "c000",
        True,
    )
    assert "Restore it" in skyd.run("resume", result.ref, status=1).stderr
    write("evaluator.py", EVALUATOR)
    assert skyd.json("resume", result.ref)["state"] == "done"


def test_a_slow_baseline_is_warned_of_before_any_model_call(model):
    with pytest.warns(UserWarning, match="leaves room for few evaluations"):
        opened(seed="import time; time.sleep(0.2)\n" + scoring(1), budget=0.25, **served_by(model))
    assert not model.requests


def test_other_metrics_cannot_beat_a_combined_score():
    failed = inject(opened(), "RESULT = {'runtime_ms': 5000, 'error': 'wrong answer'}")
    assert (failed.val_score, "no combined_score, as the others do: wrong answer" in failed.error) == (None, True)


def test_a_stage_that_fails_does_not_keep_the_score_of_the_one_before():
    stages = "def evaluate_stage1(path):\n    return {'combined_score': 1}\n" + EVALUATOR.replace(
        "e(path", "e_stage2(path"
    )
    assert inject(opened(stages), "RESULT = {'error': 'division by zero'}").status == "failing"


@pytest.mark.parametrize(
    "reply",
    [
        fenced(scoring(5)) + "\nUse it so:\n" + fenced("from solution import RESULT\n" + "print(RESULT)\n" * 9),
        Reply(fenced(scoring(5)) + f"\nOr else:\n```python\n{scoring(6)}RESULT.update(", finish="length"),
        f"<<<<<<< the old lines\n{scoring(-9)}=======\n{scoring(5)}>>>>>>> REPLACE",
    ],
    ids=["beside a longer example", "before a fence that was cut off", "in an edit with a mangled marker"],
)
def test_the_program_in_a_reply_is_found(model, reply):
    assert opened(**served_by(model.says(reply))).step().candidate.val_score == 5


def test_many_unfinished_edits_are_refused(model):
    model.says("<<<<<<< SEARCH\nold\n=======\nnew\n" * 5000)
    assert "lacks its" in opened(**served_by(model)).step().reason


def test_a_candidate_that_cannot_be_repaired_is_given_up(model):
    climber = opened(**served_by(model.says(fenced("1 / 0\n"))))
    assert [climber.step().ticket.action.operator for _ in range(5)] == ["draft", "debug", "debug", "debug", "draft"]


def test_editing_a_module_that_the_evaluator_imports_parks_the_search():
    write("scale.py", "K = 1")
    climber = opened("import scale\n" + EVALUATOR)
    write("scale.py", "K = 0.001")
    assert "scale.py has changed" in climber.run(Action("inject", source=scoring(1))).reason


def test_an_evaluator_finds_files_in_subfolders_and_writes_there_harmlessly():
    write("cases/easy/one.txt", "")
    evaluator = """
        import pathlib

        def evaluate(path):
            pathlib.Path("cases/two.txt").touch(exist_ok=False)
            return {"cases": len(list(pathlib.Path().rglob("*.txt")))}
    """
    climber = opened(evaluator)
    assert [climber.best.val_score, inject(climber, "again").val_score] == [2, 2]
    assert not Path("cases/two.txt").exists()


def test_a_secret_that_was_not_passed_names_the_option(monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "hidden")
    with pytest.raises(SkydError, match=r'env=\["JUDGE_KEY"\]'):
        opened("import os\ndef evaluate(path):\n    return os.environ['JUDGE_KEY']\n")


def test_a_program_whose_evaluation_was_stopped_can_be_offered_again(rpc):
    waiting = f"import os\nwhile not os.path.exists({str(Path('go').absolute())!r}): pass\n" + scoring(1)
    ref, action = opened(detach=True).result.ref, {"operator": "inject", "source": waiting}
    rpc.call("subscribe", ref=ref)
    rpc.request("run", ref=ref, action=action)
    rpc.wait_for("candidateWritten", candidateId="c001")
    rpc.call("stop", ref=ref)
    Path("go").touch()
    rpc.call("resume", ref=ref)
    assert rpc.call("run", ref=ref, action=action)["candidate"]["valScore"] == 1
