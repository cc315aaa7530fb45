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
RUNS = 3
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
    """The program times its own parts when it is run by hand."""
    (folder / "costs.py").write_text(KNOWN_COSTS)
    for _ in range(RUNS):
        seconds, output = by_hand(folder, "costs.py")
        began = time.perf_counter()
        profile = skyd.json("profile", "python costs.py", cwd=folder)
        whole = time.perf_counter() - began
        totals = {spot["target"].partition("::")[2]: spot["total"] for spot in profile["hotspots"]}
        errors = {name: round(100 * (totals[name] - part / seconds), 1) for name, part in json.loads(output).items()}
        ratios = f"the run {profile['seconds'] / seconds:.2f}×, all of `skyd profile` {whole / seconds:.2f}×"
        print(f"{seconds:.1f} s by hand; {ratios}; errors in points: {errors}", flush=True)


def demo(skyd, folder, _):
    shutil.copytree(DEMO, folder, dirs_exist_ok=True)
    before = statistics.median(by_hand(folder, "nightly.py")[0] for _ in range(RUNS))
    began = time.perf_counter()
    summary = skyd.json("evolve", "--workload", "python nightly.py", "--accept", cwd=folder)
    seconds = time.perf_counter() - began
    after = statistics.median(by_hand(folder, "nightly.py")[0] for _ in range(RUNS))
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
