"""The request loop of the runner, which starts a subject for each load. `jobs.py` goes on from there.

The package's docstring explains the three processes.
"""

import contextlib
import gc
import importlib
import os
import socket
import time
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from . import bytecode, wire
from .jobs import failure_of, receive_request
from .messages.base import FailureKind, Reply, Request
from .program import subject as program_subject
from .sandbox.confinement import Confinement
from .sandbox.fork import Fork, ForkEnded, LimitExceeded, stream_of
from .sandbox.resource_limits import ResourceMonitor


def main() -> None:
    """Serve the daemon on the socket that is standard input.

    It first sends the sandbox policy, more variables, and where the bytecode of libraries is kept.
    """
    daemon = stream_of(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    policy, variables, cache = wire.receive(daemon), wire.receive(daemon), wire.receive(daemon)
    if policy is None or variables is None or cache is None:
        return
    confinement = Confinement(**policy)
    confinement.confine_runner(os.environ["TMPDIR"])
    os.environ.update(variables)
    time.tzset()  # TZ may be among them
    bytecode.use_cache(**cache)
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
            if request.is_load:
                self._start_subject(request)
            monitor = ResourceMonitor([os.environ["TMPDIR"], *self._confinement.write])
            # None of the user's code has run in this process, so it cannot have tampered with this clock.
            began = time.perf_counter()
            reply = self._ask_subject(request, monitor)
            seconds = time.perf_counter() - began
            wire.send(self._daemon, {**reply, "seconds": seconds, "compiled": bytecode.take_compiled()})

    def _start_subject(self, load: Request) -> None:
        self.close()
        run_subject = program_subject.run_subject
        if not program_subject.loads(load):
            from . import judging

            judging.prepare_runner(load)
            run_subject = judging.run_subject
        _preload(load.preload)
        self._subject = Fork(partial(_run, run_subject, self._confinement), self._confinement, self._daemon)

    def _ask_subject(self, request: Request, monitor: ResourceMonitor) -> wire.Message:
        """Return the fields of the subject's reply, or of a reply that says why it gave none."""
        subject = self._subject
        assert subject, "the daemon loads a subject before it asks for a job"
        subject.send(vars(request))
        is_timed_by_subject = not (request.is_load or program_subject.is_done_without_fork(request))
        try:
            return subject.receive(None if is_timed_by_subject else request.seconds, monitor)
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


def _run(
    run_subject: Callable[[Request, Confinement, BinaryIO], None], confinement: Confinement, runner: BinaryIO
) -> None:
    if load := receive_request(runner):
        run_subject(load, confinement, runner)
