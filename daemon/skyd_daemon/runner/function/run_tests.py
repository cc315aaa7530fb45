"""The jobs on the project's own tests: finding them, and running them in a writable copy of the project."""

import contextlib
import fnmatch
import importlib.util
import io
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import time
import tokenize
from collections.abc import Iterator
from pathlib import Path

from ..user_code import RUNNER_FOLDER
from ..wire import Message
from . import pytest_plugin
from .definitions import place_of
from .load import LoadedFunction

_PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider", "--maxfail=0", "--continue-on-collection-errors")
_TEST_FILES = ("test_*.py", "*_test.py", "tests.py")
_NOT_COPIED = re.compile(r"\.(git|hg|svn|tox|nox|hypothesis|\w*cache)|__pycache__")
_MOST_FILES = 30_000
_MOST_BYTES = 500 << 20
_MOST_RECIPES = 1000
_RECIPE_CHARACTERS = 4_000_000


def find_tests(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """The test files that import its package and name it; or `widely`, all, from the likeliest down."""
    if not importlib.util.find_spec("pytest"):
        return
    package, *_, module = target.module.__name__.split(".") * 2
    word = target.owner.__name__ if target.name.startswith("__") else target.name
    patterns = (rf"\b{re.escape(word)}\b", rf"(?m)^\s*(from|import)\s.*\b{re.escape(package)}\b", re.escape(module))
    found = []
    for path in itertools.islice(_files(Path(target.root), Path(target.path)), _MOST_FILES):
        if any(fnmatch.fnmatch(path.name, each) for each in _TEST_FILES):
            with contextlib.suppress(OSError):
                text = path.read_text("utf-8", "replace")
                found.append(([not re.search(each, text) for each in patterns], str(path)))
    yield {"paths": [path for misses, path in sorted(found) if params["widely"] or not any(misses[:2])]}


def run_tests(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """Run pytest on `paths`, or else `command`, with the target's text in place. `chosen` narrows it to some tests."""
    root, copy, notes = Path(target.root), Path.cwd() / "project" / Path(target.root).name, Path.cwd() / "notes"
    if params["paths"] and not importlib.util.find_spec("pytest"):
        yield {"error": f"{sys.executable} has no pytest. Install it there, or give a command that runs the tests"}
        return
    if not _copy(root, copy, Path(target.path)):
        yield {"error": f"{root} is too large to copy. Put a pyproject.toml at the root of the function's own project"}
        return

    def moved(text: str) -> str:
        return re.sub(rf"(?<![\w./-]){re.escape(str(root))}(?![\w.-])", lambda _: str(copy), text)

    _substitute(target, copy / Path(target.path).relative_to(root), params["recording"])
    notes.mkdir()
    (notes / "skyd_runner").symlink_to(RUNNER_FOLDER)
    if params["chosen"]:
        (notes / pytest_plugin.CHOSEN).write_text(json.dumps(params["chosen"]), "utf-8")
    search_path = os.pathsep.join([*map(moved, target.search_path), str(notes)])
    settings = {"PYTHONPATH": search_path, "PYTEST_PLUGINS": pytest_plugin.__name__, pytest_plugin.FOLDER: str(notes)}
    command = [sys.executable, *_PYTEST, *map(moved, params["paths"])] if params["paths"] else moved(params["command"])
    began, status = time.monotonic(), None
    with open(notes / "output", "w+", encoding="utf-8", errors="replace") as output:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=moved(params["folder"] or str(root)),
            env={**os.environ, **settings, "PYTHONDONTWRITEBYTECODE": "1"},
            stdout=output,
            stderr=output,
        )
        with contextlib.suppress(subprocess.TimeoutExpired):  # it ends with this job
            status = process.wait(params["seconds"])
        output.seek(max(0, os.fstat(output.fileno()).st_size - 2000))
        tail = output.read().replace(str(copy), str(root))
    yield {**_outcome(notes, copy, root), "status": status, "seconds": time.monotonic() - began, "output": tail}


def _files(folder: Path, target: Path) -> Iterator[Path]:
    """An environment, and a link to a folder, is given as one path, unless the file to be replaced lies in it."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(each for each in folders if not _NOT_COPIED.fullmatch(each))
        whole = [
            each for each in folders if _stays_whole(Path(parent, each)) and Path(parent, each) not in target.parents
        ]
        folders[:] = [each for each in folders if each not in whole]
        yield from (Path(parent, each) for each in (*whole, *sorted(names)))


def _stays_whole(folder: Path) -> bool:
    return folder.is_symlink() or is_environment(folder)


def is_environment(folder: Path) -> bool:
    return folder.name == "node_modules" or any(map(os.path.exists, (folder / "pyvenv.cfg", folder / "conda-meta")))


def _copy(root: Path, copy: Path, target: Path) -> bool:
    files = list(itertools.islice(_files(root, target), _MOST_FILES))
    if len(files) == _MOST_FILES or sum(each.stat().st_size for each in files if each.is_file()) > _MOST_BYTES:
        return False
    for path in files:
        twin = copy / path.relative_to(root)
        twin.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(OSError):  # the sandbox may hide the file, or refuse to set its mode
            if path.is_dir():
                real = path.resolve()
                twin.symlink_to(copy / real.relative_to(root) if real != path and root in real.parents else real)
            elif path.is_file():
                shutil.copy(path, twin)
    return True


def _substitute(target: LoadedFunction, path: Path, recording: bool) -> None:
    lines = list(target.lines)
    if recording:
        index = place_of(target.node)[0] - 1
        lines.insert(
            index, lines[index][: len(lines[index]) - len(lines[index].lstrip())] + pytest_plugin.DECORATOR + "\n"
        )
    text = "".join(lines)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text, tokenize.detect_encoding(io.BytesIO(text.encode()).readline)[0])


def _outcome(notes: Path, copy: Path, root: Path) -> Message:
    """The recipes are taken from each test in turn, so that one busy test does not crowd out the rest."""
    told: list[Message] = []
    for file in sorted(notes.glob("*.jsonl")):
        told += map(json.loads, file.read_text("utf-8").split("\n")[:-1])
    by_test: dict[str, list[str]] = {}
    for each in told:
        if "recipe" in each:
            by_test.setdefault(each["test"], []).append(each["recipe"])
    recipes: list[str] = []
    room = _RECIPE_CHARACTERS
    for recipe in dict.fromkeys(filter(None, itertools.chain(*itertools.zip_longest(*by_test.values())))):
        if len(recipes) < _MOST_RECIPES and len(recipe) < room / 2:
            recipes.append(recipe)
            room -= len(recipe)
    failed = {each["failed"]: each["why"] for each in told if "failed" in each}
    return {
        "recipes": recipes,
        "files": {each["started"]: each["file"].replace(str(copy), str(root), 1) for each in told if "started" in each},
        "reached": sorted({each["reached"] for each in told if "reached" in each}),
        "passed": [each["passed"] for each in told if "passed" in each and each["passed"] not in failed],
        "failed": failed,
    }
