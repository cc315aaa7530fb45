"""Asks git which files under a folder it does not ignore, whether or not the folder is in a checkout."""

import os
import subprocess
import tempfile
from pathlib import Path

_SECONDS = 60


class GitFailed(Exception):
    """Nothing is known of what git ignores, so nothing may be shown."""


def unignored(root: Path) -> set[Path]:
    """Links are among them, and are not followed. A file that matches a rule is left out even if it is tracked."""
    with tempfile.TemporaryDirectory() as scratch:
        return _listed(root, Path(scratch))


def _listed(folder: Path, scratch: Path) -> set[Path]:
    top, repository = _checkout(folder, scratch)
    options = [f"--git-dir={repository}", f"--work-tree={top}"]
    # With an index that does not exist, every file is one of the "others".
    listing = _git(folder, scratch, *options, "ls-files", "-z", "--others", "--exclude-standard")
    files = set()
    for name in filter(None, listing.split("\0")):
        if not name.endswith("/"):
            files.add(folder / name)
        elif folder / name != folder:  # a checkout within this one, which has rules of its own
            files |= _listed(folder / name, scratch)
    return files


def _checkout(folder: Path, scratch: Path) -> tuple[Path, Path]:
    """The top of the work tree, and its repository. Without one, an empty repository stands in."""
    above = (folder, *folder.parents)
    for top in above:
        if os.path.isfile(top / ".git" / "HEAD") or os.path.isfile(top / ".git"):
            try:
                _git(top, scratch, f"--git-dir={top / '.git'}", "rev-parse", "--git-dir")
            except GitFailed:
                continue  # a copy of a worktree may have lost its repository
            return top, top / ".git"
    _git(scratch, scratch, "init", "--quiet", "--bare", "--template=", "empty")
    with_rules = [each for each in above if os.path.isfile(each / ".gitignore")]
    return with_rules[-1] if with_rules else folder, scratch / "empty"


def _git(folder: Path, scratch: Path, *arguments: str) -> str:
    """A repository's `fsmonitor` setting names a program, which git would run."""
    try:
        done = subprocess.run(
            ["git", "-c", "core.fsmonitor=false", *arguments],
            cwd=folder,
            env=os.environ | {"GIT_INDEX_FILE": str(scratch / "no-index")},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise GitFailed from error
    return os.fsdecode(done.stdout)
