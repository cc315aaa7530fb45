"""How often the judge is right about the corpus, and how soon it answers."""

import argparse
import contextlib
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.corpus import HALVES, load
from tests.benchmarks.corpus.judging import check, described, is_caught, problem, search
from tests.benchmarks.corpus.witnesses import confirm, wrong_mutants
from tests.support.daemon import Skyd
from tests.support.wire import RpcError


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


PARTS = {**{half: (accuracy, half) for half in HALVES}, "latency": (latency, "development")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="keep to these originals")
    parser.add_argument("--verbose", action="store_true", help="print the expected verdicts too")
    arguments = parser.parse_args()
    parts = arguments.parts or list(PARTS)
    for part in parts:
        if part not in PARTS:
            parser.error(f"There is no part {part!r}. Choose from {', '.join(PARTS)}.")
    names = [original.name for part in parts for original in load(PARTS[part][1])]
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
                    measure, half = PARTS[part]
                    originals = [each for each in load(half) if each.name in (arguments.only or names)]
                    if originals:
                        print(f"{part}:")
                        measure(rpc, Path(tempfile.mkdtemp(dir=folder)), originals, arguments.verbose)
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
