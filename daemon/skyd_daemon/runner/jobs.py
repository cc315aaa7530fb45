"""The request loop of a subject, which holds the loaded code, and the forks in which it does its jobs.

`function/subject.py` and `program/subject.py` have the two kinds of subject.
"""

import abc
import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO

from . import wire
from .errors import LoadError
from .messages.base import JobFailure, Reply, Request
from .sandbox.confinement import Confinement
from .sandbox.fork import Fork, ForkEnded

Loader = Callable[[Any], tuple[Any, object]]
"""Takes its request. Returns the loaded code, which jobs are given, and a report for the daemon."""
Handler = Callable[[Any, Any], Iterator[object]]
"""Takes the loaded code and its job, and yields the job's items."""

# The keys of the messages from a job to its subject. An empty message means that the job is done.
_ITEM = "item"
SIGNAL_CHILD = "signal child"


class Subject(abc.ABC):
    """The second process. It holds the loaded code, and forks for each job."""

    def __init__(self, confinement: Confinement, runner: BinaryIO, code: Any) -> None:
        self.confinement = confinement
        self.runner = runner
        self.code = code

    @abc.abstractmethod
    def do_job(self, request: Request) -> None:
        """Have a job done, and send the runner its reply."""

    @abc.abstractmethod
    def in_fork(self, subject: BinaryIO) -> None:
        """Receive one job and do it, in the third process."""

    @abc.abstractmethod
    def collect(self, fork: Fork, request: Request) -> Iterator[Any]:
        """Yield the items of the job that a fork has been given, and then halt the fork."""

    def serve(self) -> None:
        while request := receive_request(self.runner):
            self.do_job(request)

    def fork(self, shared_folders: Sequence[str] = ()) -> Fork:
        return Fork(self.in_fork, self.confinement, self.runner, shared_folders)

    def supervise(self, fork: Fork, request: Request) -> None:
        """Give a fork its job, and reply with the items that it gives before it finishes or fails. Then end it."""
        items: list[Any] = []
        failure = None
        try:
            fork.send(vars(request))
            try:
                for item in self.collect(fork, request):
                    items.append(item)
            except ForkEnded as ended:
                fork.halt()
                failure = failure_of(ended)
            wire.send(self.runner, Reply(items, failure, fork.output))
        finally:
            fork.end()


def load_and_serve(
    kind: type[Subject], loader: Loader, load: object, confinement: Confinement, runner: BinaryIO
) -> None:
    """Load code into this process, report on it, and serve jobs on it."""
    try:
        code, report = loader(load)
    except LoadError as error:
        wire.send(runner, Reply(failure=error.failure, is_unloaded=True))
        return
    sys.stdout.flush()
    # Garbage collection in a job would otherwise touch, and so copy, every page that it inherits from this process.
    gc.freeze()
    wire.send(runner, Reply([report]))
    kind(confinement, runner, code).serve()


def send_items(subject: BinaryIO, items: Iterable[object]) -> None:
    """Send each item as it comes, so that a crash loses only the next one."""
    for item in items:
        wire.send(subject, {_ITEM: item})


def send_end(subject: BinaryIO) -> None:
    sys.stdout.flush()
    wire.send(subject, {})


def receive_items(fork: Fork, seconds_per_item: float) -> Iterator[Any]:
    while True:
        message = fork.receive(seconds_per_item)
        if _ITEM in message:
            yield message[_ITEM]
        elif SIGNAL_CHILD in message:
            fork.signal_child(*message[SIGNAL_CHILD])
        else:
            return


def receive_request(parent: BinaryIO) -> Request | None:
    message = wire.receive(parent)
    return None if message is None else Request(**message)


def decode(request: Request, types: Iterable[type]) -> Any:
    """Return the `Load` or the `Job` that a request carries, which is of one of these types."""
    record_type = next(each for each in types if each.__name__ == request.class_name)
    return wire.decode(record_type, request.fields)


def failure_of(ended: ForkEnded) -> JobFailure:
    return JobFailure(ended.kind, str(ended))
