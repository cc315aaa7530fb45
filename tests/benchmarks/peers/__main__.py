"""Runs skyd beside SkyDiscover, OpenEvolve and hillclimb on the same work, and checks what each of them finds."""

import argparse
import collections
import itertools
import json
import statistics
import sys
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
ROUNDS = 5

IMPORT_LITELLM = """
import gc, os

gc.disable()
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True")
import litellm

os._exit(0)
"""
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
        model.says(self.reply)

    def reply(self, *_):
        self.calls.append(time.perf_counter())
        self.model.requests.clear(), self.model.arrivals.get()
        return fenced(long_program(len(self.calls)))

    def folder(self, **files):
        folder = self.root / f"run{next(self._numbers)}"
        for name, text in files.items():
            write(name, text, folder)
        return folder

    def timed(self, command, folder=None, variables=None):
        """When it began, how long it took, and what it printed."""
        began = time.perf_counter()
        printed = self.skyd.run(*command, command=[], cwd=folder, env=variables).stdout
        return began, time.perf_counter() - began, printed

    def search(self, tool, iterations, checkpoints=True, flags=(), variables=None):
        """When it began, how long it took, and its folder. It must end with the best of all that the model gave."""
        folder = self.folder(**{"seed.py": long_program(0), "evaluator.py": EVALUATOR})
        self.calls.clear()
        command = tools.with_a_model(tool, folder, self.model.url, iterations, checkpoints)
        began, seconds, _ = self.timed([*command, *flags], folder, variables)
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
    ways = {tool: {"tool": tool} for tool in ("skyd", *MODELLED)}
    ways["skyd, --parallel 4"] = {"tool": "skyd", "flags": ["--parallel", 4]}
    ways["skydiscover, checkpoints off"] = {"tool": "skydiscover", "checkpoints": False}
    bench.search("skyd", 1)
    runs = {name: [] for name in ways}
    for _, (name, way) in itertools.product(range(ROUNDS), ways.items()):
        rate = ITERATIONS / bench.search(iterations=ITERATIONS, **way)[1]
        runs[name].append((rate, bench.rate(slice(100)), bench.rate(slice(-100, None))))
    best_peer = [max(runs[tool][number][0] for tool in MODELLED) for number in range(ROUNDS)]
    for name, found in runs.items():
        rates, first, last = zip(*found, strict=True)
        rate, first, last = map(statistics.median, (rates, first, last))
        yield f"{name}: {rate:.1f} iterations a second, {_ratio(rates, best_peer)} the best peer"
        yield f"  the first 100 at {first:.0f}, the last at {last:.0f}"


def _ratio(ours, theirs):
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"


def first_call(bench):
    def delay(tool, **options):
        began = bench.search(tool, 1, **options)[0]
        return bench.calls[0] - began

    delays = collections.defaultdict(list)
    for number in range(ROUNDS):
        bench.skyd.stop()
        delays["skyd, cold"].append(delay("skyd"))
        delays["skyd, warm"].append(delay("skyd"))
        endpoint = {"OPENAI_BASE_URL": f"{bench.model.url}/{number}"}
        delays["skyd, another endpoint"].append(delay("skyd", variables=endpoint))
        delays["importing litellm"].append(bench.timed([sys.executable, "-c", IMPORT_LITELLM])[1])
        for tool in MODELLED:
            delays[tool].append(delay(tool))
    for name, found in delays.items():
        ratio = _ratio(found, delays["openevolve"])
        yield f"{name}: {statistics.median(found):.2f} s to the first call, {ratio} openevolve"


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

    short = Bench(bench.root / "short", bench.model)
    try:
        short.search("skyd", 10)
        times = [(_cold_list(bench), _cold_list(short)) for _ in range(ROUNDS)]
    finally:
        short.skyd.stop()
        bench.model.says(bench.reply)
    long_times, short_times = zip(*times, strict=True)
    seconds = statistics.median(long_times)
    yield f"skyd list from cold: {seconds:.2f} s, {_ratio(long_times, short_times)} its time at 10 candidates"


def _cold_list(bench):
    bench.skyd.stop()
    return bench.timed([tools.command("skyd"), "list"])[1]


def _bytes(folder):
    return sum(each.stat().st_size for each in folder.rglob("*") if each.is_file())


def status(bench):
    bench.search("skyd", 20)
    for tool, argument in (("skyd", "status"), ("hillclimb", "--version")):
        seconds = statistics.median(bench.timed([tools.command(tool), argument])[1] for _ in range(2 * ROUNDS + 1))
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
