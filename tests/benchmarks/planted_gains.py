"""How often a planted gain of 15% is called faster, and how often the interval holds the true figure.

Each original is its rewrite with some needless work added, in the amount that makes it about 15% slower. The true
figure owes nothing to skyd: `timeit` times the two in turn, in many processes, and the median ratio is taken.
"""

import argparse
import contextlib
import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.corpus.judging import check, described
from tests.support.daemon import Skyd
from tests.support.functions import Project

GAIN = 1.15
REPEATS = 6
PROCESSES = 15
TRIES_AT_THE_GAIN = 4
PROCESSES_IN_A_TRY = 3
NEAR_ENOUGH = 0.01

# In each, the original has some units of needless work, and the rewrite lacks the lines that are marked so.
STRAIGHT = """
def work(number: int) -> int:
    total = number % 1009
    total = (total * 31 + 7) % 1013
    total = (total * 37 + 11) % 1019
    total = (total * 41 + 13) % 1021
    total = (total * 43 + 17) % 1031
    {spare}  # needless
    return (total * 47 + 19) % 1033
"""
ARITHMETIC = """
def work(number: int) -> int:
    total = spare = number % 1009
    for step in range({extra}):  # needless
        spare = (spare * 31 + step) % 1009  # needless
    for step in range({rounds}):
        total = (total * 31 + step) % 1009
    return total
"""
TEXTS = """
def work(number: int) -> int:
    start = 1000 + number % 1009
    [str(start + step) for step in range({extra})]  # needless
    labels = [str(start + step) for step in range({rounds})]
    return start + len("".join(labels))
"""
TABLE = """
def work(number: int) -> int:
    start = number % 1009
    latest = dict()
    for step in range({extra}):  # needless
        latest[(start + step) % 257] = step  # needless
    latest.clear()
    for step in range({rounds}):
        latest[(start + step) % 257] = step
    return start + sum(latest.values())
"""
# Its real call is a toy, so skyd makes larger inputs, and the true figure is taken on those that it names.
GROWING = """
def work(items: list[int]) -> int:
    total = 0
    for item in items:
        total = (total * 31 + item) % 1009
        total = (total * 37 + item) % 1013
        total = (total * 41 + item) % 1019
        total = (total * 43 + item) % 1021
        {spare}  # needless
    return total
"""
GROWN_SIZE = 4096
GROWN_ARGUMENT = "[random.randrange({size}) for _ in range({size})]"

TIMEIT = """
import random, sys, time, timeit
timers = []
for source in sys.argv[2:]:
    exec(source, names := dict(random=random))
    timers.append(timeit.Timer("f(x)", f"f = work; x = {sys.argv[1]}", globals=names))
calls = 1
while timers[0].timeit(calls) < 0.001:
    calls *= 2
times, deadline = [], time.monotonic() + 0.1
while len(times) < 3 or time.monotonic() < deadline:
    times.append([timer.timeit(calls) / calls for timer in timers])
print(*map(min, zip(*times)))
"""


@dataclass(frozen=True)
class Subject:
    title: str
    template: str
    rounds: int
    """About how many units of work the rewrite does."""

    @property
    def grows(self):
        return self.template is GROWING

    @property
    def real_argument(self):
        return "[3, 1, 4]" if self.grows else "12345"

    def argument(self, size=GROWN_SIZE):
        return GROWN_ARGUMENT.format(size=size) if self.grows else self.real_argument

    def timed_argument(self, timing):
        if timing["workload"].startswith("inputs of size"):
            return self.argument(int(timing["size"].removeprefix("size ").replace(",", "")))
        return self.real_argument

    def original(self, extra):
        spare = "; ".join(["total % 7"] * extra) if "{spare}" in self.template else ""
        return self.template.format(rounds=self.rounds, extra=extra, spare=spare).lstrip()

    @property
    def rewrite(self):
        return "".join(line for line in self.original(1).splitlines(keepends=True) if "# needless" not in line)


SUBJECTS = (
    Subject("200ns", STRAIGHT, 12),
    Subject("2us", ARITHMETIC, 50),
    Subject("20us", TEXTS, 300),
    Subject("200us", TABLE, 4_000),
    Subject("2ms", TEXTS, 30_000),
    Subject("50ms", ARITHMETIC, 900_000),
    Subject("growing", GROWING, 12),
)


