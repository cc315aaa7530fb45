"""Removes scratch folders, whatever the code that used them has done to their permissions."""

import contextlib
import os
import shutil
import stat


def remove(path: str | os.PathLike[str]) -> None:
    """Remove a file, a link or a whole folder, if it exists. Links are never followed."""
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):  # some folder in it was left read-only
        _make_writable(path)
        for parent, folder_names, _ in os.walk(path):
            for name in folder_names:
                _make_writable(os.path.join(parent, name))
        shutil.rmtree(path, ignore_errors=True)


def _make_writable(folder: str | os.PathLike[str]) -> None:
    if not os.path.islink(folder):
        with contextlib.suppress(OSError):
            os.chmod(folder, stat.S_IRWXU)
