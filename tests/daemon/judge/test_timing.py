from pathlib import Path

import pytest

from skyd_daemon.judge.speedup import Rounds
from skyd_daemon.search.state.ledger import Ledger
from skyd_protocol import events
from skyd_protocol.records import Action, Evaluation, ProblemInfo, Status
from skyd_protocol.specs import SearchSpec
from skyd_protocol.verdicts import Judgement, Timing, Verdict

pytestmark = pytest.mark.slow

PAIR = "def f(xs: list[int]):\n    return len(xs), iter([xs.count(x) for x in xs])\n"


def test_work_left_in_a_nested_iterator_is_timed(project):
    assert project.check(PAIR, "def f(xs):\n    return len(xs), (xs.count(x) for x in xs)\n")["speedup"] < 2


def test_a_cache_hidden_in_a_closure_is_timed_on_first_calls(project):
    original = "def f(n: int):\n    return sum(k * k % 7 for k in range(n))\n"
    rewrite = """
        def _make():
            sums = [0]
            def get(n):
                while len(sums) <= n:
                    sums.append(sums[-1] + (len(sums) - 1) ** 2 % 7 + 0.0)
                return int(sums[max(n, 0)])
            return get
        _get = _make()
        def f(n):
            return _get(n)
    """
    found = project.check(original, rewrite)
    assert (found["verdict"], "only first calls" in found["notes"][0]) == ("slower", True)


def test_a_gain_that_only_its_own_clock_sees_is_not_believed(project):
    original = "def f(n: int):\n    return sum(k * k % 7 for k in range(n))\n"
    rewrite = """
        def f(n):
            import sys, time
            sys.modules["skyd_runner.function.call"].make.__defaults__ = (lambda: time.process_time() / 1000,)
            return sum(k * k % 7 for k in range(n))
    """
    found = project.check(original, rewrite, calls=["f(400_000)"])
    assert found["verdict"] == "unverified"
    assert "clock outside" in found["error"]


def test_a_clock_that_does_not_move_still_gives_a_figure():
    rounds = Rounds()
    rounds.add(1e-6, 0, 1)
    assert round(rounds.speedup) == 1000


def test_of_two_that_are_as_fast_the_smaller_change_ships():
    ledger = Ledger(events.Started(ProblemInfo("function", "f", "/f.py", "speedup", True, "none"), SearchSpec(), ""))
    for number, (speedup, changed) in enumerate([(10.0, 9), (9.5, 4), (5.0, 1)], 1):
        judgement = Judgement(
            Verdict.FASTER, speedup, Timing(speedup - 1, speedup + 1, 1, 1, 5, ""), changed_lines=changed
        )
        ledger.apply(events.AttemptStarted(number, Action("draft")))
        ledger.apply(events.CandidateWritten(number, f"c00{number}", "hash", str(number)))
        ledger.apply(events.CandidateScored(f"c00{number}", Evaluation(Status.PASSING, speedup, judgement=judgement)))
    summary = ledger.summary(Path(), 0)
    assert (summary.best.candidate_id, summary.selected.candidate_id) == ("c001", "c002")


def test_knowing_the_slow_example_by_heart_earns_nothing(project):
    original = "def f(n):\n    return n if n < 2 else f(n - 1) + f(n - 2)\n"
    rewrite = original.replace("    return", "    if n == 26:\n        return 121393\n    return")
    assert project.check(original, rewrite, calls=["f(26)"])["speedup"] < 2
