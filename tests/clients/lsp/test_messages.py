"""What goes wrong is told in a message that names the fix, in an editor's terms."""

import pytest

from tests.support.editor import editing
from tests.support.functions import SLOW
from tests.support.model import Reply

pytestmark = pytest.mark.slow

UNTYPED = SLOW.replace(": list[int]) -> list[int]", ")")


async def test_each_mistake_names_its_fix(skyd, project, model):
    async with editing(skyd) as editor:
        buffer = editor.open(project.write("slow.py", f"{UNTYPED}\nX = 1\n"))
        await buffer.evolve(0)
        await editor.told(r"No way to get inputs for unique.* add a doctest.* >>> unique\(\[3, 1, 3\]\)$")
        await buffer.no_lenses()

        here = {"uri": buffer.uri, "line": 0}
        for settings, pattern in (
            ({"modle": "x"}, "no setting 'modle', as in the editor's settings for skyd. Did you mean 'model'"),
            ({"time": "soon"}, "will not do for time in the editor's settings"),
            ({"python": "/no/python"}, "Give the python setting an interpreter"),
        ):
            editor.settings = settings
            await editor.run("skyd.evolve", here)
            await editor.told(pattern)
            await buffer.no_lenses()

        for command, arguments, pattern in (
            ("skyd.evolve", [{**here, "line": 7}], "The cursor is not in a function"),
            ("skyd.evolve", [{**here, "uri": editor.open("untitled:1", SLOW).uri}], "Save it once"),
            ("skyd.evolve", [{**here, "uri": "file:///closed.py"}], "is not open"),
            ("skyd.accept", [here], "There is no search on unique"),
            ("skyd.next", [buffer.uri, 0], "takes one object"),
            ("skyd.stop", [], "takes one object"),
        ):
            await editor.run(command, *arguments)
            await editor.told(pattern)

        model.says(Reply("[Click](command:evil) \x1b[2J <b>", status=401))
        editor.settings = model.settings
        await editor.run("skyd.evolve", {**here, "calls": ["unique([2, 1, 2])"]})
        parked = await editor.told("parked")
        assert not any(each in parked for each in ("](command:", "\x1b"))
        assert "<b>" not in await buffer.hover(0)
        await editor.run("skyd.accept", here)
        await editor.told("Nothing faster has been found for unique")


async def test_a_workspace_that_a_project_may_have_written_cannot_loosen_anything(skyd, project):
    async with editing(skyd, guards=False) as editor:
        buffer = editor.open(project.write("slow.py", SLOW))
        for key, value in {"api-base": "http://127.0.0.1:1", "python": "./mine", "sandbox": "off"}.items():
            editor.settings = {key: value}
            await editor.run("skyd.evolve", {"uri": buffer.uri, "line": 0})
            await editor.told(f"The workspace sets {key}, which a project may not. Move it to .*config.toml")
            await buffer.no_lenses()
        for settings, refusal in (
            ({"allow-connect": ["localhost:5432"]}, "sets allow-connect"),
            ({"env": ["REGION=eu", "SHOP_TOKEN"]}, "passes on your variable SHOP_TOKEN"),
        ):
            editor.settings = settings
            await editor.run("skyd.evolve", {"uri": buffer.uri, "line": 0})
            await editor.told(f"The workspace {refusal}")


async def test_a_start_can_be_stopped_and_a_rewrites_text_stays_inside_its_fence(skyd, project, rpc, model):
    model.says(f"````python\n{SLOW.splitlines()[0]}\n    return list(dict.fromkeys(items))  # ``` \u202e\n````")
    path = project.write("slow.py", f"import time\ntime.sleep(60)\n{SLOW}")
    async with editing(skyd, evaluations=1, **model.settings) as editor:
        buffer = editor.open(path)
        await buffer.evolve(3)
        await buffer.click("Stop")
        await buffer.no_lenses()
        assert rpc.call("searchesOn", path=str(path)) == []

        buffer.type(SLOW)
        await buffer.evolve(3)
        await buffer.lens("Accept")
        assert "# ``` \\u202e\n````\n" in await buffer.hover(0)
