"""The folder in which a coding agent does one attempt. It reads and writes the disk, so call it in a thread."""

import contextlib
import io
import os
import shutil
import tokenize
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from skyd_daemon.candidate import Overlay
from skyd_daemon.errors import Unusable
from skyd_daemon.runner.test_paths import belongs_to_tests
from skyd_daemon.runner.tool_folders import is_environment, is_tool_folder
from skyd_protocol import folders

_LARGEST_BYTES = 20 << 20
_LARGEST_TEXT_BYTES = 1 << 20


class Edit(NamedTuple):
    before: str
    after: str


class Workspace:
    """The agent may write anywhere in `folder`, so nothing there is trusted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder = folder.resolve()
        self.work = folder / "work"
        self.settings = folder / "settings"
        self.temporary = folder / "tmp"
        self.prompt = folder / "prompt.txt"
        self.stdout = folder / "stdout.txt"
        self._sources: dict[str, bytes] = {}
        """What the project's Python files were when they were copied. Tests do not count."""
        for subfolder in (self.work, self.settings, self.temporary):
            subfolder.mkdir()

    def copy_project(self, root: Path, files: Iterable[str], overlay: Overlay) -> None:
        """`overlay` has the files that the parent candidate changes, and the function's own."""
        for name in dict.fromkeys([*files, *overlay]):
            copy = self.work / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            if name in overlay:
                copy.write_bytes(overlay[name].encode(_encoding_of(overlay[name].encode())))
            else:
                with contextlib.suppress(OSError):  # it has been removed, or is no plain file
                    if (root / name).stat().st_size <= _LARGEST_BYTES:
                        shutil.copy(root / name, copy)
            is_source = name in overlay or (name.endswith(".py") and not belongs_to_tests(str(root), name))
            if is_source and copy.exists():
                self._sources[name] = copy.read_bytes()

    def edits(self, root: Path, overlay: Overlay) -> dict[str, Edit]:
        """Return the files that the agent or the parent has changed. Raises `Unusable`."""
        edits = {}
        for name, before in self._sources.items():
            after = _start_of(self.work / name, _LARGEST_BYTES) if self.holds(self.work / name) else before
            if after == before and name not in overlay:
                continue
            try:
                if name not in overlay and (root / name).read_bytes() != before:
                    raise Unusable(f"You have edited {name} while the agent was editing its copy.")
                edits[name] = Edit(before.decode(_encoding_of(before)), after.decode(_encoding_of(after)))
            except (OSError, SyntaxError, UnicodeError) as error:
                raise Unusable(f"{name}, which the agent has edited, cannot be read: {error}.") from None
        return edits

    def lay_out(self, source: str, fixed: Iterable[tuple[str, str]]) -> None:
        """Write the files of a program that is a folder."""
        files = dict(fixed) | folders.files_in(source)
        folders.write(self.work, {name: text.encode() for name, text in files.items()}, ())

    def as_reply(self, source: str, fixed: Iterable[tuple[str, str]]) -> str:
        """Return what the agent has made of those files. What its tools have left among them is no part of that."""
        files: dict[str, str | None] = dict.fromkeys(folders.files_in(source))
        unchangeable = dict(fixed)
        for folder, subfolders, names in os.walk(self.work):
            subfolders[:] = [name for name in subfolders if name[0] != "." and not is_tool_folder(Path(folder, name))]
            for path in (Path(folder, name) for name in names if name[0] != "."):
                name, text = str(path.relative_to(self.work)), self.text_of(path)
                # A fixed file that the agent has changed stays in, so that it is told why that cannot be.
                if text != unchangeable.get(name) and "\0" not in text and name.isprintable() and self.holds(path):
                    files[name] = text
        return folders.joined(files)

    def holds(self, path: Path) -> bool:
        """Whether it is a plain file here. A link would have the daemon read what the agent cannot."""
        return os.path.realpath(path) == str(path) and path.is_file()

    def text_of(self, path: Path) -> str:
        """Return its start, or nothing if it is no plain file here."""
        return _start_of(path, _LARGEST_TEXT_BYTES).decode("utf-8-sig", "replace") if self.holds(path) else ""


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


def _start_of(path: Path, most_bytes: int) -> bytes:
    with path.open("rb") as file:
        return file.read(most_bytes)


def _encoding_of(source: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(source).readline)[0]
