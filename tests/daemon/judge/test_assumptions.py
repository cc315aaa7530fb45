"""Conditions that the user says all callers meet."""

import pytest

from tests.support.repositories import check_change
from tests.support.wire import RpcError

SCAN = """
def f(xs: list[int], x: int):
    return sum(1 for each in xs if each < x)
"""
SEARCH = """
import bisect

def f(xs: list[int], x: int):
    return bisect.bisect_left(xs, x)
"""
SORTED = "xs == sorted(xs)"

pytestmark = pytest.mark.slow


def test_a_condition_is_offered_and_counts_only_once_it_is_given(project):
    calls = ["f([1, 4, 9], 5)"]
    judgement = project.check(SCAN, SEARCH, calls=calls)
    assert (judgement["verdict"], judgement["counterexample"]["assumption"]) == ("different", SORTED)

    judgement = project.check(SCAN, SEARCH, calls=calls, assume=[SORTED])
    assert (judgement["verdict"], judgement["assumptions"]) == ("faster", [SORTED])


def test_a_wrong_rewrite_is_still_caught_on_inputs_that_meet_it(project):
    judgement = project.check(SCAN, SEARCH.replace("left", "right"), calls=["f([1, 4, 9], 5)"], assume=[SORTED])
    assert (judgement["verdict"], judgement["counterexample"]["assumption"]) == ("different", None)


def test_none_is_offered_that_a_real_call_breaks(project):
    judgement = project.check(SCAN, SEARCH, calls=["f([9, 4, 1], 0)"])
    assert (judgement["verdict"], judgement["counterexample"]["assumption"]) == ("different", None)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (SORTED, r"The real call f\(\[2, 1\], 0\).* breaks the assumption"),
        ("items == sorted(items)", "does not fit f"),
        ("xs ==", "does not fit f"),
    ],
)
def test_one_that_is_untrue_or_fits_nothing_is_an_error(project, condition, message):
    with pytest.raises(RpcError, match=message):
        project.check(SCAN, SEARCH, calls=["f([2, 1], 0)"], assume=[condition])


def test_one_that_no_input_meets_verifies_nothing(project):
    try:
        verdict = project.check(SCAN, SEARCH, assume=["x != x"])["verdict"]
    except RpcError as error:
        verdict = str(error)
    assert verdict == "unverified" or "x != x" in verdict


def test_in_a_change_it_holds_for_each_function_with_those_parameters(rpc, project):
    other = "\ndef g(n: int):\n    return {}\n"
    before, after = {"m.py": SCAN + other.format("abs(n)")}, {"m.py": SEARCH + other.format("n")}
    found = check_change(rpc, project, before, after, assume=[SORTED], assumeFor={"m.py::g": ["n >= 0"]})
    assumed = {each["target"]: each["judgement"]["assumptions"] for each in found["boundaries"]}
    assert (found["verdict"], assumed) == ("faster", {"m.py::f": [SORTED], "m.py::g": ["n >= 0"]})
