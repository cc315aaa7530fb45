import json
from pathlib import Path

import pytest

from skyd import Action, Budget, Climber, Problem, SkydError, run
from skyd_protocol.events import HoldoutScored
from tests.support.programs import answering, counting, folder_problem, inject, served_by, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]


def opened(problem, seed=None, **options):
    climber = Climber()
    climber.start(problem, seed_from=seed or answering(1.0), **options)
    return climber


def test_a_verifier_gets_a_fresh_folder_its_links_and_its_variables(model):
    verifier = """
        #!/bin/sh
        set -e
        test ! -e answer && test -e problem/problem.yaml && test "$HILLCLIMB_SPLIT" = validation
        "$HILLCLIMB_PYTHON" "$HILLCLIMB_SOLUTION"
        printf '{"score": %s, "rows": %s, "cpus": %s}' $(cat answer) $(cat data/rows) $HILLCLIMB_CPUS \
            > "$HILLCLIMB_RESULT"
    """
    problem = folder_problem("score: null\nhigher_is_better: false", verifier_sh=verifier, contract_md="Write answer.")
    write(f"{problem}/data/rows", "12")
    climber = opened(problem, **served_by(model.says(counting)))
    worse, better = inject(climber, answering(2)), inject(climber, answering(0.5))
    assert (climber.best, worse.metrics["rows"], worse.metrics["cpus"] >= 1) == (better, 12, True)
    climber.run(Action("draft"))
    assert all(text in model.prompts[0] for text in ("Get points.", "Write answer.", "points is as low as"))


def test_only_an_exit_of_0_with_a_finite_number_is_valid():
    climber = opened(folder_problem("time_limit_s: 2\nscore: ['{python}', score.py, '{result}']"))
    failures = {
        answering(5) + "raise SystemExit(3)": "3",
        "while True: pass": "within 2 s",
        answering("NaN"): "not finite",
        answering("five"): "not a number",
        answering('{"points": 5}'): "object with `score`",
    }
    for source, reason in failures.items():
        failed = inject(climber, source)
        assert (failed.val_score, reason in failed.error) == (None, True), failed.error


def test_a_solution_cannot_write_its_own_result_or_read_what_is_private():
    scorer = (
        "import os, shutil\nif os.path.exists('answer'): shutil.copy('problem/key.txt', os.environ['HILLCLIMB_RESULT'])"
    )
    climber = opened(folder_problem("private: [key.txt]", score_py=scorer, key_txt="42"))
    assert climber.best.val_score == 42
    forged = inject(climber, "import os; open(os.environ['HILLCLIMB_RESULT'], 'w').write('99')")
    assert "wrote no result" in forged.error
    assert inject(climber, answering(1) + "assert open('problem/key.txt').read() == '42'").status == "buggy"


SPLIT_SCORER = """
import json, os, sys
assert ("--holdout" in sys.argv) == (os.environ["HILLCLIMB_SPLIT"] == "holdout")
open(os.environ["HILLCLIMB_RESULT"], "w").write(str(json.load(open("answer"))["--holdout" in sys.argv]))
"""


def test_the_holdout_split_picks_what_ships_and_no_view_or_prompt_sees_it(skyd, model):
    problem = folder_problem("holdout: true", score_py=SPLIT_SCORER)
    model.says(f"```python\n{answering([0, 0])}```")
    climber = opened(
        problem, "open('answer', 'w').write(str([1, 7 * 111]))", budget=Budget(evaluations=2), **served_by(model)
    )
    inject(climber, "open('answer', 'w').write(str([2, 8 * 111]))")
    overfitted = inject(climber, answering([3, -5]))
    state = climber.state
    assert {each.holdout_score for each in [overfitted, state.best, *state.journal.candidates.values()]} == {None}
    assert {each.holdout_score for each in climber.candidates} == {None}
    assert not [each for each in state.journal if isinstance(each, HoldoutScored)]
    result = climber.close()
    assert (result.state, result.best.candidate_id, result.selected.candidate_id) == ("done", "c002", "c001")
    assert [each.holdout_score for each in result.candidates] == [777, 888, -5]
    assert result.spend.evaluations == 2
    assert result.solution == (result.search_dir / "best/solution.py").read_text() == result.source("c001")
    skyd.run("resume", result.ref, "--evaluations", 1)
    opened(problem, answering([1, 1]), **served_by(model)).step()
    assert "Lessons" in model.prompts[1]
    assert not any(score in prompt for score in ("777", "888") for prompt in model.prompts)


def test_holdout_can_be_turned_off():
    problem = folder_problem("holdout: true", score_py=SPLIT_SCORER)
    climber = opened(problem, answering([1, 2]), holdout=False, budget=Budget(evaluations=1))
    inject(climber, answering([2, 1]))
    result = climber.close()
    assert (result.state, result.selected, result.best.holdout_score) == ("done", result.best, None)


def test_holdout_inputs_are_read_in_holdout_runs_alone():
    problem = folder_problem("holdout: true\nholdout_inputs: later.txt", later_txt="5")
    peeking = "import contextlib\n" + answering(1) + "with contextlib.suppress(Exception):\n"
    peeking += "    seen = int(open('problem/later.txt').read()); open('answer', 'w').write(str(seen))\n"
    climber = opened(problem, answering(0.5), budget=Budget(evaluations=1))
    inject(climber, peeking)
    best = climber.close().best
    assert (best.val_score, best.holdout_score) == (1, 5)


