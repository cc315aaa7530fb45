import pytest

from tests.support.functions import wrong
from tests.support.model import Reply, fenced
from tests.support.wire import RpcError

PRICED = "gpt-4o"


def ever_new(tokens=100, gate=None):
    return lambda number, _: Reply(fenced(wrong(number)), tokens=tokens, gate=gate)


def test_attempts_run_side_by_side_and_reserve_their_evaluations(rpc, project, model):
    gate = model.gate()
    ref = project.start(model.says(ever_new(gate=gate)), budget={"evaluations": 5}, parallel=8)
    rpc.call("finish", ref=ref, wait=False)
    for _ in range(5):
        model.arrivals.get()
    assert rpc.call("openSearch", ref=ref)["inFlight"] == 5
    gate.set()
    done = rpc.call("finish", ref=ref)
    assert (done["state"], done["spend"]["evaluations"], len(model.requests)) == ("done", 5, 5)


def test_a_token_cap_holds_with_many_in_flight(rpc, project, model):
    done = rpc.call("finish", ref=project.start(model.says(ever_new()), budget={"tokens": 450}, parallel=8))
    assert (done["state"], done["spend"]["tokens"]) == ("done", 400)
    assert done["stopReason"] == "token_limit"


def test_a_cost_cap_parks_the_search_short_of_the_cap(rpc, project, model):
    model.says(ever_new(tokens=40_000))
    ref = project.start(budget={"costUsd": 0.9}, models=[model.spec(PRICED)], parallel=8)
    parked = rpc.call("finish", ref=ref)
    cost, replies = parked["spend"]["costUsd"], len(model.requests)
    assert (parked["state"], parked["stopReason"]) == ("parked", "cost_limit")
    assert cost <= 0.9 < cost + cost / replies


def test_an_unknown_price_is_not_free(rpc, project, model):
    with pytest.raises(RpcError, match=r"price of scripted is unknown.*--tokens"):
        project.start(model, budget={"costUsd": 1})
    assert model.requests == []
    done = rpc.call("finish", ref=project.start(model.says(ever_new()), budget={"evaluations": 1}))
    assert done["spend"]["costUsd"] is None


def test_the_time_limit_cuts_short_an_attempt_in_flight(rpc, project, model):
    ref = project.start(model.says(Reply(gate=model.gate())), budget={"seconds": 0.3})
    done = rpc.call("finish", ref=ref)
    assert (done["state"], done["reason"]) == ("done", "the budget of 0.3 s is spent")
    assert rpc.history(ref)[-2]["kind"] == "aborted"


def test_a_plateau_ends_the_search(rpc, project, model):
    done = rpc.call("finish", ref=project.start(model.says(ever_new()), budget={"evaluations": 50, "patience": 3}))
    assert (done["reason"], done["spend"]["evaluations"]) == ("no gain in the last 3 tries", 3)


def test_a_finished_search_goes_on_only_with_more_budget(rpc, project, model):
    ref = project.start(model.says(ever_new()), budget={"evaluations": 1})
    rpc.call("finish", ref=ref)
    with pytest.raises(RpcError, match="Add budget"):
        rpc.call("resume", ref=ref)
    rpc.call("resume", ref=ref, add={"evaluations": 2})
    assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == 3


def test_the_stop_reason_outlasts_later_events_and_goes_on_resuming(rpc, project, model):
    ref = project.start(model.says(ever_new()), budget={"evaluations": 1})
    assert rpc.call("finish", ref=ref)["stopReason"] == "evaluation_limit"
    assert rpc.call("dismiss", ref=ref)["stopReason"] == rpc.history(ref)[-1]["stopReason"] == "evaluation_limit"
    assert rpc.call("resume", ref=ref, add={"evaluations": 1})["stopReason"] is None
    assert rpc.call("stop", ref=ref)["stopReason"] == "requested"


def test_a_search_without_any_limit_is_refused(rpc, project):
    with pytest.raises(RpcError, match="needs a budget"):
        rpc.call("start", problem=project.problem())


def test_a_cheap_models_reply_does_not_let_a_dear_one_run_many_at_once(rpc, project, model):
    models = [model.spec("gpt-4o-mini"), model.spec(PRICED, weight=1e-9)]
    gate = model.gate()
    model.says(ever_new(), ever_new(gate=gate))
    ref = project.start(budget={"costUsd": 1}, models=models, parallel=8)
    rpc.call("step", ref=ref)
    rpc.call("finish", ref=ref, wait=False)
    for _ in range(2):
        model.arrivals.get()
    assert rpc.call("openSearch", ref=ref)["inFlight"] == 1


def test_more_work_of_one_kind_lifts_a_spent_limit_on_another_but_never_a_cap(rpc, project, model):
    ref = project.start(model.says(ever_new(1000)), budget={"iterations": 1, "tokens": 3500})
    rpc.call("finish", ref=ref)
    rpc.call("resume", ref=ref, add={"evaluations": 5})
    assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == 3
    with pytest.raises(RpcError, match="such as --tokens"):
        rpc.call("resume", ref=ref, add={"evaluations": 5})


def test_a_misspelt_limit_is_refused_however_deep_it_lies(project, model):
    with pytest.raises(RpcError, match=r"unknown field `budget\.cost`"):
        project.start(budget={"evaluations": 1, "cost": 1})
    with pytest.raises(RpcError, match=r"unknown field `models\.maxToken`"):
        project.start(models=[model.spec(maxToken=5)])
