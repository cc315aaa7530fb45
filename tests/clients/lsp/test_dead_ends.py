"""Whatever a user does next, the editor has a way on."""

import json
import subprocess

import pytest

from tests.support.editor import editing
from tests.support.functions import FAST, SLOW
from tests.support.model import Reply, ScriptedModel, fenced

pytestmark = pytest.mark.slow

COMMON = "def common(a, b):\n    return [x for x in a if x in b]\n"
HELPED = SLOW.replace("kept = []", "kept = empty()") + "\n\ndef empty():\n    return []\n"


async def test_an_example_call_is_asked_for_corrected_remembered_and_dropped(skyd, rpc, project, model):
    model.says(fenced("def common(a, b):\n    known = set(b)\n    return [x for x in a if x in known]\n"))
    async with editing(skyd, extension=True, evaluations=1, **model.settings) as editor:
        buffer = editor.open(project.write("slow.py", COMMON))
        editor.answers = ["comon([1, 2], [2])", "common([1, 2], [2])"]
        await buffer.evolve(0)
        await buffer.click("Accept")
        await editor.told("Accepted")
        assert [each.call for each in editor.questions] == ["common([3, 1, 3], [3, 1, 3])", "comon([1, 2], [2])"]
        assert "NameError" in editor.questions[1].reason

        await buffer.evolve(0)
        await editor.told("Nothing faster found")
        assert rpc.call("definition")["calls"] == ["common([1, 2], [2])"]

        buffer.type("def common(a: list[int], b: list[int], most: int):\n    return [x for x in a if x in b][:most]\n")
        await buffer.click("Evolve again")
        await editor.told("no longer fits")
        await editor.told("Nothing faster found")
        assert (rpc.call("definition")["calls"], len(editor.questions)) == ([], 2)


async def test_a_refuted_offer_is_withdrawn_everywhere_until_the_edit_is_undone(skyd, rpc, project, model):
    path = project.write("slow.py", HELPED)
    async with editing(skyd, evaluations=1, **model.says(fenced(FAST)).settings) as editor:
        buffer = editor.open(path)
        await buffer.evolve(0)
        await buffer.lens("Accept")
        buffer.type(HELPED.replace("return []", "return [0]"))
        await buffer.click("Accept")
        await editor.told("^Evolve it again. Code that unique uses has changed")
        await buffer.lens("Evolve again")
        assert "faster" not in str([await buffer.titles(), await buffer.hints(), await buffer.ghosts(5)])
        assert "In doubt" in skyd.run("show", rpc.call("openSearch")["ref"]).stdout

        buffer.type(f"{HELPED}# and a remark\n")
        (accept,) = [each.command for each in await buffer.lenses() if "Accept" in each.command.title]
        for _ in range(2):
            await editor.run(accept.command, *accept.arguments)
        await editor.told("Accepted")
        await editor.run(accept.command, *accept.arguments)
        assert [each for each in editor.messages if "Best for" not in each] == []
    ref = rpc.call("openSearch")["ref"]
    assert "holds the original" in skyd.run("export", ref, "-f", "html").stdout
    path.write_text(buffer.text)
    assert "c001, which slow.py holds" in skyd.run("export", ref, "-f", "html").stdout


async def test_a_parked_search_gives_its_cause_and_resumes_under_the_current_settings(skyd, project, model):
    right = ScriptedModel().says(fenced(FAST))
    try:
        async with editing(skyd, extension=True, evaluations=1, **model.says(Reply(status=401)).settings) as editor:
            buffer = editor.open(project.write("slow.py", SLOW))
            await buffer.evolve(0)
            await buffer.lens("parked: no key")
            await editor.told("^Set OPENAI_API_KEY")
            assert editor.buttons == ["Open Settings", "Resume"]
            editor.settings["api-base"] = right.url
            await buffer.click("Resume")
            await buffer.lens("Accept")
    finally:
        right.close()


async def test_a_search_can_be_stopped_after_a_rename_and_follows_its_file(skyd, rpc, project, model):
    model.says(fenced(FAST), Reply(gate=model.gate()))
    path, copy = project.write("slow.py", SLOW), project.write("build/slow.py", SLOW)
    async with editing(skyd, **model.settings) as editor:
        buffer = editor.open(path)
        await buffer.evolve(0)
        await buffer.lens("Accept")
        buffer.type(SLOW.replace("unique", "distinct"))
        await buffer.click("Stop the search on unique")
        await buffer.no_lenses()
        buffer.close()

        renamed = path.rename(path.with_name("quick.py"))
        assert rpc.call("searchesOn", path=str(copy)) == []
        await editor.open(renamed).lens("Accept")
    skyd.run("accept", rpc.call("openSearch")["ref"])
    assert renamed.read_text() == FAST


def test_requests_out_of_turn_get_the_errors_of_lsp(skyd):
    hover = {"textDocument": {"uri": "file:///a.py"}, "position": {"line": 0, "character": 0}}
    with skyd.spawn("lsp", stdin=subprocess.PIPE) as server:

        def error_of(method, params=None):
            body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
            server.stdin.buffer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            server.stdin.buffer.flush()
            headers = list(iter(server.stdout.buffer.readline, b"\r\n"))
            reply = json.loads(server.stdout.buffer.read(int(headers[0].split()[1])))
            return reply.get("error", {}).get("code")

        assert error_of("textDocument/hover", hover) == -32002
        assert error_of("initialize", {"capabilities": {}, "processId": None, "rootUri": None}) is None
        assert error_of("textDocument/hover", {"position": "here"}) == -32602
        assert error_of("textDocument/hover", hover) is None
        assert error_of("shutdown") is None
        assert error_of("textDocument/hover", hover) == -32600


@pytest.mark.parametrize(
    "body", ["sum(r['price'] for r in xs)", "sum(a * b for a, b in xs)", "[x.lower() for x in xs]"]
)
def test_the_suggested_call_works(rpc, project, body):
    source = f"def f(xs):\n    return {body}\n"
    namespace = {}
    exec(source, namespace)
    assert eval(rpc.call("exampleCall", problem=project.problem(source, "f")), namespace)
