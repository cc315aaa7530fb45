import dataclasses
import sys
import threading

import pytest

from skyd import Action, Budget, Climber, Problem, Selection, api, open_search, sdk
from skyd.policies import Greedy
from skyd.selectors import BeamSearch, Best
from skyd_protocol.errors import InvalidParams
from tests.support.model import Reply, fenced
from tests.support.programs import EVALUATOR, counting, inject, scoring, served_by, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]

WHOLE = {"type": "int", "low": 0, "high": 9, "default": 1}


@pytest.fixture
def start(model):
    """Opens a search whose baseline scores 0.5, and whose model's replies score 1, 2, 3…"""
    model.says(counting)

    def start(climber=None, budget=10, **options):
        climber = climber or Climber()
        budget = Budget(evaluations=budget) if isinstance(budget, int) else budget
        problem = Problem(write("evaluator.py", EVALUATOR))
        climber.start(problem, budget=budget, seed_from=scoring(0.5), **served_by(model) | options)
        return climber

    return start


class Policy:
    def __init__(self, propose):
        self.propose = propose


def test_start_writes_the_floor_and_looking_runs_nothing(start, model):
    climber = start()
    assert (climber.select(), climber.propose(), climber.propose()) == (None, Action("draft"), Action("draft"))
    assert [(each.candidate_id, each.val_score) for each in climber.candidates] == [("c000", 0.5)]
    session = climber.session
    assert (session.is_open, session.closed_reason, session.loop) == (True, None, "greedy")
    assert session.source("c000") == scoring(0.5)
    assert session.harness.open_search(session.ref).state == session.result.state == "running"
    assert (model.requests, climber.spend.evaluations) == ([], 0)


def test_the_selector_drafts_and_then_builds_on_the_best(start):
    climber = start(Climber(selector_policy=Best(num_drafts=2), operator_policy=Greedy()))
    action = climber.propose()
    first = climber.run(action)
    assert (first.kind, first.ticket) == ("evaluated", sdk.Ticket(1, action, "c001", None))
    assert climber.step().candidate.kind == "create"
    assert (climber.select(), climber.propose()) == (Selection("c002"), Action("improve", target_id="c002"))
    own = climber.run(Action("improve", target_id="c001")).candidate
    assert (own.parent_id, own.kind, own.status, own.val_score) == ("c001", "refine", "passing", 3)
    assert climber.best == own


def test_buggy_code_is_an_evaluated_outcome_that_is_then_repaired(start, model):
    climber = start()
    model.says(fenced("RESULT = 1 / 0\n"), counting)
    broken = climber.step()
    assert (broken.kind, broken.candidate.status, broken.candidate.val_score) == ("evaluated", "buggy", None)
    assert climber.step().candidate.kind == "repair"
    assert "ZeroDivisionError" in model.prompts[1]


def test_an_ensemble_shows_the_model_all_its_sources(start, model):
    climber = start()
    for score in (11, 22, 33):
        inject(climber, scoring(score))
    made = climber.run(Action("ensemble", target_id="c001", inspiration_ids=("c002", "c003"))).candidate
    assert (made.kind, made.parent_id, made.inspiration_ids) == ("combine", "c001", ("c002", "c003"))
    assert all(scoring(score) in model.prompts[0] for score in (11, 22, 33))


def test_only_identical_text_is_a_duplicate_and_it_is_free(start):
    climber = start()
    sources = [scoring(7), scoring(7), scoring(7) + "# the same\n"]
    assert [climber.run(Action("inject", source=each)).kind for each in sources] == [
        "evaluated",
        "duplicate",
        "evaluated",
    ]
    assert climber.state.budget.evaluations == 8


def test_the_state_shows_what_is_in_flight_and_what_is_left(start, model):
    climber = start(budget=Budget(evaluations=3, tokens=1000))
    gate = model.gate()
    model.says(Reply(fenced(scoring(1)), gate=gate))
    stepping = threading.Thread(target=climber.step)
    stepping.start()
    model.arrivals.get()
    assert [each.action for each in climber.state.in_flight] == [Action("draft")]
    gate.set()
    stepping.join()
    state = climber.state
    assert (state.in_flight, state.budget, state.higher_is_better) == ((), (2, None, 900, None), True)
    assert list(state.journal.candidates) == ["c000", "c001"]


