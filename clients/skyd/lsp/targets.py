"""Reads the one argument that every command takes, and works out which function, search and candidate it means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from skyd.lsp.buffers import Buffer
from skyd.lsp.snapshot import FasterCandidate, SearchSnapshot
from skyd.lsp.workspace import Workspace
from skyd_protocol.errors import InvalidParams, NotFound, Refused
from skyd_protocol.outline import Function


class Argument(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """A command's argument, as the editor sends it."""

    uri: str
    line: int | None = None
    """Counts from 0."""
    name: str | None = None
    """The name of a function."""
    ref: str | None = None
    candidate_id: str | None = None
    calls: tuple[str, ...] = ()
    ghost: str | None = None
    """Ghost text that the editor has just put into the buffer."""
    ask: bool = False
    """Whether to ask the user for an example call before a search starts."""
    profiled: bool = False
    """Whether the search is to take its calls from the command that was profiled."""


@dataclass(frozen=True)
class Target:
    """What a command acts on. `search` and `candidate` raise an error for the user if there is none."""

    buffer: Buffer
    argument: Argument

    @classmethod
    def read(cls, workspace: Workspace, arguments: Sequence[object]) -> Self:
        try:
            (argument,) = msgspec.convert(arguments, tuple[Argument])
        except msgspec.ValidationError as error:
            raise InvalidParams(f'A skyd command takes one object, such as {{"uri", "line"}}: {error}.') from error
        buffer = workspace.get(argument.uri)
        if not buffer:
            raise NotFound(f"{argument.uri} is not open. Open it as a Python file first.")
        return cls(buffer, argument)

    @property
    def function(self) -> Function | None:
        """The function that is named, or else the one at the cursor."""
        return self.buffer.text.outline.pick(self.argument.name, self.argument.line)

    @property
    def search(self) -> SearchSnapshot:
        """The search that is named, or the one on the function at the cursor, or else the only one in the buffer."""
        ref = self.argument.ref
        if ref:
            search = self.buffer.searches().get(ref)
            if not search:
                raise NotFound(f"{ref} has been removed, or a later search has taken its place. See `skyd list`.")
            return search

        anchors = self.buffer.anchors()
        function = self.function
        if function:
            anchors = [anchor for anchor in anchors if anchor.function == function]
            if not anchors:
                raise NotFound(f"There is no search on {function.name}. Evolve it first.")
        if not anchors:
            raise NotFound("There is no search in this file. Put the cursor in a function and evolve it.")
        if len(anchors) > 1:
            names = ", ".join(anchor.function.name for anchor in anchors)
            raise NotFound(f"Put the cursor in one of {names} first.")
        return anchors[0].search

    @property
    def candidate(self) -> FasterCandidate:
        """The candidate that is named, or else the one that the user is looking at."""
        search = self.search
        if search.withdrawal:
            raise Refused(search.withdrawal.reason)
        shown = self.buffer.shown_candidate(search)
        if not shown:
            so_far = " yet" if search.running else ""
            raise NotFound(f"Nothing faster has been found for {search.function_name}{so_far}.")

        candidate_id = self.argument.candidate_id
        if not candidate_id:
            return shown
        named = search.candidate(candidate_id)
        if not named:
            faster_ids = ", ".join(candidate.id for candidate in search.ranked)
            raise NotFound(f"{candidate_id} is not a faster candidate. These are: {faster_ids}.")
        return named
