"""Follows each search for as long as some page asks about it."""

import asyncio
import time
from dataclasses import dataclass

from skyd._live.state import ViewerState
from skyd._live.sync import StateSync
from skyd.client import Client
from skyd_protocol.errors import NotFound

_IDLE_SECONDS = 20


@dataclass
class _Watch:
    state: ViewerState
    last_asked: float = 0.0
    following: asyncio.Task[None] | None = None


class Watches:
    def __init__(self) -> None:
        self._by_ref: dict[str, _Watch] = {}
        self._opening = asyncio.Lock()

    async def state_of(self, ref: str) -> ViewerState:
        async with self._opening:
            if ref not in self._by_ref:
                self._by_ref[ref] = self._follow(ref, await asyncio.to_thread(_read, ref))
            watch = self._by_ref[ref]
        watch.last_asked = time.monotonic()
        if watch.state.removed:
            raise NotFound(f"{ref} has been removed.")
        return watch.state

    def _follow(self, ref: str, state: ViewerState) -> _Watch:
        watch = _Watch(state, time.monotonic())

        def end_if_idle() -> None:
            if watch.following and time.monotonic() - watch.last_asked > _IDLE_SECONDS:
                watch.following.cancel()

        watch.following = asyncio.create_task(StateSync(state, end_if_idle).follow())
        watch.following.add_done_callback(lambda _: self._by_ref.pop(ref))
        return watch


def _read(ref: str) -> ViewerState:
    with Client(launch=False) as client:
        return ViewerState.read(client, ref)
