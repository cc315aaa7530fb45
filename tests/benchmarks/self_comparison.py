"""How often a function is called faster or slower than an identical copy, and how near its times are to `timeit`'s.

Thirty functions are each checked with five seeds, on an idle machine and then with one core kept busy. The judge times
inputs of its own choice, so all but `take` cost about the same on any input. Where the judge makes the inputs of `take`
larger, its time is that of another call, and is not set against `timeit`'s.
"""

import argparse
import contextlib
import itertools
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.corpus.judging import check, described
from tests.benchmarks.libraries import interpreter, require_fetched
from tests.support.daemon import Skyd

SEEDS = 5
LOADS = ("idle", "busy")
TIME_FACTOR = 2
# From about 100 ns to about 50 ms a call. With no rounds, a function is one expression.
ROUNDS = (0, 2, 6, 16, 40, 100, 250, 700, 1_800, 5_000, 13_000, 35_000, 90_000, 250_000, 650_000)
# The libraries' functions make up the rest of the large half.
ROUNDS_IN_LARGE_MODULES = (0, 2, 16, 100, 700, 5_000, 13_000, 35_000, 250_000, 650_000)
OTHER_FUNCTIONS = 1_000

ONE_EXPRESSION = """
def work(number: int) -> int:
    return (number % 1009 * 31 + 7) % 97
"""
LOOPS = (
    """
def work(number: int) -> int:
    total = number % 1009
    for step in range({rounds}):
        total = (total * 31 + step) % 1009
    return total
""",
    """
def work(number: int) -> int:
    start = 1000 + number % 1009
    labels = [str(start + step) for step in range({rounds})]
    return start + len("".join(labels))
""",
    """
def work(number: int) -> int:
    start = number % 1009
    latest = dict()
    for step in range({rounds}):
        latest[(start + step) % 257] = step
    return start + sum(latest.values())
""",
)
TABLE = """
import argparse, decimal, email.message, json, logging

NAMES = {code: f"item {code}" for code in range(5000)}
"""
OTHER_FUNCTION = """
def label_{number}(code, default=None):
    if code in NAMES:
        return NAMES[code] + " of kind {number}"
    return default
"""

# It ends by itself if the benchmark is killed.
SPIN = """
import os
parent = os.getppid()
while os.getppid() == parent:
    sum(range(10**6))
"""
# The arguments are built before the clock starts, as they are for the judge.
TIMEIT = """
import importlib, sys, timeit
module, name, *arguments = sys.argv[1:]
names = [f"argument_{index}" for index in range(len(arguments))]
setup = "; ".join(f"{left} = {right}" for left, right in zip(["function", *names], [name, *arguments]))
timer = timeit.Timer(f"function({', '.join(names)})", setup, globals=vars(importlib.import_module(module)))
calls, _ = timer.autorange()
print(min(timer.repeat(3, calls)) / calls)
"""


@dataclass(frozen=True)
class Subject:
    """A function in the project at `root`, with the source of each argument of one call.

    `grows` says that a larger input takes longer.
    """

    title: str
    root: Path
    file: str
    name: str
    arguments: tuple[str, ...]
    python: Path
    grows: bool = False

    def problem(self):
        path = self.root / self.file
        return {
            "kind": "function",
            "path": str(path),
            "text": path.read_text(encoding="utf-8"),
            "python": str(self.python),
            "name": self.name,
            "calls": [f"{self.name}({', '.join(self.arguments)})"],
        }

    def timeit_seconds(self):
        module = self.file.removesuffix(".py").replace("/", ".")
        command = [self.python, "-B", "-c", TIMEIT, module, self.name, *self.arguments]
        return float(subprocess.check_output(command, cwd=self.root))


@dataclass(frozen=True)
class Comparison:
    """`time_ratio` is the original's reported time per call over `timeit`'s, or None if it timed no such call."""

    verdict: str
    time_ratio: float | None


def made_up(folder):
    others = "".join(OTHER_FUNCTION.format(number=number) for number in range(OTHER_FUNCTIONS))
    subjects = []
    for size, preamble, all_rounds in [("small", "", ROUNDS), ("large", TABLE + others, ROUNDS_IN_LARGE_MODULES)]:
        for rounds, loop in zip(all_rounds, itertools.cycle(LOOPS)):
            root = folder / f"{size}-{rounds}-rounds"
            root.mkdir()
            (root / "pyproject.toml").touch()
            function = loop.format(rounds=rounds) if rounds else ONE_EXPRESSION
            (root / "subject.py").write_text(preamble + function, encoding="utf-8")
            subjects.append(Subject(root.name, root, "subject.py", "work", ("12345",), Path(sys.executable)))
    return subjects


