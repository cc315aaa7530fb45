"""Runs git on a user's folder, whether or not it is in a checkout, and never runs a program that a repository names."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_TIMEOUT_SECONDS = 60
# A repository's settings can name a program to ask for changes, and one to fetch an object that it lacks.
_NO_PROGRAMS = ("-c", "core.fsmonitor=false")
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class GitFailed(Exception):
    """Git is missing, or gave no answer."""


@dataclass(frozen=True)
class Checkout:
    """A work tree with its repository. `scratch` is an empty folder, which must outlive it."""

    work_tree: Path
    repository: Path
    scratch: Path

    @classmethod
    def around(cls, folder: Path, scratch: Path) -> Self:
        """Outside a checkout, the top of the work tree is the highest folder with a `.gitignore`."""
        ancestors = (folder, *folder.parents)
        for ancestor in ancestors:
            if _has_repository(ancestor):
                return cls(ancestor, ancestor / ".git", scratch)
        with_rules = [ancestor for ancestor in ancestors if os.path.isfile(ancestor / ".gitignore")]
        return cls.without_history(with_rules[-1] if with_rules else folder, scratch)

    @classmethod
    def without_history(cls, work_tree: Path, scratch: Path) -> Self:
        """The folder as the work tree of a new, empty repository."""
        _git(scratch, ["init", "--quiet", "--bare", "--template=", "empty"])
        return cls(work_tree, scratch / "empty", scratch)

    def list_files(self, folder: Path, *options: str, with_index: bool = True) -> list[str]:
        """Return what `git ls-files` lists in a folder. Without the index, every file counts as untracked."""
        arguments = [f"--git-dir={self.repository}", f"--work-tree={self.work_tree}", "ls-files", "-z", *options]
        variables = {} if with_index else {"GIT_INDEX_FILE": str(self.scratch / "no-index")}
        return [name for name in _git(folder, arguments, variables).split("\0") if name]

    def commit_of(self, ref: str) -> str:
        return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}").strip()

    def files_that_may_differ(self, commit: str) -> list[str]:
        """Return the tracked files that differ from a commit, or have been touched. This never writes the index."""
        names = self._ask("diff-index", "--name-only", "--no-renames", "--ignore-submodules", "-z", commit, "--")
        return [name for name in names.split("\0") if name]

    def files_in(self, commit: str) -> dict[str, str]:
        """Return the id of each of a commit's regular files, by its path."""
        entries = [entry.partition("\t") for entry in self._ask("ls-tree", "-r", "-z", commit).split("\0")]
        return {name: details.split()[2] for details, _, name in entries if details.startswith("100")}

    def content_of(self, file_id: str) -> bytes:
        return os.fsencode(self._ask("cat-file", "blob", file_id))

    def _ask(self, *arguments: str) -> str:
        return _git(self.work_tree, [f"--git-dir={self.repository}", f"--work-tree={self.work_tree}", *arguments])


def _has_repository(folder: Path) -> bool:
    dot_git = folder / ".git"
    if not (os.path.isfile(dot_git / "HEAD") or os.path.isfile(dot_git)):
        return False
    try:
        _git(folder, [f"--git-dir={dot_git}", "rev-parse", "--git-dir"])
    except GitFailed:
        return False  # a copy of a worktree may have lost its repository
    return True


def _git(folder: Path, arguments: list[str], variables: dict[str, str] | None = None) -> str:
    """Run git in a folder, and return its output."""
    environment = {name: value for name, value in os.environ.items() if name != "GIT_INDEX_FILE"}
    try:
        result = subprocess.run(
            ["git", *_NO_PROGRAMS, *arguments],
            cwd=folder,
            env=environment | _NO_FETCHING | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise GitFailed from error
    return os.fsdecode(result.stdout)
