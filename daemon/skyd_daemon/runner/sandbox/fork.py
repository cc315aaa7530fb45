"""A forked child in its own process group and scratch folder, which leaves nothing behind."""

import contextlib
import json
import os
import select
import signal
import socket
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from typing import BinaryIO, NoReturn, cast

from .. import wire
from . import kernel, scratch
from .confinement import Confinement
from .resource_limits import ResourceMonitor, children

_OUTPUT_TAIL_BYTES = 4000
_CHUNK_BYTES = 1 << 16
# Waking now and then notices a child that died while a grandchild holds its channel open.
_PAUSE_SECONDS = 0.1
_SHORTEST_PAUSE_SECONDS = 0.000_05


class ForkEnded(Exception):
    """The fork will say no more. `kind` is `timeout` or `crash`."""

    def __init__(self, kind: str, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class LimitExceeded(ForkEnded):
    """It is still running, but has used too much."""


class Fork:
    """Runs `main` in a child. A process has one fork at a time, so ending it ends every descendant.

    Besides its own scratch folder, it may write to those of its parent's that are `shared`.
    """

    def __init__(
        self, main: Callable[[BinaryIO], None], confinement: Confinement, parent: BinaryIO, shared: Sequence[str] = ()
    ) -> None:
        self._parent = parent
        self._shared = shared
        self._scratch = tempfile.mkdtemp(dir=os.environ["TMPDIR"])
        self._socket, theirs = socket.socketpair()
        self._output, output = os.pipe()
        self._unread = bytearray()
        self._tail = b""
        self._status: int | None = None
        kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
        self._pid = os.fork()
        if self._pid == 0:
            self._be_child(main, confinement, theirs, output)
        theirs.close()
        os.close(output)
        self._watched = [self._socket.fileno(), self._output, parent.fileno()]

    def _be_child(
        self, main: Callable[[BinaryIO], None], confinement: Confinement, channel: socket.socket, output: int
    ) -> NoReturn:
        try:
            os.setpgid(0, 0)
            kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
            os.dup2(output, 1)
            os.dup2(output, 2)
            for descriptor in (output, self._output, self._socket.detach(), self._parent.fileno()):
                os.close(descriptor)
            os.chdir(self._scratch)
            os.environ["TMPDIR"] = tempfile.tempdir = self._scratch
            confinement.confine_fork([self._scratch, *self._shared])
            stream = stream_of(channel)
            channel.close()  # it now closes with its stream
            main(stream)
            sys.stdout.flush()
        except BaseException:  # noqa: BLE001 - a child must never return into its parent's code
            traceback.print_exc()
        finally:
            os._exit(0)

    @property
    def output(self) -> str:
        """The end of what the child has printed."""
        return self._tail.decode("utf-8", "replace")

    @property
    def has_exited(self) -> bool:
        return os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def send(self, message: wire.Message) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports a child that has died
            self._socket.sendall(wire.pack(message))

    def receive(self, seconds: float | None, watch: ResourceMonitor | None = None) -> wire.Message:
        deadline = None if seconds is None else time.monotonic() + seconds
        while (message := self._take_message()) is None:
            if deadline is not None and time.monotonic() > deadline:
                raise ForkEnded("timeout", f"did not finish within {seconds:g} s")
            if watch and (excess := watch.excess()):
                raise LimitExceeded("crash", excess)
            if self._listen(_PAUSE_SECONDS):
                self._read_channel()
            elif self.has_exited and not select.select([self._socket], [], [], 0)[0]:
                raise self._death()
        return message

    def wait(self, seconds: float) -> wire.Message | int:
        """For a child that becomes another program: its exit status, or its message if it could not."""
        deadline, pause = time.monotonic() + seconds, _SHORTEST_PAUSE_SECONDS
        self._watched.remove(self._socket.fileno())
        while not self.has_exited:
            if time.monotonic() > deadline:
                raise ForkEnded("timeout", f"did not finish within {seconds:g} s")
            if self._output not in self._watched:  # it is about to exit, unless it has only closed its output
                pause = min(2 * pause, _PAUSE_SECONDS)
            self._listen(_PAUSE_SECONDS if self._output in self._watched else pause)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            self._unread += self._socket.recv(_CHUNK_BYTES, socket.MSG_DONTWAIT)
        return self._take_message() or self._kill()

    def signal_child(self, pid: int, number: int) -> None:
        """On its behalf, and only if it is one of its own."""
        if pid in children(self._pid):
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def end(self) -> None:
        self._reap()
        self._socket.close()
        os.close(self._output)
        scratch.remove(self._scratch)

    def halt(self, hastily: bool = False) -> None:
        """End it and its descendants, and read the last of their output.

        `hastily`, one that has no descendants is not waited for: freeing its memory takes a fifth of a short job.
        """
        if hastily:
            os.kill(self._pid, signal.SIGKILL)
        if not hastily or children(self._pid) or children(os.getpid()) != [self._pid]:
            self._reap()
        os.set_blocking(self._output, False)
        with contextlib.suppress(BlockingIOError):
            self._read_output()

    def _reap(self) -> None:
        """As a subreaper, this process inherits descendants that left their process group."""
        self._kill()
        while left := children(os.getpid()):
            for pid in left:
                os.kill(pid, signal.SIGKILL)
            for pid in left:
                os.waitpid(pid, 0)

    def _listen(self, seconds: float) -> bool:
        """Whether the child has something to say."""
        ready = select.select(self._watched, [], [], seconds)[0]
        if self._parent.fileno() in ready:  # a parent says nothing while it waits, unless it has gone
            raise SystemExit
        if self._output in ready:
            self._read_output()
        return self._socket.fileno() in ready

    def _take_message(self) -> wire.Message | None:
        if len(self._unread) < wire.LENGTH.size:
            return None
        end = wire.LENGTH.size + wire.LENGTH.unpack_from(self._unread)[0]
        if end > wire.MAX_MESSAGE_BYTES:
            raise ForkEnded("crash", "gave an answer too large to read")
        if len(self._unread) < end:
            return None
        try:
            message = dict(json.loads(self._unread[wire.LENGTH.size : end]))
        except (ValueError, TypeError):
            raise ForkEnded("crash", "wrote over its own answer") from None
        del self._unread[:end]
        return message

    def _read_output(self) -> None:
        data = os.read(self._output, _CHUNK_BYTES)
        self._tail = (self._tail + data)[-_OUTPUT_TAIL_BYTES:]
        if not data and self._output in self._watched:
            self._watched.remove(self._output)

    def _read_channel(self) -> None:
        try:
            data = self._socket.recv(_CHUNK_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            raise self._death()
        self._unread += data

    def _kill(self) -> int:
        if self._status is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._pid, signal.SIGKILL)
            os.kill(self._pid, signal.SIGKILL)
            self._status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        return self._status

    def _death(self) -> ForkEnded:
        status = self._kill()
        if status == -signal.SIGPROF:
            return ForkEnded("timeout", "ran out of time")
        if status < 0:
            return ForkEnded("crash", f"was killed by signal {-status} ({signal.strsignal(-status)})")
        return ForkEnded("crash", f"exited with status {status} before it answered")


def stream_of(channel: socket.socket) -> BinaryIO:
    stream = channel.makefile("rwb")
    stream.fileno = channel.fileno  # type: ignore[method-assign]
    return cast(BinaryIO, stream)
