"""A slow function with rewrites of it, and a project to keep functions in."""

import os
import subprocess
import sys
import textwrap

AGREES = ("faster", "same", "slower")

SLOW = """\
def unique(items: list[int]) -> list[int]:
    kept = []
    for item in items:
        if item not in kept:
            kept.append(item)
    return kept
"""
FAST = """\
def unique(items: list[int]) -> list[int]:
    return list(dict.fromkeys(items))
"""
WITH_IMPORT = """\
from collections import OrderedDict


def unique(items: list[int]) -> list[int]:
    return list(OrderedDict.fromkeys(items))
"""
WRONG = """\
def unique(items: list[int]) -> list[int]:
    return sorted(set(items))
"""


def wrong(number):
    """Each number gives another program, all of them quick to refute."""
    return f"def unique(items):\n    return [{number}]\n"


class Project:
    def __init__(self, folder, rpc):
        self.folder = folder
        self._rpc = rpc
        folder.mkdir()
        self.write("pyproject.toml", "")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def problem(self, text=SLOW, name="unique", file="slow.py", **more):
        path = self.write(file, text)
        picked = {} if "line" in more else {"name": name}
        text = path.read_bytes().decode()
        return {"kind": "function", "path": str(path), "text": text, "python": sys.executable, **picked, **more}

    def check(self, original, rewrite, name="f", **more):
        return self._rpc.call("check", problem=self.problem(original, name, **more), against=textwrap.dedent(rewrite))

    def check_in_tests(self, original, rewrite, tests, **more):
        self.write("pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n")  # ours take a second to import
        path = self.write("test_slow.py", tests)
        return self.check(original, rewrite, tests=[{"paths": [str(path)]}], **more)

    def passes(self, script, hash_seed="random"):
        """Run a reproducer as a user would."""
        variables = {**os.environ, "PYTHONHASHSEED": hash_seed, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.run(command, cwd=self.folder, env=variables, capture_output=True).returncode == 0

    def start(self, model=None, problem=None, budget=None, **more):
        models = {"models": [model.spec()]} if model else {}
        budget = budget or {"evaluations": 10}
        return self._rpc.call("start", problem=problem or self.problem(), budget=budget, **models | more)["ref"]
