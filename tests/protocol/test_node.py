import json
from pathlib import Path
from shutil import which

import pytest

NODE = Path(__file__).parent / "node"


@pytest.mark.skipif(not (NODE / "node_modules").exists(), reason="`make test` installs it, where there is npm")
def test_a_stock_client_in_another_language_drives_a_search(skyd):
    seen = json.loads(skyd.run(NODE / "drive.js", skyd.home / "daemon.sock", command=[which("node")]).stdout)
    summary = seen["summary"]
    assert (seen["outcome"]["kind"], seen["missing"]) == ("evaluated", 1001)
    assert (summary["state"], summary["spend"]["evaluations"], summary["spec"]["tags"]) == ("done", 3, ["naïve ☃"])
    assert seen["seqs"] == list(range(1, summary["seq"] + 1))
