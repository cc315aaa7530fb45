"""The job that learns what an exported test is to expect, by running that test's own code on the original."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ..user_code import RUNNER_FOLDER
from ..wire import Message
from .load import LoadedFunction

# Another hash seed and another order each time, so that no case is pinned that would pass only by luck.
_RUNS = (("1", 1), ("2", -1), ("3", 1), ("4", -1))

# The search may have started from other text than the file has now.
_LOADING = """
import json, sys, types
sys.modules["skyd_runner"] = package = types.ModuleType("skyd_runner")
ORDER, package.__path__ = int(sys.argv[1]), [sys.argv[2]]
from skyd_runner.function.load import load_function
load_function(json.load(open("load.json")))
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


def pin(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """For each of the `cases`, yield its behaviour as source, or None if that is not always the same."""
    Path("empty").mkdir()
    Path("cases.json").write_text(json.dumps(params["cases"]), "utf-8")
    Path("load.json").write_text(json.dumps(target.params), "utf-8")
    Path("driver.py").write_text(_LOADING + params["head"] + _DRIVER, "utf-8")
    runs = []
    for seed, order in _RUNS:
        command = [sys.executable, "-B", "driver.py", str(order), RUNNER_FOLDER]
        subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, check=True)
        runs.append(json.loads(Path("answers.json").read_text("utf-8")))
    for number in range(len(params["cases"])):
        answers = {each.get(str(number)) for each in runs}
        yield {"behaviour": answers.pop() if len(answers) == 1 else None}
