"""Removes scratch folders, whatever their users have done to them."""

import contextlib
import os
import shutil


def remove(path: str | os.PathLike[str]) -> None:
    if os.path.islink(path) or not os.path.isdir(path):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        return
    shutil.rmtree(path, ignore_errors=True)
    if os.path.lexists(path):  # something in it was left read-only
        _open_up(path)
        for folder, names, _ in os.walk(path):
            for name in names:
                _open_up(os.path.join(folder, name))
        shutil.rmtree(path, ignore_errors=True)


def _open_up(folder: str | os.PathLike[str]) -> None:
    if not os.path.islink(folder):
        with contextlib.suppress(OSError):
            os.chmod(folder, 0o700)
