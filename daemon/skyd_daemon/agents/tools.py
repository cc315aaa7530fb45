"""The tools with which a model may list, read and search a project. The scanner answers them, in `looking`."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from skyd_daemon.agents.gateway_api import ToolCall
from skyd_daemon.execution.service import Service, ServiceRequest
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_daemon.secrets.scanner_api import Secret
from skyd_protocol.errors import InvalidParams


class ListFiles(Struct):
    """List the project's files, or those under one of its folders."""

    path: str = "."


class ReadFile(Struct):
    """Read a file of the project, from a line on."""

    path: str
    start_line: Annotated[int, Meta(ge=1)] = 1


class SearchFiles(Struct):
    """Find the lines of the project's files that hold this text, in upper or lower case. It is no pattern."""

    text: Annotated[str, Meta(min_length=1)]
    path: str = "."


TOOLS: dict[str, type[ListFiles | ReadFile | SearchFiles]] = {
    "list_files": ListFiles,
    "read_file": ReadFile,
    "search": SearchFiles,
}


def _described(name: str, kind: type) -> dict[str, Any]:
    schema = msgspec.json.schema(kind)["$defs"][kind.__name__]
    return {
        "type": "function",
        "function": {"name": name, "description": schema.pop("description"), "parameters": schema},
    }


DESCRIPTIONS = tuple(_described(name, kind) for name, kind in TOOLS.items())


class Look(ServiceRequest[list[str]], frozen=True):
    """What each call finds under `root`, or else what is wrong with it."""

    root: str
    hidden: list[str]
    secrets: tuple[Secret, ...]
    calls: list[ToolCall]


@dataclass(frozen=True)
class Tools:
    root: Path
    hidden: tuple[Path, ...]
    secrets: ProjectSecrets
    scanner: Service

    def check(self) -> None:
        """It blocks."""
        if not (self.root.is_absolute() and os.path.isdir(self.root)):
            raise InvalidParams(f"The model cannot look at {self.root}: give the absolute path of a folder.")
        if not shutil.which("git"):
            raise InvalidParams("Agentic mode asks git which files to hide, and there is no git. Install it.")

    def hiding(self, paths: Iterable[Path]) -> "Tools":
        return replace(self, hidden=(*self.hidden, *paths))

    async def use(self, calls: Sequence[ToolCall]) -> list[str]:
        mask = await self.secrets.mask()
        return await self.scanner.call(Look(str(self.root), list(map(str, self.hidden)), mask.secrets, list(calls)))
