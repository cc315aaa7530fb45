"""Asks git how a project's working tree differs from a ref. All of this blocks, and none of it writes."""

import base64
import os
import tempfile
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from skyd_daemon.execution.git import Checkout, GitFailed
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.runner.messages.changes import Side
from skyd_daemon.runner.test_paths import belongs_to_tests
from skyd_daemon.runner.tool_folders import is_tool_folder
from skyd_protocol.errors import BadProblem, NotFound
from skyd_protocol.specs import Workload

_COMPILED = (
    ".c",
    ".cc",
    ".cpp",
    ".cxx",
    ".cu",
    ".f",
    ".f90",
    ".h",
    ".hpp",
    ".pxd",
    ".pxi",
    ".pyd",
    ".pyx",
    ".rs",
    ".so",
)
_MOST_DATA_BYTES = 8 << 20
_MOST_CHANGED_FILES = 2000
_NEW_FILES = ("--others", "--exclude-standard")


@dataclass(frozen=True)
class TreeChange:
    """Two versions of the project at `root`. Files are named by their paths from there."""

    root: Path
    base: Snapshot
    head: Snapshot
    unseen: dict[str, str] = field(default_factory=dict)
    """The changed files that skyd cannot put in place, each with the reason."""

    @property
    def data_files(self) -> list[str]:
        return sorted({*self.base.side.data, *self.head.side.data})


def change_since(root: Path, ref: str, paths: tuple[str, ...], workload: Workload | None = None) -> TreeChange:
    """Tests are left out, so both sides have the working tree's. So is whatever lies outside any `paths`.

    So is a new file that the `workload` names, such as a script that was written to show the slowness.
    """
    named = [Path(os.path.normpath(Path(workload.folder, word))) for word in workload.words] if workload else []
    with tempfile.TemporaryDirectory() as scratch:
        try:
            checkout = Checkout.around(root, Path(scratch))
        except GitFailed:
            raise BadProblem("Comparing with a ref needs git. Install it.") from None
        if checkout.repository.is_relative_to(scratch):
            raise BadProblem(f"{root} is not in a git repository, so it has no {ref} to compare with.")
        try:
            commit = checkout.commit_of(ref)
        except GitFailed:
            raise NotFound(
                f"The repository has no commit {ref!r}. If its clone is shallow, fetch that first."
            ) from None
        try:
            return _change_since(checkout, root, commit, [Path(path) for path in paths] or [root], named)
        except GitFailed:
            raise BadProblem(f"git cannot read the files of {ref}. If the clone is partial, fetch them.") from None


def _change_since(checkout: Checkout, root: Path, commit: str, paths: list[Path], named: list[Path]) -> TreeChange:
    ids = checkout.files_in(commit)
    names = {*checkout.files_that_may_differ(commit), *checkout.list_files(checkout.work_tree, *_NEW_FILES)}
    sources: tuple[dict[str, str], dict[str, str]] = ({}, {})
    sides = Side(), Side()
    unseen = {}
    room = _MOST_DATA_BYTES
    for name in sorted(names):
        path = checkout.work_tree / name
        if not path.is_relative_to(root) or not any(map(path.is_relative_to, paths)):
            continue
        file = path.relative_to(root).as_posix()
        if belongs_to_tests(str(root), file) or not file.isprintable() or _is_kept_by_tool(path, root):
            continue
        if name not in ids and path in named:
            continue
        is_file = path.is_file() and not path.is_symlink()
        if name not in ids and (
            not is_file or (path.suffix != ".py" and path.suffix not in _COMPILED and path.stat().st_size > room)
        ):
            continue  # large new data is left where it is, for both sides
        contents = checkout.content_of(ids[name]) if name in ids else None, path.read_bytes() if is_file else None
        if _are_alike(*contents):
            continue
        size = sum(len(content or b"") for content in contents)
        if path.suffix in _COMPILED:
            unseen[file] = "It is compiled code, which skyd neither builds nor compares."
        elif path.suffix != ".py" and size > room:
            unseen[file] = f"The changed data files hold over {_MOST_DATA_BYTES >> 20} MB, which is too much to copy."
        else:
            room -= 0 if path.suffix == ".py" else size
            for content, texts, side in zip(contents, sources, sides, strict=True):
                _add(file, content, texts, side)
        if len(sources[1]) + len(sides[1].data) > _MOST_CHANGED_FILES:
            raise BadProblem(
                f"Over {_MOST_CHANGED_FILES:,} files have changed. Name the paths to judge, or ignore the rest in git."
            )
    return TreeChange(root, Snapshot(sources[0], sides[0]), Snapshot(sources[1], sides[1]), unseen)


def _is_kept_by_tool(path: Path, root: Path) -> bool:
    return any(is_tool_folder(folder) for folder in path.parents if folder != root and folder.is_relative_to(root))


def _are_alike(old: bytes | None, new: bytes | None) -> bool:
    """Git may have changed the line endings on the way out of the repository."""
    return old is not None and new is not None and (old == new or old == new.replace(b"\r\n", b"\n"))


def _add(file: str, content: bytes | None, sources: dict[str, str], side: Side) -> None:
    if content is None:
        side.absent.append(file)
    elif not file.endswith(".py"):
        side.data[file] = base64.b64encode(content).decode()
    else:
        try:
            sources[file] = decode_source(content)
        except (SyntaxError, UnicodeError) as error:
            raise BadProblem(f"Python cannot read {file}: {error}.") from None


def python_files(root: Path) -> list[str]:
    """The project's own Python files on disk."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            checkout = Checkout.around(root, Path(scratch))
            names = checkout.list_files(root, "--cached", *_NEW_FILES, "--", "*.py")
        except GitFailed:
            names = [path.relative_to(root).as_posix() for path in root.rglob("*.py")]
    folders = {
        folder
        for folder in {os.path.dirname(name) for name in names}
        if not _is_kept_by_tool(root / folder / "_", root)
    }
    return sorted(
        {name for name in names if os.path.dirname(name) in folders and name.isprintable() and (root / name).is_file()}
    )