def test_the_clock_stands_still_between_steps(start, skyd):
    climber = start(budget=Budget(wall_clock="30m"))
    assert climber.state.budget.seconds == 1800
    climber.step()
    left = climber.state.budget.seconds
    skyd.run("status", climber.session.ref)
    assert climber.state.budget.seconds == left < 1800


def test_a_persons_bad_actions_are_rejected_and_never_end_the_search(start):
    climber = start(budget=1)
    bad = {
        "there is no candidate 'c042'": Action("improve", target_id="c042"),
        "there is no operator 'mutate'": Action("mutate"),
        "needs a target_id": Action("debug"),
        "needs other candidates": Action("ensemble", target_id="c000"),
        "declares no parameters": Action("tune", target_id="c000"),
        "takes ids such as": Action("improve", climber.best),
        "step must be": Action("inject", source="x = 1", params={"x": WHOLE | {"step": float("nan")}}),
        "needs a source": Action("inject"),
        "badly declared": Action("inject", source="x = 1", params={"x": {"type": "float", "default": 1}}),
    }
    for reason, action in bad.items():
        outcome = climber.run(action)
        assert (outcome.kind, outcome.candidate, outcome.ticket.id) == ("rejected", None, None)
        assert reason in outcome.ticket.rejected
    assert climber.step().kind == "evaluated"
    assert "budget" in climber.run(Action("draft")).ticket.rejected
    assert (climber.propose(), climber.step(), climber.close().state) == (None, None, "done")


def test_three_impossible_proposals_in_a_row_end_a_policys_search(start):
    moves = iter(["c042", "c042", "c000", "c042", "c042", "c042", "c000"])
    result = start(Climber(operator_policy=Policy(lambda *_: Action("improve", next(moves))))).finish()
    assert (result.state, result.spend.evaluations, list(moves)) == ("parked", 1, ["c000"])
    assert "c042" in result.error


def test_a_stepped_policy_that_only_repeats_itself_ends(start):
    class Stuck(Greedy):
        def propose(self, state, selection):
            return Action("inject", source=scoring(7))

    climber = start(Climber(operator_policy=Stuck()))
    assert [each.kind for each in iter(climber.step, None)] == ["evaluated", *["duplicate"] * 10]


def test_a_policy_that_raises_raises_in_the_caller(start):
    climber = start(Climber(operator_policy=Policy(lambda *_: 1 / 0)))
    with pytest.raises(ZeroDivisionError):
        climber.finish()
    assert climber.close().state == "parked"


def test_finish_runs_the_rest_and_close_keeps_returning_its_result(start):
    climber = start(budget=4)
    climber.step()
    result = climber.finish()
    assert (result.state, result.error, result.spend.evaluations) == ("done", None, 4)
    assert climber.close() is climber.close() is climber.result is result


def test_a_search_closed_early_is_stopped_and_resumes_from_the_command_line(start, skyd):
    climber = start(budget=3)
    climber.step()
    result = climber.close()
    assert (result.state, bool(result.error)) == ("stopped", True)
    assert skyd.json("resume", result.ref)["spend"]["evaluations"] == 3
    more = skyd.json("resume", result.ref, "--evaluations", 2)
    assert (more["state"], more["spend"]["evaluations"], more["best"]["valScore"]) == ("done", 5, 5)


def test_a_stop_from_outside_shows_at_the_next_propose(start, skyd):
    climber = start()
    skyd.run("stop", climber.session.ref)
    assert (climber.propose(), climber.session.is_open) == (None, False)
    assert "stop" in climber.session.closed_reason
    assert climber.close().state == "stopped"


def test_a_cost_ceiling_parks_the_search(start, model):
    model.says(lambda number, _: Reply(fenced(scoring(number)), tokens=100_000))
    result = start(budget=Budget(cost_usd=0.1), model="gpt-4o-mini").finish()
    assert (result.state, result.selected.candidate_id) == ("parked", result.best.candidate_id)
    assert 0 < result.spend.cost_usd <= 0.1


