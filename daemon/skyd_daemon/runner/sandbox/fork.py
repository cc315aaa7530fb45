"""Runs code in a forked child that leaves nothing behind: no process, no file and no change of state.

The code under test may crash, hang, print without end or start processes of its own, and its parent must outlive all
of that. A fork also starts with everything that its parent has imported, so it is far quicker than a new interpreter.

The parent has two lines to the child. Messages go both ways on a socket, the *channel*. Whatever the child prints
goes to a pipe, which the parent keeps draining so that the child never blocks, and of which it keeps only the end.
"""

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
from ..messages.base import FailureKind
from . import kernel, scratch
from .confinement import Confinement
from .resource_limits import ResourceMonitor, children

_OUTPUT_TAIL_BYTES = 4000
_CHUNK_BYTES = 1 << 16
# A child may die while a grandchild holds its channel open. Only polling notices that.
_POLL_SECONDS = 0.1
_SHORTEST_POLL_SECONDS = 0.000_05


class ForkEnded(Exception):
    """The child will send nothing more. `kind` is a time-out or a crash, and `detail` is words that follow "it"."""

    def __init__(self, kind: FailureKind, detail: str) -> None:
        super().__init__(detail)
        self.kind = kind


class LimitExceeded(ForkEnded):
    """The child is still running, but has used more than a `ResourceMonitor` allows."""


