"""The request loops of the runner and of its subject."""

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
from .function import cover, describe, load, measure, observe, record_expected, run_tests
from .program import commands, evaluator, strategy
from .sandbox import process_pools
from .sandbox.confinement import Confinement
from .sandbox.fork import Fork, ForkEnded, LimitExceeded, stream_of
from .sandbox.resource_limits import ResourceMonitor
from .wire import Message

_LOADERS: dict[str, Callable[[Message], tuple[Any, Message]]] = {
    "function": load.load_function,
    "evaluator": evaluator.load_evaluator,
    "commands": commands.load_nothing,
    "strategy": strategy.load_strategy,
}
_JOBS: dict[str, Callable[[Any, Message], Iterator[Message]]] = {
    "describe": describe.describe,
    "observe": observe.observe,
    "monotony": observe.find_monotony,
    "cover": cover.cover,
    "time": measure.time_batch,
    "memory": measure.peak_memory,
    "profile": measure.profile,
    "find tests": run_tests.find_tests,
    "test": run_tests.run_tests,
    "pin": record_expected.pin,
    "call": evaluator.call,
    "delegate": commands.delegate,
}
_IN_PLACE: dict[str, Callable[[Any, Message], Message]] = {"select": strategy.select}
"""Jobs that the subject does itself, since it is meant to remember them."""
_MAKING_CALLS = ("describe", "observe", "monotony", "cover", "time", "memory", "profile")
_COMMAND = "command"
_SIGNAL = "signal a child"

_Preparation = Callable[[Any], Any]
_STANDING_BY: dict[str, _Preparation] = {"evaluator": evaluator.prepare, "commands": lambda _: None}
"""Subjects that fork and prepare their next job ahead of time. Beside a function, that would disturb a timing."""


def main() -> None:
    """Serve the daemon on the socket that is standard input. Its first message is the sandbox policy."""
    daemon = stream_of(socket.socket(fileno=os.dup(0)))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    policy = wire.receive(daemon)
    if policy is None:
        return
    confinement = Confinement(**policy)
    confinement.confine_runner(os.environ["TMPDIR"])
    subject: Fork | None = None
    try:
        while (request := wire.receive(daemon)) is not None:
            if "loader" in request:
                if subject:
                    subject.end()
                    subject = None
                _preload(request["preload"])
                subject = Fork(partial(_serve_subject, confinement), confinement, daemon)
            assert subject, "the daemon loads a subject before it asks for a job"
            watch, began = ResourceMonitor([os.environ["TMPDIR"], *confinement.write]), time.perf_counter()
            subject.send(request)
            try:
                reply = subject.receive(None if request.get("job") in (*_JOBS, _COMMAND) else request["seconds"], watch)
            except ForkEnded as ended:
                subject.halt()
                subject.end()
                died = ended.kind == "crash" and not isinstance(ended, LimitExceeded)
                reply, subject = {"ending": _ending(ended), "output": subject.output, "lost": True, "died": died}, None
            # No code under test has run in this process, so none can have touched this clock.
            wire.send(daemon, {**reply, "seconds": time.perf_counter() - began})
    finally:
        if subject:
            subject.end()


def _preload(modules: list[str]) -> None:
    for name in modules:
        with contextlib.suppress(Exception):  # the subject imports it again, and reports why it cannot
            importlib.import_module(name)
    gc.freeze()


def _serve_subject(confinement: Confinement, runner: BinaryIO) -> None:
    request = wire.receive(runner)
    if request is None:
        return
    if request["loader"] == "strategy":
        confinement.confine_job()
    try:
        subject, loaded = _LOADERS[request["loader"]](request["params"])
    except load.LoadError as error:
        wire.send(runner, {"ending": {"kind": error.kind, "detail": str(error)}, "lost": True})
        return
    sys.stdout.flush()
    # Collections in a job would otherwise touch, and so copy, every page inherited from this process.
    gc.freeze()
    wire.send(runner, {"items": [loaded]})
    _serve_jobs(confinement, subject, runner, _STANDING_BY.get(request["loader"]))


def _serve_jobs(confinement: Confinement, subject: Any, runner: BinaryIO, prepare: _Preparation | None) -> None:
    folder = subject.folder if isinstance(subject, load.LoadedFunction) else None
    shared = [folder.path] if folder else []
    fork = partial(Fork, partial(_do_job, confinement, subject, prepare), confinement, runner, shared)
    job: Fork | None = None
    while (request := wire.receive(runner)) is not None:
        if request["job"] in _IN_PLACE:
            wire.send(runner, {"items": [_IN_PLACE[request["job"]](subject, request["params"])]})
            continue
        if job and job.has_exited:  # it was killed while it stood by
            job.end()
            job = None
        job = job or fork()
        try:
            wire.send(runner, _see_through(job, request, bool(prepare)))
        finally:
            job.end()
        if folder:
            folder.restore()
        job = fork() if prepare else None


def _see_through(job: Fork, request: Message, hastily: bool) -> Message:
    reply: Message = {"items": []}
    job.send(request)
    try:
        if request["job"] == _COMMAND:
            status = job.wait(request["seconds"])
            job.halt()
            reply["items"] = [commands.outcome(status, request["params"]) if isinstance(status, int) else status]
        else:
            while item := job.receive(request["seconds"]):
                if _SIGNAL in item:
                    job.signal_child(*item[_SIGNAL])
                else:
                    reply["items"].append(item)
            job.halt(hastily)
    except ForkEnded as ended:
        reply["ending"] = _ending(ended)
        job.halt()
    return {**reply, "output": job.output}


def _do_job(confinement: Confinement, subject: Any, prepare: _Preparation | None, parent: BinaryIO) -> None:
    """Send each item as it comes, so that a crash loses only the one in hand. An empty one marks the end."""
    confinement.confine_job()
    subject = prepare(subject) if prepare else subject
    if (request := wire.receive(parent)) is None:
        return
    if request["job"] == _COMMAND:
        commands.start(request["params"], parent)
        return
    with contextlib.ExitStack() as stack:
        if request["job"] in _MAKING_CALLS:
            stack.enter_context(subject.folder.entered())
            if confinement.denies_signals:
                process_pools.signal_through(lambda pid, number: wire.send(parent, {_SIGNAL: [pid, number]}))
        for item in _JOBS[request["job"]](subject, request["params"]):
            wire.send(parent, item)
    sys.stdout.flush()
    wire.send(parent, {})


def _ending(ended: ForkEnded) -> Message:
    return {"kind": ended.kind, "detail": str(ended)}
