"""The code that runs inside the project's own tests: a decorator that records calls, and a pytest plugin.

Both append events to a file as they happen, so that even a run that is cut short gives results. `run_tests.py` names
the folder for those files, and reads them afterwards.
"""

import atexit
import contextlib
import functools
import inspect
import json
import os
import time
import types
from collections.abc import Callable, Iterator
from enum import Enum
from pathlib import Path
from typing import Any

from ..effects import files
from ..sandbox import process_pools
from ..values.formats import Pairs
from ..values.recipes import recipe_of, with_sharing
from .annotations import signature_of

NOTES_VARIABLE = "SKYD_WITNESS"
CHOSEN_TESTS_FILE = "chosen.json"
DECORATOR = f'@__import__("{__name__}").function.pytest_plugin.recording'

# A test's first calls are all recorded. After those, the number of the next recorded call grows by a factor.
_FIRST_CALLS = 30
_THINNING_FACTOR = 1.15
_MOST_RECORDING_SECONDS = 5
_LONGEST_RECIPE = 2_000_000
_MOST_GENERATOR_ITEMS = 2000
_LONGEST_FAILURE = 300

_notes_folder = os.environ.get(NOTES_VARIABLE, "")
if _notes_folder:  # this is a test run, which must get the same allowances as the judged calls
    process_pools.allow()
    files.record_metadata()


class TestEvent(str, Enum):
    """Something that happened in a test. Some events come with a detail."""

    STARTED = "started"
    """The detail is the path of the test's file."""
    REACHED = "reached"
    """The test called the function for the first time."""
    RECORDED = "recorded"
    """The detail is the recipe of a call."""
    PASSED = "passed"
    FAILED = "failed"
    """The detail is the reason."""


def _write_event(event: TestEvent, test: str, detail: str = "", open: Any = open, dumps: Any = json.dumps) -> None:
    """`open` and `dumps` are bound as defaults, since a test may have put mocks in their place."""
    with open(f"{_notes_folder}/{os.getpid()}.jsonl", "a", encoding="utf-8") as file:
        file.write(dumps([event, test, detail]) + "\n")


def read_events(notes: Path) -> Iterator[tuple[TestEvent, str, str]]:
    """Yield each event that a run wrote, with its test and its detail."""
    for file in sorted(notes.glob("*.jsonl")):
        complete_lines = file.read_text("utf-8").split("\n")[:-1]
        for line in complete_lines:
            event, test, detail = json.loads(line)
            yield TestEvent(event), test, detail


# Recording the function's calls.


class _Recorder:
    """Records each test's first calls and then fewer and fewer, until recording has taken too long in all."""

    def __init__(self) -> None:
        # In a program that a test runs, only the environment tells which test that is.
        self._test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        self._call_count = 0
        self._next_call_to_record = 0.0
        self._is_recording = False
        self._seconds_spent = 0.0
        self._unfinished_inputs: list[Pairs] = []
        """The inputs that hold a generator. Its items are known only once the test has read them."""

    def start_test(self, test: str) -> None:
        self.flush()
        self._test = test
        self._call_count = 0
        self._next_call_to_record = 0

    def on_call(self, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """Record a call if one is due, and return the `args` and `kwargs` to make it with."""
        self._call_count += 1
        if self._call_count == 1:
            _write_event(TestEvent.REACHED, self._test)
        is_due = self._call_count >= self._next_call_to_record and self._seconds_spent <= _MOST_RECORDING_SECONDS
        if self._is_recording or not is_due:  # writing a recipe can itself call the function
            return args, kwargs
        if self._call_count >= _FIRST_CALLS:
            self._next_call_to_record = self._call_count * _THINNING_FACTOR

        self._is_recording = True
        began = time.process_time()
        try:
            bound = signature.bind(*args, **kwargs)
            self._record(bound.arguments)
            return bound.args, bound.kwargs
        except Exception:  # noqa: BLE001 - pickle raises whatever the value does, and the test must not notice
            return args, kwargs
        finally:
            self._is_recording = False
            self._seconds_spent += time.process_time() - began

    def _record(self, arguments: dict[str, Any]) -> None:
        """Record a call's arguments, and replace each generator among them with one that records its items."""
        pairs: Pairs = []
        recording_generators = {}
        for name, value in arguments.items():
            if isinstance(value, types.GeneratorType):
                items: list[Any] = []
                recording_generators[name] = _recording_items(value, items)
                pairs.append([name, {"iter": items}])
            else:
                pairs.append([name, recipe_of(value)])
        inputs = with_sharing(arguments, pairs)
        if recording_generators:
            self._unfinished_inputs += inputs
            arguments.update(recording_generators)
        else:
            self._write_inputs(inputs)

    def flush(self) -> None:
        self._write_inputs(self._unfinished_inputs)
        self._unfinished_inputs = []

    def _write_inputs(self, inputs: list[Pairs]) -> None:
        for pairs in inputs:
            recipe = json.dumps(pairs)
            if len(recipe) < _LONGEST_RECIPE:
                _write_event(TestEvent.RECORDED, self._test, recipe)


def _recording_items(generator: Iterator[Any], recipes: list[Any]) -> Iterator[Any]:
    """Yield a generator's items, and append the recipe of each to `recipes`."""
    for item in generator:
        if len(recipes) < _MOST_GENERATOR_ITEMS:
            with contextlib.suppress(Exception):  # the item cannot be pickled
                recipes.append(recipe_of(item))
        yield item


_recorder = _Recorder()
atexit.register(_recorder.flush)


def recording(declared: Any) -> Any:
    """The decorator that is put on the function. It goes above all others, so it may be given a descriptor."""
    if isinstance(declared, (staticmethod, classmethod)):
        return type(declared)(_wrap(declared.__func__, takes_class=isinstance(declared, classmethod)))
    if isinstance(declared, property) and declared.fget:
        return declared.getter(_wrap(declared.fget))
    if isinstance(declared, functools.cached_property):
        return functools.cached_property(_wrap(declared.func))
    return _wrap(declared)


def _wrap(function: Callable[..., Any], takes_class: bool = False) -> Callable[..., Any]:
    """With `takes_class`, the first argument is a class method's `cls`, which is no part of an input."""
    signature = signature_of(types.MethodType(function, object) if takes_class else function)
    first_recorded = 1 if takes_class else 0

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        recorded_args, kwargs = _recorder.on_call(signature, args[first_recorded:], kwargs)
        return function(*args[:first_recorded], *recorded_args, **kwargs)

    for name in ("cache_info", "cache_clear"):
        if hasattr(function, name):
            setattr(wrapper, name, getattr(function, name))
    return wrapper


# The hooks that pytest calls.


def pytest_collection_modifyitems(items: list[Any]) -> None:
    path = os.path.join(_notes_folder, CHOSEN_TESTS_FILE)
    with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8") as file:
        chosen = set(json.load(file))
        items[:] = [item for item in items if item.nodeid in chosen]


def pytest_runtest_setup(item: Any) -> None:
    _recorder.start_test(item.nodeid)
    _write_event(TestEvent.STARTED, item.nodeid, str(item.path))


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        reason = crash.message if crash else str(report.longrepr).strip()[-_LONGEST_FAILURE:]
        _write_event(TestEvent.FAILED, report.nodeid, reason)
    elif report.passed and report.when == "call":
        _write_event(TestEvent.PASSED, report.nodeid)
