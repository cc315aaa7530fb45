"""Tells the project's own code from the code of its libraries, and finds what code imports."""

import ast
import functools
import os
from collections.abc import Iterable

# Both of these rely on this file being at the top of the runner's package.
RUNNER_FOLDER = os.path.dirname(__file__)
_RUNNER_PACKAGE = __name__.rpartition(".")[0]

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

_overlay_files: set[str] = set()


def add_overlay_files(paths: Iterable[str]) -> None:
    """Let `in_project` count these files although they may not be on disk, because a candidate adds them."""
    _overlay_files.update(paths)
    in_project.cache_clear()


@functools.cache
def in_project(file: str, root: str) -> bool:
    """Return whether a file is the project's own, and not part of a Python, an environment or skyd in its folder."""
    if not is_within(file, root) or file.startswith((_STANDARD_LIBRARY, RUNNER_FOLDER + os.sep)):
        return False
    is_installed_package = "-packages" + os.sep in file[len(root) :]
    return not is_installed_package and (file in _overlay_files or os.path.isfile(file))


def is_runner_module(name: str) -> bool:
    return name.startswith(f"{_RUNNER_PACKAGE}.")


def package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def imported_by(*trees: ast.AST) -> list[str]:
    """Return the modules that the code's absolute imports name, whether or not those lines ever run."""
    modules: set[str] = set()
    for tree in trees:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                modules.add(node.module)
    return sorted(modules)
