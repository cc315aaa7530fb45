"""Chooses the files that travel with a problem, and takes a copy of them that later edits cannot change."""

import asyncio
import hashlib
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.cluster.messages import BundledFile, Manifest
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.portable import contains_home
from skyd_daemon.problems.remote import Assignment
from skyd_daemon.runner.tool_folders import is_environment
from skyd_protocol.errors import BadProblem

_MOST_FILES = 30_000
_MOST_BYTES = 500 << 20


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    contents: Mapping[str, bytes]
    """The files' bytes, by their hash."""


async def pack(assignment: Assignment) -> Bundle:
    spec = await kind_of(assignment.spec).for_cluster()
    return await asyncio.to_thread(_read_files, replace(assignment, spec=spec))


def _read_files(assignment: Assignment) -> Bundle:
    """A link travels as a link, and so does what it points to, so that hiding one hides the other there too."""
    roots = _outermost(kind_of(assignment.spec).paths_to_send())
    manifest = Manifest(assignment, roots=[str(root) for root in roots])
    contents = {}
    total_bytes = 0
    for path in _walk(roots):
        if path.is_symlink():
            manifest.links[str(path)] = os.path.realpath(path)
        elif path.is_dir():
            manifest.folders.append(str(path))
        else:
            total_bytes += path.stat().st_size
            if total_bytes > _MOST_BYTES or len(manifest.files) == _MOST_FILES:
                raise _too_large(path)
            data = path.read_bytes()
            digest = hashlib.sha256(data).hexdigest()
            manifest.files.append(BundledFile(str(path), digest, os.access(path, os.X_OK)))
            contents[digest] = data
    return Bundle(manifest, contents)


def _too_large(path: Path) -> BadProblem:
    return BadProblem(
        f"The project is too large to send: it passes {_MOST_BYTES >> 20} MB and {_MOST_FILES:,} files at {path}. "
        "Give the problem a folder of its own with a pyproject.toml, and read large data from the workers' disks."
    )


def _outermost(paths: Sequence[Path]) -> list[Path]:
    """The paths that lie in none of the others. One that is itself a link stays a link."""
    real_paths = {path.resolve() if path.name == ".." else path.parent.resolve() / path.name for path in paths}
    return sorted(path for path in real_paths if real_paths.isdisjoint(path.parents))


def _walk(roots: Sequence[Path]) -> Iterator[Path]:
    """Every file, folder and link that travels, and the targets of the links."""
    pending = deque(roots)
    seen = set(roots)
    while pending:
        path = pending.popleft()
        yield path
        children = []
        if path.is_symlink():
            children = [Path(os.path.realpath(path))]
        elif path.is_dir():
            children = [child for child in sorted(path.iterdir()) if _travels(child)]
        pending.extend(child for child in children if child not in seen)
        seen.update(children)


def _travels(path: Path) -> bool:
    """Nothing hidden travels, nor a link to something hidden."""
    if path.name.startswith(".") or path.name == "__pycache__" or not os.access(path, os.R_OK) or is_environment(path):
        return False
    if path.is_symlink():
        target = path.resolve()
        steps = Path(os.path.relpath(target, path.parent)).parts
        if contains_home(target) or any(step.startswith(".") for step in steps if step != ".."):
            return False
    return path.is_file() or path.is_dir()
