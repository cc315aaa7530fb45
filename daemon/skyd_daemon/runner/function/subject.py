"""The subject that holds a version of a function, or a change to study, and the table of its jobs."""

import contextlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from .. import jobs, wire
from ..change import helpers, study, surroundings
from ..messages import calls, changes, guesses, tests
from ..messages.base import Request
from ..sandbox import process_pools
from ..sandbox.fork import Fork
from . import cover, describe, examples, find_steps, find_tests, guess_calls, measure, observe, record_expected, scripts
from .load import LoadedFunction

_CALLING_HANDLERS: dict[type, jobs.Handler] = {
    calls.Describe: describe.describe,
    calls.RecordExamples: examples.record_examples,
    guesses.GuessCalls: guess_calls.guess_calls,
    calls.Observe: observe.observe,
    calls.FindConstantResult: observe.find_constant_result,
    calls.TryConditions: observe.try_conditions,
    calls.FindSteps: find_steps.find_steps,
    calls.RunScript: scripts.run_script,
    calls.Cover: cover.cover,
    calls.TimeBatch: measure.time_batch,
    calls.MeasureMemory: measure.measure_memory,
    calls.Profile: measure.profile,
}
"""The jobs that may call the loaded function, and so run in its working folder."""
_HANDLERS: dict[type, jobs.Handler] = {
    **_CALLING_HANDLERS,
    changes.FindHelpers: helpers.find_helpers,
    changes.FindSurroundings: surroundings.find_surroundings,
    changes.FindWays: study.find_ways,
    tests.FindTests: find_tests.find_tests,
    tests.RecordSite: examples.record_site,
    tests.RecordExpected: record_expected.record_expected,
}


class FunctionSubject(jobs.Subject):
    """It forks only once it has a job, since the start of a waiting fork would disturb a timing."""

    def do_job(self, request: Request) -> None:
        work_folder = self.code.folder if isinstance(self.code, LoadedFunction) else None
        self.supervise(self.fork([work_folder.path] if work_folder else []), request)
        if work_folder and not self.code.site:  # a site's is restored before each job instead
            work_folder.restore()

    def collect(self, fork: Fork, request: Request) -> Iterator[Any]:
        yield from jobs.receive_items(fork, request.seconds)
        fork.halt()

    def in_fork(self, subject: BinaryIO) -> None:
        self.confinement.confine_job()
        request = jobs.receive_request(subject)
        if request is None:
            return
        job = jobs.decode(request, _HANDLERS)
        with contextlib.ExitStack() as stack:
            if type(job) in _CALLING_HANDLERS:
                stack.enter_context(self.code.folder.entered())
                if self.confinement.denies_signals:
                    # A process pool must still be able to stop its workers, so the subject signals them for it.
                    process_pools.signal_through(
                        lambda pid, number: wire.send(subject, {jobs.SIGNAL_CHILD: [pid, number]})
                    )
            jobs.send_items(subject, _HANDLERS[type(job)](self.code, job))
        jobs.send_end(subject)


def items_of(request: Request, code: Any) -> Iterator[object]:
    """Do a job in this very process."""
    job = jobs.decode(request, _HANDLERS)
    return _HANDLERS[type(job)](code, job)
