"""Three clients do anything to one search in any order. A simple model says what each must get."""

import itertools
from contextlib import closing

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.programs import evaluator_problem, injected, scoring
from tests.support.properties import seeded
from tests.support.wire import RpcError

clients = st.integers(0, 2)


class Clients(RuleBasedStateMachine):
    def __init__(self, skyd, folder):
        super().__init__()
        self.skyd, self.wires = skyd, [skyd.connect() for _ in range(3)]
        self.state, self.spent, self.budget, self.scores = "running", 0, 4, itertools.count(100)
        self.cursors, self.seen = {}, {}
        problem = evaluator_problem(folder)
        self.ref = self.wires[0].call("start", problem=problem, budget={"evaluations": 4}, search="topk")["ref"]

    def call(self, who, method, **params):
        return self.wires[who].call(method, ref=self.ref, **params)

    def spend(self, wanted):
        granted = min(wanted, self.budget - self.spent) if self.state == "running" else 0
        self.spent += granted
        self.state = "done" if self.spent == self.budget else self.state
        return granted

    @rule(who=clients)
    def inject(self, who):
        outcome = injected(self.wires[who], self.ref, scoring(next(self.scores)))
        assert outcome["kind"] == ("evaluated" if self.spend(1) else "rejected")

    @rule()
    def inject_all_at_once(self):
        actions = ({"operator": "inject", "source": scoring(next(self.scores))} for _ in self.wires)
        asked = [wire.request("run", ref=self.ref, action=each) for wire, each in zip(self.wires, actions, strict=True)]
        kinds = [wire.result(each)["kind"] for wire, each in zip(self.wires, asked, strict=True)]
        assert kinds.count("evaluated") == self.spend(3) == 3 - kinds.count("rejected")

    @rule(who=clients)
    def finish(self, who):
        self.spend(self.budget)
        assert self.call(who, "finish")["state"] == self.state

    @rule(who=clients, method=st.sampled_from(["stop", "close"]))
    def settle(self, who, method):
        self.state = "stopped" if self.state == "running" else self.state
        assert self.call(who, method)["state"] == self.state

    @rule(who=clients, more=st.integers(0, 3))
    def resume(self, who, more):
        if self.state == "done" and not more:
            with pytest.raises(RpcError, match="Add budget"):
                self.call(who, "resume")
        else:
            self.call(who, "resume", add={"evaluations": more} if more else {})
            self.state, self.budget = "running", self.budget + more

    @rule(who=clients)
    def steer(self, who):
        assert self.call(who, "steer", text="Go on.")["steering"][-1] == "Go on."

    @rule(who=clients, after=st.integers(0, 3))
    def watch(self, who, after):
        self.call(who, "unsubscribe")
        self.wires[who].notifications.clear()
        self.call(who, "subscribe", after=after)
        self.cursors[who] = after

    @rule(who=clients)
    def hang_up_in_mid_request(self, who):
        with closing(self.wires[who]) as wire:
            wire.request("propose", ref=self.ref)
            wire.socket.sendall(b"Content-Length: 50\r\n\r\n{")
        self.wires[who] = self.skyd.connect()
        self.cursors.pop(who, None)

    @invariant()
    def all_see_the_same_search_and_each_event_once(self):
        for who, wire in enumerate(self.wires):
            summary = self.call(who, "openSearch")
            assert (summary["state"], summary["spend"]["evaluations"]) == (self.state, self.spent)
            for seq in range(self.cursors.get(who, summary["seq"]) + 1, summary["seq"] + 1):
                event, self.cursors[who] = wire.event(), seq
                assert (event["seq"], event) == (seq, self.seen.setdefault(seq, event))

    def teardown(self):
        self.call(0, "stop")
        for wire in self.wires:
            wire.close()


@pytest.mark.slow
def test_several_clients_in_any_order(skyd, tmp_path):
    quick = settings(seeded, max_examples=6, stateful_step_count=25)
    run_state_machine_as_test(lambda: Clients(skyd, tmp_path), settings=quick)
