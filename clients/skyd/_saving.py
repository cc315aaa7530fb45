"""Writes an accepted candidate into the user's files, and keeps their links, mode, owner and extended attributes."""

import contextlib
import errno
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from skyd._files import SourceFile
from skyd_protocol.errors import Refused
from skyd_protocol.records import FileEdit, hash_of

_ANY_WRITE_PERMISSION = 0o222


def save_all(edits: Sequence[FileEdit]) -> None:
    """Write every file or none. Each must still hold the text that its edit was made from."""
    writes = []
    for edit in edits:
        file = SourceFile.read(Path(edit.path))
        if hash_of(file.text) != edit.before:
            raise _changed_just_now(file.path)
        writes.append((file, file.encoded(edit.text)))
    with contextlib.ExitStack() as undo:
        for file, data in writes:
            _save(file.path, file.data, data)
            undo.callback(_save, file.path, data, file.data)
        undo.pop_all()


def _save(path: Path, old: bytes, new: bytes) -> None:
    """Write `new` into a file that must still hold `old`.

    Usually a new file is renamed over the old one, which is atomic. But that would separate it from its other hard
    links, and not every user may give a new file the same owner and attributes. In those two cases the file is backed
    up and then written in place.
    """
    real = path.resolve()
    try:
        status = real.stat()
        # The mode is read too, because root has access to any file.
        if not (status.st_mode & _ANY_WRITE_PERMISSION and os.access(real, os.W_OK)):
            raise Refused(f"{path} is read-only, and was left as it is. Make it writable, then accept again.")
        if status.st_nlink > 1 or not _rename_over(real, old, new):
            _write_in_place(real, old, new)
    except OSError as error:
        raise Refused(
            f"Cannot write {path}: {error.strerror}. It is unchanged. "
            f"Check that {real.parent} is writable and has room, then accept again."
        ) from error


def _rename_over(path: Path, old: bytes, new: bytes) -> bool:
    """Replace the file atomically. Return False, with nothing changed, if it would lose its owner or an attribute."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".skyd-") as folder:
        replacement = Path(folder, path.name)
        replacement.touch()
        _write(replacement, new)
        try:
            _copy_metadata(path, replacement)
        except OSError:
            return False
        _refuse_if_changed(path, old)
        replacement.replace(path)
    return True


def _refuse_if_changed(path: Path, old: bytes) -> None:
    if path.read_bytes() != old:
        raise _changed_just_now(path)


def _changed_just_now(path: Path) -> Refused:
    return Refused(f"{path} changed just now, and was left as it is. Accept again.")


def _write(path: Path, data: bytes) -> None:
    """Overwrite a file without emptying it first, so that a disk which fills up still has room for the old content."""
    with path.open("r+b") as file:
        file.write(data)
        file.truncate()
        file.flush()
        os.fsync(file.fileno())


def _copy_metadata(source: Path, target: Path) -> None:
    status = source.stat()
    os.chown(target, status.st_uid, status.st_gid)
    wanted, present = _attributes(source), _attributes(target)
    for name in present.keys() - wanted.keys():  # such as an access list that it got from its folder
        os.removexattr(target, name)
    for name, value in wanted.items() - present.items():
        os.setxattr(target, name, value)
    shutil.copymode(source, target)


def _attributes(path: Path) -> dict[str, bytes]:
    try:
        return {name: os.getxattr(path, name) for name in os.listxattr(path)}
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return {}
        raise


def _write_in_place(path: Path, old: bytes, new: bytes) -> None:
    """Overwrite a file after making a backup beside it. The backup stays only if the file may be half written."""
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f"{path.name}.", suffix=".skyd-backup")
    os.close(descriptor)
    backup = Path(name)
    try:
        _write(backup, old)
        _sync_folder(path.parent)
        _refuse_if_changed(path, old)
    except BaseException:
        backup.unlink()
        raise
    try:
        _write(path, new)
    except BaseException:
        _restore(path, old, backup)
        raise
    backup.unlink()


def _restore(path: Path, old: bytes, backup: Path) -> None:
    try:
        _write(path, old)
    except OSError as error:
        raise Refused(
            f"Cannot write {path}: {error.strerror}. It may be half written. Copy its old text back from {backup}."
        ) from error
    backup.unlink()


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
