"""The request loop of a subject, which holds the loaded code, and the forks in which it does its jobs."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

from . import wire
from .change import helpers, study, surroundings
from .function import (
    cover,
    describe,
    examples,
    find_steps,
    find_tests,
    guess_calls,
    measure,
    observe,
    record_expected,
    scripts,
)
from .function.load import LoadedFunction
from .messages import calls, changes, guesses, programs, tests
from .messages.base import JobFailure, Reply, Request
from .program import commands, evaluator, strategy
from .sandbox import process_pools
from .sandbox.confinement import Confinement
from .sandbox.fork import Fork, ForkEnded

# A handler takes the loaded code and its job, and yields the job's items.
_Handler = Callable[[Any, Any], Iterator[object]]
_CALLING_HANDLERS: dict[type, _Handler] = {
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
_HANDLERS: dict[type, _Handler] = {
    **_CALLING_HANDLERS,
    changes.FindHelpers: helpers.find_helpers,
    changes.FindSurroundings: surroundings.find_surroundings,
    changes.FindWays: study.find_ways,
    tests.FindTests: find_tests.find_tests,
    tests.RecordSite: examples.record_site,
    tests.RecordExpected: record_expected.record_expected,
    programs.CallEvaluator: evaluator.call_evaluator,
    programs.RunAgent: commands.run_agent,
}

# Two jobs have no handler. For `RunCommand`, the job's process becomes the command and cannot answer for itself.
# `SelectParent` runs in the subject, because the strategy must remember the programs that it is given.
_JOB_TYPES: dict[str, type] = {
    job_type.__name__: job_type for job_type in (*_HANDLERS, programs.RunCommand, programs.SelectParent)
}

# The keys of the messages from a job to its subject. An empty message means that the job is done.
_ITEM = "item"
_SIGNAL_CHILD = "signal child"


class Subject:
    """The second process. It holds the loaded code, and forks for each job.

    With `forks_ahead`, it forks for the next job as soon as the last is done, and that fork waits for its request.
    """

    def __init__(self, confinement: Confinement, runner: BinaryIO, code: Any, forks_ahead: bool = False) -> None:
        self._confinement = confinement
        self._runner = runner
        self._code = code
        self._forks_ahead = forks_ahead
        self._work_folder = code.folder if isinstance(code, LoadedFunction) else None
        self._waiting_fork: Fork | None = None

    def serve(self) -> None:
        while request := receive_request(self._runner):
            if _type_of(request) is programs.SelectParent:
                pick = strategy.select_parent(self._code, wire.decode(programs.SelectParent, request.fields))
                wire.send(self._runner, Reply([pick]))
            else:
                self.do_job(request)

    def do_job(self, request: Request) -> None:
        fork = self._take_waiting_fork() or self._fork()
        try:
            wire.send(self._runner, self._supervise(fork, request))
        finally:
            fork.end()
        if self._work_folder and not self._code.site:  # a site's is restored before each job instead
            self._work_folder.restore()
        if self._forks_ahead:
            self._waiting_fork = self._fork()

    def _take_waiting_fork(self) -> Fork | None:
        fork, self._waiting_fork = self._waiting_fork, None
        if fork and fork.has_exited:  # something killed it while it waited
            fork.end()
            return None
        return fork

    def _fork(self) -> Fork:
        shared_folders = [self._work_folder.path] if self._work_folder else []
        return Fork(partial(_run_job, self._confinement, self._code), self._confinement, self._runner, shared_folders)

    def _supervise(self, fork: Fork, request: Request) -> Reply[Any]:
        """Give a fork its job, and collect the items until it finishes or fails."""
        items: list[Any] = []
        fork.send(vars(request))
        try:
            if _type_of(request) is programs.RunCommand:
                items.append(_wait_for_command(fork, request))
            else:
                for item in _receive_items(fork, request.seconds):
                    items.append(item)
                fork.halt(self._forks_ahead)
        except ForkEnded as ended:
            fork.halt()
            return Reply(items, failure_of(ended), fork.output)
        return Reply(items, output=fork.output)


def _wait_for_command(fork: Fork, request: Request) -> object:
    status_or_error = fork.wait(request.seconds)
    fork.halt()
    if isinstance(status_or_error, int):
        return commands.read_result(wire.decode(programs.RunCommand, request.fields), status_or_error)
    return status_or_error


def _receive_items(fork: Fork, seconds_per_item: float) -> Iterator[Any]:
    while True:
        message = fork.receive(seconds_per_item)
        if _ITEM in message:
            yield message[_ITEM]
        elif _SIGNAL_CHILD in message:
            fork.signal_child(*message[_SIGNAL_CHILD])
        else:
            return


def _run_job(confinement: Confinement, code: Any, subject: BinaryIO) -> None:
    """Do one job, in the third process. Each item is sent as it comes, so that a crash loses only the next one."""
    confinement.confine_job()
    if isinstance(code, evaluator.LoadedEvaluator):
        code = evaluator.prepare_job(code)
    request = receive_request(subject)
    if request is None:
        return
    job = wire.decode(_type_of(request), request.fields)
    if isinstance(job, programs.RunCommand):
        commands.start_command(job, subject)
        return
    with contextlib.ExitStack() as stack:
        if type(job) in _CALLING_HANDLERS:
            stack.enter_context(code.folder.entered())
            if confinement.denies_signals:
                # A process pool must still be able to stop its workers, so the subject signals them for it.
                process_pools.signal_through(lambda pid, number: wire.send(subject, {_SIGNAL_CHILD: [pid, number]}))
        for item in _HANDLERS[type(job)](code, job):
            wire.send(subject, {_ITEM: item})
    sys.stdout.flush()
    wire.send(subject, {})


def receive_request(parent: BinaryIO) -> Request | None:
    message = wire.receive(parent)
    return None if message is None else Request(**message)


def _type_of(request: Request) -> type:
    return _JOB_TYPES[request.class_name]


def is_forked_for(request: Request) -> bool:
    """Whether a subject forks for this request, and so enforces its time limit."""
    return request.class_name in _JOB_TYPES and _type_of(request) is not programs.SelectParent


def items_of(request: Request, code: Any) -> Iterator[object]:
    """Do a job in this very process."""
    return _HANDLERS[_type_of(request)](code, wire.decode(_type_of(request), request.fields))


def failure_of(ended: ForkEnded) -> JobFailure:
    return JobFailure(ended.kind, str(ended))
