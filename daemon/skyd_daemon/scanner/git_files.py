"""Asks git which files under a folder it does not ignore, whether or not the folder is in a checkout."""

import os
import subprocess
import tempfile
from pathlib import Path

_TIMEOUT_SECONDS = 60


class GitFailed(Exception):
    """Git could not say which files it ignores, so no file may be shown."""


def unignored(root: Path) -> set[Path]:
    """Return the files that match no ignore rule, even if git tracks others. Links are listed but not followed."""
    with tempfile.TemporaryDirectory() as scratch:
        return _list_files(root, Path(scratch))


def _list_files(folder: Path, scratch: Path) -> set[Path]:
    work_tree, repository = _find_checkout(folder, scratch)
    options = [f"--git-dir={repository}", f"--work-tree={work_tree}"]
    # `_git` names an index that does not exist, so every file is untracked and `--others` lists it.
    listing = _git(folder, scratch, *options, "ls-files", "-z", "--others", "--exclude-standard")
    files = set()
    for name in filter(None, listing.split("\0")):
        if not name.endswith("/"):
            files.add(folder / name)
        elif folder / name != folder:  # a checkout within this one, which has rules of its own
            files |= _list_files(folder / name, scratch)
    return files


def _find_checkout(folder: Path, scratch: Path) -> tuple[Path, Path]:
    """Return the top of the folder's work tree, and its repository.

    Outside a checkout, the repository is a new empty one, and the top is the highest folder with a `.gitignore`.
    """
    ancestors = (folder, *folder.parents)
    for ancestor in ancestors:
        if _has_repository(ancestor, scratch):
            return ancestor, ancestor / ".git"
    _git(scratch, scratch, "init", "--quiet", "--bare", "--template=", "empty")
    with_rules = [ancestor for ancestor in ancestors if os.path.isfile(ancestor / ".gitignore")]
    work_tree = with_rules[-1] if with_rules else folder
    return work_tree, scratch / "empty"


def _has_repository(folder: Path, scratch: Path) -> bool:
    dot_git = folder / ".git"
    if not (os.path.isfile(dot_git / "HEAD") or os.path.isfile(dot_git)):
        return False
    try:
        _git(folder, scratch, f"--git-dir={dot_git}", "rev-parse", "--git-dir")
    except GitFailed:
        return False  # a copy of a worktree may have lost its repository
    return True


def _git(folder: Path, scratch: Path, *arguments: str) -> str:
    """Run git in a folder, and return its output."""
    try:
        result = subprocess.run(
            # A repository's `fsmonitor` setting names a program, which git would otherwise run.
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env=os.environ | {"GIT_INDEX_FILE": str(scratch / "no-index")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise GitFailed from error
    return os.fsdecode(result.stdout)