def from_libraries(folder):
    calls = [
        ("more-itertools", "more_itertools/recipes.py", "take", ("3", "range(10)")),
        ("more-itertools", "more_itertools/more.py", "first", ("[4, 5, 6]",)),
        ("PyMeeus", "pymeeus/Epoch.py", "Epoch.gregorian2moslem", ("1991", "8", "13")),
        ("PyMeeus", "pymeeus/Coordinates.py", "mean_obliquity", ("1987", "4", "10")),
        ("PyMeeus", "pymeeus/Venus.py", "Venus.geometric_heliocentric_position", ("Epoch(1992, 12, 20.0)",)),
    ]
    return [
        Subject(name, folder / library, file, name, arguments, interpreter(folder), grows=name == "take")
        for library, file, name, arguments in calls
    ]


@contextlib.contextmanager
def busy_core():
    with subprocess.Popen([sys.executable, "-c", SPIN]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def compare(rpc, subject, seeds):
    problem, seconds = subject.problem(), subject.timeit_seconds()
    print(f"  {subject.title}, {seconds * 1e6:,.2f} µs a call by timeit")
    comparisons = []
    for seed in seeds:
        judgement = check(rpc, problem, problem["text"], seed)
        line, time_ratio = f"    seed {seed}: {described(judgement)}", None
        if timing := judgement.get("timing"):
            line += f", {timing['originalSeconds'] * 1e6:,.2f} µs on {timing['workload']}"
            if not (subject.grows and "of size" in timing["workload"]):
                time_ratio = timing["originalSeconds"] / seconds
                line += f", {time_ratio:.2f}× timeit's time"
        print(line)
        comparisons.append(Comparison(judgement["verdict"], time_ratio))
    return comparisons


def summarise(name, comparisons):
    verdicts, total = Counter(each.verdict for each in comparisons), len(comparisons)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"{name}, {total} comparisons: {tally}")
    print(f"  faster: {verdicts['faster']} (target: none)")
    print(f"  slower: {verdicts['slower'] / total:.1%} (target: at most 1%)")
    ratios = [each.time_ratio for each in comparisons if each.time_ratio is not None]
    near = sum(1 / TIME_FACTOR <= ratio <= TIME_FACTOR for ratio in ratios)
    print(f"  time per call within {TIME_FACTOR}× of timeit's: {near} of {len(ratios)} (target: all)")
    print(f"  not timed, or timed on larger inputs: {total - len(ratios)}")
    if ratios:
        print(f"  ratio to timeit: median {statistics.median(ratios):.2f}, from {min(ratios):.2f} to {max(ratios):.2f}")


def run(folder, subjects, loads, seeds):
    results = {load: [] for load in loads}
    skyd = Skyd(folder)
    try:
        skyd.start()
        with contextlib.closing(skyd.connect()) as rpc:
            for load, comparisons in results.items():
                print(f"{load}:")
                with busy_core() if load == "busy" else contextlib.nullcontext():
                    for subject in subjects:
                        comparisons += compare(rpc, subject, seeds)
    finally:
        skyd.stop()
    print()
    for load, comparisons in results.items():
        summarise(load.capitalize(), comparisons)
    if len(results) > 1:
        summarise("In all", [each for comparisons in results.values() for each in comparisons])


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.self_comparison", description=__doc__)
    parser.add_argument("--libraries", type=Path, metavar="FOLDER", help="where the libraries were fetched")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="keep to these, such as take or small-0-rounds")
    parser.add_argument("--load", choices=LOADS, help="by default both")
    parser.add_argument("--seeds", type=int, default=SEEDS, metavar="N", help="comparisons of a function under a load")
    arguments = parser.parse_args()
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1.")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as scratch:
        subjects = made_up(Path(scratch))
        if arguments.libraries:
            require_fetched(arguments.libraries)
            subjects += from_libraries(arguments.libraries.resolve())
        else:
            print("Without --libraries, the libraries' functions are left out.")
        titles = [subject.title for subject in subjects]
        for name in arguments.only or []:
            if name not in titles:
                parser.error(f"There is no function {name!r}. Choose from {', '.join(titles)}.")
        chosen = [subject for subject in subjects if subject.title in (arguments.only or titles)]
        run(Path(scratch), chosen, [arguments.load] if arguments.load else LOADS, range(arguments.seeds))


if __name__ == "__main__":
    main()
