"""The request loops of the runner, of its subject, and of each job. The package's docstring explains the three."""

import contextlib
import gc
import importlib
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO

from . import wire
from .errors import LoadError
from .function import cover, describe, examples, guess_calls, load, measure, observe, record_expected, run_tests
from .messages import calls, guesses, loading, programs, tests
from .messages.base import FailureKind, JobFailure, Reply, Request
from .program import commands, evaluator, strategy
from .sandbox import process_pools
from .sandbox.confinement import Confinement
from .sandbox.fork import Fork, ForkEnded, LimitExceeded, stream_of
from .sandbox.resource_limits import ResourceMonitor

# A loader takes its request. It returns the loaded code, which jobs are given, and a report for the daemon.
_LOADERS: dict[type, Callable[[Any], tuple[Any, object]]] = {
    loading.LoadFunction: load.load_function,
    programs.LoadEvaluator: evaluator.load_evaluator,
    programs.PrepareForCommands: commands.prepare_for_commands,
    programs.LoadStrategy: strategy.load_strategy,
}

# A handler takes the loaded code and its job, and yields the job's items.
_Handler = Callable[[Any, Any], Iterator[object]]
_CALLING_HANDLERS: dict[type, _Handler] = {
    calls.Describe: describe.describe,
    guesses.GuessCalls: guess_calls.guess_calls,
    calls.RecordExamples: examples.record_examples,
    calls.Observe: observe.observe,
    calls.FindConstantResult: observe.find_constant_result,
    calls.Cover: cover.cover,
    calls.TimeBatch: measure.time_batch,
    calls.MeasureMemory: measure.measure_memory,
    calls.Profile: measure.profile,
}
"""The jobs that may call the loaded function, and so run in its working folder."""
_HANDLERS: dict[type, _Handler] = {
    **_CALLING_HANDLERS,
    tests.FindTests: run_tests.find_tests,
    tests.RunTests: run_tests.run_tests,
    tests.RecordExpected: record_expected.record_expected,
    programs.CallEvaluator: evaluator.call_evaluator,
    programs.RunAgent: commands.run_agent,
}

# Two jobs have no handler. For `RunCommand`, the job's process becomes the command and cannot answer for itself.
# `SelectParent` runs in the subject, because the strategy must remember the programs that it is given.
_REQUEST_TYPES: dict[str, type] = {
    request_type.__name__: request_type
    for request_type in (*_LOADERS, *_HANDLERS, programs.RunCommand, programs.SelectParent)
}

# The keys of the messages from a job to its subject. An empty message means that the job is done.
_ITEM = "item"
_SIGNAL_CHILD = "signal child"


def main() -> None:
    """Serve the daemon on the socket that is standard input. Its first message is the sandbox policy."""
    daemon = stream_of(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    policy = wire.receive(daemon)
    if policy is None:
        return
    confinement = Confinement(**policy)
    confinement.confine_runner(os.environ["TMPDIR"])
    with contextlib.closing(_Runner(confinement, daemon)) as runner:
        runner.serve()


class _Runner:
    """The first process. It starts a subject for each load, and passes requests on to it."""

    def __init__(self, confinement: Confinement, daemon: BinaryIO) -> None:
        self._confinement = confinement
        self._daemon = daemon
        self._subject: Fork | None = None

    def serve(self) -> None:
        while request := _receive_request(self._daemon):
            if _type_of(request) in _LOADERS:
                self.close()
                _preload(request.preload)
                self._subject = Fork(partial(_run_subject, self._confinement), self._confinement, self._daemon)
            monitor = ResourceMonitor([os.environ["TMPDIR"], *self._confinement.write])
            # None of the user's code has run in this process, so it cannot have tampered with this clock.
            began = time.perf_counter()
            reply = self._ask_subject(request, monitor)
            wire.send(self._daemon, {**reply, "seconds": time.perf_counter() - began})

    def _ask_subject(self, request: Request, monitor: ResourceMonitor) -> wire.Message:
        """Return the fields of the subject's reply, or of a reply that says why it gave none."""
        subject = self._subject
        assert subject, "the daemon loads a subject before it asks for a job"
        # The subject enforces the time limit of a job that it forks for.
        is_forked = _type_of(request) in _HANDLERS or _type_of(request) is programs.RunCommand
        subject.send(vars(request))
        try:
            return subject.receive(None if is_forked else request.seconds, monitor)
        except ForkEnded as ended:
            subject.halt()
            self.close()
            failure = _failure_of(ended)
            has_died = failure.kind is FailureKind.CRASH and not isinstance(ended, LimitExceeded)
            return vars(Reply(failure=failure, output=subject.output, is_unloaded=True, has_died=has_died))

    def close(self) -> None:
        """End the subject, if there is one."""
        if self._subject:
            self._subject.end()
            self._subject = None


def _preload(modules: list[str]) -> None:
    for name in modules:
        with contextlib.suppress(Exception):  # the subject imports it again, and reports why it cannot
            importlib.import_module(name)
    gc.freeze()


def _run_subject(confinement: Confinement, runner: BinaryIO) -> None:
    """Load the code that the first request names, then serve jobs on it."""
    request = _receive_request(runner)
    if request is None:
        return
    load_type = _type_of(request)
    if load_type is programs.LoadStrategy:
        confinement.confine_job()  # a strategy does its jobs in this very process
    try:
        code, report = _LOADERS[load_type](wire.decode(load_type, request.fields))
    except LoadError as error:
        wire.send(runner, Reply(failure=error.failure, is_unloaded=True))
        return
    sys.stdout.flush()
    # Garbage collection in a job would otherwise touch, and so copy, every page that it inherits from this process.
    gc.freeze()
    wire.send(runner, Reply([report]))
    # Forking ahead saves time, but beside a function the waiting fork's start-up would disturb a timing.
    forks_ahead = load_type in (programs.LoadEvaluator, programs.PrepareForCommands)
    _Subject(confinement, runner, code, forks_ahead).serve()


class _Subject:
    """The second process. It holds the loaded code, and forks for each job.

    With `forks_ahead`, it forks for the next job as soon as the last is done, and that fork waits for its request.
    """

    def __init__(self, confinement: Confinement, runner: BinaryIO, code: Any, forks_ahead: bool) -> None:
        self._confinement = confinement
        self._runner = runner
        self._code = code
        self._forks_ahead = forks_ahead
        self._work_folder = code.folder if isinstance(code, load.LoadedFunction) else None
        self._waiting_fork: Fork | None = None

    def serve(self) -> None:
        while request := _receive_request(self._runner):
            if _type_of(request) is programs.SelectParent:
                pick = strategy.select_parent(self._code, wire.decode(programs.SelectParent, request.fields))
                wire.send(self._runner, Reply([pick]))
            else:
                self._serve_in_fork(request)

    def _serve_in_fork(self, request: Request) -> None:
        fork = self._take_waiting_fork() or self._fork()
        try:
            wire.send(self._runner, self._supervise(fork, request))
        finally:
            fork.end()
        if self._work_folder:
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
            return Reply(items, _failure_of(ended), fork.output)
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
    request = _receive_request(subject)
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


def _receive_request(parent: BinaryIO) -> Request | None:
    message = wire.receive(parent)
    return None if message is None else Request(**message)


def _type_of(request: Request) -> type:
    return _REQUEST_TYPES[request.class_name]


def _failure_of(ended: ForkEnded) -> JobFailure:
    return JobFailure(ended.kind, str(ended))
