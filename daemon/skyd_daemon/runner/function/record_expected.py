"""The job that learns what an exported test is to expect, by running that test's own code on the original.

It writes a script of three parts: code that loads the original, the head of the test, and a loop over the cases. That
script is run several times, each in a new interpreter.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from .. import wire
from ..bootstrap import PACKAGE, PREAMBLE
from ..messages.tests import RecordExpected
from .load import LoadedFunction

# The runs differ in hash seed and in the order of the cases, so that no case is pinned that would pass only by luck.
_RUNS = (("1", "forwards"), ("2", "backwards"), ("3", "forwards"), ("4", "backwards"))

# The test would import the file as it is now, but the search may have started from other text.
_LOAD_ORIGINAL = f"""{PREAMBLE}
import json
from {PACKAGE} import wire
from {PACKAGE}.function.load import LoadFunction, load_function
BACKWARDS = sys.argv[1] == "backwards"
load_function(wire.decode(LoadFunction, json.load(open("load.json", encoding="utf-8"))))
"""

# `behaviour_to_pin` (see `test_prelude`), `call` and `STATE` come from the head of the test.
_RUN_CASES = """
cases = list(enumerate(json.load(open("cases.json"))))
behaviours = [None] * len(cases)
os.chdir("empty")
for index, arguments_source in reversed(cases) if BACKWARDS else cases:
    with contextlib.suppress(Exception):
        behaviour = behaviour_to_pin(call, eval(arguments_source), STATE)
        if behaviour is not None:
            behaviours[index] = ascii(behaviour)
with open("../behaviours.json", "w") as file:
    json.dump(behaviours, file)
"""


def record_expected(target: LoadedFunction, job: RecordExpected) -> Iterator[str | None]:
    """For each case, yield its behaviour as source, or None if it cannot be pinned or is not always the same."""
    Path("empty").mkdir()
    Path("cases.json").write_text(json.dumps(job.cases), "utf-8")
    Path("load.json").write_text(wire.to_json(target.request), "utf-8")
    Path("driver.py").write_text(_LOAD_ORIGINAL + job.head + _RUN_CASES, "utf-8")
    runs = [_run_script(hash_seed, order) for hash_seed, order in _RUNS]
    for behaviours in zip(*runs, strict=True):
        is_steady = len(set(behaviours)) == 1
        yield behaviours[0] if is_steady else None


def _run_script(hash_seed: str, order: str) -> list[str | None]:
    command = [sys.executable, "-B", "driver.py", order]
    subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": hash_seed}, check=True)
    behaviours: list[str | None] = json.loads(Path("behaviours.json").read_text("utf-8"))
    return behaviours
