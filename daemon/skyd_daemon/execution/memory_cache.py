"""Keeps values in the daemon's memory, up to a total size and for a limited time."""

import asyncio
from dataclasses import dataclass
from typing import Generic, TypeVar

V = TypeVar("V")


@dataclass(frozen=True)
class _Slot(Generic[V]):
    value: V
    size: int
    expiry: asyncio.TimerHandle


class MemoryCache(Generic[V]):
    """The value that was used least recently makes room for a new one. Using a value does not put off its expiry."""

    def __init__(self, most_bytes: int, seconds: float) -> None:
        self._most_bytes = most_bytes
        self._seconds = seconds
        self._slots: dict[str, _Slot[V]] = {}
        """In the order of their last use."""

    def get(self, key: str) -> V | None:
        if key not in self._slots:
            return None
        self._slots[key] = self._slots.pop(key)
        return self._slots[key].value

    def put(self, key: str, value: V, size: int) -> None:
        """A value that is larger than the whole cache is not kept."""
        self.drop(key)
        if size > self._most_bytes:
            return
        self._slots[key] = _Slot(value, size, asyncio.get_running_loop().call_later(self._seconds, self.drop, key))
        while sum(slot.size for slot in self._slots.values()) > self._most_bytes:
            self.drop(next(iter(self._slots)))

    def drop(self, key: str) -> None:
        if slot := self._slots.pop(key, None):
            slot.expiry.cancel()
