"""The folder of one site: the copy of the project and the temporary folder, as they were when the call was made."""

import contextlib
import marshal
import os
import shutil
import stat
from pathlib import Path

from ..function.borrowed_files import BorrowedFiles
from ..function.work_folder import WorkFolder, walk
from ..sandbox import scratch
from .notes import Notes, Plan

_Signature = tuple[int, int, int]
_FOLDER: _Signature = (0, 0, 0)
_SIGNATURES_FILE = "signatures"


def note_copied_files(copy: Path, notes: Notes) -> None:
    """Record what the copy holds before the tests begin."""
    signatures = {entry.path: _signature_of(entry.path) for entry in walk(str(copy))}
    (notes.path / _SIGNATURES_FILE).write_bytes(marshal.dumps(signatures))


class SiteFolder(WorkFolder):
    """A project is too large to read after every call. So a copied file is left alone until its signature changes.

    All sites share the same paths, and the tests go on after each. So it is restored before each job.
    """

    def __init__(self, plan: Plan, notes: Notes, private: str) -> None:
        self._function = plan.request.function
        self._real_root = plan.real_root
        nothing = BorrowedFiles(self._function.root, self._function.path, names=[])
        super().__init__(nothing, plan.folder, current=os.getcwd(), temporary=os.path.join(plan.folder, "tmp"))
        self.private = private
        copied: dict[str, _Signature] = marshal.loads((notes.path / _SIGNATURES_FILE).read_bytes())
        self._untouched = {path: signature for path, signature in copied.items() if _signature_of(path) == signature}
        self._removed: list[str] = []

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
        source = Path(self._real_root, name)
        with contextlib.suppress(OSError):  # the user has removed it meanwhile
            if self._untouched[path] == _FOLDER:
                os.mkdir(path)
            elif name in self._function.overlay:
                Path(path).write_text(self._function.overlay[name], "utf-8")
            elif source.is_dir():
                os.symlink(source, path)
            else:
                shutil.copyfile(source, path)
        self._untouched[path] = _signature_of(path)


def _signature_of(path: str) -> _Signature:
    try:
        status = os.lstat(path)
    except OSError:
        return (-1, -1, -1)
    if stat.S_ISDIR(status.st_mode):
        return _FOLDER
    return status.st_ino, status.st_size, status.st_mtime_ns
