"""Runs skyd beside SkyDiscover, OpenEvolve and hillclimb on the same work, and checks what each of them finds."""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.benchmarks.peers import tools
from tests.support.daemon import Skyd, resident_megabytes
from tests.support.model import ScriptedModel, fenced
from tests.support.programs import EVALUATOR, long_program, write

MODELLED = ("skydiscover", "openevolve")
ITERATIONS = 1000
EVALUATIONS = 200
CANDIDATES = 10_000
REPEATS = 5
TURNS = 3

SCORER = """
import os

x, y = map(float, open("submission.csv").read().split()[1].split(","))
with open(os.environ["HILLCLIMB_RESULT"], "w") as result:
    result.write(str(100 - (x - 1) ** 2 - (y + 2) ** 2))
"""
RUNNING_SCORER = """
import runpy

def evaluate(path):
    runpy.run_path(path)
    x, y = map(float, open("submission.csv").read().split()[1].split(","))
    return {"combined_score": 100 - (x - 1) ** 2 - (y + 2) ** 2}
"""
POINT = 'X, Y = 3.5, 2.5\nwith open("submission.csv", "w") as out:\n    out.write(f"x,y\\n{X},{Y}\\n")\n'


class Bench:
    """A daemon, a model that answers at once, and a new folder for each run."""

    def __init__(self, root, model):
        self.root, self.model, self.calls = root, model, []
        # A tool that falls back on a public endpoint gets only as far as this server, which is no proxy.
        fence = dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://127.0.0.1:{model.port}") | {
            "NO_PROXY": "127.0.0.1"
        }
        self.skyd = Skyd(root, HILLCLIMB_QUOTA="off", OPENAI_API_KEY="none", **fence)
        self._numbers = itertools.count()
        model.says(self._reply)

    def _reply(self, *_):
        self.calls.append(time.perf_counter())
        self.model.requests.clear(), self.model.arrivals.get()
        return fenced(long_program(len(self.calls)))

    def folder(self, **files):
        folder = self.root / f"run{next(self._numbers)}"
        for name, text in files.items():
            write(name, text, folder)
        return folder

    def timed(self, command, folder=None):
        """When it began, how long it took, and what it printed."""
        began = time.perf_counter()
        printed = self.skyd.run(*command, command=[], cwd=folder).stdout
        return began, time.perf_counter() - began, printed

    def search(self, tool, iterations, checkpoints=True):
        """When it began, how long it took, and its folder. It must end with the best of all that the model gave."""
        folder = self.folder(**{"seed.py": long_program(0), "evaluator.py": EVALUATOR})
        self.calls.clear()
        began, seconds, _ = self.timed(
            tools.with_a_model(tool, folder, self.model.url, iterations, checkpoints), folder
        )
        assert len(self.calls) == iterations, f"{tool} made {len(self.calls)} calls"
        best = max(_score(long_program(each)) for each in range(iterations + 1))
        assert _score((folder / "out/best/best_program.py").read_text()) == best, f"{tool} missed the best"
        return began, seconds, folder

    def rate(self, calls):
        return (len(self.calls[calls]) - 1) / (self.calls[calls][-1] - self.calls[calls][0])


def _score(source):
    exec(source, names := {})
    return names["RESULT"]["combined_score"]


def iterations(bench):
    """The tools take turns, since a shared machine's speed drifts."""
    bench.search("skyd", 1)
    runs = {}
    for tool, checkpoints in [(each, True) for each in ("skyd", *MODELLED)] * TURNS + [(e, False) for e in MODELLED]:
        rate = ITERATIONS / bench.search(tool, ITERATIONS, checkpoints)[1]
        ends = bench.rate(slice(100)), bench.rate(slice(-100, None))
        runs.setdefault(tool if checkpoints else f"{tool}, checkpoints off", []).append((rate, *ends))
    for name, found in runs.items():
        rate, first, last = map(statistics.median, zip(*found, strict=True))
        each = ", ".join(f"{each[0]:.1f}" for each in found)
        yield f"{name}: {rate:.1f} iterations a second ({each}); the first 100 at {first:.0f}, the last at {last:.0f}"


