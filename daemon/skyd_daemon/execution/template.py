"""Starts services as forks of a *template*: a process that has imported their libraries, and does nothing else.

The template is given no settings and serves no request, so a fork inherits neither a key nor a connection nor a thread.
The daemon asks for a fork by sending the descriptor of the socket on which that is to serve.

This is imported before the rest of the daemon, so it must stay quick to import.
"""

import os
import signal
import socket
import subprocess
import sys
import threading

GATEWAY = "skyd_daemon.agents.gateway"


class Template:
    """The daemon's end. The process runs `module`, which calls `fork_on_request`."""

    def __init__(self, module: str) -> None:
        self.module = module
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def start(self) -> None:
        """Start the process if it is not running, without waiting for its imports."""
        if not self._running:
            ours, theirs = socket.socketpair()
            with theirs:
                self._running = subprocess.Popen([sys.executable, "-I", "-m", self.module], stdin=theirs.fileno()), ours

    def fork(self, channel: socket.socket) -> None:
        """Have a fork serve on this socket. It ends when the other end closes, or with the template."""
        self.start()
        try:
            self._send(channel)
        except ConnectionError:  # it has died
            self.end()
            self.start()
            self._send(channel)

    def _send(self, channel: socket.socket) -> None:
        assert self._running
        socket.send_fds(self._running[1], [b"."], [channel.fileno()])

    def end(self) -> None:
        running, self._running = self._running, None
        if running:
            process, requests = running
            requests.close()
            process.kill()
            threading.Thread(target=process.wait).start()


def fork_on_request() -> None:
    """Be the template. This returns only in a fork, whose standard input is then the socket on which to serve."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel then reaps the forks
    with socket.socket(fileno=os.dup(0)) as daemon:
        while descriptors := socket.recv_fds(daemon, 1, 1)[1]:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                os.dup2(descriptors[0], 0)
                os.close(descriptors[0])
                return
            os.close(descriptors[0])
    os._exit(0)
