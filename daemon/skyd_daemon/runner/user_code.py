"""Tells the project's own code from that of its libraries."""

import functools
import os

RUNNER_FOLDER = os.path.dirname(__file__)
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


@functools.cache
def in_project(file: str, root: str) -> bool:
    if not is_within(file, root) or file.startswith(_STANDARD_LIBRARY):
        return False
    return "-packages" + os.sep not in file[len(root) :] and os.path.isfile(file)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)