class Fork:
    """A child that runs `main`, in a process group and a scratch folder of its own. `main` is given the channel.

    A process has only one `Fork` at a time, so every descendant that it has belongs to that one, and ends with it.

    `parent` is this process's own channel to the process above it, which the child must not inherit. `shared` are the
    folders of this process that the child may write to as well.
    """

    def __init__(
        self, main: Callable[[BinaryIO], None], confinement: Confinement, parent: BinaryIO, shared: Sequence[str] = ()
    ) -> None:
        self._parent = parent
        self._shared_folders = shared
        self.scratch = tempfile.mkdtemp(dir=os.environ["TMPDIR"])
        self._channel, child_channel = socket.socketpair()
        self._output_pipe, child_output = os.pipe()
        self._received = bytearray()
        """What has come from the channel, and is not yet a whole message."""
        self._output_tail = b""
        self._exit_status: int | None = None

        # Orphaned descendants then become children of this process, where `_kill_descendants` finds them.
        kernel.prctl(kernel.SET_CHILD_SUBREAPER, 1)
        self._pid = os.fork()
        if self._pid == 0:
            self._run_child(main, confinement, child_channel, child_output)
        child_channel.close()
        os.close(child_output)
        self._polled_descriptors = [self._channel.fileno(), self._output_pipe, parent.fileno()]

    def _run_child(
        self, main: Callable[[BinaryIO], None], confinement: Confinement, channel: socket.socket, output: int
    ) -> NoReturn:
        try:
            os.setpgid(0, 0)
            kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
            os.dup2(output, 1)
            os.dup2(output, 2)
            for descriptor in (output, self._output_pipe, self._channel.detach(), self._parent.fileno()):
                os.close(descriptor)
            os.chdir(self.scratch)
            os.environ["TMPDIR"] = tempfile.tempdir = self.scratch
            confinement.confine_fork([self.scratch, *self._shared_folders])
            stream = stream_of(channel)
            channel.close()  # the descriptor stays open until the stream is closed too
            main(stream)
            sys.stdout.flush()
        except BaseException:  # noqa: BLE001 - a child must never return into its parent's code
            traceback.print_exc()
        finally:
            os._exit(0)

    @property
    def output(self) -> str:
        """The end of what the child has printed."""
        return self._output_tail.decode("utf-8", "replace")

    @property
    def has_exited(self) -> bool:
        return os.waitid(os.P_PID, self._pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None

    def send(self, message: wire.Message) -> None:
        with contextlib.suppress(ConnectionError):  # `receive` reports a child that has died
            self._channel.sendall(wire.pack(message))

    def receive(self, seconds: float | None, watch: ResourceMonitor | None = None) -> wire.Message:
        """Wait for the child's next message. Raise `ForkEnded` if it dies, is too slow or exceeds a limit."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while (message := self._take_message()) is None:
            if deadline is not None and time.monotonic() > deadline:
                raise ForkEnded(FailureKind.TIMEOUT, f"did not finish within {seconds:g} s")
            excess = watch.excess() if watch else None
            if excess:
                raise LimitExceeded(FailureKind.CRASH, excess)
            if self._poll(_POLL_SECONDS):
                self._read_channel()
            elif self.has_exited and not self._is_channel_readable():  # it may have answered just before it exited
                raise self._explain_death()
        return message

    def wait(self, seconds: float) -> wire.Message | int:
        """Wait for a child that executes another program. Return its exit status, or its message if it could not."""
        deadline = time.monotonic() + seconds
        short_pause = _SHORTEST_POLL_SECONDS
        self._polled_descriptors.remove(self._channel.fileno())
        while not self.has_exited:
            if time.monotonic() > deadline:
                raise ForkEnded(FailureKind.TIMEOUT, f"did not finish within {seconds:g} s")
            if self._output_pipe in self._polled_descriptors:
                self._poll(_POLL_SECONDS)
            else:
                # Its output has closed, so it is most likely about to exit. In case it is not, the pauses grow.
                short_pause = min(2 * short_pause, _POLL_SECONDS)
                self._poll(short_pause)
        with contextlib.suppress(BlockingIOError, ConnectionError):
            self._received += self._channel.recv(_CHUNK_BYTES, socket.MSG_DONTWAIT)
        return self._take_message() or self._kill_child()

    def signal_child(self, pid: int, number: int) -> None:
        """Send a signal on the child's behalf, but only to one of the child's own children."""
        if pid in children(self._pid):
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def halt(self, hastily: bool = False) -> None:
        """Kill the child and its descendants, and read the last of their output. `end` must still be called.

        With `hastily`, a child that has no descendants is killed but not waited for, because freeing its memory takes
        a fifth as long as a short job.
        """
        if hastily:
            os.kill(self._pid, signal.SIGKILL)
        if not hastily or self._has_other_descendants():
            self._kill_descendants()
        os.set_blocking(self._output_pipe, False)
        with contextlib.suppress(BlockingIOError):
            self._read_output()

    def end(self) -> None:
        """Kill the child and its descendants, and remove its scratch folder."""
        self._kill_descendants()
        self._channel.close()
        os.close(self._output_pipe)
        scratch.remove(self.scratch)

    # Reading from the child.

    def _poll(self, seconds: float) -> bool:
        """Wait at most this long for something to happen, and drain any output. Return whether the channel has data."""
        readable, _, _ = select.select(self._polled_descriptors, [], [], seconds)
        if self._parent.fileno() in readable:  # a parent sends nothing while it waits, so it has hung up
            raise SystemExit
        if self._output_pipe in readable:
            self._read_output()
        return self._channel.fileno() in readable

    def _is_channel_readable(self) -> bool:
        readable, _, _ = select.select([self._channel], [], [], 0)
        return bool(readable)

    def _read_output(self) -> None:
        data = os.read(self._output_pipe, _CHUNK_BYTES)
        self._output_tail = (self._output_tail + data)[-_OUTPUT_TAIL_BYTES:]
        if not data and self._output_pipe in self._polled_descriptors:
            self._polled_descriptors.remove(self._output_pipe)

    def _read_channel(self) -> None:
        try:
            data = self._channel.recv(_CHUNK_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            raise self._explain_death()
        self._received += data

    def _take_message(self) -> wire.Message | None:
        """Return the next message if all of it has arrived. The code under test could have written anything here."""
        if len(self._received) < wire.LENGTH.size:
            return None
        (body_length,) = wire.LENGTH.unpack_from(self._received)
        end = wire.LENGTH.size + body_length
        if end > wire.MAX_MESSAGE_BYTES:
            raise ForkEnded(FailureKind.CRASH, "gave an answer too large to read")
        if len(self._received) < end:
            return None
        try:
            message = dict(json.loads(self._received[wire.LENGTH.size : end]))
        except (ValueError, TypeError):
            raise ForkEnded(FailureKind.CRASH, "wrote over its own answer") from None
        del self._received[:end]
        return message

    # Ending it.

    def _has_other_descendants(self) -> bool:
        """Whether the child has children, or has left orphans to this process."""
        return bool(children(self._pid)) or children(os.getpid()) != [self._pid]

    def _kill_descendants(self) -> None:
        """Kill the child, and then each generation of those that left its process group, as they are orphaned."""
        self._kill_child()
        while orphans := children(os.getpid()):
            for pid in orphans:
                os.kill(pid, signal.SIGKILL)
            for pid in orphans:
                os.waitpid(pid, 0)

    def _kill_child(self) -> int:
        """Kill the child and its process group, and return its exit status. Minus N means that signal N ended it."""
        if self._exit_status is None:
            with contextlib.suppress(ProcessLookupError):  # it may not have made its group yet
                os.killpg(self._pid, signal.SIGKILL)
            os.kill(self._pid, signal.SIGKILL)
            _, wait_status = os.waitpid(self._pid, 0)
            self._exit_status = os.waitstatus_to_exitcode(wait_status)
        return self._exit_status

    def _explain_death(self) -> ForkEnded:
        status = self._kill_child()
        if status == -signal.SIGPROF:  # the timer that limits a call's processor time
            return ForkEnded(FailureKind.TIMEOUT, "ran out of time")
        if status < 0:
            return ForkEnded(FailureKind.CRASH, f"was killed by signal {-status} ({signal.strsignal(-status)})")
        return ForkEnded(FailureKind.CRASH, f"exited with status {status} before it answered")


def stream_of(channel: socket.socket) -> BinaryIO:
    """A buffered stream that reads and writes a socket. Unlike that of `makefile` alone, it has a `fileno`."""
    stream = channel.makefile("rwb")
    stream.fileno = channel.fileno  # type: ignore[method-assign]
    return cast(BinaryIO, stream)
