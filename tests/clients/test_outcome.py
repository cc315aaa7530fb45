import json

import pytest

from skyd import Budget, Climber, Problem, SearchOutcome, open_search, run
from tests.support.model import Reply, fenced
from tests.support.programs import EVALUATOR, answering, folder_problem, inject, scoring, served_by, write

pytestmark = pytest.mark.usefixtures("script")


@pytest.fixture
def climbed(model):
    model.says(*(f"Try {score}.\n" + fenced(scoring(score, x=-score, status=7)) for score in (3, 2, 5, 4)))
    problem = Problem(write("evaluator.py", EVALUATOR))
    return Climber().search(problem, budget=Budget(evaluations=4), seed_from=scoring(1), **served_by(model))


def test_what_a_search_found_reads_off_the_climber(climbed):
    result = climbed.result
    assert isinstance(result, SearchOutcome)
    for name in ("best", "selected", "candidates", "history", "spend", "solution", "params"):
        assert getattr(climbed, name) == getattr(result, name)
    assert [each.val_score for each in result.candidates] == [1, 3, 2, 5, 4]
    assert [(name, score) for _, name, score in result.history] == [("c000", 1), ("c001", 3), ("c003", 5)]
    assert 0 == result.history[0][0] < result.history[1][0] < result.history[2][0] <= result.spend.seconds / 60
    assert (result.spend.evaluations, result.spend.tokens, result.spend.cost_usd) == (4, 400, None)
    assert result.solution == result.source("c003") == scoring(5, x=-5, status=7)
    best = result.best
    assert (best, best.summary, best.agent.tokens, best.metrics["x"]) == (result.selected, "Try 5.", 100, -5)
    assert [each.val_score for each in best.trials] == [5]
    meta = result.meta
    assert (meta.metric, meta.budget.evaluations, meta.climber["search"]) == ("combined_score", 4, "greedy")


def test_the_frame_has_a_row_a_candidate_and_every_number_reported(climbed):
    frame = climbed.to_frame()
    assert list(frame.index) == ["c000", "c001", "c002", "c003", "c004"]
    row = frame.loc["c004", ["parent_id", "verdict", "val_score", "tokens", "x", "status", "metric_status"]]
    assert list(row) == ["c003", "passing", 4, 100, -4, "passing", 7]


def test_the_results_are_on_disk(climbed):
    result = climbed.result
    assert result.search_dir.parent == result.run_dir
    assert result.search_dir.as_posix().endswith(result.ref)
    assert (result.search_dir / "best/solution.py").read_text() == result.solution
    events = map(json.loads, (result.search_dir / "events.jsonl").read_text().splitlines())
    assert [each["seq"] for each in events] == [each.seq for each in result.journal]


def test_the_journal_refuses_writes(climbed):
    journal = climbed.result.journal
    with pytest.raises(TypeError):
        journal.candidates["c009"] = journal.get("c000")
    with pytest.raises(AttributeError):
        journal.get("c000").val_score = 9
    with pytest.raises(AttributeError):
        journal.events.append(journal.events[0])


def test_a_search_is_opened_by_ref_by_run_id_or_as_the_latest():
    earlier, later = (run("fitness-landscape", budget=Budget(evaluations=1)) for _ in range(2))
    assert open_search(earlier.ref).candidates == earlier.candidates
    assert open_search(earlier.ref.partition("/")[0]).ref == earlier.ref
    assert open_search().ref == later.ref != earlier.ref
    with pytest.raises(LookupError):
        open_search("1999-no-such-run")


def test_an_outcome_keeps_up_with_a_running_search(model, rpc):
    gate = model.gate()
    model.says(Reply(fenced(scoring(2)), gate=gate))
    options = {"budget": Budget(evaluations=1), "seed_from": scoring(1), "detach": True}
    live = open_search(Climber().search(write("evaluator.py", EVALUATOR), **options, **served_by(model)).result.ref)
    assert (live.state, live.error, len(live.candidates), live.spend.evaluations) == ("running", None, 1, 0)
    gate.set()
    rpc.call("finish", ref=live.ref)
    assert (live.state, len(live.candidates), live.spend.evaluations, live.best.val_score) == ("done", 2, 1, 2)


def test_a_baseline_that_is_only_a_score_has_no_source_and_a_seed_stands_beside_it(model):
    climber = Climber()
    climber.start(folder_problem("baseline: 5"), seed_from=answering(3), **served_by(model))
    assert [(each.operator, each.val_score) for each in climber.candidates] == [("baseline", 5), ("seed", 3)]
    assert (climber.result.source("c000"), climber.spend.evaluations) == (None, 0)
    inject(climber, answering(6))
    assert climber.close().solution == answering(6)
