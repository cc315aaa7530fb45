"""Leaves a copy of the test's process waiting at a site, where it forks for each job as a subject does.

The test itself goes on, so one run of the tests gives all their sites. The copy has the test's memory as it was, and
the files are put back before each job, since all sites share them.
It has none of the test's other threads, and no way to its servers or its programs.
"""

import contextlib
import gc
import io
import os
import signal
import stat
import tempfile
import warnings
from typing import BinaryIO, cast

from .. import wire
from ..errors import LoadError, summary_of
from ..function.copy_folder import CopyFolder
from ..function.load import LoadedFunction
from ..function.subject import FunctionSubject
from ..jobs import receive_request
from ..messages.base import Reply
from ..sandbox import connections
from .notes import NOTES_VARIABLE, TestEvent
from .site import CaughtCall, load_site, undisturbed

_LOAD_SECONDS = 120
_LAST_STANDARD_DESCRIPTOR = 2


def pause_at(caught: CaughtCall) -> None:
    """Return once the copy has saved the files, which the test is about to change."""
    try:
        for pipe in caught.notes.pipes_of(caught.request.number):
            os.mkfifo(pipe)
    except FileExistsError:  # another of the tests' processes has got there first
        return
    has_saved, saving = os.pipe()
    child = _fork()
    if child == 0:
        try:
            if _fork() == 0:  # as an orphan, it is no child of the test's, which may count those or wait for them
                _wait_for_jobs(caught, saving)
        finally:
            os._exit(0)
    os.close(saving)
    os.read(has_saved, 1)
    os.close(has_saved)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(child, 0)


def _fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # newer Pythons warn of a fork beside threads
        return os.fork()


def _wait_for_jobs(caught: CaughtCall, saving: int) -> None:
    os.setsid()
    for number in (signal.SIGALRM, signal.SIGCHLD, signal.SIGPROF):
        signal.signal(number, signal.SIG_DFL)
    os.environ.pop(NOTES_VARIABLE, None)
    connections.cut_inherited()
    _cut_pipes(keep=saving)

    private = os.path.join(caught.notes.path, str(caught.request.number))
    os.mkdir(private)
    folder = caught.notes.folder_now(caught.plan, private)
    os.chdir(private)
    os.environ["TMPDIR"] = tempfile.tempdir = private
    host = _open_pipes(caught)
    caught.notes.add(TestEvent.PAUSED, caught.request.test, caught.request.number)
    os.close(saving)

    with undisturbed(caught.entry):
        _serve(caught, folder, host)


def _serve(caught: CaughtCall, folder: CopyFolder, host: BinaryIO) -> None:
    """The site is looked into only once it gets a job, by when the tests have ended."""
    subject = None
    while request := receive_request(host):
        folder.restore()
        try:
            subject = subject or FunctionSubject(caught.plan.confinement, host, _load(caught, folder))
        except LoadError as error:
            wire.send(host, Reply(failure=error.failure))
        else:
            subject.do_job(request)


def _load(caught: CaughtCall, folder: CopyFolder) -> LoadedFunction:
    signal.alarm(_LOAD_SECONDS)
    try:
        with folder.entered():
            target = load_site(caught, folder, caught.entry.function)
    except LoadError:
        raise
    except Exception as error:
        raise LoadError(f"what its test has set up cannot be read ({summary_of(error)})") from error
    finally:
        signal.alarm(0)
    folder.save()  # reading a file object has flushed it
    gc.freeze()
    return target


def _cut_pipes(keep: int) -> None:
    """The test may be waiting for the end of a pipe. A job that uses one gets an error, which counts as a denial."""
    unusable = os.open("/", os.O_RDONLY | getattr(os, "O_PATH", 0))
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):  # one descriptor was that of the listing itself
            if descriptor <= _LAST_STANDARD_DESCRIPTOR:
                os.dup2(nowhere, descriptor)
            elif descriptor != keep and stat.S_ISFIFO(os.fstat(descriptor).st_mode):
                os.dup2(unusable, descriptor)


class _Pipes(io.BufferedRWPair):
    """Two pipes as one stream. `fileno` is that of the one that is read."""

    def __init__(self, requests: io.FileIO, replies: io.FileIO) -> None:
        super().__init__(requests, replies)
        self._requests = requests

    def fileno(self) -> int:
        return self._requests.fileno()


def _open_pipes(caught: CaughtCall) -> BinaryIO:
    """Opening a named pipe for both reading and writing does not wait for the other end."""
    requests, replies = (io.FileIO(pipe, "r+") for pipe in caught.notes.pipes_of(caught.request.number))
    return cast(BinaryIO, _Pipes(requests, replies))
