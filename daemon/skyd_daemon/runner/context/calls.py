"""Takes the function's reports of its calls, within the running tests, and does with each what the plan says."""

import os
import sys
import time
import zlib
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any

from .. import repeatable
from ..change.tracer import Tracer
from ..effects import servers
from ..effects.mocks import MockCalls
from ..effects.reach import Project
from ..messages.changes import Sighting
from ..messages.tests import RecordedCall
from ..repeatable.clock import CLOCK
from ..values.gist import gist_of, gist_of_globals
from . import in_place, pause
from .arguments import Arguments
from .entry import Entry
from .notes import Notes, Plan, TestEvent
from .patches import Baseline
from .site import CaughtCall

_MOST_CALLS = 5000
"""A test's later calls are let be."""
# A test's first calls are all recorded. After those, the number of the next recorded call grows by a factor.
_FIRST_CALLS = 30
_THINNING_FACTOR = 1.15
# Once recording has taken this long in all, only each test's first call is recorded.
_MOST_RECORDING_SECONDS = 5
_processor_seconds, _seconds = time.process_time, time.perf_counter


class ReportedCall:
    """What the function holds while it runs. `on_end` is given this object and any exception."""

    def __init__(self, on_end: "Callable[[ReportedCall, BaseException | None], None] | None" = None) -> None:
        self.is_made = False
        """Whether a job has made the call in the function's place, and it has only to return the `result`."""
        self.result: Any = None
        self.blocks: dict[int, bool] = {}
        """Its keys are the numbers of the blocks that the call has run."""
        self._on_end = on_end

    def returning(self, result: Any) -> Any:
        if self._on_end:
            self.result = result
        return result

    def __enter__(self) -> "ReportedCall":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: TracebackType | None) -> None:
        if self._on_end:
            self._on_end(self, None if isinstance(error, GeneratorExit) else error)


_IGNORED = ReportedCall()


