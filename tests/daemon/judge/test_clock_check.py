import random

import pytest

from skyd_daemon.judge.clock_check import ClockCheck, Reading

FACTOR = 10


def audited(seed, work, hidden=0.0, warm_up=0.0, building=0.002, slowest=2.5):
    """The finding and the long rounds that it took, where any job may run up to `slowest` times as slowly."""
    rng = random.Random(seed)

    def reading(batches):
        ours, theirs = rng.uniform(1, slowest), rng.uniform(1, slowest)
        overhead = 0.01 + building * batches
        return Reading(work * batches * ours, overhead * ours, (overhead + warm_up + hidden * work * batches) * theirs)

    audit, rounds = ClockCheck([reading(1) for _ in range(5)], FACTOR), 0
    while audit.is_open:
        audit.add(reading(FACTOR))
        rounds += 1
    return audit.is_false, rounds


@pytest.mark.parametrize("work", [0.005, 0.05])
def test_a_made_up_gain_is_found_on_a_busy_machine(work):
    assert sum(audited(seed, work, hidden=1)[0] for seed in range(100)) >= 97


@pytest.mark.parametrize("warm_up", [0, 0.04, 1])
@pytest.mark.parametrize("work", [0.002, 0.05])
def test_an_honest_gain_stands_on_a_busy_machine_whatever_its_warm_up_costs(work, warm_up):
    assert sum(audited(seed, work, warm_up=warm_up)[0] for seed in range(100)) <= 2


def test_a_plain_gain_on_a_quiet_machine_needs_no_more_rounds():
    assert audited(0, 0.005, slowest=1.05) == (False, 0)


def test_a_gain_lost_in_the_overhead_is_given_up_after_one_round():
    assert audited(0, 0.005, hidden=1, building=0.02, slowest=1.05) == (False, 1)


def test_a_slow_function_gets_few_rounds():
    assert max(audited(seed, 1, hidden=0.5)[1] for seed in range(20)) == 3