def test_a_climber_has_one_open_search_but_a_process_may_have_many(start):
    first, second = start(), start()
    identity = repr(first)
    with pytest.raises(RuntimeError, match="still has"):
        start(first)
    assert second.step().kind == "evaluated"
    earlier = first.close().ref
    assert start(first).result.ref != earlier
    assert repr(first) == identity


def test_a_second_client_steps_the_same_search(start, rpc):
    climber = start()
    rpc.call("step", ref=climber.session.ref)
    assert climber.step().candidate.candidate_id == "c002"
    assert len(climber.candidates) == 3


def test_a_search_needs_no_climber():
    with api.start("fitness-landscape", name="my try", tags=["a"]) as search:
        assert isinstance(search, api.Search)
        assert search.step().kind == "evaluated"
    assert "my-try" in search.ref
    assert (search.result.state, search.result.meta.tags) == ("stopped", ("a",))


@pytest.mark.parametrize("detach", [False, True])
def test_a_search_stops_with_its_script_unless_it_is_detached(skyd, rpc, detach):
    code = f"import os, skyd; print(skyd.Climber().start('curve-fit', detach={detach}).ref, flush=True); os._exit(0)"
    ref = skyd.run("-c", code, command=[sys.executable]).stdout.strip()
    if detach:
        assert rpc.call("step", ref=ref)["kind"] == "evaluated"
    else:
        rpc.call("subscribe", ref=ref)
        rpc.wait_for("stateChanged", state="stopped")
    assert open_search(ref).state == ("running" if detach else "stopped")


@pytest.mark.parametrize(
    ("call", "error", "told"),
    [
        (lambda: Budget(evaluations=0), ValueError, "above 0"),
        (lambda: Budget(wall_clock="soon"), ValueError, "soon"),
        (lambda: dataclasses.replace(Problem("curve-fit"), metric="other"), ValueError, "its own metric"),
        (lambda: Climber(operator_policy=Greedy), ValueError, "Greedy"),
        (lambda: Climber().step(), RuntimeError, "no search yet"),
        (lambda: Climber().search("curve-fit", budjet=3), TypeError, "budjet"),
        (lambda: Climber().search("curve-fits"), LookupError, "Bundled: circle-packing"),
        (lambda: Climber().search("curve-fit", agent="model"), ValueError, "needs a model"),
        (lambda: Climber().search("curve-fit", seed_from="sead.py"), LookupError, "sead.py"),
    ],
)
def test_a_wrong_call_says_what_to_do(call, error, told):
    with pytest.raises(error, match=told):
        call()


class Newest:
    def select(self, state):
        return Selection(list(state.journal.candidates)[-1], instruction="Mind the gap.")


def test_a_selector_of_ones_own_drives_the_search(script, model):
    problem, options = write("evaluator.py", EVALUATOR), {"seed_from": scoring(9), **served_by(model.says(counting))}
    climber = Climber(Newest()).search(problem, budget=Budget(evaluations=3), **options)
    assert [each.parent_id for each in climber.candidates] == [None, "c000", "c001", "c002"]
    assert "Mind the gap." in model.prompts[0]
    with pytest.raises(InvalidParams, match="cannot be detached"):
        Climber(Newest()).search(problem, detach=True, **options)


def test_a_selector_that_errs_parks_the_search_and_says_how(script):
    class Fixed:
        def __init__(self, selection):
            self.select = lambda state: selection

    assert "no candidate 'c999'" in Climber(Fixed(Selection("c999"))).search("fitness-landscape").result.error
    with pytest.raises(TypeError, match="gives a Selection or None, not 'c000'"):
        Climber(Fixed("c000")).search("fitness-landscape")


def test_an_algorithm_is_named_by_its_selector_or_by_search_but_not_both(script):
    with Climber(BeamSearch(beam_width=2)).start("fitness-landscape") as search:
        assert (search.loop, search.result.status.spec.options["beam_width"]) == ("beam_search", 2)
    with Climber().start("fitness-landscape", search="gepa") as search:
        assert search.loop == "gepa"
    with pytest.raises(InvalidParams, match="Give one of them"):
        Climber(BeamSearch()).start("fitness-landscape", search="gepa")
