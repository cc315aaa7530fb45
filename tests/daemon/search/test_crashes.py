import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from skyd import discover_solution
from tests.support.crashes import crash_round
from tests.support.daemon import command_line, wait_for_exit
from tests.support.model import Reply, fenced
from tests.support.programs import counting, evaluator_problem, injected, scoring

pytestmark = pytest.mark.slow

KEY = "sk-test-0123456789abcdef"


def test_a_search_comes_through_kills_at_random_moments(own_skyd, tmp_path):
    assert sum(crash_round(own_skyd, tmp_path, random.Random(seed)) for seed in range(3))


def test_after_a_kill_the_rest_of_the_budget_runs_but_a_search_that_needs_a_key_waits_for_it(own_skyd, tmp_path, model):
    """Both are given the key, but only the second reads it."""
    model.says(*[counting] * 6, Reply(gate=model.gate()), Reply(gate=model.gate()), counting)
    keys = {"OWN_API_KEY": KEY}
    settings = {"problem": evaluator_problem(tmp_path), "search": "topk", "environment": keys}
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        keyless = rpc.call("start", models=[model.spec()], budget={"evaluations": 10}, **settings)["ref"]
        rpc.call("finish", ref=keyless, wait=False)
        for _ in range(7):
            model.arrivals.get()
        models = [model.spec(keyVariable="OWN_API_KEY")]
        keyed = rpc.call("start", models=models, budget={"evaluations": 1}, **settings)["ref"]
        rpc.call("finish", ref=keyed, wait=False)
        model.arrivals.get()
    assert not own_skyd.has_stored(KEY)
    family = own_skyd.processes()
    own_skyd.kill()
    for each in family:
        wait_for_exit(each)
    assert "perhaps 100 more tokens in calls cut short" in own_skyd.run("attach", keyless).stdout
    spend, parked = own_skyd.json("status", keyless)["spend"], own_skyd.json("status", keyed)
    assert (spend["evaluations"], spend["tokens"], spend["lostTokens"]) == (10, 1000, 100)
    assert (parked["state"], "the secret in OWN_API_KEY" in parked["reason"]) == ("parked", True)
    assert parked["spend"]["lostTokens"] > 0
    assert own_skyd.json("resume", keyed, env=keys)["state"] == "done"
    assert model.requests[-1]["authorization"] == f"Bearer {KEY}"


def test_a_script_brings_its_own_search_back(own_skyd, script, monkeypatch):
    monkeypatch.setenv("SKYD_HOME", str(own_skyd.home))
    pid, calls = own_skyd.start(), []
    with ThreadPoolExecutor(1) as unpicklable:

        def evaluate(source):
            calls.append(source)
            if len(calls) == 3:
                unpicklable.submit(os.kill, pid, signal.SIGKILL).result()
            return {"combined_score": len(calls)}

        with pytest.warns(UserWarning, match="called in this process"):
            discover_solution(evaluate, "x = 1.5\n", iterations=4, search="topk")
    summary = own_skyd.json("status")
    assert (summary["state"], summary["spend"]["evaluations"]) == ("done", 4)


def test_sigterm_stops_a_search_cleanly_and_leaves_nothing(own_skyd, tmp_path):
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 2})["ref"]
        rpc.call("subscribe", ref=ref)
        rpc.request("run", ref=ref, action={"operator": "inject", "source": "while True: pass"})
        rpc.wait_for("candidateWritten", attempt=1)
        own_skyd.stop()
        assert rpc.wait_for("attemptEnded")["kind"] == "aborted"
        assert rpc.wait_for("stateChanged")["state"] == "stopped"
    assert own_skyd.processes() == os.listdir(own_skyd.environment["TMPDIR"]) == []
    assert "Traceback" not in own_skyd.run("daemon", "logs").stdout


def test_a_dead_runner_and_a_dead_gateway_are_replaced_unnoticed(skyd, rpc, tmp_path, model):
    def kill(word, *spared):
        victims = [each for each in skyd.processes() if word in command_line(each) and each not in spared]
        assert victims
        for each in victims if word == "gateway" else [min(victims)]:
            os.kill(each, signal.SIGKILL)
            wait_for_exit(each)

    model.says(Reply(gate=model.gate()), fenced(scoring(3)))
    settings, before = {"models": [model.spec()], "budget": {"evaluations": 5}}, skyd.processes()
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), **settings)["ref"]
    kill("skyd_runner", *before)
    assert injected(rpc, ref, scoring(2))["candidate"]["valScore"] == 2
    stepping = rpc.request("step", ref=ref)
    model.arrivals.get()
    kill("gateway")
    assert rpc.result(stepping)["candidate"]["valScore"] == 3
    assert "notice" not in [each["type"] for each in rpc.history(ref)]
