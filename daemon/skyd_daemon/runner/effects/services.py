"""Watches what Django's tests have in the place of a mail server, a cache and a task queue."""

import pickle
import sys
from collections.abc import Mapping
from typing import Any

from ..values.formats import Tree
from ..values.trees import Writer
from .changes import ABSENT, Change, changes


class Services:
    """Reads them now, to compare with later. `names` are those of the live objects, by id."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self._names = names
        self._before = self._read()

    def take(self) -> list[Change]:
        all_changes: list[Change] = []
        after = self._read()
        for name in sorted({*self._before, *after}):
            all_changes += changes(name, self._before.get(name, ABSENT), after.get(name, ABSENT))
        return all_changes

    def _read(self) -> dict[str, Tree]:
        contents = {"mail.outbox": _outbox(), "on_commit": _commit_hooks(), **_cache_entries()}
        return {name: Writer(0, names=self._names).top(value) for name, value in contents.items() if value}


def _outbox() -> list[Any]:
    return list(getattr(sys.modules.get("django.core.mail"), "outbox", ()))


def _commit_hooks() -> list[Any]:
    """A test's transaction is never committed, so these never run there."""
    module = sys.modules.get("django.db")
    if module is None or not sys.modules["django.conf"].settings.configured:
        return []
    return [hook[1] for connection in module.connections.all() for hook in connection.run_on_commit]


def _cache_entries() -> dict[str, Any]:
    """Each entry's value and the time at which it expires. Which entry was used last does not count."""
    module = sys.modules.get("django.core.cache.backends.locmem")
    if module is None:
        return {}
    entries = {}
    for cache_name, cache in module._caches.items():
        for key, pickled in cache.items():
            entries[f"the cache's {key!r}"] = [pickle.loads(pickled), module._expire_info[cache_name].get(key)]
    return entries
