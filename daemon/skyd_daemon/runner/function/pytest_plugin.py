"""What runs inside the project's own tests: a decorator that records calls, and a pytest plugin.

Both write lines of JSON into the folder that `SKYD_WITNESS` names, as they go, so that a run cut short still tells.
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
from typing import Any

from ..effects import files
from ..sandbox import process_pools
from ..values.formats import Pairs
from ..values.recipes import recipe_of, with_sharing
from .annotations import signature_of

FOLDER = "SKYD_WITNESS"
DECORATOR = '@__import__("skyd_runner.function.pytest_plugin").function.pytest_plugin.recording'
CHOSEN = "chosen.json"

_FIRST_CALLS = 30
_THINNING = 1.15
_MOST_SECONDS = 5
_LONGEST_RECIPE = 2_000_000
_MOST_ITEMS = 2000

_folder = os.environ.get(FOLDER, "")
if _folder:  # the tests get what the judged calls get
    process_pools.allow()
    files.record_metadata()


class _Recorder:
    """Takes each test's first calls, and after them ever fewer, until recording has cost too much."""

    def __init__(self) -> None:
        # In a program that a test runs, only the environment tells which test that is.
        self.test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
        self.calls = 0
        self.due = 0.0
        self._busy = False
        self._spent = 0.0
        self._unfinished: list[list[Any]] = []

    def see(self, signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """Returns the arguments to pass on, in which a generator is replaced by one that notes what it gives."""
        self.calls += 1
        if self.calls == 1:
            _write({"reached": self.test})
        if self._busy or self._spent > _MOST_SECONDS or self.calls < self.due:
            return args, kwargs
        self.due = self.calls * _THINNING if self.calls >= _FIRST_CALLS else 0
        self._busy, began = True, time.process_time()
        try:
            bound, spied = signature.bind(*args, **kwargs), {}
            pairs: Pairs = []
            for name, value in bound.arguments.items():
                if isinstance(value, types.GeneratorType):
                    items: list[Any] = []
                    spied[name] = _noting(value, items)
                    pairs.append([name, {"iter": items}])
                else:
                    pairs.append([name, recipe_of(value)])
            forms = with_sharing(bound.arguments, pairs)
            self._unfinished += forms
            if not spied:
                self.flush(len(forms))
            bound.arguments.update(spied)
            return bound.args, bound.kwargs
        except Exception:  # noqa: BLE001 - pickle raises whatever the value does, and the test must not notice
            return args, kwargs
        finally:
            self._busy, self._spent = False, self._spent + time.process_time() - began

    def flush(self, last: int = 0) -> None:
        for pairs in self._unfinished[-last:]:
            if len(recipe := json.dumps(pairs)) < _LONGEST_RECIPE:
                _write({"test": self.test, "recipe": recipe})
        del self._unfinished[-last:]


_recorder = _Recorder()
atexit.register(_recorder.flush)


def recording(declared: Any) -> Any:
    if isinstance(declared, (staticmethod, classmethod)):
        return type(declared)(_spied(declared.__func__, isinstance(declared, classmethod)))
    if isinstance(declared, property) and declared.fget:
        return declared.getter(_spied(declared.fget, False))
    if isinstance(declared, functools.cached_property):
        return functools.cached_property(_spied(declared.func, False))
    return _spied(declared, False)


def _spied(function: Callable[..., Any], bound: bool) -> Callable[..., Any]:
    signature = signature_of(types.MethodType(function, object) if bound else function)

    @functools.wraps(function)
    def spy(*args: Any, **kwargs: Any) -> Any:
        rest, kwargs = _recorder.see(signature, args[bound:], kwargs)
        return function(*args[:bound], *rest, **kwargs)

    for name in ("cache_info", "cache_clear"):
        if hasattr(function, name):
            setattr(spy, name, getattr(function, name))
    return spy


def _noting(generator: Iterator[Any], recipes: list[Any]) -> Iterator[Any]:
    for item in generator:
        if len(recipes) < _MOST_ITEMS:
            with contextlib.suppress(Exception):  # as in `see`
                recipes.append(recipe_of(item))
        yield item


def _write(message: dict[str, Any], open: Any = open, dumps: Any = json.dumps) -> None:
    """Both functions are bound now, since a test may have put mocks in their place."""
    with open(f"{_folder}/{os.getpid()}.jsonl", "a", encoding="utf-8") as file:
        file.write(dumps(message) + "\n")


def pytest_collection_modifyitems(items: list[Any]) -> None:
    with contextlib.suppress(FileNotFoundError), open(os.path.join(_folder, CHOSEN), encoding="utf-8") as file:
        chosen = set(json.load(file))
        items[:] = [each for each in items if each.nodeid in chosen]


def pytest_runtest_setup(item: Any) -> None:
    _recorder.flush()
    _recorder.test, _recorder.calls, _recorder.due = item.nodeid, 0, 0
    _write({"started": item.nodeid, "file": str(item.path)})


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        crash = getattr(report.longrepr, "reprcrash", None)
        _write({"failed": report.nodeid, "why": crash.message if crash else str(report.longrepr).strip()[-300:]})
    elif report.passed and report.when == "call":
        _write({"passed": report.nodeid})
