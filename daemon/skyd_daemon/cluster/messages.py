"""What passes between the cluster service and a Dask worker."""

from msgspec import Struct

from skyd_daemon.problems.base import Scored
from skyd_daemon.problems.remote import Assignment, Ready


class BundledFile(Struct, frozen=True):
    path: str
    hash: str
    is_executable: bool


class Manifest(Struct, frozen=True):
    """A problem and a listing of its files, by their paths on the daemon's machine."""

    assignment: Assignment
    roots: list[str] = []
    """A path under one of these means the worker's copy. Any other path means the worker's own file."""
    folders: list[str] = []
    files: list[BundledFile] = []
    links: dict[str, str] = {}


class Report(Struct, frozen=True):
    """A worker's answer to a job. If it holds nothing but the worker's address, the worker lacks the problem."""

    worker: str
    ready: Ready | None = None
    scored: Scored | None = None
    error: tuple[int, str] | None = None
    """An error's code and message."""
