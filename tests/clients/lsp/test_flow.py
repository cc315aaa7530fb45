"""From the cursor to accepted text, over the protocol."""

import asyncio
import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from lsprotocol import types as lsp

from tests.support.editor import editing
from tests.support.functions import FAST, SLOW, WITH_IMPORT, WRONG
from tests.support.model import Reply, fenced
from tests.support.repositories import COUNT, HELPERS, QUICK_HELPER

HELPED = SLOW.replace("kept = []", "kept = empty()") + "\n\ndef empty():\n    return []\n"


async def test_candidates_show_as_they_are_verified_and_any_can_be_accepted(skyd, project, model):
    held = model.gate()
    model.says(fenced(WRONG), fenced(FAST), Reply(fenced(WITH_IMPORT), gate=held), Reply(gate=model.gate()))
    path = project.write("slow.py", "# nothing here is saved yet\n")
    async with editing(skyd, **model.settings) as editor:
        buffer = editor.open(path, f"X = 1\n\n\n{SLOW}")
        assert (await buffer.lenses(), await buffer.actions(0), await buffer.actions(5, ["source"])) == ([], [], [])
        await buffer.evolve(5)
        assert "skyd: finding inputs…" in await buffer.titles()

        assert (await buffer.lens(r"^Accept c002 · [\d,.]+× faster at size [\d,]+$")).range.start.line == 3
        await buffer.lens(r"evolving · 3 attempts · best [\d,.]+× faster at size [\d,]+ · 200 tokens, price unknown")
        offered = [each.command for each in await buffer.lenses()]
        assert [(each.command, each.arguments) for each in await buffer.actions(8)] == [
            (each.command, each.arguments) for each in offered
        ]
        assert [each.title.split()[0] for each in offered] == ["Accept", "Preview", "Stop", "Dismiss", "skyd:"]
        assert re.match(r"c002 · .* faster", (await buffer.hints())[0].label)
        hover = await buffer.hover(3)
        assert all(each in hover for each in ("+    return list(dict.fromkeys(items))", "95% interval", "1 different"))
        assert await buffer.hover(5) is None

        await buffer.click("Preview")
        preview = Path(unquote(editor.client.shown_documents[0].uri.removeprefix("file://")))
        assert "-    kept = []" in preview.read_text()

        held.set()
        await buffer.lens(r"Next \(1 of 2\)")
        first = (await buffer.titles())[0]
        await buffer.click("Next")
        assert {first.split()[1], (await buffer.titles())[0].split()[1]} == {"c002", "c003"}

        buffer.type(f"{SLOW}\n\nX = 2  # moved, and typed\n")
        await editor.run("skyd.accept", {"uri": buffer.uri, "line": 1, "candidateId": "c003"})
        assert buffer.text == f"{WITH_IMPORT}\n\nX = 2  # moved, and typed\n"
        assert [[each.new_text for each in edits] for edits in editor.edits] == [
            ["from collections import OrderedDict\n\n\n", "    return list(OrderedDict.fromkeys(items))\n"]
        ]
        await editor.told("Accepted c003")
        await buffer.no_lenses()
        assert path.read_text() == "# nothing here is saved yet\n"

        buffer.type(SLOW)
        await buffer.lens("stopped")
        await buffer.click("Dismiss")
        await buffer.no_lenses()
        assert editor.messages == []
    assert not preview.exists()


@pytest.mark.slow
async def test_an_edited_function_is_stale_and_half_typed_code_elsewhere_is_not(skyd, project, model):
    model.says(fenced(FAST))
    path = project.write("slow.py", HELPED)
    async with editing(skyd, evaluations=1, **model.settings) as editor:
        buffer = editor.open(path)
        await buffer.evolve(0)
        await editor.told("Best for unique: c001 .* done")
        accept = (await buffer.lens("Accept")).command

        buffer.type(edited := HELPED.replace("return kept", "return kept[:]"))
        assert [re.sub(r"[\d,.]+× faster at size [\d,]+", "N× faster", each) for each in await buffer.titles()][:2] == [
            "c001 · N× faster (stale)",
            "Evolve again",
        ]
        await editor.run(accept.command, *accept.arguments)
        await editor.told("Evolve it again. unique has been edited")
        assert (buffer.text, await buffer.ghosts(5)) == (edited, [])

        buffer.type(f"print(1,\n{HELPED}")
        assert (await buffer.lens("Accept")).range.start.line == 1
        await buffer.click("Accept")
        await editor.told("slow.py has a syntax error on line .* Fix that first")

        buffer.type(HELPED)
        editor.drops_edits = True
        await buffer.click("Accept")
        await buffer.click("Accept")  # a double click is one accept
        await editor.told("The editor dropped the edit")
        editor.drops_edits = False

        # The helper has changed, so the rewrite is judged again, and the user types on meanwhile.
        buffer.type(HELPED.replace("return []", "return list()"))
        accepting = asyncio.create_task(editor.run(accept.command, *accept.arguments))
        await editor.until(lambda: _begun(editor, "Accepting c001", 4))
        buffer.type(f"{buffer.text}# typed meanwhile\n")
        await accepting
        assert buffer.text == f"{FAST}\n\ndef empty():\n    return list()\n# typed meanwhile\n"
        await editor.told("judged again")


async def _begun(editor, title, times):
    return [each.get("title") for each in editor.progress].count(title) == times


