"""The job that finds the project's tests."""

import contextlib
import importlib.util
import re
from collections.abc import Iterator

from ..messages.tests import FindTests
from ..test_paths import is_collected
from .load import LoadedFunction
from .project_files import project_files


def find_tests(target: LoadedFunction, job: FindTests) -> Iterator[str]:
    """Yield the paths of test files, starting with the likeliest to call the function."""
    if not importlib.util.find_spec("pytest"):
        return
    module_names = target.module.__name__.split(".")
    # Tests do not call a special method by its name, but they do name its class.
    name = target.owner.__name__ if target.name.startswith("__") else target.name
    name_pattern = re.compile(rf"\b{re.escape(name)}\b")
    import_pattern = re.compile(rf"^\s*(from|import)\s.*\b{re.escape(module_names[0])}\b", re.MULTILINE)

    ranked = []
    for path, text in _test_files(target):
        has_name = bool(name_pattern.search(text))
        has_import = bool(import_pattern.search(text))
        has_module_name = module_names[-1] in text
        if job.widely or (has_name and has_import):
            rank = (not has_name, not has_import, not has_module_name)
            ranked.append((rank, path))
    for _, path in sorted(ranked):
        yield path


def _test_files(target: LoadedFunction) -> Iterator[tuple[str, str]]:
    """Yield the path and the text of each test file that can be read."""
    for path in project_files(target.request):
        if is_collected(path.name):
            with contextlib.suppress(OSError):
                yield target.request.real_path_of(str(path)), path.read_text("utf-8", "replace")
