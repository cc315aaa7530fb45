"""The tools with which a model may list, read and search a project. `scanner/project_files.py` answers their calls.

Each tool is a record of its arguments, whose docstring is sent to the model as the tool's description.
"""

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


def _describe(name: str, tool: type) -> dict[str, Any]:
    """Return a tool's definition in the format of OpenAI's API."""
    schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
    description = schema.pop("description")
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


DESCRIPTIONS = tuple(_describe(name, tool) for name, tool in TOOLS.items())


class RunTools(ServiceRequest[list[str]], frozen=True):
    """Return an answer for each tool call: what it finds in the project at `root`, or what is wrong with it."""

    root: str
    hidden: list[str]
    secrets: tuple[Secret, ...]
    calls: list[ToolCall]


@dataclass(frozen=True)
class Tools:
    """The tools for one project. They show nothing under the `hidden` paths."""

    root: Path
    hidden: tuple[Path, ...]
    secrets: ProjectSecrets
    scanner: Service

    def check(self) -> None:
        """Raise `InvalidParams` if the tools cannot work. It reads the disk, so call it in a thread."""
        if not (self.root.is_absolute() and os.path.isdir(self.root)):
            raise InvalidParams(f"The model cannot look at {self.root}: give the absolute path of a folder.")
        if not shutil.which("git"):
            raise InvalidParams("Agentic mode asks git which files to hide, and there is no git. Install it.")

    def hiding(self, paths: Iterable[Path]) -> "Tools":
        """Return a copy that also hides these paths."""
        return replace(self, hidden=(*self.hidden, *paths))

    async def use(self, calls: Sequence[ToolCall]) -> list[str]:
        """Return the answer to each of a model's calls."""
        mask = await self.secrets.mask()
        hidden = [str(path) for path in self.hidden]
        return await self.scanner.call(RunTools(str(self.root), hidden, mask.secrets, list(calls)))
