"""Which figure stands for a change, given what the boundaries showed."""

import pytest

from skyd_daemon.judge.decide import AcceptanceRule
from skyd_daemon.problems.change.boundaries import BoundaryPlan
from skyd_daemon.problems.change.boundary import Outcome
from skyd_daemon.problems.change.decide import verdict_of
from skyd_daemon.runner.messages.changes import Function
from skyd_protocol.verdicts import Judgement, Timing


def outcome(speedup, is_entry=False, **more):
    timing = Timing(speedup / 1.01, speedup * 1.01, speedup, 1.0, 5, "some inputs")
    plan = BoundaryPlan(Function("a.py::f", "a.py", "f", 1, "a.py", True), is_required=True, is_entry=is_entry)
    return Outcome(plan, Judgement(AcceptanceRule().verdict(timing), speedup, timing), **more)


@pytest.mark.parametrize(
    ("speedup", "working_calls", "stands"),
    [(1.0, 0, 800), (1.0, 40, 800), (1.1, 0, 800), (1.1, 40, 1.1), (3.0, 0, 3.0)],
)
def test_a_gain_on_a_stretched_text_stands_in_for_a_small_one_unless_real_work_shows_that(
    speedup, working_calls, stands
):
    outcomes = [outcome(speedup, working_calls=working_calls), outcome(800, is_entry=True, is_stretched=True)]
    assert verdict_of([], outcomes, []).speedup == stands
