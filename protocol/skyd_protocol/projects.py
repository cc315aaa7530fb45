"""Decides where a user's project begins, and which file holds its settings."""

from pathlib import Path

_SETTINGS_FILE = "pyproject.toml"
_ROOT_MARKERS = (_SETTINGS_FILE, "setup.py", "setup.cfg", ".git")


def project_root(folder: Path) -> Path:
    """Return the nearest folder, from `folder` upwards, that holds one of the markers, or else `folder` itself.

    Django's `manage.py` counts only if there is no other marker, since it often lies in a subfolder of its project.
    """
    for markers in (_ROOT_MARKERS, ("manage.py",)):
        for ancestor in (folder, *folder.parents):
            if any((ancestor / marker).exists() for marker in markers):
                return ancestor
    return folder


def settings_file(folder: Path) -> Path | None:
    """Return the `pyproject.toml` whose settings apply to the project around `folder`.

    It is the one in the project's root. A project without one takes the nearest above it, so that a package with only a
    `setup.py`, or a git submodule, shares the settings of the repository that holds it.
    """
    root = project_root(folder)
    for ancestor in (root, *root.parents):
        if (ancestor / _SETTINGS_FILE).is_file():
            return ancestor / _SETTINGS_FILE
    return None
