"""The statistics of timing, on simulated rounds."""

import asyncio
import math
import random

import pytest

from skyd_daemon.judge.speedup import Rounds
from skyd_daemon.judge.timer import turn_at
from skyd_protocol.verdicts import Verdict

TRIALS = 200


def measured(seed, speedup, seconds_a_round=0.4, noise=0.03):
    """In one round of ten, one of the two processes is far slower than it should be."""
    rng = random.Random(seed)
    rounds = Rounds(in_new_processes=True)
    while not rounds.enough(6, seconds_a_round * len(rounds.pairs)):
        outlier = rng.choices([1, 1.6, 1 / 1.6], [18, 1, 1])[0]
        rounds.add(speedup * outlier * math.exp(rng.gauss(0, noise)), 1, 1)
    return rounds


def test_a_modest_gain_is_found_among_outliers_and_its_interval_holds_it():
    trials = [measured(seed, 1.15) for seed in range(TRIALS)]
    assert sum(rounds.verdict is Verdict.FASTER for rounds in trials) >= 0.95 * TRIALS
    assert sum(low <= 1.15 <= high for low, high in map(Rounds.interval, trials)) >= 0.95 * TRIALS


@pytest.mark.parametrize("seconds_a_round", [0.4, 20])
def test_no_difference_is_never_a_gain(seconds_a_round):
    assert all(measured(seed, 1, seconds_a_round).verdict is not Verdict.FASTER for seed in range(TRIALS))


def test_a_slow_function_gets_few_rounds():
    assert max(len(measured(seed, 1.15, seconds_a_round=20).pairs) for seed in range(50)) <= 6
    rounds = Rounds([(10.0, 0.1), (10.1, 0.1)], in_new_processes=True)
    assert rounds.enough(6, seconds_spent=20)
    assert rounds.verdict is Verdict.FASTER


def test_a_clock_that_does_not_move_still_gives_a_figure():
    rounds = Rounds()
    rounds.add(1e-6, 0, 1)
    assert round(rounds.speedup) == 1000


async def test_a_timing_that_is_known_to_be_long_takes_no_turn():
    stopwatch = asyncio.Lock()
    async with turn_at(stopwatch, expected_seconds=10):
        assert not stopwatch.locked()


async def test_a_timing_that_proves_long_gives_its_turn_to_the_next_and_does_not_take_it_back():
    stopwatch = asyncio.Lock()
    async with turn_at(stopwatch, expected_seconds=0.001):
        assert stopwatch.locked()
        await asyncio.wait_for(stopwatch.acquire(), 30)
    assert stopwatch.locked()
