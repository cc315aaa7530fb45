"""How often the judge is right about the corpus, how often noise fools it, and how soon it answers."""

import argparse
import contextlib
import itertools
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.corpus import HALVES, load
from tests.benchmarks.corpus.witnesses import confirm, wrong_mutants
from tests.support.daemon import Skyd
from tests.support.functions import Project
from tests.support.wire import RpcError

SELF_CHECKS = 200
SELF_CHECKED = ("leaderboard", "word_counts", "variance", "Ledger.post", "running_medians")
REJECTIONS = ("different", "failed")
# It ends by itself if the benchmark is killed.
SPIN = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(10**6))"


def problem(project, original):
    return project.problem(original.module, original.name, calls=list(original.calls))


def check(project, rpc, original, source, seed=0):
    try:
        return rpc.call("check", problem=problem(project, original), against=source, seed=seed)
    except RpcError as refusal:
        return {"verdict": "refused", "error": str(refusal)}


def report(original, kind, judgement):
    speedup = f" ({judgement['speedup']:.2f}×)" if judgement.get("speedup") else ""
    reason = judgement.get("error") or judgement.get("counterexample") or ""
    line = f"{original.name}, {kind}: {judgement['verdict']}{speedup} {reason}"
    print(" ", " ".join(line.split())[:400])


def tally(verdicts):
    return ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())


def accuracy(project, rpc, originals):
    counts = {"right rewrites": Counter(), "wrong rewrites": Counter(), "wrong mutants": Counter()}
    for original in originals:
        confirm(original)
        groups = original.right, original.wrong, wrong_mutants(original)
        for verdicts, rewrites in zip(counts.values(), groups, strict=True):
            for rewrite in rewrites:
                judgement = check(project, rpc, original, rewrite.source)
                verdicts[judgement["verdict"]] += 1
                # A refusal judges nothing, so it must not pass for a rejection.
                if (judgement["verdict"] == "faster") != (rewrite.witness is None) or judgement["verdict"] == "refused":
                    report(original, rewrite.kind, judgement)
    for group, verdicts in counts.items():
        print(f"  {verdicts['faster']} of {verdicts.total()} {group} are faster: {tally(verdicts)}")


@contextlib.contextmanager
def busy_core():
    with subprocess.Popen([sys.executable, "-c", SPIN]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def itself(project, rpc, originals):
    chosen = [original for original in originals if original.name in SELF_CHECKED]
    verdicts = Counter()
    with busy_core():
        for seed, original in zip(range(SELF_CHECKS), itertools.cycle(chosen)):
            judgement = check(project, rpc, original, original.module, seed)
            verdicts[judgement["verdict"]] += 1
            if judgement["verdict"] != "same":
                report(original, f"seed {seed}", judgement)
    print(f"  {verdicts.total()} checks of a function against itself, with a core kept busy: {tally(verdicts)}")


def inject(rpc, ref, rewrite):
    began = time.perf_counter()
    outcome = rpc.call("run", ref=ref, action={"operator": "inject", "source": rewrite.source})
    seconds = time.perf_counter() - began
    judgement = (outcome.get("candidate") or {}).get("judgement")
    return seconds, judgement or {"verdict": outcome["kind"], "error": outcome.get("reason")}


def latency(project, rpc, originals):
    rejected, confirmed = [], []
    for original in originals:
        warm_up = wrong_mutants(original)[0]
        try:
            ref = project.start(problem=problem(project, original), budget={"evaluations": 100}, stepped=True)
        except RpcError as refusal:
            report(original, "search", {"verdict": "refused", "error": str(refusal)})
            continue
        inject(rpc, ref, warm_up)
        for rewrite in (*original.wrong, *original.right):
            seconds, judgement = inject(rpc, ref, rewrite)
            times, expected = (rejected, REJECTIONS) if rewrite.witness else (confirmed, ("faster",))
            if judgement["verdict"] in expected:
                times.append(seconds)
            else:
                report(original, f"{rewrite.kind}, left out after {seconds:.2f} s", judgement)
        rpc.call("stop", ref=ref)
    for what, times in (("Rejecting a wrong rewrite", rejected), ("Confirming a right one", confirmed)):
        figures = times and f"median {statistics.median(times):.2f} s, worst {max(times):.2f} s of {len(times)}"
        print(f"  {what}, warm runner: {figures or 'never'}")


PARTS = {
    **{half: (accuracy, half) for half in HALVES},
    "itself": (itself, "development"),
    "latency": (latency, "development"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or list(PARTS)
    for part in parts:
        if part not in PARTS:
            parser.error(f"There is no part {part!r}. Choose from {', '.join(PARTS)}.")
    sys.stdout.reconfigure(line_buffering=True)
    with tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(folder))
        try:
            skyd.start()
            with contextlib.closing(skyd.connect()) as rpc:
                project = Project(Path(folder) / "project", rpc)
                for part in parts:
                    measure, half = PARTS[part]
                    print(f"{part}:")
                    measure(project, rpc, load(half))
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
