"""Recognises the folders in a project that tools keep, and that are not the project's own work."""

import os
import re
from pathlib import Path

_TOOL_STATE = re.compile(r"\.(git|hg|svn|tox|nox|hypothesis|(mypy|pytest|ruff)_cache)|__pycache__")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta")


def is_tool_state(name: str) -> bool:
    """Whether a name is that of a repository, or of a tool's cache, which the project's code has no use for."""
    return bool(_TOOL_STATE.fullmatch(name))


def is_environment(folder: Path) -> bool:
    """Whether a folder holds installed packages."""
    return folder.name == "node_modules" or any(os.path.exists(folder / marker) for marker in _ENVIRONMENT_MARKERS)


def is_tool_folder(folder: Path) -> bool:
    """Whether no person wrote what is in a folder. The project's code may still use it, as it may a build's output."""
    if is_tool_state(folder.name) or is_environment(folder):
        return True
    return folder.name == "site-packages" or os.path.exists(folder / "CACHEDIR.TAG")
