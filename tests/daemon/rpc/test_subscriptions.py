from contextlib import closing

from tests.support.functions import wrong
from tests.support.model import fenced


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
