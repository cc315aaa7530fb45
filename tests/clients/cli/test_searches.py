import json
import re

import pytest

from tests.support.functions import FAST, SLOW, WRONG
from tests.support.model import Reply, fenced
from tests.support.programs import stepped

pytestmark = pytest.mark.slow


def test_a_detached_search_is_attached_to_listed_and_shown(skyd, project, model):
    gate = model.gate()
    model.says(Reply(fenced(WRONG), gate=gate), fenced(FAST))
    target = f"{project.write('slow.py', SLOW)}::unique"
    ref = skyd.run("evolve", target, *model.flags, "--evaluations", 2, "--parallel", 1, "--detach").stdout.strip()
    assert skyd.json("status", ref)["state"] == "running"
    gate.set()

    events = [json.loads(line) for line in skyd.run("attach", ref, "--json").stdout.splitlines()]
    assert [each["seq"] for each in events] == list(range(1, skyd.json("status")["seq"] + 1))
    assert skyd.run("list").stdout.splitlines()[1].split()[:4] == [ref, "done", "2", "c002,"]
    assert re.findall(r"^  (c\d+)  \S", skyd.run("attach", ref).stdout, re.MULTILINE) == ["c001", "c002"]
    assert "debug c001" in skyd.run("status", ref).stdout
    assert "+    return list(dict.fromkeys(items))" in skyd.run("show", ref).stdout
    failed = skyd.run("show", ref, "c001", "--prompt").stdout
    assert "c001: different" in failed
    assert model.prompts[0] in failed
    assert "c000 to c002" in skyd.run("show", ref, "c009", status=2).stderr


@pytest.mark.parametrize("command", ["status", "show", "stop", "accept", "attach", "resume"])
def test_an_unknown_ref_gets_one_line(skyd, command):
    done = skyd.run(command, "nothing", "--json", status=2)
    assert done.stderr == "skyd: No search matches 'nothing'. `skyd list` shows them.\n"
    assert json.loads(done.stdout)["error"]["code"] == 1001


def test_an_ambiguous_ref_lists_its_matches_and_the_shell_completes_them(skyd, rpc, script):
    refs = [stepped(rpc), stepped(rpc)]
    refused = skyd.run("attach", "2", status=2).stderr
    assert all(each in refused for each in refs)
    asking = {"_SKYD_COMPLETE": "complete_bash", "COMP_WORDS": "skyd attach 2", "COMP_CWORD": "2"}
    assert skyd.run(command=["skyd"], env=asking).stdout.split()[:2] == refs[::-1]
