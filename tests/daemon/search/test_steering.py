import re

import pytest

from skyd import Action, Climber, open_search
from tests.support.functions import FAST, SLOW
from tests.support.model import Reply, fenced
from tests.support.programs import EVALUATOR, counting, served_by, stepped, write
from tests.support.wire import RpcError

pytestmark = pytest.mark.usefixtures("script")

REAL_PARTS = """\
def unique(items):
    return [item.real for item in dict.fromkeys(items)]
"""
"""Wrong only on an input that the annotations rule out."""


def test_words_reach_every_later_prompt_and_every_viewer_also_after_a_resume(skyd, rpc, model):
    ref = stepped(rpc, models=[model.says(counting).spec()], evaluations=3)
    rpc.call("subscribe", ref=ref)
    rpc.call("step", ref=ref)
    assert skyd.run("steer", ref, "no $numpy {x}").stdout == "Every later prompt carries that.\n"
    rpc.call("step", ref=ref)
    rpc.call("stop", ref=ref)
    open_search(ref).steer("keep it short")
    assert skyd.json("resume", ref)["steering"] == ["no $numpy {x}", "keep it short"]
    assert "The user also says" not in model.prompts[0]
    assert "- no $numpy {x}\n\n" in model.prompts[1]
    assert "- no $numpy {x}\n- keep it short\n" in model.prompts[2]
    assert [rpc.wait_for("steered")["text"] for _ in range(2)] == ["no $numpy {x}", "keep it short"]


@pytest.mark.slow
def test_an_added_call_dethrones_a_leader_that_is_wrong_on_it(skyd, rpc, project, model):
    ref = project.start(model.says(fenced(REAL_PARTS), fenced(FAST)), budget={"evaluations": 2})
    first = rpc.call("step", ref=ref)["candidate"]["judgement"]
    assert first["verdict"] == "faster"
    seq = rpc.call("openSearch", ref=ref)["seq"]
    for call, cause in (("unique(nope)", "nope"), ("unique([__import__('zlib').compressobj()])", "cannot compare")):
        with pytest.raises(RpcError, match=cause):
            rpc.call("steer", ref=ref, text="words", calls=[call])
    assert rpc.call("openSearch", ref=ref)["seq"] == seq

    rpc.call("subscribe", ref=ref, after=seq)
    cut_short = rpc.request("steer", ref=ref, calls=["unique([1j, 1j])"])
    rpc.wait_for("steered")
    rpc.call("stop", ref=ref)
    with pytest.raises(RpcError, match="Give it again"):
        rpc.result(cut_short)
    assert "c001 has not yet been judged on unique([1j, 1j])" in skyd.run("status", ref).stdout
    done = skyd.run("steer", ref, "--call", "unique([1j, 1j])")
    assert "c001  different" in done.stderr
    assert "Best, with the added input: nothing faster (before: c001" in done.stdout
    assert [name for _, name, _ in rpc.call("history", ref=ref)] == ["c000"]
    with pytest.raises(RpcError, match="different"):
        rpc.call("acceptEdit", ref=ref, candidateId="c001", text=SLOW)

    rpc.call("resume", ref=ref)
    later = rpc.call("finish", ref=ref)["best"]["judgement"]
    assert (later["verdict"], later["timing"]["workload"][:14]) == ("faster", "inputs of size")
    assert ("--call" in first["origins"], "--call" in later["origins"], later["inputs"] > 300) == (False, True, True)
    assert re.search(r"On unique\(\[\dj\]\) the original returns \[\dj\]", model.prompts[1])


@pytest.mark.parametrize(
    ("steering", "fix"),
    [({"text": " "}, "Say how"), ({"text": "x" * 4001}, "4,000"), ({"calls": ["f(1)"]}, "Only a search on a function")],
)
def test_steering_that_cannot_work_is_refused(rpc, steering, fix):
    ref = stepped(rpc)
    with pytest.raises(RpcError, match=fix):
        rpc.call("steer", ref=ref, **steering)
    assert rpc.call("openSearch", ref=ref)["steering"] == []


def test_a_pause_lets_attempts_in_flight_end_and_starts_no_more(rpc, model):
    gate = model.gate()
    model.says(lambda number, _: Reply(counting(number + 1, ""), gate=gate))
    ref = stepped(rpc, models=[model.spec()], evaluations=4, parallel=2)
    rpc.call("subscribe", ref=ref)
    rpc.call("finish", ref=ref, wait=False)
    model.arrivals.get(), model.arrivals.get()
    assert [each["stage"] for each in rpc.call("inFlight", ref=ref)] == ["writing", "writing"]
    assert rpc.call("pause", ref=ref)["driven"] is False
    gate.set()
    assert [rpc.wait_for("attemptEnded")["kind"] for _ in range(2)] == ["evaluated", "evaluated"]
    assert rpc.call("step", ref=ref)["ticket"]["id"] == 3
    assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == 4
    with pytest.raises(RpcError, match="nothing to pause"):
        rpc.call("pause", ref=ref)


def test_a_policy_may_steer_its_own_search(model):
    class Nagging:
        def propose(self, state, selection):
            climber.steer("be brief")
            return Action("draft")

    climber = Climber(operator_policy=Nagging())
    with climber.start(write("evaluator.py", EVALUATOR), **served_by(model.says(counting))):
        climber.step()
    assert "- be brief" in model.prompts[0]
