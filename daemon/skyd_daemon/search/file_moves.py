"""Lets the searches on a function follow its file to a new name."""

import asyncio
import contextlib
import os
from pathlib import Path

from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.search.registry import Registry
from skyd_protocol.errors import NotFound
from skyd_protocol.events import Moved, Started
from skyd_protocol.projects import project_root
from skyd_protocol.specs import ProblemSpec


async def follow(registry: Registry, path: str) -> None:
    """Move to `path` each search whose own file has gone from that project, if `path` has its function unchanged.

    A search that began at `path` moves back there, since its file may have been away only for a while.
    """
    journal = registry.journal
    refs = await journal.refs_moved_from(path)
    missing_files = await asyncio.to_thread(_missing_from_project_of, path, await journal.files())
    for file in missing_files:
        refs += await journal.refs_on(file)
    for ref in dict.fromkeys(refs):
        with contextlib.suppress(NotFound):  # the search was removed meanwhile
            search = await registry.find(ref)
            definition = await search.event_log.definition()
            if await asyncio.to_thread(_was_renamed_to, path, search.ledger.started, definition):
                await search.event_log.annotate(Moved(path))


def _missing_from_project_of(path: str, files: list[str]) -> list[str]:
    """Return those of the files that no longer exist, and whose project holds `path`."""
    real_path = Path(path).resolve()
    missing = [file for file in files if not os.path.lexists(file)]
    return [file for file in missing if real_path.is_relative_to(project_root(Path(file).parent))]


def _was_renamed_to(path: str, started: Started, spec: ProblemSpec) -> bool:
    was_saved = started.problem.on_disk != ""
    if not was_saved or not kind_of(spec).is_unchanged_in(started.problem, path):
        return False
    # A rename updates a file's ctime, so a file whose ctime is older than the search is another copy.
    return os.stat(path).st_ctime > started.time
