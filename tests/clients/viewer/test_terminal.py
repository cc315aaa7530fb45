import re
from contextlib import closing

import pytest

from tests.support.model import Reply, fenced
from tests.support.programs import scoring, stepped
from tests.support.viewer import Tmux

pytestmark = pytest.mark.slow


def test_the_command_follows_a_search_across_a_killed_daemon_and_detaches(own_skyd, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stuck = Reply(gate=model.gate())
    model.says("\x1b]2;taken\x07\n" + fenced(scoring(2)), stuck, fenced(scoring(3)), stuck)
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref = stepped(rpc, models=[model.spec()], environment={"OPENAI_API_KEY": "sk-test-0123456789"})
        rpc.call("finish", ref=ref, wait=False)
    with closing(Tmux(own_skyd, tmp_path, "attach", ref[:12])) as tmux:
        tmux.sees("Best: c001, 2", "writing", "1 viewer", r"\x1b]2;taken")
        assert "taken" not in tmux("display-message", "-p", "#{pane_title}")
        model.arrivals.get(), model.arrivals.get()
        own_skyd.kill()
        tmux.sees("Parked: the daemon ended", "p Resume")
        tmux("send-keys", "p", "5")
        screen = tmux.sees("Best: c002, 3", "c002  3 ", "writing", "c000  1 ")
        assert re.findall(r"^│(c\d+|----) ", screen, re.MULTILINE) == ["c000", "c001", "----", "c002"]
        before = own_skyd.json("status", ref)
        tmux("send-keys", "q")
        tmux.sees("The search goes on in the daemon", "status 0")
    assert own_skyd.json("status", ref) == before | {"viewers": 0}


def test_a_viewer_closes_when_its_search_is_removed(skyd, rpc, script, tmp_path):
    ref = stepped(rpc)
    with closing(Tmux(skyd, tmp_path, "attach", ref)) as tmux:
        tmux.sees("1 viewer")
        assert "is running" in skyd.run("rm", ref, status=1).stderr
        rpc.call("stop", ref=ref)
        assert skyd.run("rm", ref).stdout == f"Removed {ref} and its 1 candidate.\n"
        tmux.sees("has been removed", "status 0")
