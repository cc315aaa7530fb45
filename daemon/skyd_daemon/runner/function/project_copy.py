"""Lists a project's files, and makes the writable copy of it in which its tests are run."""

import contextlib
import io
import itertools
import os
import re
import shutil
import tokenize
from collections.abc import Collection, Iterator
from pathlib import Path

_SKIPPED_FOLDERS = re.compile(r"\.(git|hg|svn|tox|nox|hypothesis|\w*cache)|__pycache__")
_MOST_FILES = 30_000
_MOST_BYTES = 500 << 20


def project_files(root: Path, changed_files: Collection[str]) -> list[Path]:
    """Return the project's files, up to a limit.

    An environment, or a link to a folder, is listed as one path and later copied as a link. That is not done if it
    holds one of the `changed_files`, since writing that file through the link would change the real project.
    """
    changed_folders = {folder for file in changed_files for folder in (root / file).parents}
    return list(itertools.islice(_walk(root, changed_folders), _MOST_FILES))


def _walk(root: Path, changed_folders: set[Path]) -> Iterator[Path]:
    for parent, folder_names, file_names in os.walk(root):
        names_to_enter = []
        for name in sorted(folder_names):
            if _SKIPPED_FOLDERS.fullmatch(name):
                continue
            folder = Path(parent, name)
            if (folder.is_symlink() or is_environment(folder)) and folder not in changed_folders:
                yield folder
            else:
                names_to_enter.append(name)
        folder_names[:] = names_to_enter
        for name in sorted(file_names):
            yield Path(parent, name)


def is_environment(folder: Path) -> bool:
    """Return whether a folder holds installed packages, and so is not the project's own work."""
    if folder.name == "node_modules":
        return True
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def is_too_large(files: list[Path]) -> bool:
    """Return whether the project whose `project_files` these are is too large to copy."""
    return len(files) == _MOST_FILES or sum(path.stat().st_size for path in files if path.is_file()) > _MOST_BYTES


class ProjectCopy:
    """A copy of the project at `root`, in the folder `path`."""

    def __init__(self, root: Path, path: Path) -> None:
        self.root = root
        self.path = path

    def fill(self, files: list[Path]) -> None:
        """Copy these `project_files` into it."""
        for source in files:
            destination = self.path / source.relative_to(self.root)
            destination.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.suppress(OSError):  # the sandbox may hide the file, or refuse to set its mode
                if source.is_dir():
                    destination.symlink_to(self._link_target(source))
                elif source.is_file():
                    shutil.copy(source, destination)

    def _link_target(self, folder: Path) -> Path:
        """A link that leads to another folder of the project must lead to that folder's copy."""
        real_folder = folder.resolve()
        if real_folder != folder and self.root in real_folder.parents:
            return self.path / real_folder.relative_to(self.root)
        return real_folder

    def write(self, file: str, text: str, is_source: bool) -> None:
        """Replace or add a file. Python source is written in the encoding that it declares."""
        encoding = "utf-8"
        if is_source:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(text.encode()).readline)
        path = self.path / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be read-only
        path.write_text(text, encoding)

    def with_copied_paths(self, text: str) -> str:
        """Make the paths in a text that lead into the project lead into the copy."""
        whole_root = rf"(?<![\w./-]){re.escape(str(self.root))}(?![\w.-])"
        return re.sub(whole_root, lambda _: str(self.path), text)

    def with_real_paths(self, text: str) -> str:
        return text.replace(str(self.path), str(self.root))
