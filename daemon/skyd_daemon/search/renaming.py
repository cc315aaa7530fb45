"""Lets the searches on a function follow its file to a new name."""

import asyncio
import contextlib
import os
from pathlib import Path

from skyd_daemon.problems.function.staleness import holds
from skyd_daemon.search.registry import Registry
from skyd_daemon.search.search import Search
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Moved
from skyd_protocol.outline import Original
from skyd_protocol.projects import project_root
from skyd_protocol.specs import FunctionSpec


async def follow(registry: Registry, path: str) -> None:
    """A search moves to `path` if its own file has gone from that project, and this one has its function unchanged."""
    journal = registry.journal
    for gone in await asyncio.to_thread(_gone_near, path, await journal.files()):
        for ref in await journal.refs_on(gone, None):
            with contextlib.suppress(NotFound):  # it was removed meanwhile
                search = await registry.find(ref)
                if await _is_in(search, path):
                    await search.record.remark(Moved(path))


def _gone_near(path: str, files: list[str]) -> list[str]:
    real = Path(path).resolve()
    missing = [Path(each) for each in files if not os.path.lexists(each)]
    return [str(each) for each in missing if real.is_relative_to(project_root(each.parent))]


async def _is_in(search: Search, path: str) -> bool:
    """One that began in a buffer which had never been saved has lost no file."""
    spec, problem = await search.record.definition(), search.ledger.started.problem
    assert isinstance(spec, FunctionSpec)
    original = await asyncio.to_thread(Original.of, spec, problem.name)
    return bool(problem.on_disk != "" and original and await asyncio.to_thread(holds, path, original))
