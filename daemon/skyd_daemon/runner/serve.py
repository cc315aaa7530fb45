"""The request loop of the runner, which starts a subject for each load. `jobs.py` goes on from there.

The package's docstring explains the three processes.
"""

import contextlib
import gc
import importlib
import os
import socket
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

from . import repeatable, wire
from .change import study
from .context import host
from .errors import LoadError
from .function import load
from .jobs import Subject, failure_of, is_forked_for, receive_request
from .messages import changes, loading, programs, tests, workloads
from .messages.base import FailureKind, Reply, Request
from .program import commands, evaluator, strategy
from .sandbox.confinement import Confinement
from .sandbox.fork import Fork, ForkEnded, LimitExceeded, stream_of
from .sandbox.resource_limits import ResourceMonitor


def _run_workload(request: workloads.RunWorkload) -> tuple[None, workloads.WorkloadRun]:
    from .workload import host  # few runners need it

    return host.run_workload(request)


# A loader takes its request. It returns the loaded code, which jobs are given, and a report for the daemon.
_LOADERS: dict[type, Callable[[Any], tuple[Any, object]]] = {
    loading.LoadFunction: load.load_function,
    changes.StudyChange: study.study_change,
    workloads.RunWorkload: _run_workload,
    programs.LoadEvaluator: evaluator.load_evaluator,
    programs.PrepareForCommands: commands.prepare_for_commands,
    programs.LoadStrategy: strategy.load_strategy,
}
_LOAD_TYPES: dict[str, type] = {load_type.__name__: load_type for load_type in (*_LOADERS, tests.RunTests)}


def main() -> None:
    """Serve the daemon on the socket that is standard input. It first sends the sandbox policy, and more variables."""
    daemon = stream_of(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    policy, variables = wire.receive(daemon), wire.receive(daemon)
    if policy is None or variables is None:
        return
    confinement = Confinement(**policy)
    confinement.confine_runner(os.environ["TMPDIR"])
    os.environ.update(variables)
    time.tzset()  # TZ may be among them
    with contextlib.closing(_Runner(confinement, daemon)) as runner:
        runner.serve()


class _Runner:
    """The first process. It starts a subject for each load, and passes requests on to it."""

    def __init__(self, confinement: Confinement, daemon: BinaryIO) -> None:
        self._confinement = confinement
        self._daemon = daemon
        self._subject: Fork | None = None

    def serve(self) -> None:
        while request := receive_request(self._daemon):
            if request.class_name in _LOAD_TYPES:
                self.close()
                if _LOAD_TYPES[request.class_name] is loading.LoadFunction:
                    repeatable.install()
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
        subject.send(vars(request))
        try:
            return subject.receive(None if is_forked_for(request) else request.seconds, monitor)
        except ForkEnded as ended:
            subject.halt()
            self.close()
            failure = failure_of(ended)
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
    request = receive_request(runner)
    if request is None:
        return
    load_type = _LOAD_TYPES[request.class_name]
    fields = wire.decode(load_type, request.fields)
    if load_type is tests.RunTests:
        host.serve(fields, confinement, runner)
        return
    if load_type is loading.LoadFunction:
        repeatable.start(fields.preparation.clock_start, fields.root)
    if load_type is programs.LoadStrategy:
        confinement.confine_job()  # a strategy does its jobs in this very process
    try:
        code, report = _LOADERS[load_type](fields)
    except LoadError as error:
        wire.send(runner, Reply(failure=error.failure, is_unloaded=True))
        return
    sys.stdout.flush()
    # Garbage collection in a job would otherwise touch, and so copy, every page that it inherits from this process.
    gc.freeze()
    wire.send(runner, Reply([report]))
    # Forking ahead saves time, but beside a function the waiting fork's start-up would disturb a timing.
    forks_ahead = load_type in (programs.LoadEvaluator, programs.PrepareForCommands)
    Subject(confinement, runner, code, forks_ahead).serve()
