from contextlib import closing

from tests.support.functions import wrong
from tests.support.model import fenced
from tests.support.programs import stepped


def test_viewers_that_join_at_any_time_get_one_gapless_stream(skyd, rpc, project, model):
    ref = project.start(model.says(lambda number, _: fenced(wrong(number))), budget={"evaluations": 4}, parallel=2)
    with closing(skyd.connect()) as early, closing(skyd.connect()) as midway:
        early.call("subscribe", ref=ref)
        finishing = rpc.request("finish", ref=ref)
        model.arrivals.get()
        midway.call("subscribe", ref=ref, after=2)
        last = rpc.result(finishing)["seq"]
        replayed = rpc.history(ref)
        assert [each["seq"] for each in replayed] == list(range(1, last + 1))
        assert [early.event() for _ in range(last)] == replayed
        assert [midway.event() for _ in range(last - 2)] == replayed[2:]
    assert {each["ref"] for each in replayed} == {ref}
    assert (replayed[0]["type"], replayed[-1]["state"]) == ("started", "done")


def test_nothing_comes_after_unsubscribing(rpc, project):
    ref = project.start()
    rpc.history(ref)
    rpc.call("close", ref=ref)
    rpc.call("initialize")
    assert rpc.notifications == []


def test_a_viewer_that_stops_reading_holds_up_nobody_and_misses_nothing(skyd, rpc, script):
    ref = stepped(rpc)
    with closing(skyd.connect()) as stalled, closing(skyd.connect()) as reading:
        stalled.call("subscribe", ref=ref)
        assert reading.call("subscribe", ref=ref)["viewers"] >= 1
        for number in range(300):  # far more than a socket holds
            last = rpc.call("steer", ref=ref, text=f"{number:x>3000}")["seq"]
        assert rpc.call("openSearch", ref=ref)["viewers"] == 2
        heard = [reading.event() for _ in range(last)]
        assert [each["seq"] for each in heard] == list(range(1, last + 1))
        assert [stalled.event() for _ in range(last)] == heard