def test_replicates_are_free_and_a_gain_within_the_noise_is_none():
    noisy = "import os\nopen('answer', 'w').write(str({} + int(os.environ['HILLCLIMB_REPLICATE_SEED'])))\n".format
    climber = opened(folder_problem("evaluation: {n_replicates: 3, noise_k: 2}"), noisy(10))
    slight = inject(climber, noisy(10.5))
    assert (slight.trials[0].replicates, slight.val_score) == ((10.5, 11.5, 12.5), 11.5)
    assert climber.best.candidate_id == "c000"
    assert inject(climber, noisy(20)) == climber.best
    assert ([name for _, name, _ in climber.history], climber.spend.evaluations) == (["c000", "c002"], 2)


def test_tuning_rewrites_a_declared_number_and_keeps_the_best_trial():
    climber = opened(folder_problem())
    source = "RATE = 1.5\nopen('answer', 'w').write(str(RATE))\n"
    inject(climber, source, params={"RATE": {"type": "float", "low": 1, "high": 100, "default": 1.5}})
    outcomes = [climber.run(Action("tune", "c001")) for _ in range(4)]
    assert {each.kind for each in outcomes} == {"tuned"}
    rates = [each.params["RATE"] for each in outcomes[-1].candidate.trials]
    assert (len(set(rates)), climber.spend.evaluations) == (5, 5)
    assert (climber.params, climber.best.val_score) == ({"RATE": max(rates)}, max(rates))
    assert climber.solution == source.replace("1.5", repr(max(rates)))


def test_a_solution_reads_other_parameters_from_its_file():
    climber = opened(folder_problem())
    source = "from hillclimb.spaces import params\nopen('answer', 'w').write(str(len(params({'word': ''})['word'])))\n"
    inject(climber, source, params={"word": {"type": "categorical", "choices": ["ab", "abcd"], "default": "ab"}})
    assert climber.run(Action("tune", "c001")).candidate.val_score == 4
    assert json.loads((climber.close().search_dir / "best/params.json").read_text())["word"]["value"] == "abcd"


def test_a_function_scores_the_folder_that_a_solution_ran_in():
    def score(folder):
        return {"score": abs(float((folder / "answer").read_text()) - 7), "files": len(list(folder.glob("*.py")))}

    problem = Problem("seven", score=score, higher_is_better=False, metric="distance", baseline=answering(10))
    climber = opened(problem, answering(9))
    assert [each.val_score for each in climber.candidates] == [3, 2]
    assert (climber.best.metrics["files"], climber.result.meta.metric) == (1, "distance")
    assert "FileNotFoundError" in inject(climber, "pass").error


@pytest.mark.parametrize(
    ("manifest", "told"),
    [
        ("higher_is_better: maybe", r"line 3.*higher_is_better"),
        ("score: scorer.py", r"line 3.*no scorer\.py"),
        ("evaluation: {n_replicates: 0}", r"line 4.*evaluation\.n_replicates"),
        ("score: null\nprivate: score.py", "needs `score:`"),
    ],
)
def test_a_wrong_manifest_is_reported_by_key_and_line(manifest, told):
    with pytest.raises(SkydError, match=told):
        opened(folder_problem(manifest))


@pytest.mark.parametrize("name", ["fitness-landscape", "circle-packing", "curve-fit"])
def test_the_offline_agent_improves_on_each_bundled_seed(name):
    result = run(name, budget=Budget(evaluations=12), learning=False)
    assert (result.state, result.spend.evaluations, result.spend.cost_usd) == ("done", 12, 0)
    assert len(result.history) > 1
    assert (result.selected.holdout_score is not None) == (name == "curve-fit")


def test_circles_may_not_overlap_by_any_amount():
    climber = Climber()
    climber.start("circle-packing")
    grid = "[[(1 + 2 * (n % 8)) / 16, (1 + 2 * (n // 8)) / 16, 1 / 16 + {} * (n == 9)] for n in range(26)]"
    source = climber.solution.partition("# EVOLVE-BLOCK-START")
    tail = climber.solution.partition("# EVOLVE-BLOCK-END")
    layout = f"{source[0]}{source[1]}\ndef circles():\n    return GRID\n{tail[1]}{tail[2]}"
    assert inject(climber, layout.replace("GRID", grid.format(0))).val_score == 26 / 16
    assert inject(climber, layout.replace("GRID", grid.format(1e-15))).val_score is None


def test_among_equals_the_holdout_split_decides():
    climber = opened(
        folder_problem("holdout: true", score_py=SPLIT_SCORER), answering([1, 0.5]), budget=Budget(evaluations=3)
    )
    for held in (0.4, 0.3, 0.9):
        inject(climber, answering([1, held]))
    assert climber.close().selected.holdout_score == 0.9


def test_a_scorer_in_a_subfolder_is_watched_and_a_log_beside_it_is_not():
    problem = folder_problem("score: bin/score.py", run_log="")
    scorer = write("problem/bin/score.py", Path("problem/score.py").read_text())
    climber = opened(problem)
    write("problem/run.log", "a line")
    assert inject(climber, answering(2)).val_score == 2
    write(scorer, scorer.read_text() + "# edited")
    assert climber.run(Action("inject", source=answering(3))).kind == "parked"


def test_a_read_only_folder_that_one_solution_leaves_does_not_fail_the_next():
    climber = opened(folder_problem())
    inject(climber, answering(2) + "import os; os.makedirs('a/b'); os.chmod('a', 0o555)")
    assert inject(climber, answering(3)).val_score == 3


def test_check_names_the_keys_that_are_not_used(skyd):
    problem = folder_problem("privat: [score.py]\nbaseline: 1")
    assert "problem.yaml: privat" in skyd.run("check", problem).stderr


def test_a_verifier_with_crlf_line_ends_is_named():
    with pytest.raises(SkydError, match=r"verifier\.sh has CRLF"):
        opened(folder_problem("score: null", verifier_sh="#!/bin/sh\r\ntrue\r\n"))
