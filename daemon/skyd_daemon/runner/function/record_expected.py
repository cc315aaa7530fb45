"""The job that learns what an exported test is to expect, by running that test's own code on the original."""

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

# Another hash seed and another order each time, so that no case is pinned that would pass only by luck.
_RUNS = (("1", 1), ("2", -1), ("3", 1), ("4", -1))

# The search may have started from other text than the file has now.
_LOADING = f"""{PREAMBLE}
import json
from {PACKAGE} import wire
from {PACKAGE}.function.load import LoadFunction, load_function
ORDER = int(sys.argv[1])
load_function(wire.decode(LoadFunction, json.load(open("load.json", encoding="utf-8"))))
"""
_DRIVER = """
answers, cases = {}, json.load(open("cases.json"))
os.chdir("empty")
for number, source in list(enumerate(cases))[::ORDER]:
    with contextlib.suppress(Exception):
        behaviour = behaviour_to_pin(call, eval(source), STATE)
        if behaviour is not None:
            answers[number] = ascii(behaviour)
with open("../answers.json", "w") as file:
    json.dump(answers, file)
"""


def record_expected(target: LoadedFunction, job: RecordExpected) -> Iterator[str | None]:
    """For each of the `cases`, yield its behaviour as source, or None if that is not always the same."""
    Path("empty").mkdir()
    Path("cases.json").write_text(json.dumps(job.cases), "utf-8")
    Path("load.json").write_text(wire.to_json(target.request), "utf-8")
    Path("driver.py").write_text(_LOADING + job.head + _DRIVER, "utf-8")
    runs = []
    for seed, order in _RUNS:
        command = [sys.executable, "-B", "driver.py", str(order)]
        subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, check=True)
        runs.append(json.loads(Path("answers.json").read_text("utf-8")))
    for number in range(len(job.cases)):
        answers = {run.get(str(number)) for run in runs}
        yield answers.pop() if len(answers) == 1 else None
