"""Tells a project's tests from its code, by their paths from the project's root."""

import fnmatch
import os
import re
from pathlib import Path

_COLLECTED = ("test_*.py", "*_test.py", "tests.py")
_FOLDERS = ("test", "tests")
_TEST_FRAMEWORK = re.compile(rb"unittest|pytest|TestCase|django\.test|^def test_\w+\(\)", re.MULTILINE)


def is_collected(file: str) -> bool:
    """Whether pytest would look for tests in a file."""
    return any(fnmatch.fnmatch(os.path.basename(file), pattern) for pattern in _COLLECTED)


def belongs_to_tests(root: str, file: str) -> bool:
    """A module may be called `tests.py` and be part of the product, so that name needs a test framework too."""
    *folders, name = file.split("/")
    if name == "conftest.py" or any(folder in _FOLDERS for folder in folders):
        return True
    return is_collected(file) and (name != "tests.py" or _may_hold_tests(Path(root, file)))


def _may_hold_tests(path: Path) -> bool:
    try:
        return bool(_TEST_FRAMEWORK.search(path.read_bytes()))
    except OSError:  # it has been removed
        return True
