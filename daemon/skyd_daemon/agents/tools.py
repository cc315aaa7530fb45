"""The tools with which a model may list, read and search a project, and what they never show it."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from skyd_daemon.agents.calls import ToolCall
from skyd_protocol.errors import InvalidParams
from skyd_protocol.secrets import masked

_MOST_CALLS = 8
_MOST_FILES = 5000
_LARGEST_FILE_BYTES = 1 << 20
_LONGEST_RESULT = 8000
_LONGEST_LINE = 400
_PRIVATE_NAME = re.compile(
    r"\..*|.*\.(env|pem|key|p12|pfx)(\W.*)?|id_(rsa|dsa|ecdsa|ed25519).*"
    r"|(secrets?|credentials?)(\.(json|ya?ml|toml|ini|txt))?|.*h[eo]ld[-_ ]?out.*",
    re.IGNORECASE | re.DOTALL,
)
_NOT_THE_PROJECTS = ("node_modules", "__pycache__", "site-packages")


class ListFiles(Struct):
    """List the project's files, or those under one of its folders."""

    path: str = "."


class ReadFile(Struct):
    """Read a file of the project, from a line on."""

    path: str
    start_line: Annotated[int, Meta(ge=1)] = 1


class Search(Struct):
    """Find the lines of the project's files that hold this text, in upper or lower case. It is no pattern."""

    text: Annotated[str, Meta(min_length=1)]
    path: str = "."


_TOOLS: dict[str, type[ListFiles | ReadFile | Search]] = {
    "list_files": ListFiles,
    "read_file": ReadFile,
    "search": Search,
}


def _described(name: str, kind: type) -> dict[str, Any]:
    schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
    return {
        "type": "function",
        "function": {"name": name, "description": schema.pop("description"), "parameters": schema},
    }


DESCRIPTIONS = tuple(_described(name, kind) for name, kind in _TOOLS.items())


@dataclass(frozen=True)
class Tools:
    """Names that begin with a dot, or that speak of keys or holdouts, are always hidden. Every method blocks."""

    root: Path
    hidden: tuple[Path, ...]
    secrets: Mapping[str, str]

    def check(self) -> None:
        if not (self.root.is_absolute() and os.path.isdir(self.root)):
            raise InvalidParams(f"The model cannot look at {self.root}: give the absolute path of a folder.")

    def hiding(self, paths: Iterable[Path]) -> "Tools":
        return replace(self, hidden=(*self.hidden, *paths))

    def use(self, calls: Sequence[ToolCall]) -> list[str]:
        """What each call finds, or else what is wrong with it."""
        real = Tools(self.root.resolve(), tuple(each.resolve() for each in self.hidden), self.secrets)
        refusals = [f"At most {_MOST_CALLS} calls are answered at a time."] * (len(calls) - _MOST_CALLS)
        return [*map(real._answer, calls[:_MOST_CALLS]), *refusals]

    def _answer(self, call: ToolCall) -> str:
        if call.name not in _TOOLS:
            return f"There is no such tool. The tools are: {', '.join(_TOOLS)}."
        try:
            asked: Any = msgspec.json.decode(call.arguments or "{}", type=_TOOLS[call.name], strict=False)
            path = Path(os.path.normpath(self.root / asked.path))
            if not (self._shows(path) and path.exists()):
                return "The project has nothing there that you may see. Paths start from its root."
            return _page(self._lines(asked, path)) or "Nothing was found."
        except (msgspec.DecodeError, ValueError, RuntimeError) as error:
            return f"The arguments will not do: {error}."
        except OSError as error:
            return f"That cannot be read: {error.strerror}."

    def _lines(self, asked: ListFiles | ReadFile | Search, path: Path) -> Iterator[str]:
        if isinstance(asked, Search):
            wanted = asked.text.casefold()
            for file in self._files(path):
                hits = ((number, line) for number, line in self._numbered(file) if wanted in line.casefold())
                yield from (f"{self._name(file)}:{number}: {line.strip()}" for number, line in hits)
        elif isinstance(asked, ListFiles) or path.is_dir():
            yield from map(self._name, self._files(path))
        elif numbered := self._numbered(path):
            yield from (f"{number}: {line}" for number, line in numbered[asked.start_line - 1 :])
        else:
            yield "It is empty, too large, or not text."

    def _files(self, path: Path) -> Iterator[Path]:
        return itertools.islice(self._walk(path), _MOST_FILES) if path.is_dir() else iter([path])

    def _walk(self, top: Path) -> Iterator[Path]:
        for folder, folders, files in os.walk(top):
            ours = (each for each in folders if each not in _NOT_THE_PROJECTS and self._shows(Path(folder, each)))
            folders[:] = sorted(each for each in ours if not os.path.exists(Path(folder, each, "pyvenv.cfg")))
            yield from filter(self._shows, (Path(folder, each) for each in sorted(files)))

    def _shows(self, path: Path) -> bool:
        """Both by the name that it is given, and by where any links on the way lead."""
        return all(
            each.is_relative_to(self.root)
            and not any(map(_PRIVATE_NAME.fullmatch, each.relative_to(self.root).parts))
            and not any(map(each.is_relative_to, self.hidden))
            and not any(_holds_results(folder) for folder in (each, *each.parents) if self.root in folder.parents)
            for each in (path, Path(os.path.realpath(path)))
        )

    def _numbered(self, file: Path) -> list[tuple[int, str]]:
        if not (file.is_file() and os.access(file, os.R_OK)) or file.stat().st_size > _LARGEST_FILE_BYTES:
            return []
        text = file.read_text("utf-8-sig", "replace")
        return (
            [] if "\0" in text or not text else list(enumerate(masked(text, self.secrets).rstrip("\n").split("\n"), 1))
        )

    def _name(self, file: Path) -> str:
        return masked(str(file.relative_to(self.root)), self.secrets)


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