@dataclass(frozen=True)
class Truth:
    speedup: float
    original_seconds: float


@dataclass(frozen=True)
class Trial:
    verdict: str
    holds_truth: bool


@functools.cache
def truth_of(original, rewrite, argument, processes):
    command = [sys.executable, "-c", TIMEIT, argument, original, rewrite]
    pairs = [[float(word) for word in subprocess.check_output(command).split()] for _ in range(processes)]
    speedup = statistics.median(before / after for before, after in pairs)
    return Truth(speedup, statistics.median(before for before, _ in pairs))


def plant(subject, gain):
    """Return the original whose needless work comes nearest to giving the gain."""
    extra = max(1, round(subject.rounds * (gain - 1)))
    misses = {}
    for _ in range(TRIES_AT_THE_GAIN):
        original = subject.original(extra)
        found = truth_of(original, subject.rewrite, subject.argument(), PROCESSES_IN_A_TRY).speedup
        misses[original] = abs(found - gain)
        if misses[original] < NEAR_ENOUGH:
            break
        extra = max(1, round(extra * (gain - 1) / max(found - 1, (gain - 1) / 3)))
    return min(misses, key=misses.get)


def run_trials(rpc, folder, subject, arguments):
    original = plant(subject, arguments.gain)
    truth = truth_of(original, subject.rewrite, subject.argument(), arguments.processes)
    print(f"{subject.title}: {truth.speedup:.3f}× by timeit, from {truth.original_seconds * 1e6:,.2f} µs a call")
    problem = Project(folder / subject.title, rpc).problem(original, "work", calls=[f"work({subject.real_argument})"])
    trials = []
    for _ in range(arguments.repeats):
        began = time.monotonic()
        judgement = check(rpc, problem, subject.rewrite)
        line, holds_truth = f"  {described(judgement)} in {time.monotonic() - began:.1f} s", False
        if timing := judgement.get("timing"):
            truth = truth_of(original, subject.rewrite, subject.timed_argument(timing), arguments.processes)
            holds_truth = timing["low"] <= truth.speedup <= timing["high"]
            line += f", {timing['low']:.3f} to {timing['high']:.3f} {'holds' if holds_truth else 'MISSES'}"
            line += f" {truth.speedup:.3f}, {timing['rounds']} rounds on {timing['workload']}"
        print(line)
        trials.append(Trial(judgement["verdict"], holds_truth))
    return trials


def summarise(name, trials):
    verdicts = Counter(trial.verdict for trial in trials)
    held = sum(trial.holds_truth for trial in trials)
    print(f"{name}: {verdicts['faster']} of {len(trials)} faster, and {held} intervals hold the true figure")


def main():
    titles = [subject.title for subject in SUBJECTS]
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.planted_gains", description=__doc__)
    parser.add_argument("--repeats", type=int, default=REPEATS, metavar="N", help="checks of each function")
    parser.add_argument("--processes", type=int, default=PROCESSES, metavar="N", help="for each true figure")
    parser.add_argument("--gain", type=float, default=GAIN, metavar="FACTOR", help="the speed-up to plant")
    parser.add_argument("--only", nargs="+", choices=titles, default=titles, help="keep to these functions")
    arguments = parser.parse_args()
    if arguments.repeats < 1 or arguments.processes < 1 or arguments.gain <= 1:
        parser.error("--repeats and --processes must be at least 1, and --gain above 1.")
    sys.stdout.reconfigure(line_buffering=True)

    with tempfile.TemporaryDirectory() as scratch:
        skyd = Skyd(Path(scratch))
        try:
            skyd.start()
            with contextlib.closing(skyd.connect()) as rpc:
                chosen = [subject for subject in SUBJECTS if subject.title in arguments.only]
                results = {subject.title: run_trials(rpc, Path(scratch), subject, arguments) for subject in chosen}
        finally:
            skyd.stop()
    print()
    for title, trials in results.items():
        summarise(title, trials)
    summarise("In all", [trial for trials in results.values() for trial in trials])
    print("Targets: 90% faster, and 95% of the intervals.")


if __name__ == "__main__":
    main()
