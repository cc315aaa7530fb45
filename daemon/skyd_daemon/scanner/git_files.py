"""Asks git which files under a folder it does not ignore, whether or not the folder is in a checkout."""

import tempfile
from pathlib import Path

from skyd_daemon.execution.git import Checkout


def unignored(root: Path) -> set[Path]:
    """Return the files that match no ignore rule, even if git tracks others. Links are listed but not followed.

    Raises `GitFailed` if git cannot say, and then no file may be shown.
    """
    with tempfile.TemporaryDirectory() as scratch:
        return _list_files(root, Path(scratch))


def _list_files(folder: Path, scratch: Path) -> set[Path]:
    checkout = Checkout.around(folder, scratch)
    files = set()
    for name in checkout.list_files(folder, "--others", "--exclude-standard", with_index=False):
        if not name.endswith("/"):
            files.add(folder / name)
        elif folder / name != folder:  # a checkout within this one, which has rules of its own
            files |= _list_files(folder / name, scratch)
    return files
