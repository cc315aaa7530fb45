"""Tells a project's tests from its code, by their paths from the project's root."""

import fnmatch
import os

_COLLECTED = ("test_*.py", "*_test.py", "tests.py")
_FOLDERS = ("test", "tests")


def is_collected(file: str) -> bool:
    """Whether pytest would look for tests in a file."""
    return any(fnmatch.fnmatch(os.path.basename(file), pattern) for pattern in _COLLECTED)


def belongs_to_tests(file: str) -> bool:
    *folders, name = file.split("/")
    return is_collected(file) or name == "conftest.py" or any(folder in _FOLDERS for folder in folders)
