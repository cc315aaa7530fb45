"""Chooses the folder in which a function's module is imported, outside any test."""

import os

from ..messages.loading import LoadFunction
from .borrowed_files import BorrowedFiles
from .copy_folder import CopyFolder, copy_project, signatures_in
from .work_folder import WorkFolder


def place(request: LoadFunction) -> tuple[LoadFunction, WorkFolder]:
    """Return the request to import by, and a new work folder for it. Only code that writes pays for a whole copy."""
    if not request.in_copy:
        return request, WorkFolder(BorrowedFiles(request.root, request.path, request.borrowed))
    copied, _ = copy_project(request)
    return copied, CopyFolder(copied, signatures_in(copied), _working_folder(copied))


def _working_folder(copied: LoadFunction) -> str:
    """The one in which its relative paths lead somewhere, as far as they are known, or else the project's root."""
    for name, source in BorrowedFiles(copied.root, copied.path, copied.borrowed).sources.items():
        return source.removesuffix(name).rstrip(os.sep)
    return copied.root
