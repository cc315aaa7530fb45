"""A program that is a folder: reads the seed, and says what a reply may do to its files."""

import asyncio
import base64
import codecs
import fnmatch
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import Unusable
from skyd_daemon.execution.service import Service
from skyd_daemon.problems.program import blocks
from skyd_daemon.runner.messages.programs import ProgramFile
from skyd_daemon.secrets.scanner_api import ListVisibleFiles
from skyd_protocol import folders
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.specs import AnyProgramSpec, ProgramSpec, SavedAs, SeedFolder

_MOST_BYTES = 10 << 20
_MOST_FILES = 2000
_LONGEST_NAME_BYTES = 200
_MOST_NAMED = 5
_HOW_TO_REPLY = "Start each file with a line such as `# skyd: file main.py`."


async def read_into(spec: AnyProgramSpec, hidden: Sequence[Path], scanner: Service) -> tuple[AnyProgramSpec, list[str]]:
    """Return the spec with its seed's files in it, so that the folder is no longer needed, and any notes."""
    assert spec.seed_folder
    root = Path(spec.seed_folder.path)
    if not (root.is_absolute() and await asyncio.to_thread(root.is_dir)):
        raise InvalidParams(f"The seed {root} must be the absolute path of a folder.")
    names = await scanner.call(ListVisibleFiles(str(root), list(map(str, hidden))))
    notes = await asyncio.to_thread(_notes_on_left_out, root, names, hidden)
    return await asyncio.to_thread(_with_files, spec, spec.seed_folder, names), notes


def _notes_on_left_out(root: Path, names: Sequence[str], hidden: Sequence[Path]) -> list[str]:
    """Name what the program may miss when it runs. Nobody expects a hidden file or a cache to be part of it."""
    taken = {root / path for name in names for path in (Path(name), *Path(name).parents)}
    beside = {path for folder in taken if folder.is_dir() for path in folder.iterdir()} - taken - set(hidden)
    left_out = sorted(str(path.relative_to(root)) for path in beside if not path.name.startswith((".", "__pycache__")))
    if not left_out:
        return []
    named = ", ".join(left_out[:_MOST_NAMED])
    more = " and more" if len(left_out) > _MOST_NAMED else ""
    return [f"Left out of the seed, as ignored or secret: {named}{more}. Data belongs beside the evaluator."]


def _with_files(spec: AnyProgramSpec, folder: SeedFolder, names: list[str]) -> AnyProgramSpec:
    paths = {name: Path(folder.path, name) for name in names if Path(folder.path, name).is_file()}
    if len(paths) > _MOST_FILES or sum(path.stat().st_size for path in paths.values()) > _MOST_BYTES:
        raise BadProblem(
            f"The seed {folder.path} has over {_MOST_FILES:,} files or {_MOST_BYTES >> 20} MB, and is copied for each "
            "evaluation. Keep data beside the evaluator instead."
        )
    contents = {name: path.read_bytes() for name, path in paths.items()}
    texts = {name: text for name, data in contents.items() if (text := _text_of(data)) is not None}
    for pattern in folder.edit:
        if not any(_matches(name, [pattern]) for name in texts):
            raise InvalidParams(f"--edit {pattern} matches no text file in {folder.path}. Patterns are relative to it.")
    editable = {name: text for name, text in texts.items() if _has_blocks(name, text) or _matches(name, folder.edit)}
    editable = editable or texts
    if not editable:
        raise BadProblem(f"The seed {folder.path} has no text file that a model may see.")
    fixed = {name: base64.b64encode(data).decode() for name, data in contents.items() if name not in editable}
    executable = tuple(name for name, path in paths.items() if path.stat().st_mode & 0o100)
    suffixes = Counter(suffix for name in editable if (suffix := os.path.splitext(name)[1])[1:].isalnum())
    forms = {name: form for name in editable if (form := _form_of(contents[name])) != SavedAs()}
    for name, form in forms.items():
        if form.has_crlf:
            editable[name] = editable[name].replace("\r\n", "\n")
    return replace(
        spec,
        seed=folders.joined(editable),
        suffix=max(suffixes, key=suffixes.__getitem__, default=spec.suffix),
        seed_folder=replace(folder, fixed=fixed, executable=executable, saved_as=forms),
    )


