"""Asks git which of a project's files it ignores, and which SQLite files it tracks. All of this blocks."""

import os
import stat
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from skyd_daemon.execution.git import Checkout, GitFailed
from skyd_daemon.runner.sqlite_files import is_database

# The list travels with every request to load the code. Any path that is left off counts as the project's own.
_MOST_IGNORED_PATHS = 200_000
_IGNORED = ("--others", "--ignored", "--exclude-standard", "--directory")
_TRACKED_DATA = ("--cached", "--", ":(exclude)*.py")


@dataclass(frozen=True)
class GitStatus:
    """Paths are relative to the project's root."""

    ignored: list[str] = field(default_factory=list)
    """A folder stands for all that it holds."""
    databases: list[str] = field(default_factory=list)


def git_status(root: Path) -> GitStatus:
    """Without git, or without a repository or a `.gitignore`, nothing is ignored or tracked."""
    if not any(os.path.lexists(folder / name) for folder in (root, *root.parents) for name in (".git", ".gitignore")):
        return GitStatus()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            status = _status_of(root, Path(scratch))
    except GitFailed:
        return GitStatus()
    return GitStatus(_sendable(status.ignored)[:_MOST_IGNORED_PATHS], _sendable(status.databases))


def _status_of(folder: Path, scratch: Path) -> GitStatus:
    checkout = Checkout.around(folder, scratch)
    listed = _list_ignored(checkout, folder)
    if listed is None:
        checkout = Checkout.without_history(folder, scratch)
        listed = _list_ignored(checkout, folder) or []
    status = GitStatus(_outermost(listed))
    for name in checkout.list_files(folder, *_TRACKED_DATA):
        path = os.path.join(folder, name)
        try:
            info = os.lstat(path)
        except OSError:
            continue
        if stat.S_ISREG(info.st_mode) and is_database(path, info.st_size):
            status.databases.append(name)
        elif stat.S_ISDIR(info.st_mode) and os.path.exists(os.path.join(path, ".git")):
            submodule = _status_of(Path(path), scratch)
            status.ignored.extend(f"{name}/{inner}" for inner in submodule.ignored)
            status.databases.extend(f"{name}/{inner}" for inner in submodule.databases)
    return status


def _list_ignored(checkout: Checkout, folder: Path) -> list[str] | None:
    """None if the folder itself is ignored, as a project that lies within someone else's checkout may be."""
    try:
        listed = checkout.list_files(folder, *_IGNORED)
    except GitFailed:  # which is how some releases of git answer within an ignored folder
        return None
    if any(name.startswith(("./", "../")) for name in listed):
        return None
    return listed


def _outermost(names: list[str]) -> list[str]:
    """Git may list a folder, which ends in a slash, and then what is in it."""
    kept: list[str] = []
    for name in sorted(names):
        if not (kept and kept[-1].endswith("/") and name.startswith(kept[-1])):
            kept.append(name)
    return [name.removesuffix("/") for name in kept]


def _sendable(names: list[str]) -> list[str]:
    """A name that is not UTF-8 cannot be put into JSON."""
    return [name for name in names if name.isprintable()]
