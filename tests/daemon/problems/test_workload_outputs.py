"""What counts as the same output of a command, and which function is rewritten next."""

import time

import pytest

from skyd_daemon.problems.workload.outputs import ExpectedOutputs, Incomparable
from skyd_daemon.problems.workload.priorities import Priorities
from skyd_daemon.runner.effects.timestamps import without_now
from skyd_daemon.runner.messages.workloads import Output
from skyd_daemon.runner.workload.counters import ProfiledFile
from skyd_protocol.profiles import Hotspot, Profile, Stack
from skyd_protocol.specs import Workload


def learned(first, *others):
    expected = ExpectedOutputs([Output("out", first)], tolerance=1e-9)
    for other in others:
        expected.learn([Output("out", other)])
    return expected


@pytest.mark.parametrize(
    ("originals", "seen", "is_same"),
    [
        (["5 rows in 1.52s", "5 rows in 1.61s"], "5 rows in 0.1s", True),
        (["5 rows in 1.52s", "5 rows in 1.61s"], "6 rows in 0.1s", False),
        (["5 rows in 1.52s", "5 rows in 1.61s"], "5 rows in 0.1s\nmore", False),
        (["a 1.5\nb 2", "a 1.6\nb 2"], "a 1.7\nb 3", False),
        (["=== in 10.5s ===", "==== in 9.5s ==="], "==== in 0.5s ====", True),
        (
            ["job 1 0.5\njob 2 0.5\njob 3 0.5", "job 1 0.6\njob 2 0.6\njob 3 0.5"],
            "job 1 0.1\njob 2 0.1\njob 3 0.1",
            True,
        ),
        (
            ["job 1 0.5\njob 2 0.5\njob 3 0.5", "job 1 0.6\njob 2 0.6\njob 3 0.5"],
            "job 1 0.1\njob 2 0.1\njob 4 0.1",
            False,
        ),
        (["total 5 drift -0.2", "total 5 drift 0.3"], "total 5 drift -11.5", True),
        (["total 5 drift -0.2", "total 5 drift 0.3"], "total 6 drift -0.2", False),
        (["ELAPSED:0.51:TOTAL:500", "ELAPSED:0.62:TOTAL:500"], "ELAPSED:0.1:TOTAL:499", False),
        (["took 1.1\na 1\nb 2", "took 1.2\nb 2\na 1"], "a 1\ntook 0.1\nb 2", True),
        (["took 1.1\na 1\nb 2", "took 1.2\nb 2\na 1"], "took 1.1\na 9\nb 2", False),
        (["a\nb", "b\na"], "b\na", True),
        (["a\nb", "a\nb"], "b\na", False),
        (["0.30000000000000004"], "0.3", True),
        (["1.0"], "1.00", False),
        (["1.0"], "1", False),
        (["-1.5"], "1.5", False),
        (["a  b"], "a b", False),
        (["5 rows in 0.45 s", "5 rows in 0.47 s"], "5 rows in 3 ms", True),
        (["5 rows in 0.45 s", "5 rows in 0.47 s"], "6 rows in 3 ms", False),
        (["5 rows, 30,775 rows/s", "5 rows, 30,118 rows/s"], "5 rows, 10,849,802 rows/s", True),
        (["5 rows, 30,775 rows/s", "5 rows, 30,118 rows/s"], "5 rows, 10,849,802 bytes/s", False),
        (["waits 5 s, took 1.5", "waits 5 s, took 1.6"], "waits 5 ms, took 0.1", False),
        (["301,775", "302,775"], "1,776", False),
    ],
)
def test_only_what_varies_by_itself_is_excused(originals, seen, is_same):
    assert (learned(*originals).mismatch([Output("out", seen)]) is None) is is_same


def test_an_excused_field_is_named():
    assert learned("ok\n5 rows in 1.52s", "ok\n5 rows in 1.61s").excuses == ["`1.52s` in line 2 of out"]


@pytest.mark.parametrize(
    "originals",
    [
        ("a", "a\nb"),
        ("SHA-256 ab", "SHA-256 cd"),
        ("1 " * 50, "2 " * 50),
        ("-1 " + "a " * 99 + "1", "1 " + "a " * 99 + "-1"),
    ],
)
def test_output_that_varies_too_much_cannot_be_compared(originals):
    with pytest.raises(Incomparable):
        learned(*originals)


def test_the_hottest_function_goes_first_and_then_the_caller_that_calls_it_too_often():
    def spot(name, share, calls):
        return Hotspot(name, share, calls, waiting=0, total=share, line=1, lines=())

    spots = (spot("leaf", 0.8, 10_000), spot("small", 0.04, 1), spot("loop", 0.01, 1), spot("main", 0, 1))
    profile = Profile(10, spots, (), 0.15, (Stack(("main", "loop", "leaf"), "", 0.8, 0),))
    priorities, order = Priorities(), []
    while target := priorities.next_target(profile):
        order.append(target)
        priorities.tries[target] += 1
    assert order[:3] == ["leaf", "leaf", "loop"]
    assert set(order) == {"leaf", "loop"}
    assert {row.target: row.reason for row in priorities.remains(profile, ())}["small"] == "too small a part to matter"


def test_counters_keep_docstrings_and_each_line_leads_back_to_the_users_own():
    text = (
        '"""A module."""\nfrom __future__ import annotations\n@staticmethod\ndef ä(): return "é"\n'
        'class A:\n\tdef f(self):\n\t\t"""A method."""\n\t\tfor x in []:\n\t\t\tpass\n\tdef g(self): "Only this."\n'
    )
    file = ProfiledFile("a.py", text)
    counted = file.with_counters("/notes")
    compile(counted, "a.py", "exec")
    assert counted.count("None in") == 2
    assert '"""A method."""\n\t\tNone in' in counted
    line = file.own_line(counted.split("\n").index("\t\t\tpass") + 1)
    assert (line, file.function_at(line, "f")) == (9, ("a.py::A.f", 6))
    assert file.function_at(6, "A") == ("a.py::<module>", 1)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("python jobs/nightly.py --all", "nightly.py"),
        ("A=1 python -m shop.cli", "shop.cli"),
        ("for day in 1 2; do python nightly.py; done", "nightly.py"),
        ("A='1 2' bin/run x", "run"),
    ],
)
def test_a_command_is_named_after_what_it_runs(command, name):
    assert Workload(command, "/").name == name


@pytest.mark.parametrize(
    ("after", "blanked"),
    [
        (".123456,7", ".000000,7"),
        (",123 INFO", ",000 INFO"),
        (",104\n", ",104\n"),
        (",104,7", ",104,7"),
        (",104000 a", ",104000 a"),
    ],
)
def test_the_current_time_is_blanked_without_the_column_that_follows_it(after, blanked):
    assert without_now(time.strftime("%H:%M:%S") + after) == "00:00:00" + blanked
