"""A work folder that holds a whole copy of the project, beside a temporary folder."""

import base64
import contextlib
import os
import shutil
import stat
import tempfile
from dataclasses import replace
from pathlib import Path

from ..messages.loading import LoadFunction
from ..sandbox import scratch
from .borrowed_files import BorrowedFiles
from .left_out import is_placeholder, make_placeholder
from .open_files import paths_of_open_files
from .project_copy import ProjectCopy
from .work_folder import WorkFolder, walk

Signature = tuple[int, int, int, int]
"""What tells that a file has been touched: its type, its inode, its size and its time."""
Signatures = dict[str, Signature]
"""By path."""

_FOLDER = (stat.S_IFDIR, 0, 0, 0)
_PLACEHOLDER_TYPE = 0
_VARIABLES_LEFT_ALONE = {"PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME"}


def copy_project(request: LoadFunction) -> tuple[LoadFunction, ProjectCopy]:
    """Make the copy in a new folder, and return the request for the function in it.

    Paths into the project that the user has put into variables, or into the setup code, now lead into the copy.
    """
    folder = Path(os.path.realpath(tempfile.mkdtemp()))
    (folder / "tmp").mkdir()
    copy = ProjectCopy.make(request, folder / "project" / Path(request.root).name)
    search_path = list(map(copy.with_copied_paths, request.search_path))
    for name in os.environ.keys() - _VARIABLES_LEFT_ALONE:
        os.environ[name] = copy.with_copied_paths(os.environ[name])
    setup = request.preparation.setup
    preparation = replace(request.preparation, setup=copy.with_copied_paths(setup) if setup else None)
    copied = replace(request, root=str(copy.path), search_path=search_path, preparation=preparation)
    return replace(copied, in_copy=False, copy_of=request.root), copy


def folder_around(copied: LoadFunction) -> str:
    """Return the folder that `copy_project` made."""
    return str(Path(copied.root).parents[1])


def temporary_folder_beside(copied: LoadFunction) -> str:
    return os.path.join(folder_around(copied), "tmp")


def signatures_in(copied: LoadFunction) -> Signatures:
    return {entry.path: _signature_of(entry.path) for entry in walk(folder_around(copied))}


class CopyFolder(WorkFolder):
    """A project is too large to read after every call. So a file is left alone while it is `as_copied`."""

    def __init__(self, copied: LoadFunction, as_copied: Signatures, current: str) -> None:
        nothing = BorrowedFiles(copied.root, copied.path, names=[])
        super().__init__(nothing, folder_around(copied), current, temporary_folder_beside(copied))
        self._function = copied
        self._untouched = as_copied
        self._removed: list[str] = []

    def save(self) -> None:
        in_use = paths_of_open_files()  # these must be restored in place
        self._untouched = {
            path: known
            for path, known in self._untouched.items()
            if _signature_of(path) == known and path not in in_use
        }
        super().save()

    def entries(self) -> list[os.DirEntry[str]]:
        entries = walk(self.path)
        self._removed = sorted(self._untouched.keys() - {entry.path for entry in entries})
        return [entry for entry in entries if self._untouched.get(entry.path) != _signature_of(entry.path)]

    def removed(self) -> list[str]:
        return self._removed

    def restore(self) -> None:
        touched = [entry.path for entry in self.entries() if entry.path in self._untouched]
        for path in sorted([*touched, *self._removed]):
            self._copy_again(path)
        super().restore()

    def _copy_again(self, path: str) -> None:
        scratch.remove(path)
        name = os.path.relpath(path, self._function.root)
        source = Path(self._function.real_path_of(path))
        file_type = self._untouched[path][0]
        with contextlib.suppress(OSError):  # the user has removed it meanwhile
            if file_type == stat.S_IFDIR:
                os.mkdir(path)
            elif file_type == _PLACEHOLDER_TYPE:
                make_placeholder(path)
            elif name in self._function.overlay:
                Path(path).write_text(self._function.overlay[name], "utf-8")
            elif self._function.side and name in self._function.side.data:
                Path(path).write_bytes(base64.b64decode(self._function.side.data[name]))
            elif file_type == stat.S_IFLNK:
                os.symlink(source, path)
            else:
                shutil.copyfile(source, path)
        self._untouched[path] = _signature_of(path)


def _signature_of(path: str) -> Signature:
    try:
        status = os.lstat(path)
    except OSError:
        return (-1, -1, -1, -1)
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    file_type = _PLACEHOLDER_TYPE if is_placeholder(status.st_mode) else stat.S_IFMT(status.st_mode)
    return file_type, status.st_ino, status.st_size, status.st_mtime_ns
