import pytest

from tests.support.functions import FAST, SLOW
from tests.support.model import Reply, fenced
from tests.support.programs import counting, stepped
from tests.support.viewer import viewing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]


async def test_a_running_search_is_paused_steered_stepped_and_stopped(rpc, model):
    gate = model.gate()
    model.says(lambda number, _: Reply(counting(number + 1, ""), gate=gate))
    ref = stepped(rpc, models=[model.spec()], evaluations=4)
    rpc.call("finish", ref=ref, wait=False)
    async with viewing(ref) as viewer:
        await viewer.sees("Running: searching", "In flight: draft, writing", "p Pause")
        await viewer.press("p")
        await viewer.sees("Paused", "p Resume")
        gate.set()
        await viewer.sees("Best: c001, 2", "In flight: nothing", "1 evaluation (3 left)", "100 tokens")

        await viewer.answer("s", "no numpy")
        await viewer.sees('Steering: "no numpy"')
        await viewer.press("n")
        await viewer.sees("Best: c002, 3", "In flight: nothing")
        assert ["no numpy" in each for each in model.prompts] == [False, True]
        await viewer.press("down", "i")
        await viewer.sees("Best: c003, 4", "improve c001")

        await viewer.press("x")
        await viewer.sees("Stop the search")
        await viewer.press("y")
        await viewer.sees("Stopped: it was stopped on request")
        await viewer.press("p")
        await viewer.sees("Done: the budget of 4")
        await viewer.answer("p", "1")
        await viewer.sees("Done: the budget of 5", "6 candidates")


async def test_only_a_faster_candidate_is_accepted_and_only_after_asking(rpc, project, model):
    ref = project.start(model.says(fenced(FAST)), budget={"evaluations": 1})
    rpc.call("finish", ref=ref)
    async with viewing(ref) as viewer:
        await viewer.press("2")
        await viewer.sees("Speed-up", "95% interval")
        await viewer.press("down", "a")
        await viewer.sees("Only a faster candidate")
        await viewer.press("up", "a")
        await viewer.sees("Write c001 (")
        await viewer.press("n", "a")
        await viewer.sees("Write c001 (")
        assert (project.folder / "slow.py").read_text() == SLOW
        await viewer.press("y")
        await viewer.sees("c001 was accepted")
    assert (project.folder / "slow.py").read_text() == FAST
