"""Answers a model's tool calls, and decides what of the project it never sees. It runs in the scanner."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from skyd_daemon.agents.gateway_api import ToolCall
from skyd_daemon.agents.tools import TOOLS, ListFiles, Look, ReadFile, SearchFiles
from skyd_daemon.scanner import detect, find_secrets, git_files
from skyd_daemon.secrets import files
from skyd_daemon.secrets.masking import Mask
from skyd_daemon.secrets.scanner_api import File

_MOST_CALLS = 8
_MOST_FILES = 5000
_LARGEST_FILE_BYTES = 1 << 20
_LONGEST_RESULT = 8000
_LONGEST_LINE = 400
_SAMPLED_CHARACTERS = 16_000
_DOTTED_OR_HOLDOUT = re.compile(r"\..*|.*h[eo]ld[-_ ]?out.*", re.IGNORECASE | re.DOTALL)
# Terraform's state holds every password that it has made, under names such as `result`.
_TERRAFORM_STATE = re.compile(r'"terraform_version"\s*:')
_NOTHING = "The project has nothing there that you may see. Paths start from its root."
_LEFT_OUT = "[This line is left out, as it may hold a secret.]"


def look(call: Look) -> list[str]:
    try:
        view = _View(call)
    except git_files.GitFailed:
        return ["The project cannot be shown, since git cannot say which of its files to hide."] * len(call.calls)
    refusals = [f"At most {_MOST_CALLS} calls are answered at a time."] * (len(call.calls) - _MOST_CALLS)
    return [*map(view.answer, call.calls[:_MOST_CALLS]), *refusals]


class _View:
    """The project as a model may see it.

    Settings and data that hold a secret are hidden whole, as what stands beside one is likely to be another. Code is
    what the model has come for, so it is shown without its secrets.
    """

    def __init__(self, call: Look) -> None:
        self._root = Path(call.root).resolve()
        self._hidden = [Path(each).resolve() for each in call.hidden]
        self._mask = Mask(call.secrets)
        self._unignored = git_files.unignored(self._root)
        self._folders = {self._root, *(folder for each in self._unignored for folder in each.parents)}

    def answer(self, call: ToolCall) -> str:
        if call.name not in TOOLS:
            return f"There is no such tool. The tools are: {', '.join(TOOLS)}."
        try:
            asked: Any = msgspec.json.decode(call.arguments or "{}", type=TOOLS[call.name], strict=False)
            path = Path(os.path.normpath(self._root / asked.path))
            if not (self._shows(path) and path.exists()) or self._is_secret(path):
                return _NOTHING
            return _page(self._lines(asked, path)) or "Nothing was found."
        except (msgspec.DecodeError, ValueError, RuntimeError) as error:
            return f"The arguments will not do: {error}."
        except OSError as error:
            return f"That cannot be read: {error.strerror}."

    def _lines(self, asked: ListFiles | ReadFile | SearchFiles, path: Path) -> Iterator[str]:
        if isinstance(asked, SearchFiles):
            for file in self._files(path):
                yield from self._hits(file, asked.text.casefold())
        elif isinstance(asked, ListFiles) or path.is_dir():
            yield from (self._name(each) for each in self._files(path) if not self._is_secret(each))
        elif lines := _numbered(path):
            mask = self._mask_for(path)
            yield from (f"{number}: {_shown(line, path, mask)}" for number, line in lines[asked.start_line - 1 :])
        else:
            yield "It is empty, too large, or not text."

    def _hits(self, file: Path, wanted: str) -> Iterator[str]:
        """A hit must be in what is shown, or a secret could be found out a letter at a time."""
        lines = [(number, line) for number, line in _numbered(file) if wanted in line.casefold()]
        if not lines or self._is_secret(file):
            return
        mask = self._mask_for(file)
        for number, line in lines:
            shown = _shown(line, file, mask)
            if shown != _LEFT_OUT and wanted in shown.casefold():
                yield f"{self._name(file)}:{number}: {shown.strip()}"

    def _files(self, path: Path) -> Iterator[Path]:
        return itertools.islice(self._walk(path), _MOST_FILES) if path.is_dir() else iter([path])

    def _walk(self, top: Path) -> Iterator[Path]:
        for folder, folders, names in os.walk(top):
            inner = (Path(folder, each) for each in sorted(folders))
            folders[:] = [each.name for each in inner if self._shows(each) and files.is_the_projects(each)]
            yield from filter(self._shows, (Path(folder, each) for each in sorted(names)))

    def _shows(self, path: Path) -> bool:
        """Both by the name that it is given, and by where any links on the way lead."""
        return all(
            each.is_relative_to(self._root)
            and (each in self._folders or not self._unignored.isdisjoint((each, *each.parents)))
            and not any(map(_DOTTED_OR_HOLDOUT.fullmatch, each.relative_to(self._root).parts))
            and not any(map(each.is_relative_to, self._hidden))
            and not any(_holds_results(folder) for folder in (each, *each.parents) if self._root in folder.parents)
            for each in (path, Path(os.path.realpath(path)))
        )

    def _is_secret(self, path: Path) -> bool:
        """Only the start of a long file is looked at here. Each line is looked at when it is shown."""
        real = Path(os.path.realpath(path))
        name = str(real.relative_to(self._root))
        if real.is_dir() or files.is_code(name):
            return False
        if find_secrets.is_for_secrets(name):
            return True
        start = files.read(real, _LARGEST_FILE_BYTES)[:_SAMPLED_CHARACTERS]
        if _TERRAFORM_STATE.search(start) or find_secrets.secrets_in(File(name, start)):
            return True
        return any(detect.holds_secret(name, line) for line in start.split("\n"))

    def _mask_for(self, file: Path) -> Mask:
        own = find_secrets.secrets_in(File(os.path.basename(file.resolve()), files.read(file, _LARGEST_FILE_BYTES)))
        return self._mask if set(own) <= set(self._mask.secrets) else Mask([*self._mask.secrets, *own])

    def _name(self, file: Path) -> str:
        name = self._mask.text(str(file.relative_to(self._root)).encode("utf-8", "replace").decode())
        for token in list(detect.tokens_in(name)):
            name = name.replace(token, "<secret>")
        return name


def _numbered(file: Path) -> list[tuple[int, str]]:
    text = files.read(file, _LARGEST_FILE_BYTES)
    return list(enumerate(text.rstrip("\n").split("\n"), 1)) if text else []


def _shown(line: str, file: Path, mask: Mask) -> str:
    masked = mask.text(line)
    return _LEFT_OUT if detect.holds_secret(file.name, masked) else masked


def _holds_results(folder: Path) -> bool:
    """An earlier search's would tell of its holdout scores."""
    return os.path.isfile(folder / "results.json") and os.path.isfile(folder / "events.jsonl")


def _page(lines: Iterable[str]) -> str:
    page = ""
    for line in lines:
        if len(page) > _LONGEST_RESULT:
            return f"{page}[There is more. Ask for a later line, or for less.]"
        page += f"{line[:_LONGEST_LINE]}\n"
    return page