def _form_of(data: bytes) -> SavedAs:
    """A file whose line ends are mixed keeps them in the source."""
    text = data.removeprefix(codecs.BOM_UTF8)
    return SavedAs(
        has_bom=text != data,
        has_crlf=text.count(b"\r\n") == text.count(b"\n") > 0,
        lacks_last_break=bool(text) and not text.endswith(b"\n"),
    )


def _text_of(data: bytes) -> str | None:
    """Return None for what cannot be a file in a source."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeError:
        return None
    return None if "\0" in text or folders.HEADING.search(text) else text


def _has_blocks(name: str, text: str) -> bool:
    try:
        return bool(blocks.marked(text))
    except Unusable as error:
        raise BadProblem(f"The seed cannot be used, because of {name}. {error}") from None


def _matches(name: str, patterns: Iterable[str]) -> bool:
    """A `*` also matches slashes, and a folder stands for all that is in it."""
    forms = [form for each in patterns for form in (each, each.replace("**/", ""), f"{each.rstrip('/')}/*")]
    return any(fnmatch.fnmatchcase(name, form.removeprefix("./")) for form in forms)


def fixed_texts(folder: SeedFolder) -> tuple[tuple[str, str], ...]:
    """The path and the text of each text file that cannot change."""
    texts = {name: _text_of(base64.b64decode(data)) for name, data in folder.fixed.items()}
    return tuple((name, text) for name, text in texts.items() if text)


def files_of(program: CandidateCode, spec: ProgramSpec) -> list[ProgramFile]:
    """All that a runner must write for a program, whether or not that is a folder."""
    folder = spec.seed_folder
    if folder is None:
        return [text_file(name, text) for name, text in program.files.items()]
    contents = folders.contents(folder, folders.joined(program.files))
    return [
        ProgramFile(name, base64.b64encode(data).decode(), name in folder.executable) for name, data in contents.items()
    ]


def text_file(path: str, text: str, is_executable: bool = False) -> ProgramFile:
    return ProgramFile(path, base64.b64encode(text.encode()).decode(), is_executable)


def replied(folder: SeedFolder, parent: str, code_blocks: Sequence[str]) -> dict[str, str]:
    """Return the parent's files as a reply would have them. One that it does not name stays. Raises `Unusable`."""
    old = folders.files_in(parent)
    given = {name: text for block in code_blocks for name, text in folders.files_in(block).items()}
    deleted = [name for block in code_blocks for name in folders.deleted_in(block)]
    if not (given or deleted):
        if len(old) != 1:
            raise Unusable(f"The reply names no file. {_HOW_TO_REPLY}")
        given = dict.fromkeys(old, max(code_blocks, key=len))

    files = dict(old)
    for name, text in given.items():
        if name in folder.fixed and (_text_of(base64.b64decode(folder.fixed[name])) or "").strip() == text.strip():
            continue
        if name not in old:
            _require_may_add(name, folder, is_reply=bool(parent))
        if text.rstrip() != old.get(name, "\0").rstrip():  # models put a blank line between two files
            files[name] = text
    for name in dict.fromkeys(deleted):
        if name not in files or blocks.marked(old.get(name, "")):
            raise Unusable(f"{name} may not be deleted.")
        del files[name]
    for name in files:
        if clash := next(
            (each for each in map(str, PurePosixPath(name).parents) if each in files | folder.fixed), None
        ):
            raise Unusable(f"{name} cannot be made, since {clash} is a file.")
    return files


def source_of(files: Mapping[str, str]) -> str:
    """Join a candidate's files. Raises `Unusable` if one would read as several, whose names nobody has checked."""
    for name, text in files.items():
        if folders.HEADING.search(text):
            raise Unusable(f"{name} has a line that starts another file. Put a plain line break before it.")
    return folders.joined(files)


def _require_may_add(name: str, folder: SeedFolder, is_reply: bool) -> None:
    parts = name.split("/")
    is_plain = all(part and part[0] != "." and len(part.encode()) <= _LONGEST_NAME_BYTES for part in parts)
    if not (is_plain and name.isprintable()):
        raise Unusable(f"{name!r} is no plain path within the program's folder.")
    if name in folder.fixed or any(other.startswith(f"{name}/") for other in folder.fixed):
        raise Unusable(f"{name} may not change.")
    if is_reply and folder.edit and not _matches(name, folder.edit):
        raise Unusable(f"{name} may not be added. A new file must match {' or '.join(folder.edit)}.")
