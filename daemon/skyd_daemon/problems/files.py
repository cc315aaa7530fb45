"""Hashes the files that a problem's scores depend on, to tell when one has changed. Everything here blocks."""

import functools
import hashlib
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

from skyd_protocol.errors import Refused

# A file that is newer than this could be written again and keep its time.
_SETTLED_SECONDS = 2


def hashes(paths: Iterable[Path]) -> dict[str, str]:
    """The SHA-256 of each file that can be read."""
    digests = {str(path): hash_on_disk(str(path)) for path in paths}
    return {path: digest for path, digest in digests.items() if digest}


def hash_on_disk(path: str) -> str:
    """The file's SHA-256, or empty if it is missing or unreadable. Data may be large, so the hash is cached."""
    try:
        if not Path(path).is_file():
            return ""
        status = Path(path).stat()
        if time.time() - status.st_ctime < _SETTLED_SECONDS:
            return _sha256(path)
        return _cached_sha256(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return ""


def _sha256(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.lru_cache(maxsize=4096)
def _cached_sha256(path: str, _version: tuple[int, int, int]) -> str:
    return _sha256(path)


def changed_files(recorded: Mapping[str, str]) -> list[str]:
    """The files that no longer have the SHA-256 recorded for them."""
    return [path for path, digest in recorded.items() if hash_on_disk(path) != digest]


def scoring_changed(path: str) -> Refused:
    return Refused(
        f"{Path(path).name} has changed since the search started, so new scores would not compare. "
        "Restore it and resume, or start a new search.",
        headline="a file that it imports has changed",
    )


def require_same_data(known: Mapping[str, str], new: Iterable[str], since: float) -> None:
    """Refuse if an evaluator's data has changed since this Unix time.

    It has if a `known` file has another hash, or if a `new` one of the same type has since appeared beside one of them.
    """
    if changed := changed_files(known):
        raise scoring_changed(changed[0])
    known_places = {(path.parent, path.suffix) for path in map(Path, known)}
    for path in map(Path, new):
        if (path.parent, path.suffix) in known_places and path.exists() and path.stat().st_mtime > since:
            raise Refused(
                f"{path.name} has joined the evaluator's data since the search started, so new scores would not "
                "compare. Remove it and resume, or start a new search."
            )
