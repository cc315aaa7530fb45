"""A project in a git repository, with a change in its working tree."""

import subprocess
import sys

from tests.support.functions import FAST, SLOW

UNIQUE = """\
_SKIPPED = [0]

def _unique(items):
    kept = []
    for item in items:
        if item not in kept and item not in _SKIPPED:
            kept.append(item)
    return kept

def count(items: list[int]):
    return len(_unique(items))
"""
QUICK_UNIQUE = """\
_SKIPPED = {0}

def _unique(items, skipped):
    return set(items) - skipped

def count(items: list[int]):
    return len(_unique(items, _SKIPPED))
"""
# The function and its helper, in two files.
COUNT = "from helpers import _unique\n\n\ndef count(items: list[int]):\n    return len(_unique(items))\n"
HELPERS = f'"""Helpers."""\n\n\n{SLOW.replace("unique", "_unique")}'
QUICK_HELPER = FAST.replace("unique", "_unique")


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(project, files):
    project.write("pytest.ini", "[pytest]\naddopts = --disable-plugin-autoload\n")  # ours take a second to import
    change(project, files)
    git(project.folder, "init")
    git(project.folder, "add", "--all")
    git(project.folder, "commit", "--message", "a commit")


def change(project, files):
    """A text of None removes the file."""
    for name, text in files.items():
        if text is None:
            (project.folder / name).unlink()
        else:
            project.write(name, text)


def check_change(rpc, project, before, after, **more):
    commit(project, before)
    change(project, after)
    spec = {"root": str(project.folder), "base": "HEAD", "python": sys.executable, **more}
    return rpc.call("checkChange", change=spec)


def rows_of(result):
    return {row["target"].rpartition("::")[2]: row["verdict"] for row in result["changes"]}
