"""Where a user's project begins."""

from pathlib import Path

_MARKERS = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


def project_root(folder: Path) -> Path:
    marked = (each for each in (folder, *folder.parents) if any((each / name).exists() for name in _MARKERS))
    return next(marked, folder)
