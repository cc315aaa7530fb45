"""What runs first in each Python that the project's tests start. `host.py` has `sitecustomize` call `begin`."""

import atexit
import builtins
import os
from typing import Any

from .. import repeatable
from ..change.tracer import Tracer
from ..effects import interpreter_state, logs, metadata, servers
from ..function.importing import run_setup
from ..messages.changes import Tracing
from ..sandbox import process_pools
from ..values import constructors
from .calls import Calls
from .entry import ENTER
from .notes import NOTES_VARIABLE, Notes, TestEvent

notes: Notes | None = None
calls: Calls | None = None
chosen_tests: set[str] = set()
tracing: Tracing | None = None
tracer: Tracer | None = None


def begin() -> None:
    """Give the tests the same allowances as the judged calls have, and get ready for the function's reports."""
    global notes, calls, tracing, tracer
    if NOTES_VARIABLE not in os.environ:  # a judged call has started this program
        return
    notes = Notes(os.environ[NOTES_VARIABLE])
    plan = notes.read_plan()
    request, function = plan.request, plan.request.function
    chosen_tests.update(request.chosen)
    process_pools.allow()
    metadata.record_metadata()
    servers.install()
    if request.sites:
        logs.mark_warnings()
        interpreter_state.record_registrations(function.root)
        repeatable.start(function.preparation.clock_start, function.root)
        repeatable.clock.give_to_sqlite()
    constructors.prefer(function)
    calls = Calls(plan, notes)
    setattr(builtins, ENTER, calls.enter)
    if request.tracing and function.side:
        tracing, tracer = request.tracing, Tracer(function.root, function.side)
        tracer.watch_reads()
        tracer.start()
        # In a program that a test runs, only the environment tells which test that is.
        atexit.register(report_sightings, os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])
    run_setup(function.preparation, function.root)


def report_sightings(test: str) -> None:
    if notes and tracer:
        for sighting in tracer.take(test):
            notes.add(TestEvent.SIGHTED, test, sighting)


def mark(function: Any) -> Any:
    """The decorator that `entry.with_mark` puts on the function."""
    if calls:
        calls.mark(function)
    return function
