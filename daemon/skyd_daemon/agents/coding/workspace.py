"""The folder in which a coding agent does one attempt. It reads and writes the disk, so call it in a thread."""

import contextlib
import filecmp
import io
import os
import shutil
import tokenize
from collections.abc import Iterable, Iterator
from pathlib import Path

from skyd_daemon.candidate import Overlay
from skyd_daemon.runner.test_paths import belongs_to_tests
from skyd_daemon.runner.tool_folders import is_environment

_LARGEST_READ_BYTES = 1 << 20
_LARGEST_COPIED_BYTES = 20 << 20


class Workspace:
    """The agent may write anywhere in `folder`, so nothing there is trusted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        self.work = folder / "work"
        self.settings = folder / "settings"
        self.temporary = folder / "tmp"
        self.prompt = folder / "prompt.txt"
        self.stdout = folder / "stdout.txt"
        self._root: Path | None = None
        self._sources: list[str] = []
        self._overlay: Overlay = {}
        for subfolder in (self.work, self.settings, self.temporary):
            subfolder.mkdir()

    def copy_project(self, root: Path, files: Iterable[str], overlay: Overlay) -> None:
        """`overlay` has the files that the parent candidate changes, and the function's own."""
        self._root, self._overlay = root, overlay
        for name in dict.fromkeys([*files, *overlay]):
            copy = self.work / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name in overlay:
                copy.write_bytes(overlay[name].encode(_encoding_of(overlay[name].encode())))
            else:
                with contextlib.suppress(OSError):  # it has been removed, or is no plain file
                    if (root / name).stat().st_size <= _LARGEST_COPIED_BYTES:
                        shutil.copy(root / name, copy)
            if name in overlay or (name.endswith(".py") and not belongs_to_tests(str(root), name)):
                self._sources.append(name)

    def edited_files(self) -> dict[str, str]:
        """Return the project's Python files that the agent or the parent has changed. Tests do not count."""
        edited = {}
        for name in self._sources:
            assert self._root
            copy = self.work / name
            with contextlib.suppress(OSError, SyntaxError, UnicodeError):
                if self.holds(copy) and (name in self._overlay or not filecmp.cmp(copy, self._root / name, False)):
                    data = self._bytes_of(copy)
                    edited[name] = data.decode(_encoding_of(data))
        return edited

    def holds(self, path: Path) -> bool:
        """Whether it is a plain file here. A link would have the daemon read what the agent cannot."""
        return os.path.realpath(path) == str(path) and path.is_file()

    def text_of(self, path: Path) -> str:
        return self._bytes_of(path).decode("utf-8-sig", "replace") if self.holds(path) else ""

    def _bytes_of(self, path: Path) -> bytes:
        with path.open("rb") as file:
            return file.read(_LARGEST_READ_BYTES)


def all_but(root: Path, needed: Iterable[Path]) -> Iterator[Path]:
    """Yield the fewest paths that cover a project, apart from its environments and what is `needed`."""
    needed = [path.resolve() for path in needed]
    for entry in root.iterdir():
        if entry.is_symlink() or entry in needed or is_environment(entry):
            continue
        if any(path.is_relative_to(entry) for path in needed):
            yield from all_but(entry, needed)
        else:
            yield entry


def _encoding_of(source: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(source).readline)[0]
