import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.programs import scoring, stepped
from tests.support.wire import RpcError


def bulky(number):
    return f"# {random.Random(number).randbytes(25_000).hex()}\n{scoring(number)}"


@pytest.mark.parametrize("dump", [None, "1.sql"], ids=["new", "migrated"])
def test_removing_frees_the_space_and_spares_what_others_share(own_skyd, tmp_path, monkeypatch, dump):
    monkeypatch.chdir(tmp_path)
    own_skyd.home.mkdir()
    if dump:
        with closing(sqlite3.connect(own_skyd.home / "journal.sqlite")) as journal:
            journal.executescript((Path(__file__).with_name("formats") / dump).read_text())
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        kept = stepped(rpc, bulky(2))
        doomed = stepped(rpc, *map(bulky, range(2, 12)), outputDir=str(tmp_path / "mine"))
        folder = Path(rpc.call("stop", ref=doomed)["folder"])
        assert folder.exists()
        rpc.call("subscribe", ref=doomed)
        rpc.call("remove", ref=doomed)
        assert rpc.wait_for("removed")["ref"] == doomed
        assert sum(each.stat().st_size for each in own_skyd.home.glob("journal*")) < 5 * len(bulky(2))
        assert not folder.parent.exists()
        assert (tmp_path / "mine/best/solution.py").exists()
        assert doomed not in rpc.call("refs")
        with pytest.raises(RpcError, match="No search matches"):
            rpc.call("remove", ref=doomed.partition("/")[0])
        assert [rpc.call("source", ref=kept, candidateId=e)["source"] for e in ("c000", "c001")] == [
            scoring(1),
            bulky(2),
        ]
        assert rpc.call("definition", ref=kept)["seed"] == scoring(1)


def test_the_id_of_a_removed_run_does_not_come_to_mean_its_namesake(rpc, script):
    runs = [""]
    while not runs[-1].endswith("-2"):  # until two start within one second
        ref = stepped(rpc, name="twin")
        runs.append(rpc.call("stop", ref=ref)["ref"].partition("/")[0])
    rpc.call("remove", ref=runs[-2])
    with pytest.raises(RpcError, match="No search matches"):
        rpc.call("remove", ref=runs[-2])
