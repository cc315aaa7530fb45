import json
import sys
from pathlib import Path

import pytest

from tests.support.functions import FAST, SLOW, WITH_IMPORT
from tests.support.installed import ROOT, program
from tests.support.model import Reply, fenced

pytestmark = pytest.mark.slow


def test_neovim_goes_from_the_cursor_to_accepted_text(skyd, project, model):
    model.says("No inputs.", "No inputs.", fenced(FAST), fenced(WITH_IMPORT), Reply(gate=model.gate()))
    untyped = SLOW.replace(": list[int]", "")
    saved = untyped.replace("\n", "\r\n").encode()
    path = project.write("a folder/slow.py", saved)
    neovim = [program("nvim"), "--headless", "--clean", "-n", "--cmd", f"set runtimepath+={ROOT}/clients/nvim"]
    script = [Path(__file__).with_name("drive.lua"), Path(sys.executable).with_name("skyd"), path]
    seen = json.loads(skyd.run("-l", *script, json.dumps(model.settings), command=neovim).stdout)

    assert "Cannot find no-such-skyd. Install skyd" in seen["messages"][0]
    assert seen["asked"] == ["unique([3, 1, 3])", "uniqe([2, 1, 2])"]
    assert seen["first"].startswith("5│ skyd: evolving")
    for line in ("5│ -    kept = []", "5│ +    return list(dict.fromkeys(items))", "5│ +from collections import"):
        assert line in seen["first"] + seen["second"]
    assert (sorted(seen["completions"]), seen["preview"]) == (["c001", "c002"], "diff")
    assert seen["accepted"].replace("# typed\n", "").lstrip() == WITH_IMPORT.replace(": list[int]", "")
    assert (seen["after"], seen["undone"], path.read_bytes()) == ("", f"# typed\n{untyped}", saved)
