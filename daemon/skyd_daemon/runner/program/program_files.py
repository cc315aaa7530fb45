"""Writes a program's files into a folder."""

import base64
from collections.abc import Iterable
from pathlib import Path

from ..messages.programs import ProgramFile


def write_files(folder: str, files: Iterable[ProgramFile]) -> None:
    """The mode is given as a file is made, since the sandbox may refuse to change it."""
    for file in files:
        path = Path(folder, file.path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o777 if file.is_executable else 0o666)
        path.write_bytes(base64.b64decode(file.data))
