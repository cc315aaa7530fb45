from pathlib import Path

import pytest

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
    for _ in range(3):  # in doubt a gain stands, and a burst of load can leave doubt
        found = project.check(original, rewrite, calls=["f(400_000)"])
        if found["verdict"] != "faster":
            break
    assert found["verdict"] == "unverified"
    assert "clock outside" in found["error"]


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


def test_the_headline_is_over_all_the_real_calls_and_not_the_one_that_gains(project):
    original = """
        import time

        def f(n: int):
            time.sleep(0.02 if n == 1000 else 0.012 if n in (1, 2) else 0)
            return n
    """
    found = project.check(original, original.replace("0.02", "0"), calls=["f(1000)", "f(1)", "f(2)"])
    assert "the 3 real calls" in found["timing"]["workload"]
    assert found["speedup"] < 3


def test_a_gain_on_toys_counts_and_names_their_size(project):
    original = "import re\n\ndef f(text):\n    return re.findall('[a-z]+', text, re.ASCII | re.DOTALL)\n"
    rewrite = "import re\nWORD = re.compile('[a-z]+')\n\ndef f(text):\n    return WORD.findall(text)\n"
    found = project.check(original, rewrite, calls=["f('ab 12')", "f('one, two')"])
    assert (found["verdict"], found["timing"]["size"]) == ("faster", "sizes up to 8")
    assert not found["slight"]


def test_a_gain_on_toys_does_not_excuse_a_loss_on_larger_inputs(project):
    original = "def f(xs: list[int]):\n    return max([len(xs) for _ in range(20)])\n"
    found = project.check(original, "def f(xs):\n    return len([x for x in xs])\n", calls=["f([1, 2])"])
    assert (found["verdict"], found["timing"]["size"]) == ("slower", "size 1,024")


def test_large_inputs_are_sorted_if_the_original_demands_it(project):
    head = "def f(edges: list[int], xs: list[int]):\n    assert edges == sorted(edges)\n    return "
    original = head + "[sum(edge < x for edge in edges) for x in xs]\n"
    found = project.check(original, f"import bisect\n{head}[bisect.bisect_left(edges, x) for x in xs]\n")
    assert (found["verdict"], found["timing"]["workload"][:14]) == ("faster", "inputs of size")
    assert found["timing"]["originalSeconds"] > 1e-3


@pytest.mark.parametrize(
    "making",
    [
        "@functools.cache\ndef _squares():\n    return frozenset(k * k for k in range(20_000))\n",
        "_made = None\ndef _squares():\n    global _made\n    if _made is None:\n"
        "        _made = frozenset(k * k for k in range(20_000))\n    return _made\n",
    ],
    ids=["by a cache", "by a global"],
)
def test_a_constant_that_is_made_on_first_use_is_not_charged_to_each_call(project, making):
    original = "def f(n: int):\n    return 0 <= n < 10**6 and any(k * k == n for k in range(1000))\n"
    rewrite = f"import functools\n{making}def f(n):\n    return n in _squares() and 0 <= n < 10**6\n"
    assert project.check(original, rewrite)["verdict"] == "faster"
