"""Seconds from typing `skyd evolve` on a function to its first line that says "faster", with a warm daemon."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.daemon import Skyd

TARGET = f"{Path(__file__).parents[2]}/examples/orders.py::repeat_customers"
RUNS = 10


def first_gain(skyd, seed):
    began = time.perf_counter()
    with skyd.spawn("evolve", TARGET, "--seed", seed) as process:
        next(line for line in process.stderr if "× faster" in line)
        seconds = time.perf_counter() - began
        skyd.run("stop", skyd.json("status")["ref"])
        process.communicate()
    return seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(folder))
        try:
            cold, *warm = (first_gain(skyd, seed) for seed in range(RUNS + 1))
        finally:
            skyd.stop()
    print(
        f"First verified gain, warm daemon: median {statistics.median(warm):.2f} s, worst {max(warm):.2f} s of {RUNS}"
    )
    print(f"First verified gain, no daemon running: {cold:.2f} s")


if __name__ == "__main__":
    main()
