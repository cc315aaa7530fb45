"""The problems on which search quality is measured: the bundled ones, and four rugged functions of a few numbers."""

import contextlib
import json
import math
import os
import runpy
import tempfile
from functools import partial
from pathlib import Path

from skyd_daemon.problems.program import folders
from tests.support.arena import Terrain

_START = (2.2, -3.1, 1.6, 3.7, -2.4)
_OPTIMUM = (-1.3, 0.9, 3.2, 1.1, 0.7)


def rastrigin(xs):
    return sum(x * x + 10 - 10 * math.cos(math.tau * x) for x in xs)


def ackley(xs):
    ripple = sum(math.cos(math.tau * x) for x in xs) / len(xs)
    return 20 + math.e - 20 * math.exp(-0.2 * math.sqrt(sum(x * x for x in xs) / len(xs))) - math.exp(ripple)


def schwefel(xs):
    """Its best basin lies far from the second best."""
    scaled = (max(-500, min(500, 420.9687 + 100 * x)) for x in xs[:3])
    return sum(418.9829 - x * math.sin(math.sqrt(abs(x))) for x in scaled)


def levy(xs):
    ws = [1 + x / 2 for x in xs]
    inner = sum((w - 1) ** 2 * (1 + 10 * math.sin(math.pi * w + 1) ** 2) for w in ws[:-1])
    return math.sin(math.pi * ws[0]) ** 2 + inner + (ws[-1] - 1) ** 2 * (1 + math.sin(math.tau * ws[-1]) ** 2)


def _shifted(function, source):
    exec(source, {}, point := {})
    return function([x - best for x, best in zip(point.values(), _OPTIMUM, strict=False)])


def _rugged(function, dimensions):
    seed = "".join(f"x{index} = {x}\n" for index, x in enumerate(_START[:dimensions]))
    return Terrain(seed, partial(_shifted, function), higher_is_better=False)


def _scored(folder, source):
    """The folder's own solution, runner and scorer, in this process."""
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        os.environ.update(HILLCLIMB_SOLUTION="solution.py", HILLCLIMB_RESULT="result", HILLCLIMB_SPLIT="validation")
        Path("solution.py").write_text(source)
        Path("problem").symlink_to(folder.path)
        for _, script in (folder.layout.run, folder.layout.score):
            runpy.run_path(script.replace("{solution}", "solution.py"))
        result = json.loads(Path("result").read_text())
    return result["score"] if isinstance(result, dict) else result


def _bundled(name):
    folder = folders.read(name)
    return Terrain(folder.baseline, partial(_scored, folder), folder.higher_is_better)


TERRAINS = {
    **{name: _bundled(name) for name in ("fitness-landscape", "circle-packing", "curve-fit")},
    **{each.__name__: _rugged(each, size) for each, size in ((rastrigin, 5), (ackley, 5), (schwefel, 3), (levy, 5))},
}
