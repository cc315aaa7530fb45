"""The subject that holds an evaluator, runs commands or holds a strategy, and the tables of its loads and jobs."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from .. import jobs, wire
from ..messages import programs
from ..messages.base import Reply, Request
from ..sandbox.confinement import Confinement
from ..sandbox.fork import Fork
from . import children, commands, evaluator, strategy

_LOADERS: dict[type, jobs.Loader] = {
    programs.LoadEvaluator: evaluator.load_evaluator,
    programs.PrepareForCommands: commands.prepare_for_commands,
    programs.LoadStrategy: strategy.load_strategy,
}
# Two jobs have no handler. For `RunCommand`, the job's process becomes the command and cannot answer for itself.
# `SelectParent` runs in the subject, because the strategy must remember the programs that it is given.
_HANDLERS: dict[type, jobs.Handler] = {
    programs.CallEvaluator: evaluator.call_evaluator,
    programs.RunAgent: commands.run_agent,
}


def loads(request: Request) -> bool:
    """Whether a load is for this kind of subject."""
    return any(load_type.__name__ == request.class_name for load_type in _LOADERS)


def is_done_without_fork(request: Request) -> bool:
    return request.class_name == programs.SelectParent.__name__


def run_subject(request: Request, confinement: Confinement, runner: BinaryIO) -> None:
    load = jobs.decode(request, _LOADERS)
    if isinstance(load, programs.LoadStrategy):
        confinement.confine_job()  # a strategy does its jobs in this very process
    else:
        children.share_cache()
    jobs.load_and_serve(_ProgramSubject, _LOADERS[type(load)], load, confinement, runner)


class _ProgramSubject(jobs.Subject):
    """It forks for the next job as soon as the last is done, and that fork waits for its request."""

    _waiting_fork: Fork | None = None

    def do_job(self, request: Request) -> None:
        if is_done_without_fork(request):
            pick = strategy.select_parent(self.code, wire.decode(programs.SelectParent, request.fields))
            wire.send(self.runner, Reply([pick]))
            return
        self.supervise(self._take_waiting_fork() or self.fork(), request)
        self._waiting_fork = self.fork()

    def _take_waiting_fork(self) -> Fork | None:
        fork, self._waiting_fork = self._waiting_fork, None
        if fork and fork.has_exited:  # something killed it while it waited
            fork.end()
            return None
        return fork

    def collect(self, fork: Fork, request: Request) -> Iterator[Any]:
        if request.class_name != programs.RunCommand.__name__:
            yield from jobs.receive_items(fork, request.seconds)
            fork.halt(hastily=True)
        else:
            yield _wait_for_command(fork, request)
        children.report_compiled(fork.scratch)

    def in_fork(self, subject: BinaryIO) -> None:
        self.confinement.confine_job()
        children.begin_job()
        code = evaluator.prepare_job(self.code) if isinstance(self.code, evaluator.LoadedEvaluator) else self.code
        request = jobs.receive_request(subject)
        if request is None:
            return
        job = jobs.decode(request, (*_HANDLERS, programs.RunCommand))
        if isinstance(job, programs.RunCommand):
            commands.start_command(job, subject)
            return
        jobs.send_items(subject, _HANDLERS[type(job)](code, job))
        jobs.send_end(subject)


def _wait_for_command(fork: Fork, request: Request) -> object:
    status_or_error = fork.wait(request.seconds)
    fork.halt()
    if isinstance(status_or_error, int):
        return commands.read_result(wire.decode(programs.RunCommand, request.fields), status_or_error)
    return status_or_error
