import json
from pathlib import Path
from shutil import which

from tests.support.installed import lacking

NODE = Path(__file__).parent / "node"


def test_a_stock_client_in_another_language_drives_a_search(skyd):
    if not (NODE / "node_modules").exists():
        lacking("`make test` installs the client, where there is npm")
    seen = json.loads(skyd.run(NODE / "drive.js", skyd.home / "daemon.sock", command=[which("node")]).stdout)
    summary = seen["summary"]
    assert (seen["outcome"]["kind"], seen["missing"]) == ("evaluated", 1001)
    assert (summary["state"], summary["spend"]["evaluations"], summary["spec"]["tags"]) == ("done", 3, ["naïve ☃"])
    assert seen["seqs"] == list(range(1, summary["seq"] + 1))
