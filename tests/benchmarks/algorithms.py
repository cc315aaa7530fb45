"""What each algorithm costs the loop: its rate with 16 slow calls in flight, and `propose` at 10,000 candidates."""

import argparse
import contextlib
import itertools
import json
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from skyd_protocol.algorithms import SELECTORS
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec
from tests.support.arena import Arena, Terrain, result_of
from tests.support.daemon import Skyd
from tests.support.model import ScriptedModel, fenced
from tests.support.programs import EVALUATOR, advice_for, long_program, write

IN_FLIGHT = 16
CALL_SECONDS = 0.5
ITERATIONS = 640
CANDIDATES = 10_000
PROPOSALS = 200


def replying(seconds):
    def reply(number, prompt):
        time.sleep(seconds)
        return advice_for(prompt, number) or fenced(long_program(number))

    return reply


def problem(folder):
    return {"kind": "evaluator", "path": str(write("evaluator.py", EVALUATOR, folder)), "seed": long_program(0)}


@contextlib.contextmanager
def connected(skyd):
    try:
        skyd.start()
        with closing(skyd.connect()) as rpc:
            yield rpc
    finally:
        skyd.stop()


def rates(searches, folder, model):
    """The first search, which is not reported, warms the gateway. A call for advice takes a slot and earns nothing."""
    settings = {
        "problem": problem(folder),
        "parallel": IN_FLIGHT,
        "models": [model.says(replying(CALL_SECONDS)).spec()],
    }
    with connected(Skyd(folder / "rates")) as rpc:
        rpc.call("finish", ref=rpc.call("start", budget={"iterations": IN_FLIGHT}, **settings)["ref"])
        for search in searches:
            ref = rpc.call("start", search=search, budget={"iterations": ITERATIONS}, **settings)["ref"]
            began = time.perf_counter()
            rate = rpc.call("finish", ref=ref)["spend"]["iterations"] / (time.perf_counter() - began)
            print(f"{search}: {rate * CALL_SECONDS / IN_FLIGHT:.0%} of the ideal rate", flush=True)


def grow(search, folder, url):
    """Write the journal of a long search, without the daemon's sandbox and gateway."""
    numbers, reply = itertools.count(1), replying(0)
    spec = SearchSpec(Budget(CANDIDATES), (ModelSpec("scripted", url),), search)
    terrain = Terrain(long_program(0), lambda source: result_of(source.splitlines()[-1]))
    journal, definition = folder / "skyd" / "journal.sqlite", json.dumps(problem(folder))
    journal.parent.mkdir()
    with closing(Arena(terrain, spec, lambda _, prompt: reply(next(numbers), prompt), journal, definition)) as arena:
        arena.wait(arena.search.finish(wait=True))


def proposals(search, skyd):
    """Each is the first after a step, so it includes learning of that step. The very first follows a resume."""
    times = []
    with connected(skyd) as rpc:
        began = time.perf_counter()
        rpc.call("resume", add={"evaluations": CANDIDATES})
        resuming = time.perf_counter() - began
        ref = rpc.call("openSearch")["ref"]
        for number in range(PROPOSALS + 1):
            began = time.perf_counter()
            action = rpc.call("propose", ref=ref)
            times.append(1000 * (time.perf_counter() - began))
            if action["operator"] != "advise":
                action |= {"operator": "inject", "source": long_program(10**6 + number)}
            assert rpc.call("run", ref=ref, action=action)["kind"] in ("evaluated", "advised")
    median, tail = statistics.median(times[1:]), statistics.quantiles(times[1:], n=20)[-1]
    print(f"{search}: propose {median:.1f} ms, 95th percentile {tail:.1f} ms", end=", ")
    print(f"first {times[0] / 1000:.2f} s, after {resuming:.1f} s to resume", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("searches", nargs="*", default=[each for each in SELECTORS if each != "gepa"])
    parser.add_argument("--only", choices=["rate", "propose"])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel(keep_alive=True)) as model:
        if asked.only != "propose":
            rates(asked.searches, Path(name), model)
        if asked.only != "rate":
            daemons = {each: Skyd(Path(name, each)) for each in asked.searches}
            with ProcessPoolExecutor() as pool:
                list(pool.map(partial(grow, url=model.url), daemons, [Path(name, each) for each in daemons]))
            model.says(replying(0))
            for search, skyd in daemons.items():
                proposals(search, skyd)


if __name__ == "__main__":
    main()
