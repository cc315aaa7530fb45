"""The one argument of every command, and what it points at."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import msgspec

from skyd.lsp.buffers import Buffer
from skyd.lsp.sync import FasterCandidate, SearchSnapshot
from skyd.lsp.workspace import Workspace
from skyd_protocol.errors import InvalidParams, NotFound, Refused
from skyd_protocol.outline import Function


class Argument(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    """`line` counts from 0. `ghost` is ghost text that the editor has just put into the buffer.

    With `ask`, the user is asked for an example call before a search starts.
    """

    uri: str
    line: int | None = None
    name: str | None = None
    ref: str | None = None
    candidate_id: str | None = None
    calls: tuple[str, ...] = ()
    ghost: str | None = None
    ask: bool = False


@dataclass(frozen=True)
class Target:
    buffer: Buffer
    given: Argument

    @classmethod
    def read(cls, workspace: Workspace, arguments: Sequence[object]) -> Self:
        try:
            (given,) = msgspec.convert(arguments, tuple[Argument])
        except msgspec.ValidationError as error:
            raise InvalidParams(f'A skyd command takes one object, such as {{"uri", "line"}}: {error}.') from error
        if not (buffer := workspace.get(given.uri)):
            raise NotFound(f"{given.uri} is not open. Open it as a Python file first.")
        return cls(buffer, given)

    @property
    def function(self) -> Function | None:
        return self.buffer.text.outline.pick(self.given.name, self.given.line)

    @property
    def found(self) -> SearchSnapshot:
        """The search that is named, or the one on the function at the cursor, or else the only one in the buffer."""
        if self.given.ref:
            if found := self.buffer.searches().get(self.given.ref):
                return found
            raise NotFound(
                f"{self.given.ref} has been removed, or a later search has taken its place. See `skyd list`."
            )
        marks, function = self.buffer.marks(), self.function
        if function and not (marks := [each for each in marks if each.function == function]):
            raise NotFound(f"There is no search on {function.name}. Evolve it first.")
        if not marks:
            raise NotFound("There is no search in this file. Put the cursor in a function and evolve it.")
        if len(marks) > 1:
            raise NotFound(f"Put the cursor in one of {', '.join(each.function.name for each in marks)} first.")
        return marks[0].found

    @property
    def rewrite(self) -> FasterCandidate:
        found, name = self.found, self.given.candidate_id
        if found.withdrawal:
            raise Refused(found.withdrawal.reason)
        if not (shown := self.buffer.shown(found)):
            so_far = " yet" if found.running else ""
            raise NotFound(f"Nothing faster has been found for {found.summary.problem.name}{so_far}.")
        if name and not (shown := next((each for each in found.rewrites if each.id == name), None)):
            raise NotFound(f"{name} is not a faster candidate. These are: {', '.join(e.id for e in found.ranked)}.")
        return shown
