"""Starts services as forks of a *template*: a process that has imported their libraries, and does nothing else.

The template is given no settings and serves no request, so a fork inherits neither a key nor a connection nor a thread.
The daemon asks for a fork by sending a name for it, with the descriptor of the socket on which it is to serve. The name
alone has that fork killed.

This is imported before the rest of the daemon, so it must stay quick to import.
"""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import threading

GATEWAY = "skyd_daemon.agents.gateway"

_NAME_BYTES = 8


class Template:
    """The daemon's end. The process runs `module`, which calls `fork_on_request`."""

    def __init__(self, module: str) -> None:
        self.module = module
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def start(self) -> None:
        """Start the process if it is not running, without waiting for its imports."""
        if not self._running:
            ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self._running = subprocess.Popen([sys.executable, "-I", "-m", self.module], stdin=theirs.fileno()), ours

    def fork(self, channel: socket.socket) -> bytes:
        """Have a fork serve on this socket, and return its name. It ends with the template, if not before."""
        name = os.urandom(_NAME_BYTES)
        self.start()
        try:
            self._send(name, [channel.fileno()])
        except ConnectionError:  # it has died
            self.end()
            self.start()
            self._send(name, [channel.fileno()])
        return name

    def kill_fork(self, name: bytes) -> None:
        if self._running:
            with contextlib.suppress(ConnectionError):
                self._send(name, [])

    def _send(self, name: bytes, descriptors: list[int]) -> None:
        assert self._running
        socket.send_fds(self._running[1], [name], descriptors)

    def end(self) -> None:
        running, self._running = self._running, None
        if running:
            process, requests = running
            requests.close()
            process.kill()
            threading.Thread(target=process.wait).start()


def fork_on_request() -> None:
    """Be the template. This returns only in a fork, whose standard input is then the socket on which to serve."""
    pids: dict[bytes, int] = {}
    with socket.socket(fileno=os.dup(0)) as daemon:
        while True:
            name, descriptors, _, _ = socket.recv_fds(daemon, _NAME_BYTES, 1)
            if not name:
                os._exit(0)
            if descriptors:
                pids[name] = os.fork()
                if pids[name] == 0:
                    os.dup2(descriptors[0], 0)
                    os.close(descriptors[0])
                    return
                os.close(descriptors[0])
            elif pid := pids.pop(name, None):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
