import re

import pytest

from tests.support.model import fenced
from tests.support.programs import scoring, stepped
from tests.support.viewer import viewing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]


@pytest.fixture
def family(rpc):
    children = (scoring(2), "c001"), (scoring(9, speed=7), "c001"), ("1 / 0\n", "c003")
    ref = stepped(rpc, (scoring(5), "c000"), *children)
    rpc.call("stop", ref=ref)
    return ref


def listed(screen):
    return re.findall(r"│([ │├─]*)[★● ] (c\d+)  ", screen.replace("││", "\n│"))


def order(screen):
    return [name for _, name in listed(screen)]


async def test_a_finished_search_is_browsed_at_80_by_24(family):
    async with viewing(family) as viewer:
        screen = await viewer.sees("Best: c003, 9", "Stopped: it was", "4 evaluations (6 left)", "1 viewer", "? Help")
        assert order(screen) == ["c003", "c001", "c002", "c000", "c004"]
        chart = "".join(row[:26] for row in screen.splitlines()[4:11])
        assert [chart.count(each) for each in "•◉×"] == [3, 1, 1]

        await viewer.sees("c003 against the original", "- RESULT = {'combined_score': 1}", "+ RESULT = {'combined_")
        await viewer.press("d")
        await viewer.sees("c003 against c001", "- RESULT = {'combined_score': 5}")
        await viewer.press("right")
        await viewer.sees("speed = 7")
        await viewer.press("end")
        await viewer.sees("ZeroDivisionError", "inject c003", without="speed = 7")
        await viewer.press("b")
        await viewer.sees("speed = 7")
        await viewer.press("5")
        await viewer.sees("c000  1 ", "c003  9 ")
        await viewer.press("n")
        await viewer.sees("Press p")
        await viewer.press("question_mark")
        await viewer.sees("accept the chosen", "whole screen")


async def test_the_table_sorts_and_the_tree_shows_descent(family):
    async with viewing(family) as viewer:
        await viewer.sees("Result ▾", "c003 against")
        await viewer.pilot.click("Listing", offset=(3, 1))
        assert order(await viewer.sees("Id ▾")) == ["c000", "c001", "c002", "c003", "c004"]
        await viewer.press("o", "r")
        assert order(await viewer.sees("Result ▴")) == ["c004", "c000", "c002", "c001", "c003"]
        await viewer.press("t")
        tree = listed(await viewer.sees("Lineage of 5"))
        assert tree == [("", "c000"), ("", "c001"), ("├─", "c002"), ("", "c003"), ("", "c004")]
        await viewer.pilot.click("Listing", offset=(5, 4))
        await viewer.sees("c002 against")
        await viewer.pilot.click("Chart", offset=(24, 7))
        await viewer.sees("c004 against")


async def test_no_markup_or_escape_in_a_models_text_takes_effect(rpc, model):
    hostile = "[b red]x[/] [@click=app.quit]y[/] \x1b[2J\x1b]0;title\x07 \u202e"
    model.says(f"{hostile}\n" + fenced(f"# {hostile}\nraise ValueError({hostile!r})\n"))
    ref = stepped(rpc, models=[model.spec()], name="[i]n")
    rpc.call("steer", ref=ref, text=hostile)
    rpc.call("step", ref=ref)
    shown = r"[b red]x[/] [@click=app.quit]y[/] \x1b[2J\x1b]0;title\x07 \u202e"
    async with viewing(ref, size=(119, 90)) as viewer:
        await viewer.press("down")
        for key, sign in enumerate(["+ # " + shown, "Change      " + shown, f"- {shown}", f"│{shown}", "Steered: "], 1):
            await viewer.press(str(key))
            screen = await viewer.sees(f'Steering: "{shown}"', sign)
            assert not {"\x1b", "\x07", "\u202e"} & set(screen)
