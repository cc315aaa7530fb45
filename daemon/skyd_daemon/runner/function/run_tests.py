"""The jobs on the project's own tests: finding them, and running them in a copy of the project.

`pytest_plugin.py` is the part that runs inside the tests. It leaves its events in a folder, the *notes*.
"""

import contextlib
import fnmatch
import importlib.util
import itertools
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from .. import bootstrap
from ..errors import LoadError
from ..messages.tests import FindTests, RunTests, TestRun
from . import pytest_plugin
from .definitions import place_of
from .load import LoadedFunction
from .project_copy import ProjectCopy
from .project_files import project_files
from .pytest_plugin import TestEvent

_PYTEST = ("-m", "pytest", "-q", "-p", "no:cacheprovider", "--maxfail=0", "--continue-on-collection-errors")
_TEST_FILES = ("test_*.py", "*_test.py", "tests.py")
_OUTPUT_TAIL_BYTES = 2000
_MOST_RECIPES = 1000
_MOST_RECIPE_CHARACTERS = 4_000_000


def find_tests(target: LoadedFunction, job: FindTests) -> Iterator[str]:
    """Yield the paths of test files, starting with the likeliest to call the function."""
    if not importlib.util.find_spec("pytest"):
        return
    module_names = target.module.__name__.split(".")
    # Tests do not call a special method by its name, but they do name its class.
    name = target.owner.__name__ if target.name.startswith("__") else target.name
    name_pattern = re.compile(rf"\b{re.escape(name)}\b")
    import_pattern = re.compile(rf"^\s*(from|import)\s.*\b{re.escape(module_names[0])}\b", re.MULTILINE)

    ranked = []
    for path, text in _test_files(target):
        has_name = bool(name_pattern.search(text))
        has_import = bool(import_pattern.search(text))
        has_module_name = module_names[-1] in text
        if job.widely or (has_name and has_import):
            rank = (not has_name, not has_import, not has_module_name)
            ranked.append((rank, path))
    for _, path in sorted(ranked):
        yield path


def _test_files(target: LoadedFunction) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each test file that can be read."""
    for path in project_files(target.request):
        if any(fnmatch.fnmatch(path.name, pattern) for pattern in _TEST_FILES):
            with contextlib.suppress(OSError):
                yield str(path), path.read_text("utf-8", "replace")


def run_tests(target: LoadedFunction, job: RunTests) -> Iterator[TestRun]:
    """Run the tests in a copy of the project that has the whole overlay applied, and yield the outcome."""
    if job.paths and not importlib.util.find_spec("pytest"):
        yield TestRun(f"{sys.executable} has no pytest. Install it there, or give a command that runs the tests")
        return
    try:
        copy = ProjectCopy.make(target.request, Path.cwd() / "project" / Path(target.root).name)
    except LoadError as error:
        yield TestRun(error.failure.detail)
        return
    if job.record_calls:
        copy.write(target.request.file, _with_recording_decorator(target), is_source=True)

    notes = Path.cwd() / "notes"
    notes.mkdir()
    bootstrap.link_package_into(notes)
    if job.chosen:
        (notes / pytest_plugin.CHOSEN_TESTS_FILE).write_text(json.dumps(job.chosen), "utf-8")

    began = time.monotonic()
    status, output = _run_command(target, job, copy, notes)
    yield replace(_read_notes(notes, copy), status=status, seconds=time.monotonic() - began, output=output)


def _with_recording_decorator(target: LoadedFunction) -> str:
    """Return the text of the function's file, with the decorator that records its calls above any others."""
    lines = list(target.lines)
    first_line, _ = place_of(target.node)
    line = lines[first_line - 1]
    indentation = line.removesuffix(line.lstrip())
    lines.insert(first_line - 1, f"{indentation}{pytest_plugin.DECORATOR}\n")
    return "".join(lines)


def _run_command(target: LoadedFunction, job: RunTests, copy: ProjectCopy, notes: Path) -> tuple[int | None, str]:
    """Run the tests. Return the exit status, or None if time ran out, and the end of the output."""
    command: list[str] | str
    if job.paths:
        command = [sys.executable, *_PYTEST, *map(copy.with_copied_paths, job.paths)]
    else:
        assert job.command is not None
        command = copy.with_copied_paths(job.command)
    search_path = [*map(copy.with_copied_paths, target.request.search_path), str(notes)]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(search_path),
        "PYTEST_PLUGINS": pytest_plugin.__name__,
        pytest_plugin.NOTES_VARIABLE: str(notes),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    folder = copy.with_copied_paths(job.folder or target.root)

    with open(notes / "output", "w+", encoding="utf-8", errors="replace") as output:
        process = subprocess.Popen(
            command, shell=isinstance(command, str), cwd=folder, env=environment, stdout=output, stderr=output
        )
        try:
            status = process.wait(job.seconds)
        except subprocess.TimeoutExpired:  # the process is killed when this job ends
            status = None
        output.seek(max(0, os.fstat(output.fileno()).st_size - _OUTPUT_TAIL_BYTES))
        return status, copy.with_real_paths(output.read())


def _read_notes(notes: Path, copy: ProjectCopy) -> TestRun:
    files: dict[str, str] = {}
    reached: set[str] = set()
    recipes_by_test: dict[str, list[str]] = {}
    passed: list[str] = []
    failed: dict[str, str] = {}
    for event, test, detail in pytest_plugin.read_events(notes):
        if event is TestEvent.STARTED:
            files[test] = copy.with_real_paths(detail)
        elif event is TestEvent.REACHED:
            reached.add(test)
        elif event is TestEvent.RECORDED:
            recipes_by_test.setdefault(test, []).append(detail)
        elif event is TestEvent.PASSED:
            passed.append(test)
        else:
            failed[test] = detail
    return TestRun(
        recipes=_choose_recipes(recipes_by_test),
        files=files,
        reached=sorted(reached),
        passed=[test for test in passed if test not in failed],  # a test can still fail in its teardown
        failed=failed,
    )


def _choose_recipes(recipes_by_test: dict[str, list[str]]) -> list[str]:
    """Take recipes from each test in turn, so that one busy test does not crowd out the rest."""
    in_turn: list[str] = []
    for one_from_each_test in itertools.zip_longest(*recipes_by_test.values()):
        in_turn += [recipe for recipe in one_from_each_test if recipe is not None]

    chosen: list[str] = []
    characters_left = _MOST_RECIPE_CHARACTERS
    for recipe in dict.fromkeys(in_turn):
        if len(chosen) < _MOST_RECIPES and len(recipe) < characters_left / 2:
            chosen.append(recipe)
            characters_left -= len(recipe)
    return chosen
