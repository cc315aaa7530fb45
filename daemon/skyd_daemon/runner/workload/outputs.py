"""Reads what a command has printed, and what it has written in the project's copy, as text that can be compared."""

import contextlib
import hashlib
import json
import os
import re
from pathlib import Path

from ..effects.files import is_incidental, tree_of_content
from ..effects.timestamps import without_now
from ..function.copy_folder import Signatures, folder_around, signatures_in
from ..function.project_copy import ProjectCopy
from ..messages.loading import LoadFunction
from ..messages.workloads import FILE_NAMES, STANDARD_ERROR, STANDARD_OUTPUT, Output
from ..sqlite_files import HEADER
from ..tool_folders import is_tool_state
from ..values import databases
from ..values.trees import Writer

_MOST_CHARACTERS = 32 << 20
_LARGEST_READ_FILE = 64 << 20
_CHUNK_BYTES = 1 << 20
# What a terminal would no longer show, such as the earlier states of a progress bar.
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)
_LINE_NUMBER = re.compile(r'(?<=\.py:)\d+|(?<=\.py", line )\d+')


class Outputs:
    """Make it before the command runs."""

    def __init__(self, project: LoadFunction, copy: ProjectCopy) -> None:
        self._project = project
        self._copy = copy
        self._before = signatures_in(project)
        self._room = _MOST_CHARACTERS

    def read(self, stdout: Path, stderr: Path) -> list[Output]:
        """A change moves lines, so their numbers are left out of warnings and tracebacks."""
        outputs = [self._printed(STANDARD_OUTPUT, stdout), self._printed(STANDARD_ERROR, stderr)]
        after = signatures_in(self._project)
        written = self._names_among({path: now for path, now in after.items() if self._before.get(path) != now})
        removed = self._names_among({path: old for path, old in self._before.items() if path not in after})
        outputs.append(self._as_output(FILE_NAMES, "\n".join([*written, *(f"{name} (removed)" for name in removed)])))
        paths = {name: self._copy.path / name for name in written}
        return outputs + [self._as_output(name, self._text_of(path)) for name, path in paths.items() if path.is_file()]

    def _names_among(self, signatures: Signatures) -> list[str]:
        paths = [Path(path) for path in signatures if Path(path).is_relative_to(self._copy.path)]
        names = [path.relative_to(self._copy.path) for path in paths if not is_incidental(path.name, str(path))]
        return sorted(str(name) for name in names if not any(map(is_tool_state, name.parts)))

    def _printed(self, name: str, path: Path) -> Output:
        return self._as_output(name, _LINE_NUMBER.sub("0", _OVERWRITTEN.sub("", self._text_of(path))))

    def _text_of(self, path: Path) -> str:
        if path.stat().st_size > _LARGEST_READ_FILE:
            return _digest_of(path)
        content = path.read_bytes()
        if content.startswith(HEADER):
            with contextlib.suppress(Exception):  # it only begins like a database
                tables = databases.committed(str(path), folder_around(self._project))
                return json.dumps(Writer(0).tree(tables), indent=0)
        try:
            return content.decode()
        except UnicodeDecodeError:
            if path.is_relative_to(self._copy.path):
                return json.dumps(tree_of_content(content), indent=0)
            return content.decode(errors="backslashreplace")

    def _as_output(self, name: str, text: str) -> Output:
        text = self._copy.with_real_paths(text).replace(folder_around(self._project), "")
        blanked = without_now(text)
        had_current_time = blanked != text
        if len(blanked) > self._room:
            blanked = f"SHA-256 {hashlib.sha256(blanked.encode(errors='replace')).hexdigest()}"
        self._room -= len(blanked)
        return Output(os.fsencode(name).decode(errors="backslashreplace"), blanked, had_current_time)


def _digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return f"SHA-256 {digest.hexdigest()}"
