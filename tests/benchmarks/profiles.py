"""How true `skyd profile` is, and what `skyd evolve --workload` reports, against timings by hand."""

import argparse
import ast
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

from tests.benchmarks import commits
from tests.support.daemon import Skyd

DEMO = Path(__file__).parents[2] / "examples/nightly"
ROUNDS = 5
KNOWN_COSTS = """\
import asyncio, json, multiprocessing, threading, time

def score(number):
    return (number * number + 7) % 13

def many_calls():
    for number in range(12_000_000):
        score(number)

def in_library():
    for _ in range(1500):
        json.dumps([{"a": 1}] * 200, indent=1)

def count():
    return sum(number % 7 for number in range(7_000_000))

def in_threads():
    threads = [threading.Thread(target=count) for _ in range(2)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]

def in_child():
    return sum(number % 7 for number in range(12_000_000))

def in_process():
    process = multiprocessing.Process(target=in_child)
    process.start()
    process.join()

def sleeps():
    time.sleep(0.7)

async def awaits():
    await asyncio.sleep(0.5)

parts = {"many_calls": many_calls, "in_library": in_library, "count": in_threads, "in_child": in_process}
parts |= {"sleeps": sleeps, "awaits": lambda: asyncio.run(awaits())}
seconds = {}
for name, part in parts.items():
    began = time.perf_counter()
    part()
    seconds[name] = time.perf_counter() - began
print(json.dumps(seconds))
"""
REPEATING = """\
import time
{setup}
until = time.perf_counter() + 1
while time.perf_counter() < until:
    {statement}
"""


def by_hand(folder, *arguments):
    began = time.perf_counter()
    run = subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True, text=True)
    return time.perf_counter() - began, run.stdout


def shares(skyd, folder, _):
    """The program times its own parts when it is run by hand. Such runs and profiles alternate."""
    (folder / "costs.py").write_text(KNOWN_COSTS)
    truths, profiles, ratios = [], [], []
    for _ in range(ROUNDS):
        seconds, output = by_hand(folder, "costs.py")
        began = time.perf_counter()
        profile = skyd.json("profile", "python costs.py", cwd=folder)
        ratios.append((profile["seconds"] / seconds, (time.perf_counter() - began) / seconds))
        truths.append({name: part / seconds for name, part in json.loads(output).items()})
        profiles.append({spot["target"].partition("::")[2]: spot["total"] for spot in profile["hotspots"]})

    truth = {name: statistics.median(each[name] for each in truths) for name in truths[0]}
    for label, rounds in (("a profile", profiles), ("a run by hand", truths)):
        errors = sorted(max(abs(each[name] - truth[name]) for name in truth) * 100 for each in rounds)
        print(f"The largest error of {label}, in points:", *(f"{error:.1f}" for error in errors))
    biases = {name: statistics.median(each[name] for each in profiles) - truth[name] for name in truth}
    print("The error of the median profile:", *(f"{name} {100 * bias:+.1f}" for name, bias in biases.items()))
    run, whole = map(statistics.median, zip(*ratios, strict=True))
    print(f"Against a run by hand, the run takes {run:.2f}×, and all of `skyd profile` {whole:.2f}×")


def demo(skyd, folder, _):
    shutil.copytree(DEMO, folder, dirs_exist_ok=True)
    before = statistics.median(by_hand(folder, "nightly.py")[0] for _ in range(ROUNDS))
    began = time.perf_counter()
    summary = skyd.json("evolve", "--workload", "python nightly.py", "--accept", cwd=folder)
    seconds = time.perf_counter() - began
    after = statistics.median(by_hand(folder, "nightly.py")[0] for _ in range(ROUNDS))
    timing = summary["selected"]["judgement"]["timing"]
    print(f"{len(summary['changes'])} changes in {seconds:.0f} s")
    print(f"skyd: {timing['originalSeconds']:.3f} s to {timing['candidateSeconds']:.3f} s")
    print(f"By hand: {before:.3f} s to {after:.3f} s")


def functions_in(file, text):
    def within(node, prefix):
        for child in node.body:
            if isinstance(child, ast.ClassDef):
                yield from within(child, f"{prefix}{child.name}.")
            elif isinstance(child, ast.FunctionDef):
                yield f"{file}::{prefix}{child.name}", ast.dump(child)

    return set(within(ast.parse(text), ""))


def hot_spots(skyd, folder, repositories):
    """Each workload repeats the statement that `commits.toml` times, for a second, on the commit's parent."""
    found = []
    for row in tomllib.loads(commits.LIST.read_text(encoding="utf-8"))["commit"]:
        commit, root = commits.Commit(**row), folder / row["name"]
        shutil.copytree(repositories / commit.name, root, ignore=shutil.ignore_patterns(".venv"))
        after = {each for file in commit.files for each in functions_in(file, (root / file).read_text())}
        commits.git(root, "checkout", "HEAD~1")
        before = {each for file in commit.files for each in functions_in(file, (root / file).read_text())}
        if changed := {target for target, _ in before - after}:
            (root / "tests").mkdir(exist_ok=True)
            (root / "tests/repeat.py").write_text(REPEATING.format(setup=commit.setup, statement=commit.statement))
            python = repositories / commit.name / ".venv"
            profile = skyd.json("profile", "python tests/repeat.py", "--python", python, cwd=root)
            top = [spot["target"] for spot in profile["hotspots"][:3]]
            found.append(not changed.isdisjoint(top))
            print(f"{commit.name:<24} {'yes' if found[-1] else 'no ':<4}", *(each.partition("::")[2] for each in top))
    print(f"A changed function is in the top three: {sum(found)} of {len(found)}")


def main():
    steps = {"shares": shares, "demo": demo, "commits": hot_spots}
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.profiles", description=__doc__)
    parser.add_argument("step", choices=steps)
    parser.add_argument("folder", type=Path, nargs="?", help="for `commits`: that of `tests.benchmarks.commits`")
    arguments = parser.parse_args()
    if arguments.step == "commits" and not arguments.folder:
        parser.error("Give the folder that holds the commits.")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(home))
        try:
            skyd.start()
            steps[arguments.step](skyd, Path(folder), arguments.folder and arguments.folder.resolve())
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
