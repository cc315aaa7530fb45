"""How often the judge is right about the corpus, and how soon it answers."""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests.benchmarks.corpus import HALVES, load
from tests.benchmarks.corpus.judging import check, described, is_caught, problem, search
from tests.benchmarks.corpus.witnesses import confirm, wrong_mutants
from tests.support.daemon import Skyd
from tests.support.functions import FAST, SLOW, WRONG, Project
from tests.support.wire import RpcError

UNRELATED = '''\
def helper_{number}(items, k=None):
    """Helper."""
    if k is None:
        return None
    total = 0
    for item in items:
        total += item * {number}
    return total


'''
LARGE_MODULE_LINES = 20_000
REPEATS = 5
REWRITES = {"reject": (WRONG, "different"), "confirm": (FAST, "faster")}
STATES = ("cold", "warm corpus", "warm corpus and runners")


def is_as_expected(rewrite, judgement):
    if rewrite.witness:
        return is_caught(rewrite, judgement)
    return judgement["verdict"] == "faster"


def report(original, kind, judgement):
    print(f"  {original.name}, {kind}: {described(judgement)}")


def tally(verdicts):
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())


def accuracy(rpc, folder, originals, verbose):
    counts = {"right rewrites": Counter(), "wrong rewrites": Counter(), "wrong mutants": Counter()}
    for original in originals:
        confirm(original)
        posed = problem(rpc, folder / original.name, original)
        groups = original.right, original.wrong, wrong_mutants(original)
        for verdicts, rewrites in zip(counts.values(), groups, strict=True):
            for rewrite in rewrites:
                judgement = check(rpc, posed, rewrite.source)
                verdicts[judgement["verdict"]] += 1
                if verbose or not is_as_expected(rewrite, judgement):
                    report(original, rewrite.kind, judgement)
    for group, verdicts in counts.items():
        print(f"  {verdicts['faster']} of {verdicts.total()} {group} are faster: {tally(verdicts)}")


def latency(rpc, folder, originals, verbose):
    rejected, confirmed = [], []
    for original in originals:
        if original.check_only:
            continue
        warm_up = wrong_mutants(original)[0]
        try:
            with search(rpc, problem(rpc, folder / original.name, original)) as judge:
                judge(warm_up.source)
                for rewrite in (*original.wrong, *original.right):
                    began = time.perf_counter()
                    judgement = judge(rewrite.source)
                    seconds = time.perf_counter() - began
                    if not is_as_expected(rewrite, judgement):
                        report(original, f"{rewrite.kind}, left out after {seconds:.2f} s", judgement)
                        continue
                    times = rejected if rewrite.witness else confirmed
                    times.append(seconds)
                    if verbose:
                        report(original, f"{rewrite.kind}, in {seconds:.2f} s", judgement)
        except RpcError as refusal:
            report(original, "search", {"verdict": "refused", "error": str(refusal)})
    for what, times in (("Rejecting a wrong rewrite", rejected), ("Confirming a right one", confirmed)):
        figures = times and f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s of {len(times)}"
        print(f"  {what}, warm runner: {figures or 'never'}")


def cost(rpc, folder):
    """Times `check` on one function, alone in its module and after 20,000 lines that have nothing to do with it."""
    count = LARGE_MODULE_LINES // UNRELATED.count("\n")
    large = "".join(UNRELATED.format(number=number) for number in range(count)) + SLOW
    modules = {"small": SLOW, "large": large}
    other = Project(folder / "other", rpc).problem("def unique(items: bool):\n    return items\n")
    check(rpc, other, WRONG)  # the side processes start

    times = defaultdict(list)
    for repeat in range(REPEATS):
        for task, (rewrite, verdict) in REWRITES.items():
            for size, text in modules.items():
                # No earlier check has seen this text, so not even its syntax tree is at hand.
                posed = Project(folder / f"{size}-{task}-{repeat}", rpc).problem(f"# {task} {repeat}\n{text}")
                for state in STATES:
                    if state == "warm corpus":
                        check(rpc, other, WRONG)  # its runners take the place of the function's
                    began = time.perf_counter()
                    judgement = check(rpc, posed, rewrite)
                    times[state, task, size].append(time.perf_counter() - began)
                    assert judgement["verdict"] == verdict, described(judgement)

    import_seconds = statistics.median(seconds_to_import(large) for _ in range(REPEATS))
    print(
        f"  Medians of {REPEATS}. Importing the {LARGE_MODULE_LINES:,} lines from source takes {import_seconds:.2f} s."
    )
    for state in STATES:
        imports = 1 if state == STATES[-1] else 2  # a warm runner has the original already
        for task in REWRITES:
            small, big = (statistics.median(times[state, task, size]) for size in modules)
            print(
                f"  {state.capitalize()}, to {task}: {small:.2f} s alone, {big:.2f} s in the large module, "
                f"{(big - imports * import_seconds) / small:.2f}× apart from the import"
            )


def seconds_to_import(text):
    began = time.perf_counter()
    exec(compile(text, "large.py", "exec"), {})
    return time.perf_counter() - began


PARTS = {**{half: (accuracy, half) for half in HALVES}, "latency": (latency, "development")}
COST = "cost"
"""The one part that needs no originals."""
ALL_PARTS = [*PARTS, COST]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(ALL_PARTS)}; by default all")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="keep to these originals")
    parser.add_argument("--verbose", action="store_true", help="print the expected verdicts too")
    arguments = parser.parse_args()
    parts = arguments.parts or (list(PARTS) if arguments.only else ALL_PARTS)
    for part in parts:
        if part not in ALL_PARTS:
            parser.error(f"There is no part {part!r}. Choose from {', '.join(ALL_PARTS)}.")
    names = [original.name for part in parts if part in PARTS for original in load(PARTS[part][1])]
    for name in arguments.only:
        if name not in names:
            parser.error(f"There is no original {name!r}. Choose from {', '.join(sorted(set(names)))}.")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(folder))
        try:
            skyd.start()
            with contextlib.closing(skyd.connect()) as rpc:
                for part in parts:
                    if part == COST:
                        print(f"{part}:")
                        cost(rpc, Path(tempfile.mkdtemp(dir=folder)))
                        continue
                    measure, half = PARTS[part]
                    originals = [each for each in load(half) if each.name in (arguments.only or names)]
                    if originals:
                        print(f"{part}:")
                        measure(rpc, Path(tempfile.mkdtemp(dir=folder)), originals, arguments.verbose)
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
