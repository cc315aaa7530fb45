"""What the SDK costs a script: the time to import it, and the round trip of `propose`."""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tests.support.daemon import Skyd

IMPORTS = ("import skyd", "from skyd import Climber", "from skyd import discover_solution")
RUNS = 21
PROPOSALS = 2000
EVALUATIONS = 500


def import_milliseconds(skyd, statement):
    script = f"import time; began = time.perf_counter(); {statement}; print(time.perf_counter() - began)"
    return [1000 * float(skyd.run("-c", script, command=[sys.executable]).stdout) for _ in range(RUNS)]


def propose_milliseconds(skyd):
    os.environ["SKYD_HOME"] = str(skyd.home)
    from skyd import Budget, Climber

    climber, times = Climber(), []
    budget = Budget(evaluations=2 * EVALUATIONS)
    with climber.start("fitness-landscape", budget=budget, agent="offline", learning=False):
        for _ in range(EVALUATIONS):
            climber.step()
        for _ in range(PROPOSALS):
            began = time.perf_counter()
            assert climber.propose()
            times.append(1000 * (time.perf_counter() - began))
    return times


def main():
    with tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(folder))
        try:
            for statement in IMPORTS:
                print(f"{statement}: median {statistics.median(import_milliseconds(skyd, statement)):.1f} ms of {RUNS}")
            skyd.start()
            times = propose_milliseconds(skyd)
        finally:
            skyd.stop()
    median, worst = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    print(f"propose after {EVALUATIONS} steps: median {median:.2f} ms, 99th percentile {worst:.2f} ms of {PROPOSALS}")


if __name__ == "__main__":
    main()
