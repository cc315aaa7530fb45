import random

import pytest

from tests.support.model import Reply, fenced
from tests.support.programs import evaluator_problem, injected, scoring


@pytest.fixture
def start(rpc, tmp_path, model):
    def starting(budget, spec=None, **more):
        settings = {"models": [model.spec(**spec or {})], "search": "topk", "budget": budget, **more}
        return rpc.call("start", problem=evaluator_problem(tmp_path), **settings)["ref"]

    return starting


def ever_wordier(model):
    """Each reply would be dearer than any before it, and is billed and cut off as a provider would."""

    def reply(number, prompt):
        request, wanted = model.requests[number - 1], int(40 * 1.6**number * random.Random(number).uniform(1, 2))
        used, asked = min(wanted, request.get("max_tokens") or request["max_completion_tokens"]), len(prompt) // 4
        return Reply(fenced(scoring(number)), tokens=asked + used, prompt_tokens=asked)

    return model.says(reply)


@pytest.mark.parametrize("parallel", [1, 8])
@pytest.mark.parametrize(("limit", "cap"), [("tokens", 9000), ("costUsd", 0.08)])
def test_a_cap_holds_though_each_reply_is_dearer_than_the_last(rpc, start, model, parallel, limit, cap):
    ever_wordier(model)
    summary = rpc.call("finish", ref=start({limit: cap}, {"price": {"input": 2, "output": 10}}, parallel=parallel))
    assert cap / 2 < summary["spend"][limit] <= cap
    assert "has no room" in summary["reason"]


def test_a_cap_too_small_for_the_prompt_costs_nothing(rpc, start, model):
    summary = rpc.call("finish", ref=start({"tokens": 50}))
    assert (summary["state"], "has no room" in summary["reason"], model.requests) == ("done", True, [])


def test_a_call_that_a_stop_cuts_short_counts_against_the_cap(rpc, start, model):
    model.says(Reply(fenced(scoring(2)), tokens=2000), Reply(gate=model.gate()))
    ref = start({"tokens": 4500})
    rpc.call("finish", ref=ref, wait=False)
    model.arrivals.get(), model.arrivals.get()
    spend = rpc.call("stop", ref=ref)["spend"]
    assert (spend["tokens"], spend["lostTokens"] > 1000) == (2000, True)
    rpc.call("resume", ref=ref)
    assert (rpc.call("finish", ref=ref)["state"], len(model.requests)) == ("done", 2)


def test_a_prompt_over_the_context_window_is_sent_again_barer_and_that_is_said(rpc, start, model):
    refusal = Reply("This model's maximum context length is 512 tokens.", status=400)
    model.says(lambda number, prompt: refusal if len(prompt) > 2000 else fenced(scoring(number)))
    ref = start({"evaluations": 9})
    injected(rpc, ref, "#" * 3000 + "\n" + scoring(0))
    assert [rpc.call("step", ref=ref)["kind"] for _ in range(2)] == ["evaluated"] * 2
    assert [len(each) > 2000 for each in model.prompts] == [True, False, False]
    (notice,) = (each["text"] for each in rpc.history(ref) if each["type"] == "notice")
    assert "over the context window of scripted" in notice
    hopeless = rpc.call("run", ref=ref, action={"operator": "improve", "targetId": "c001"})
    assert (hopeless["kind"], "over the context window" in hopeless["reason"]) == ("agent_failed", True)


def test_a_call_that_times_out_counts_as_all_that_it_was_allowed(rpc, start, model):
    model.says(Reply(gate=model.gate()))
    summary = rpc.call("finish", ref=start({"tokens": 3000}, {"timeout": 0.2}))
    assert (summary["spend"]["lostTokens"], len(model.requests)) == (3000, 1)


def test_a_server_that_reports_no_usage_is_charged_an_estimate(rpc, start, model):
    model.says(Reply(fenced(scoring(2)), tokens=0))
    ref = start({"costUsd": 1, "evaluations": 1}, {"price": {"input": 2, "output": 10}})
    summary = rpc.call("finish", ref=ref)
    assert (summary["state"], summary["spend"]["costUsd"] > 0) == ("done", True)
