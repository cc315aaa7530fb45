import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.functions import FAST, SLOW
from tests.support.programs import evaluator_problem

FORMATS = sorted(Path(__file__).with_name("formats").glob("*.sql"))


@pytest.mark.parametrize("dump", FORMATS, ids=lambda each: each.stem)
def test_a_journal_of_every_format_opens_whole(own_skyd, dump):
    own_skyd.home.mkdir()
    with closing(sqlite3.connect(own_skyd.home / "journal.sqlite")) as journal:
        journal.executescript(dump.read_text())
        stored = [json.loads(body) for (body,) in journal.execute("SELECT body FROM events ORDER BY search, seq")]
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        *others, function = (each["ref"] for each in rpc.call("listSearches"))
        assert {function, *others} == {each["ref"] for each in stored}
        for ref in (function, *others):
            before = [each for each in stored if each["ref"] == ref]
            assert all(holds(new, old) for old, new in zip(before, rpc.history(ref)[: len(before)], strict=True))
        assert rpc.call("searchesOn", path="/project/slow.py") == [function]
        assert rpc.call("acceptEdit", ref=function, text=SLOW)["text"] == FAST


def holds(new, old):
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return all(holds(new[key], each) for key, each in old.items()) if isinstance(old, dict) else new == old


def test_a_journal_of_a_newer_format_is_refused_and_left_alone(own_skyd):
    own_skyd.start()
    own_skyd.stop()
    path = own_skyd.home / "journal.sqlite"
    with closing(sqlite3.connect(path)) as journal:
        assert journal.execute("PRAGMA user_version").fetchone() == (len(FORMATS),)
        journal.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "has format 99" in own_skyd.run("list", status=1).stderr
    assert path.read_bytes() == before


def test_listing_reads_no_event_of_a_settled_search_until_that_changes(own_skyd, tmp_path):
    def listed():
        own_skyd.stop()
        own_skyd.start()
        with closing(own_skyd.connect()) as rpc:
            return rpc.call("listSearches")

    def execute(statement):
        with closing(sqlite3.connect(own_skyd.home / "journal.sqlite")) as journal, journal:
            journal.execute(statement)

    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 3})["ref"]
        rpc.call("finish", ref=ref)
        rpc.call("dismiss", ref=ref)
        summary = rpc.call("openSearch", ref=ref)
    assert summary["dismissed"]
    assert listed() == [summary]
    execute("UPDATE events SET body = 'unreadable' WHERE seq = 2")
    assert listed() == [summary]


def test_a_parameter_that_the_protocol_could_not_carry_is_refused(rpc, tmp_path):
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 3})["ref"]
    params = {"N": {"type": "int", "default": 1, "low": 1, "high": 1e21}}
    source = f"N = {10**20}\nRESULT = {{'combined_score': 5}}\n"
    outcome = rpc.call("run", ref=ref, action={"operator": "inject", "source": source, "params": params})
    assert "must fit into 64 bits" in outcome["reason"]
