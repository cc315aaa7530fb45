"""Does a job in the test's own process, for a call that needs a server.

A connection cannot be shared with a fork, and what a fork did to the server could not be undone. So the job makes
the test's own call, once, and the test goes on with its result and cleans up as it always does.
"""

import importlib.machinery
import itertools
import os
import signal
import sys
import tempfile
import warnings
from typing import Any

from ..function.limits import interrupt
from ..function.subject import items_of
from ..repeatable.clock import CLOCK
from ..values.introspection import is_lazy
from .notes import TestEvent
from .patches import Baseline
from .site import CaughtCall, load_site, undisturbed


def do_job(caught: CaughtCall) -> tuple[bool, Any]:
    """Return whether the job has made the call, and its result. If the call has raised, so does this."""
    assert caught.request.job
    outcome = _Outcome(caught.entry.function)
    hooked = [type(os.environ), importlib.machinery.SourceFileLoader]
    hooked += [sys.modules[name] for name in ("sqlite3", "sqlite3.dbapi2") if name in sys.modules]
    before_watchers = Baseline(*hooked)
    folder = caught.notes.folder_now(caught.plan, private=tempfile.mkdtemp(dir=caught.notes.path))
    # A time limit must not kill this process, or the test would leave its data on the server.
    earlier_handler = signal.signal(signal.SIGPROF, interrupt)
    try:
        with undisturbed(caught.entry), warnings.catch_warnings():
            items = list(items_of(caught.request.job, load_site(caught, folder, outcome.call)))
    finally:
        before_watchers.patches().remove()
        signal.signal(signal.SIGPROF, earlier_handler)
        CLOCK.tick()
    caught.notes.add(TestEvent.ANSWERED, caught.request.test, [caught.request.number, items])
    if outcome.error:
        raise outcome.error
    return outcome.is_made, outcome.result


class _Outcome:
    """Keeps for the test what comes of the job's call."""

    def __init__(self, function: Any) -> None:
        self.is_made = False
        self.result: Any = None
        self.error: Exception | None = None
        self._function = function

    def call(self, *arguments: Any, **options: Any) -> Any:
        assert not self.is_made, "a job in place makes one call"
        self.is_made = True
        try:
            self.result = self._function(*arguments, **options)
        except Exception as error:
            self.error = error
            raise
        if not is_lazy(self.result):
            return self.result
        self.result, for_job = itertools.tee(self.result)
        return for_job
