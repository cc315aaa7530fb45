"""How evaluations that wait half a second scale to the 16 slots of two Dask workers on loopback."""

import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.daemon import Skyd
from tests.support.programs import EVALUATOR, evaluator_problem

SLOTS = 16
WAIT_SECONDS = 0.5
EVALUATIONS = 480


def main():
    with tempfile.TemporaryDirectory() as name, closing(Cluster(Path(name), 2, SLOTS // 2)) as cluster:
        skyd = Skyd(Path(name))
        evaluator = EVALUATOR.replace("    return", f"    __import__('time').sleep({WAIT_SECONDS})\n    return")
        seed = "x, y = 1.5, 2.5\nRESULT = {'combined_score': -abs(x - 9) - abs(y - 7)}\n"
        settings = {"cluster": cluster.address, "parallel": SLOTS, "budget": {"evaluations": EVALUATIONS}}
        try:
            skyd.start()
            with closing(skyd.connect()) as rpc:
                problem = evaluator_problem(Path(name, "project"), evaluator, seed)
                ref = rpc.call("start", problem=problem, search="topk", **settings)["ref"]
                began = time.perf_counter()
                summary = rpc.call("finish", ref=ref)
                rate = EVALUATIONS / (time.perf_counter() - began)
        finally:
            skyd.stop()
    assert summary["spend"]["evaluations"] == EVALUATIONS, summary["reason"]
    print(f"{rate:.1f} evaluations a second: {rate * WAIT_SECONDS / SLOTS:.0%} of the ideal")


if __name__ == "__main__":
    main()
