import sqlite3
from contextlib import closing

from tests.support.functions import Project, wrong
from tests.support.model import Reply, fenced


def test_a_journal_of_a_newer_format_is_refused_and_left_alone(own_skyd):
    own_skyd.start()
    own_skyd.stop()
    path = own_skyd.home / "journal.sqlite"
    with closing(sqlite3.connect(path)) as journal:
        assert journal.execute("PRAGMA user_version").fetchone() == (1,)
        journal.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "has format 99" in own_skyd.run("list", status=1).stderr
    assert path.read_bytes() == before


def test_what_was_acknowledged_survives_a_killed_daemon(own_skyd, tmp_path, model):
    model.says(fenced(wrong(1)), Reply(gate=model.gate()), fenced(wrong(2)))
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref = Project(tmp_path / "project", rpc).start(model, budget={"evaluations": 2})
        rpc.call("finish", ref=ref, wait=False)
        model.arrivals.get(), model.arrivals.get()
        before = rpc.history(ref)
    own_skyd.kill()
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        after = rpc.history(ref)
    assert after[: len(before)] == before
    assert [after[-2]["kind"], after[-1]["state"]] == ["aborted", "parked"]
    resumed = own_skyd.json("resume", ref)
    assert (resumed["state"], resumed["spend"]["evaluations"], resumed["spend"]["tokens"]) == ("done", 2, 200)
