"""What each algorithm costs the loop: its rate with 16 slow calls in flight, and `propose` at 10,000 candidates."""

import argparse
import itertools
import random
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from skyd_protocol.algorithms import SELECTORS
from tests.support.daemon import Skyd
from tests.support.model import ScriptedModel, fenced
from tests.support.programs import EVALUATOR, advice_for, scoring

IN_FLIGHT = 16
CALL_SECONDS = 0.5
ITERATIONS = 320
CANDIDATES = 10_000
PROPOSALS = 200


def program(number):
    """About 2 kB, each a little unlike the others."""
    rng = random.Random(number)
    body = "".join(f"def step_{line}(x):\n    return x * {rng.random():.6f} + {line}\n" for line in range(45))
    return body + scoring(rng.random(), size=rng.random())


def replying(seconds):
    def reply(number, prompt):
        time.sleep(seconds)
        return advice_for(prompt, number) or fenced(program(number))

    return reply


def start(rpc, folder, search, iterations, model):
    problem = {"kind": "evaluator", "path": str(folder / "evaluator.py"), "seed": program(0)}
    settings = {"search": search, "parallel": IN_FLIGHT, "models": [model.spec()], "stepped": True}
    return rpc.call("start", problem=problem, budget={"iterations": iterations}, **settings)["ref"]


def share_of_ideal(rpc, folder, search, model):
    """A call for advice takes a slot like any other, but earns nothing here."""
    ref = start(rpc, folder, search, ITERATIONS, model.says(replying(CALL_SECONDS)))
    began = time.perf_counter()
    done = rpc.call("finish", ref=ref)["spend"]["iterations"]
    return done / (time.perf_counter() - began) / (IN_FLIGHT / CALL_SECONDS)


def propose_milliseconds(rpc, folder, search, model):
    """Each is the first after a step, so it includes learning of that step."""
    ref = start(rpc, folder, search, 2 * CANDIDATES, model.says(replying(0)))
    numbers, times = itertools.count(10**6), []
    for _ in range(CANDIDATES + PROPOSALS):
        began = time.perf_counter()
        action = rpc.call("propose", ref=ref)
        times.append(1000 * (time.perf_counter() - began))
        if action["operator"] != "advise":
            action |= {"operator": "inject", "source": program(next(numbers))}
        assert rpc.call("run", ref=ref, action=action)["kind"] in ("evaluated", "advised")
    rpc.call("close", ref=ref)
    return times[-PROPOSALS:]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("searches", nargs="*", default=[each for each in SELECTORS if each != "gepa"])
    parser.add_argument("--only", choices=["rate", "propose"])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel()) as model:
        skyd, folder = Skyd(Path(name)), Path(name)
        (folder / "evaluator.py").write_text(EVALUATOR)
        try:
            skyd.start()
            with closing(skyd.connect()) as rpc:
                rpc.call("finish", ref=start(rpc, folder, "topk", IN_FLIGHT, model.says(replying(0))))
                for search in asked.searches:
                    if asked.only != "propose":
                        print(
                            f"{search}: {share_of_ideal(rpc, folder, search, model):.0%} of the ideal rate", flush=True
                        )
                    if asked.only != "rate":
                        times = propose_milliseconds(rpc, folder, search, model)
                        median, tail = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                        print(f"{search}: propose median {median:.1f} ms, 95th percentile {tail:.1f} ms", flush=True)
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
