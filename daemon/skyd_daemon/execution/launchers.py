"""The two ways to start a service: as a new program, or as a fork of a template."""

import asyncio
import contextlib
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from skyd_daemon.execution.idle_timer import IdleTimer
from skyd_daemon.execution.template import Template


class Launcher(Protocol):
    module: str

    def running(self, channel: socket.socket) -> AbstractAsyncContextManager[None]:
        """Within this block, a process of the module serves on `channel`."""


class NewProcess:
    def __init__(self, module: str) -> None:
        self.module = module

    @contextlib.asynccontextmanager
    async def running(self, channel: socket.socket) -> AsyncIterator[None]:
        process = await asyncio.create_subprocess_exec(sys.executable, "-I", "-m", self.module, stdin=channel.fileno())
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()


class ForkOf:
    """The template lasts as long as any of its forks."""

    def __init__(self, template: Template) -> None:
        self.module = template.module
        self._template = template
        self._forks = 0
        self._idle_timer = IdleTimer()

    def warm(self) -> None:
        """Start the template. If no fork is asked for, it ends as an idle service does."""
        with self._idle_timer.in_use(self.end_if_unused):
            self._template.start()

    @contextlib.asynccontextmanager
    async def running(self, channel: socket.socket) -> AsyncIterator[None]:
        name = self._template.fork(channel)
        self._forks += 1
        try:
            yield
        finally:
            self._template.kill_fork(name)
            self._forks -= 1
            await self.end_if_unused()

    async def end_if_unused(self) -> None:
        if not self._forks:
            self._template.end()
