"""Stands in for what the copy of a project leaves out, so that it never passes for an empty or a missing file."""

import os
import stat

from ..user_code import is_within


def make_placeholder(path: str) -> None:
    """Make a file that cannot be opened. Its mode is 0, which nothing else in a new copy has."""
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0))
    if os.access(path, os.R_OK):  # outside a sandbox root may open any file, but not a socket
        os.unlink(path)
        os.mknod(path, stat.S_IFSOCK)


def is_placeholder(mode: int) -> bool:
    return stat.S_IMODE(mode) == 0


def is_left_out(path: str, copy: str) -> bool:
    """Whether a path in the folder `copy` is a placeholder, or lies in a folder that one stands for."""
    while is_within(path, copy):
        try:
            return is_placeholder(os.lstat(path).st_mode)
        except NotADirectoryError:
            path = os.path.dirname(path)
        except OSError:
            break
    return False
