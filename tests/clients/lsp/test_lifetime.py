"""Searches outlive editors, and the server outlives daemons."""

import os
import signal
import subprocess
import sys

import pytest
from lsprotocol import types as lsp

from skyd_protocol import framing
from tests.support.daemon import wait_for_exit
from tests.support.editor import editing
from tests.support.functions import FAST, SLOW
from tests.support.model import Reply, fenced

pytestmark = pytest.mark.slow


async def test_editors_and_the_terminal_share_a_search(skyd, project, rpc, model):
    model.says(fenced(FAST), Reply(gate=model.gate()))
    path = project.write("slow.py", SLOW)
    link = project.folder.with_name("link")
    link.symlink_to(project.folder)
    async with editing(skyd) as first:
        early = first.open(link / "slow.py")
        ref = skyd.json("evolve", f"{path}::unique", *model.flags, "--parallel", 1, "--detach")["ref"]
        await early.lens("Accept c001")
    assert rpc.call("openSearch", ref=ref)["state"] == "running"

    async with editing(skyd) as second:
        buffer = second.open(path)
        await buffer.lens("Accept c001")
        await second.run("skyd.evolve", {"uri": buffer.uri, "line": 0})
        await second.told("unique has a search running")

        path.write_text(SLOW.replace("kept", "found"))
        await buffer.lens("stale on disk")
        assert "On disk, unique has changed in slow.py" in await buffer.hover(0)

        (begun,) = [each for each in second.progress if each["kind"] == "begin"]
        assert (begun["title"], begun["cancellable"]) == ("Evolving unique", True)
        second.client.window_work_done_progress_cancel(lsp.WorkDoneProgressCancelParams(begun["token"]))
        await buffer.lens("stopped")
        assert second.progress[-1] == {"token": begun["token"], "kind": "end"}

        await buffer.click("Dismiss")
        await buffer.no_lenses()
        assert rpc.call("openSearch", ref=ref)["dismissed"]
        skyd.run("resume", ref, "--detach")
        await buffer.lens("evolving")


async def test_the_server_reconnects_but_starts_nothing_unasked(own_skyd, tmp_path, model):
    model.says(fenced(FAST), Reply(gate=model.gate()))
    path = tmp_path / "slow.py"
    own_skyd.environment["OPENAI_API_KEY"] = "sk-test-0123456789"
    async with editing(own_skyd, **model.settings) as editor:
        buffer = editor.open(path, SLOW)
        assert len(await buffer.actions(0)) == 1
        assert not own_skyd.home.exists()

        await buffer.evolve(0)
        await buffer.lens("Accept c001")
        os.kill(own_skyd.start(), signal.SIGKILL)
        await editor.told("parked: the daemon ended while it ran")
        await buffer.click("Resume")
        await buffer.lens("evolving")

        own_skyd.run("daemon", "stop")
        await buffer.lens("stopped")
        assert "not running" in own_skyd.run("daemon", "status", status=1).stdout
        await buffer.click("Accept")
        assert buffer.text == FAST


def test_the_server_exits_with_its_editor_even_if_its_input_stays_open(skyd):
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as editor,
        skyd.spawn("lsp", "--stdio", stdin=subprocess.PIPE) as server,
    ):
        params = {"processId": editor.pid, "capabilities": {}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
        server.stdin.buffer.write(framing.encode(request, framing.Encoding.JSON))
        server.stdin.flush()
        assert server.stdout.readline().startswith("Content-Length")
        editor.kill()
        wait_for_exit(server.pid)


def test_the_server_exits_at_the_end_of_its_input(skyd):
    assert skyd.run("lsp").stdout == ""
