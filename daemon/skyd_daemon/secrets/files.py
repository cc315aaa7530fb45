"""Gathers the files of a project that may hold secrets. It reads the disk, so the daemon calls it in a thread."""

import codecs
import os
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from skyd_daemon.execution.stamps import Stamps, stamp_of, stamps_of
from skyd_daemon.runner.tool_folders import is_tool_folder
from skyd_daemon.secrets.scanner_api import File

_MOST_ENTRIES = 50_000
_MOST_BYTES = 8 << 20
_LARGEST_FILE_BYTES = 256 << 10
_ENV_FILE = re.compile(
    r"(^|/)\.(envs?|env\.d|secrets)/"  # anything in a folder such as .envs
    r"|(^|/)(\.\w*env(rc)?|env|[^/]*\.env)([._-][^/]*)?$",  # .env, .flaskenv, .envrc, prod.env, .env.local
    re.IGNORECASE,
)
_SETTINGS_SUFFIXES = {
    *("", ".py", ".json", ".toml", ".yaml", ".yml", ".ini", ".cfg", ".conf", ".cnf", ".config", ".properties"),
    *(".xml", ".txt", ".local", ".tfvars", ".tfstate", ".pem", ".key", ".secret", ".token"),
}
_CODE_SUFFIXES = {
    *(".py", ".pyi", ".pyx", ".pxd", ".c", ".h", ".cc", ".cpp", ".hpp", ".cu", ".rs", ".go", ".java", ".kt", ".cs"),
    *(".js", ".ts", ".jsx", ".tsx", ".rb", ".jl", ".r", ".lua", ".sql", ".html", ".css", ".md", ".rst"),
}
_TEST_FILE = re.compile(r"(^|/)(tests?/|test_[^/]*\.py$|conftest\.py$)")
_HINT_OF_A_SECRET = re.compile(
    r"pass|pw|secret|token|key|credential|auth|cookie|salt"
    r"|://\S{1,1000}@"  # a URL with a login
    r"|[a-z]\d\w{6}|\d[a-z]\w{6}"  # a long word of both letters and digits
)


@dataclass
class Gathered:
    """The files that may hold secrets, and the stamps that tell when to gather them again."""

    files: list[File] = field(default_factory=list)
    stamps: Stamps = field(default_factory=dict)

    def is_stale(self) -> bool:
        return any(stamp_of(path) != stamp for path, stamp in self.stamps.items())


def gather(root: Path, near: Path) -> Gathered:
    """Return the env files in and above a project, git's settings, and other settings up to a limit on their size.

    The files in and above the folder `near` are read first, and then the rest, from the root down.
    """
    gathered = Gathered(stamps=stamps_of([str(root), str(near)]))
    bytes_left = _MOST_BYTES
    for path in dict.fromkeys([*_paths_upwards(near, root), *_paths_under(root)]):
        name = _relative_name(path, root)
        is_env = is_env_file(name)
        if not is_env and (bytes_left < 0 or not _is_settings_file(name)):
            continue
        stamp = stamp_of(str(path))  # taken first, so that a change during the reading is noticed later
        text = read(path, _LARGEST_FILE_BYTES)
        bytes_left -= len(text)
        if is_env or may_hold_secrets(File(name, text)):
            gathered.files.append(File(without_surrogates(name), text))
            gathered.stamps[str(path)] = stamp
    # Env files go first, since a value that has several names is shown under the first.
    gathered.files.sort(key=lambda file: not is_env_file(file.path))
    return gathered


def may_hold_secrets(file: File) -> bool:
    """Return whether a file is worth scanning. This test is quick, and rules most files out."""
    return bool(file.text and _HINT_OF_A_SECRET.search(f"{file.path}\n{file.text}".lower()))


def is_env_file(path: str) -> bool:
    return bool(_ENV_FILE.search(path)) and not is_code(path)


def is_code(path: str) -> bool:
    """Return whether a file is a program or its documentation, rather than data or settings."""
    return PurePath(path).suffix.lower() in _CODE_SUFFIXES


def read(path: Path, largest_bytes: int) -> str:
    """Return a file's text, or an empty string if it is not a regular text file, is too large or cannot be read."""
    try:
        if not path.is_file() or path.stat().st_size > largest_bytes:
            return ""
        data = path.read_bytes()
    except OSError:
        return ""
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    if "\0" in text:
        return ""
    return text.replace("\r\n", "\n")


def without_surrogates(text: str) -> str:
    """Return text that can be sent between processes. A file name that is not UTF-8 has lone surrogates in it."""
    return text.encode("utf-8", "replace").decode()


def _is_settings_file(name: str) -> bool:
    # Tests are left out: the passwords that they make up are ordinary words, which would be masked everywhere.
    return PurePath(name).suffix.lower() in _SETTINGS_SUFFIXES and not _TEST_FILE.search(name)


def _relative_name(path: Path, root: Path) -> str:
    if path.is_relative_to(root):
        return str(path.relative_to(root))
    return os.path.join(path.parent.name, path.name)


def _paths_upwards(start: Path, root: Path) -> Iterator[Path]:
    """Yield what is in a folder and in every folder above it.

    Outside the project it yields only git's settings and env files, which their loaders look for all the way up.
    """
    for folder in (start, *start.parents):
        for entry in _entries(folder):
            if folder.is_relative_to(root) or is_env_file(entry.name):
                yield Path(entry)
        yield _git_config(folder / ".git")


def _paths_under(root: Path) -> Iterator[Path]:
    """Yield the project's own files, breadth first."""
    folders = deque([root])
    entries_left = _MOST_ENTRIES
    while folders and entries_left > 0:
        for entry in _entries(folders.popleft())[:entries_left]:
            entries_left -= 1
            path = Path(entry)
            if entry.name == ".git":
                yield _git_config(path)
            elif not entry.is_dir(follow_symlinks=False):
                yield path
            elif not is_tool_folder(path):
                folders.append(path)


def _git_config(dot_git: Path) -> Path:
    """Return the path of a repository's settings. In a submodule or a worktree, `.git` is a file that leads there."""
    pointer = read(dot_git, _LARGEST_FILE_BYTES)
    if not pointer:
        return dot_git / "config"
    git_folder = dot_git.parent / pointer.removeprefix("gitdir:").strip()
    common_folder = git_folder / read(git_folder / "commondir", _LARGEST_FILE_BYTES).strip()
    return common_folder / "config"


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError:
        return []
