"""Recognises a SQLite database on disk, whatever its name."""

HEADER = b"SQLite format 3\0"
"""The bytes with which every database file starts."""

_SMALLEST_PAGE_BYTES = 512


def is_database(path: str, size: int) -> bool:
    """A database is a whole number of pages, so its `size` spares opening most other files."""
    if not size or size % _SMALLEST_PAGE_BYTES:
        return False
    try:
        with open(path, "rb") as file:
            return file.read(len(HEADER)) == HEADER
    except OSError:
        return False
