"""How many right rewrites of real library functions get `faster`, `same` or `slower`, with no option but `--tests`."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.corpus.judging import described
from tests.benchmarks.libraries import check, interpreter, require_fetched
from tests.benchmarks.restructured import probing
from tests.benchmarks.restructured.rewrites import load
from tests.support.daemon import Skyd

REPOSITORY = Path(__file__).parents[3]
PROBES = 500
PROBE_SECONDS = 300
PASSING = ("faster", "same", "slower")


def probe(folder, root, rewrite):
    """What the probes see of the function as it is under `root`."""
    job = {
        "root": str(root),
        "module": rewrite.entry.file.removesuffix(".py").replace("/", "."),
        "name": rewrite.entry.name,
        "setup": rewrite.setup,
        "probe": rewrite.probe,
        "probes": PROBES,
    }
    finished = subprocess.run(
        [interpreter(folder), "-B", "-m", probing.__name__],
        input=json.dumps(job),
        cwd=REPOSITORY,
        env={"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.PIPE,
        text=True,
        timeout=PROBE_SECONDS,
        check=True,
    )
    return json.loads(finished.stdout)


def doubt(folder, rewrite):
    """Why the rewrite may not be right, or None if it matches on probes that run every line of both versions."""
    root = folder / rewrite.entry.library
    before = probe(folder, root, rewrite)
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(root, Path(scratch, root.name), ignore=shutil.ignore_patterns("__pycache__", ".*"))
        (copy / rewrite.entry.file).write_text(rewrite.module(folder), encoding="utf-8")
        after = probe(folder, copy, rewrite)
    for seed, (expected, seen) in enumerate(zip(before["seen"], after["seen"], strict=True)):
        if expected != seen:
            return f"on probe {seed} the original gives {expected[:300]}, but the rewrite {seen[:300]}"
    for version, result in (("original", before), ("rewrite", after)):
        if result["unreached"]:
            return f"no probe ran lines {result['unreached']} of the {version}"
    return None


def confirm(folder, rewrites):
    doubted = 0
    for rewrite in rewrites:
        reason = doubt(folder, rewrite)
        doubted += reason is not None
        print(f"{rewrite.entry.title}: {reason or f'the same on {PROBES} probes'}")
    if doubted:
        sys.exit(f"{doubted} of {len(rewrites)} rewrites are not shown to be right. Mend them or their probes.")


def judge(skyd, folder, rewrite):
    began = time.perf_counter()
    reply = check(skyd, folder, rewrite.entry, rewrite.module(folder))
    seconds = time.perf_counter() - began
    if not reply.get("verdict"):
        error = reply["error"]
        reply = {"verdict": "refused", "error": error["message"] if isinstance(error, dict) else error}
    print(f"{rewrite.entry.title:<60} {seconds:5.1f} s  {described(reply)}")
    return reply["verdict"]


def run(folder, rewrites):
    with tempfile.TemporaryDirectory() as home:
        skyd = Skyd(Path(home))
        try:
            skyd.start()
            verdicts = Counter(judge(skyd, folder, rewrite) for rewrite in rewrites)
        finally:
            skyd.stop()
    passed = sum(verdicts[verdict] for verdict in PASSING)
    tally = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.most_common())
    print(f"\n{passed} of {len(rewrites)} right rewrites are faster, same or slower (target: 24 of 30): {tally}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.restructured", description=__doc__)
    steps = parser.add_subparsers(required=True)
    for action, job in [
        (confirm, "show without skyd that each rewrite does what its original does"),
        (run, "check each rewrite against its original"),
    ]:
        step = steps.add_parser(action.__name__, help=job)
        step.add_argument("folder", type=Path, help="where the libraries were fetched")
        step.add_argument("names", nargs="*", help="keep to functions whose library, file or name has one")
        step.set_defaults(action=action)
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    require_fetched(folder)
    rewrites = [rewrite for rewrite in load() if rewrite.entry.matches(arguments.names)]
    if not rewrites:
        parser.error(f"No rewritten function matches {' or '.join(arguments.names)}.")
    sys.stdout.reconfigure(line_buffering=True)
    arguments.action(folder, rewrites)


if __name__ == "__main__":
    main()