def first_call(bench):
    def delay(tool, is_cold=False):
        if is_cold:
            bench.skyd.stop()
        began = bench.search(tool, 1)[0]
        return bench.calls[0] - began

    yield f"skyd, cold: {statistics.median(delay('skyd', True) for _ in range(REPEATS)):.2f} s to the first call"
    for tool in ("skyd", *MODELLED):
        yield f"{tool}: {statistics.median(delay(tool) for _ in range(REPEATS)):.2f} s to the first call"


def no_model(bench):
    """hillclimb's agent reads the terrain's bounds from landscape.py."""
    files = {
        "problem/problem.yaml": "metric: height\nhigher_is_better: true\nscore: score.py\nbaseline: 0\n",
        "problem/description.md": "Stand on the highest point.",
        "problem/landscape.py": "DOMAIN = (-5.0, 5.0)\n",
        "problem/score.py": SCORER,
        "evaluator.py": RUNNING_SCORER,
        "seed.py": POINT,
    }
    for form, problem in (("the same folder", "problem"), ("as an evaluator file", "evaluator.py")):
        ours = [tools.command("skyd"), "run", "seed.py", problem, "--evaluations", EVALUATIONS, "--json"]
        _, (_, seconds, printed) = (bench.timed(ours, bench.folder(**files)) for _ in ("to warm up", "to time"))
        summary = json.loads(printed)
        with closing(bench.skyd.connect()) as rpc:
            scores = [each["valScore"] for each in rpc.call("candidates", ref=summary["ref"], limit=2 * EVALUATIONS)]
        yield _climbed(f"skyd, {form}", seconds, summary["spend"]["evaluations"], summary["best"]["valScore"], scores)
    _, seconds, printed = bench.timed(tools.climbing(EVALUATIONS), bench.folder(**files))
    yield _climbed("hillclimb", seconds, **json.loads(printed.splitlines()[-1]))


def _climbed(tool, seconds, evaluations, best, scores):
    assert (evaluations, best) == (EVALUATIONS, max(scores)), f"{tool} missed its best"
    assert 99 < best <= 100, f"{tool} did not climb"
    return f"{tool}: {EVALUATIONS / seconds:.1f} evaluations a second"


def scale(bench):
    bench.skyd.stop()
    before, pid = _bytes(bench.skyd.home), bench.skyd.start()
    folder = bench.search("skyd", CANDIDATES)[2]
    first, last = bench.rate(slice(1000)), bench.rate(slice(-1000, None))
    yield f"skyd, {CANDIDATES:,} candidates: the first 1,000 at {first:.0f} a second, the last at {last / first:.0%}"
    each = (_bytes(bench.skyd.home) - before) / CANDIDATES / 1000
    yield f"{each:.1f} kB of disk each, and {_bytes(folder / 'out') / CANDIDATES / 1000:.1f} kB in the copy for -o"
    yield f"the daemon's peak: {resident_megabytes(pid, peak=True):.0f} MB"


def _bytes(folder):
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file())


def status(bench):
    bench.search("skyd", 20)
    for tool, argument in (("skyd", "status"), ("hillclimb", "--version")):
        seconds = statistics.median(bench.timed([tools.command(tool), argument])[1] for _ in range(2 * REPEATS + 1))
        yield f"{tool} {argument}: {1000 * seconds:.0f} ms"


def main():
    parts = {each.__name__: each for each in (iterations, first_call, no_model, scale, status)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts)
    asked = parser.parse_args()
    tools.install()
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel(keep_alive=True)) as model:
        bench = Bench(Path(name), model)
        try:
            for part in asked.only or parts:
                for line in parts[part](bench):
                    print(line, flush=True)
        finally:
            bench.skyd.stop()


if __name__ == "__main__":
    main()
