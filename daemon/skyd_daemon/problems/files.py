"""The files that a problem's scores depend on."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from skyd_protocol.errors import Refused


def hashes(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path): hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def hash_on_disk(path: str) -> str:
    """Empty if there is no such file, or it cannot be read."""
    try:
        return hashes([Path(path)]).get(str(Path(path)), "")
    except OSError:
        return ""


def changed_files(recorded: dict[str, str]) -> list[str]:
    """Those of the files that no longer have the SHA-256 recorded for them."""
    now = hashes(map(Path, recorded))
    return [name for name in recorded if now.get(name) != recorded[name]]


def scoring_changed(path: str) -> Refused:
    return Refused(
        f"{Path(path).name} has changed since the search started, so new scores would not compare. "
        "Restore it and resume, or start a new search."
    )
