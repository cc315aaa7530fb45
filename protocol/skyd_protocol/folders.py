"""The source of a program that is a folder: one text, in which a heading starts each file that may change.

    # skyd: file solver/moves.py
    STEP = 0.1
    # skyd: file main.py
    ...

So algorithms, the tuner and viewers treat it as any other source. The other files are in the problem's `SeedFolder`.
"""

import base64
import errno
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from skyd_protocol.specs import SavedAs, SeedFolder

HEADING = re.compile(r"^# skyd: (file|delete) (\S.*?)[ \t\r]*(?:\n|\Z)", re.MULTILINE)


def joined(files: Mapping[str, str | None]) -> str:
    """A file that is None gets the line with which a reply deletes it. Every file ends with a line break."""
    parts = []
    for path, text in sorted(files.items()):
        if text is None:
            parts.append(f"# skyd: delete {path}\n")
        else:
            parts.append(f"# skyd: file {path}\n{text}" + ("\n" if text and not text.endswith("\n") else ""))
    return "".join(parts)


def files_in(source: str) -> dict[str, str]:
    _, *parts = HEADING.split(source)
    return {path: text for verb, path, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True) if verb == "file"}


def deleted_in(reply: str) -> list[str]:
    return [path for verb, path in HEADING.findall(reply) if verb == "delete"]


def contents(folder: SeedFolder, source: str) -> dict[str, bytes]:
    """Return every file of the program."""
    fixed = {path: base64.b64decode(data) for path, data in folder.fixed.items()}
    return fixed | {
        path: _as_saved(text, folder.saved_as.get(path, SavedAs())) for path, text in files_in(source).items()
    }


def _as_saved(text: str, form: SavedAs) -> bytes:
    if form.has_crlf:
        text = text.replace("\r\n", "\n")
    if form.lacks_last_break:
        text = text.removesuffix("\n")
    if form.has_crlf:
        text = text.replace("\n", "\r\n")
    return text.encode("utf-8-sig" if form.has_bom else "utf-8")


def path_in(folder: Path, name: str) -> Path:
    """Raises `OSError` if the name, or a link on the way, leads out of the folder."""
    path = folder / name
    if not path.resolve().is_relative_to(folder.resolve()):
        raise OSError(errno.EINVAL, f"{name} leads out of the folder")
    return path


def write(folder: Path, files: Mapping[str, bytes], executable: Collection[str]) -> None:
    for name, data in files.items():
        path = path_in(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o777 if name in executable else 0o666)
        path.write_bytes(data)