@pytest.mark.slow
async def test_ghost_text_shows_below_the_function_and_ends_up_in_its_place(skyd, project, model):
    model.says(fenced(WITH_IMPORT))
    path = project.write("slow.py", SLOW.replace("\n", "\r\n").encode())
    async with editing(skyd, evaluations=1, **model.settings) as editor:
        buffer = editor.open(path)
        await buffer.evolve(0)
        await buffer.lens("Accept")
        assert await buffer.ghosts(2) == []
        (ghost,) = await buffer.ghosts(5)
        assert re.fullmatch(r"\n\ndef unique.*\n.*OrderedDict.*\n# c001 .*", ghost.insert_text)

        edited = buffer.text.replace("[]", "list()")
        for text, expected in ((edited, edited), (buffer.text, WITH_IMPORT.replace("\n", "\r\n"))):
            buffer.type(text)
            buffer.replace((ghost.range, ghost.insert_text.replace("\n", "\r\n")))
            await editor.run(ghost.command.command, *ghost.command.arguments)
            assert buffer.text == expected

        await editor.told("Accepted")
        buffer.type(half_undone := SLOW.rstrip() + ghost.insert_text + "\n")
        await buffer.click("Accept")
        assert buffer.text == WITH_IMPORT != half_undone


@pytest.mark.slow
async def test_a_candidate_that_an_added_call_refutes_is_withdrawn_with_the_reason(skyd, project, rpc, model):
    model.says(fenced(FAST))
    async with editing(skyd, evaluations=1, **model.settings) as editor:
        buffer = editor.open(project.write("slow.py", SLOW))
        await buffer.evolve(0)
        accept = (await buffer.lens("Accept")).command
        buffer.type(f"# \rx\n{SLOW}")
        await editor.run(accept.command, *accept.arguments)
        await editor.told("Line 1 holds a lone carriage return")
        buffer.type(SLOW)
        await editor.run(accept.command, *accept.arguments)
        await editor.told("Accepted c001")
        rpc.call("steer", ref=accept.arguments[0]["ref"], calls=["unique([[1], [1]])"])
        await editor.told(r"c001, which was accepted into unique, is wrong .* Undo it.*unique\(\[\[.*TypeError")
        buffer.type(SLOW)
        assert "Accept" not in (await buffer.lens("nothing faster")).command.title + str(await buffer.titles())


async def test_a_search_whose_function_was_renamed_can_be_stopped(skyd, project, rpc):
    ref = project.start()
    async with editing(skyd) as editor:
        buffer = editor.open(project.folder / "slow.py")
        await buffer.lens("paused")
        buffer.type(SLOW.replace("unique", "renamed"))
        await editor.run("skyd.stop", {"uri": buffer.uri, "line": 1})
    assert rpc.call("openSearch", ref=ref)["state"] == "stopped"


AWKWARD = """\
import functools
\f
# 😀 \u2028 é
class Bag:
\t@staticmethod
\tdef unique(items: list[int]) -> list[int]:
\t\treturn items
\f
class Bag:
\t@staticmethod
\t# of two
\tdef unique(items: list[int]) -> list[int]:  # 😀é
\t\tkept = []
\t\tfor item in items:
\t\t\tif item not in kept:
\t\t\t\tkept.append(item)
\t\treturn kept  # 😀"""


@pytest.mark.slow
@pytest.mark.parametrize(("encoding", "ending", "column"), [("utf-8", "\n", 53), ("utf-16", "\r\n", 50)])
async def test_positions_are_right_in_an_awkward_file(skyd, project, model, encoding, ending, column):
    model.says(fenced(FAST))
    text = AWKWARD.replace("\n", ending)
    path = project.write("a folder #1/sl ow%20é.py", text.encode())
    async with editing(skyd, encoding, evaluations=1, **model.settings) as editor:
        buffer = editor.open(path)
        await buffer.evolve(9)
        await editor.told("Best for Bag.unique")
        assert {each.range.start.line for each in await buffer.lenses()} == {9}
        assert [each.position for each in await buffer.hints()] == [lsp.Position(11, column)]
        assert [each.command for each in await buffer.actions(6)] == ["skyd.evolve"]
        await buffer.click("Accept")
        assert buffer.text == text[: text.index("\t\tkept = []")] + "\t\treturn list(dict.fromkeys(items))"


@pytest.mark.slow
async def test_a_candidate_that_changes_two_files_goes_in_as_one_edit(skyd, project, model):
    model.says(
        fenced(QUICK_HELPER + COUNT.replace("len(_unique(items))", "int(len(_unique(items)))")),
        Reply(gate=model.gate()),
    )
    path, helpers = project.write("slow.py", COUNT), project.write("helpers.py", HELPERS)
    async with editing(skyd, **model.settings) as editor:
        buffer, other = editor.open(path), editor.open(helpers, f"{HELPERS}# not saved\n")
        await buffer.evolve(4)
        await buffer.lens("Accept c001")
        assert "+    return list(dict.fromkeys(items))" in await buffer.hover(3)

        await buffer.click("Accept")
        await editor.told(r"changes helpers\.py too, which is not saved")
        other.type(HELPERS)
        await buffer.click("Accept")
        await editor.told("Accepted c001")
        assert (len(editor.edits), "int(len(" in buffer.text, "fromkeys" in other.text) == (1, True, True)
        assert helpers.read_text() == HELPERS