class Calls:
    """Numbers each test's calls. Only the outermost count, since a rewrite may rightly do without recursion."""

    def __init__(self, plan: Plan, notes: Notes) -> None:
        self._plan = plan
        self._notes = notes
        self._baseline = Baseline()
        self._arguments = Arguments(plan.request.function)
        self._project = Project(plan.request.function.root)
        self._sites = {(site.test, site.call): site for site in plan.request.sites}
        self._entries: dict[CodeType, Entry] = {}
        self._is_busy = False
        self._recording_seconds = 0.0
        self._blocks_seen: set[int] = set()
        side = plan.request.function.side
        self._tracer = Tracer(plan.request.function.root, side) if side and side.watched else None
        # In a program that a test runs, only the environment tells which test that is.
        self.start_test(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0])

    def mark(self, function: Any) -> None:
        """Make the function report its calls. A module may be imported more than once."""
        request = self._plan.request.function
        with self._baseline.patches().removed():
            entry = Entry.of(function, request.overlay[request.file])
        entry.body.__code__ = entry.reporting_code
        self._entries[entry.reporting_code] = entry

    def start_test(self, test: str) -> None:
        self._test = test
        self._count = 0
        self._last_recorded = 0
        self._next_to_record = 0.0
        if self._sites:
            repeatable.begin_test(test)

    def enter(self) -> ReportedCall:
        frame = sys._getframe(1)
        if self._count >= _MOST_CALLS or self._is_busy or _is_recursive(frame):
            return _IGNORED
        self._count += 1
        if self._count == 1:
            self._notes.add(TestEvent.REACHED, self._test)
        entry = self._entries[frame.f_code]
        variables = dict(frame.f_locals)
        self._is_busy = True  # our own work may call the function
        try:
            if self._sites:
                return self._on_the_way_to_sites(entry, variables)
            return self._record(entry, variables)
        finally:
            self._is_busy = False

    def _on_the_way_to_sites(self, entry: Entry, variables: dict[str, Any]) -> ReportedCall:
        call = ReportedCall(on_end=lambda *_: CLOCK.tick())
        site = self._sites.get((self._test, self._count))
        if site:
            patches = self._baseline.patches()
            with patches.removed():
                caught = CaughtCall(self._plan, self._notes, site, entry, entry.arguments_in(variables), patches)
                if site.job is None:
                    pause.pause_at(caught)
                elif not entry.is_async:
                    call.is_made, call.result = in_place.do_job(caught)
        if not call.is_made:
            CLOCK.begin_call_in_test()
        return call

    def _record(self, entry: Entry, variables: dict[str, Any]) -> ReportedCall:
        """Any call is recorded if it runs a new block, but only one that is due gets a recipe, which takes longer."""
        arguments = entry.arguments_in(variables)
        names = list(arguments)[entry.takes_class :]
        globals_gist = gist_of_globals(entry.body, self._project.has_class) if self._count == 1 else ""
        is_due = self._is_due()
        recipe = self._recipe_of({name: arguments[name] for name in names}) if is_due else None
        if self._tracer:
            self._tracer.start()
        test, number, mocks, mark, began = self._test, self._count, MockCalls(), servers.mark(), _seconds()

        def on_end(call: ReportedCall, error: BaseException | None) -> None:
            seconds = _seconds() - began
            mocks.close()
            if self._tracer:
                self._tracer.stop()
                call.blocks.update(dict.fromkeys(_blocks_in(self._tracer.take(test)), True))
                call.blocks.update(dict.fromkeys(_kinds_of(arguments, call.result), True))
            if not is_due and self._blocks_seen.issuperset(call.blocks):
                return
            self._blocks_seen.update(call.blocks)
            uses_server = servers.has_talked_since(mark)
            recorded = RecordedCall(
                test=test,
                number=number,
                stands_for=max(1, number - self._last_recorded),
                parameters=names,
                recipe=None if mocks.has_uses or uses_server else recipe,
                gist=gist_of(iter(()) if entry.is_generator else call.result, error),
                globals_gist=globals_gist,
                has_returned=error is None,
                blocks=sorted(call.blocks),
                seconds=seconds,
                uses_server=uses_server,
            )
            self._last_recorded = number
            self._notes.add(TestEvent.RECORDED, test, recorded)

        return ReportedCall(on_end)

    def _is_due(self) -> bool:
        if self._count > 1 and (
            self._count < self._next_to_record or self._recording_seconds > _MOST_RECORDING_SECONDS
        ):
            return False
        if self._count >= _FIRST_CALLS:
            self._next_to_record = self._count * _THINNING_FACTOR
        return True

    def _recipe_of(self, arguments: dict[str, Any]) -> str | None:
        began = _processor_seconds()
        with self._baseline.patches().removed():
            recipe = self._arguments.lifted(arguments)
        self._recording_seconds += _processor_seconds() - began
        return recipe


def _blocks_in(sightings: list[Sighting]) -> list[int]:
    """Number the lines and instructions of watched functions, so that the calls which run new ones are chosen."""
    places = [f"{seen.key}:{number}" for seen in sightings for number in (*seen.lines, *seen.instructions)]
    return [-1 - zlib.crc32(place.encode()) for place in places]


def _kinds_of(arguments: dict[str, Any], result: Any) -> list[int]:
    """Number each argument's built-in type, with the answer if that is yes or no.

    Only the base's calls are recorded, and the change may tell calls apart that run the same lines there.
    """
    answer = result if type(result) is bool else None
    kinds = {name: type(value) for name, value in arguments.items() if type(value).__module__ == "builtins"}
    return [-1 - zlib.crc32(f"{name}:{kind.__name__}:{answer}".encode()) for name, kind in kinds.items()]


def _is_recursive(frame: FrameType) -> bool:
    caller = frame.f_back
    while caller and caller.f_code is not frame.f_code:
        caller = caller.f_back
    return caller is not None
