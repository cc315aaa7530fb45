"""Gathers the files of a project that may hold secrets. Everything here blocks."""

import codecs
import contextlib
import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from skyd_daemon.secrets.scanner_api import File

_MOST_ENTRIES = 50_000
_MOST_BYTES = 8 << 20
_LARGEST_FILE_BYTES = 256 << 10
_ENV_FILE = re.compile(
    r"(^|/)\.(envs?|env\.d|secrets)/|(^|/)(\.\w*env(rc)?|env|[^/]*\.env)([._-][^/]*)?$", re.IGNORECASE
)
_SETTINGS_SUFFIXES = {
    *("", ".py", ".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".cnf", ".config", ".properties"),
    *(".xml", ".txt", ".local", ".tfvars", ".tfstate", ".pem", ".key", ".secret", ".token"),
}
_CODE_SUFFIXES = {
    *(".py", ".pyi", ".pyx", ".pxd", ".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".rs", ".go", ".java", ".kt", ".cs"),
    *(".js", ".ts", ".jsx", ".tsx", ".rb", ".jl", ".r", ".lua", ".sql", ".html", ".css", ".md", ".rst"),
}
_NOT_THE_PROJECTS = ("node_modules", "__pycache__", "site-packages", ".git", ".hg")
_MARKS_OF_TOOLS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
# The passwords that tests make up are ordinary words, which would be masked everywhere.
_TEST = re.compile(r"(^|/)(tests?/|test_[^/]*\.py$|conftest\.py$)")
_SIGN = re.compile(r"pass|pw|secret|token|key|credential|auth|cookie|salt|://\S{1,1000}@|[a-z]\d\w{6}|\d[a-z]\w{6}")

Stamp = tuple[int, int] | None


@dataclass
class Gathered:
    """`stamps` are those of the places whose change calls for another look."""

    files: list[File] = field(default_factory=list)
    stamps: dict[Path, Stamp] = field(default_factory=dict)

    def is_stale(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


def gather(root: Path, near: Path) -> Gathered:
    """The env files in and above the project, git's settings, and as many other files as there is room for.

    Those beside and above the folder `near` come first, and then the rest, from the root down.
    """
    gathered, room = Gathered(), _MOST_BYTES
    gathered.stamps = {folder: _stamp(folder) for folder in (root, near)}
    above = [near, *near.parents]
    for path in dict.fromkeys([*_around(above, root), *_below(root)]):
        name = str(path.relative_to(root)) if path.is_relative_to(root) else os.path.join(path.parent.name, path.name)
        is_private = is_env_file(name)
        if not is_private and (room < 0 or path.suffix.lower() not in _SETTINGS_SUFFIXES or _TEST.search(name)):
            continue
        stamp, text = _stamp(path), read(path, _LARGEST_FILE_BYTES)
        room -= len(text)
        if is_private or may_hold_secrets(File(name, text)):
            gathered.files.append(File(_storable(name), text))
            gathered.stamps[path] = stamp
    gathered.files.sort(key=lambda each: not is_env_file(each.path))
    return gathered


def may_hold_secrets(file: File) -> bool:
    """A quick look, which spares the scanner most files."""
    return bool(file.text and _SIGN.search(f"{file.path}\n{file.text}".lower()))


def is_env_file(path: str) -> bool:
    return bool(_ENV_FILE.search(path)) and not is_code(path)


def is_code(path: str) -> bool:
    """Whether it is a program or its documentation, rather than data or settings."""
    return PurePath(path).suffix.lower() in _CODE_SUFFIXES


def is_the_projects(folder: Path) -> bool:
    """Installed packages and caches are not."""
    return folder.name not in _NOT_THE_PROJECTS and not any(os.path.exists(folder / each) for each in _MARKS_OF_TOOLS)


def read(path: Path, largest: int) -> str:
    """Empty if it is no regular file of text, is too large, or cannot be read."""
    try:
        if not path.is_file() or path.stat().st_size > largest:
            return ""
        data = path.read_bytes()
    except OSError:
        return ""
    try:
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return "" if "\0" in text else text.replace("\r\n", "\n")


def _around(folders: list[Path], root: Path) -> Iterator[Path]:
    """Outside the project only env files count, which loaders look for in every folder on the way up."""
    for folder in folders:
        for entry in _entries(folder):
            if folder.is_relative_to(root) or is_env_file(entry.name):
                yield Path(entry)
        yield from _git_settings(folder / ".git")


def _below(root: Path) -> Iterator[Path]:
    folders, room = deque([root]), _MOST_ENTRIES
    while folders and room > 0:
        for entry in _entries(folders.popleft())[:room]:
            room -= 1
            if entry.name == ".git":
                yield from _git_settings(Path(entry))
            elif not entry.is_dir(follow_symlinks=False):
                yield Path(entry)
            elif is_the_projects(Path(entry)):
                folders.append(Path(entry))


def _git_settings(git: Path) -> Iterator[Path]:
    """In a submodule or a linked worktree, `.git` is a file that says where they are."""
    if pointer := read(git, _LARGEST_FILE_BYTES):
        git = git.parent / pointer.removeprefix("gitdir:").strip()
        git = git / read(git / "commondir", _LARGEST_FILE_BYTES).strip()
    yield git / "config"


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(entries, key=lambda each: each.name)
    return []


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def _storable(name: str) -> str:
    return name.encode("utf-8", "replace").decode()
