"""The requests with which the daemon has the worker process read and edit Python source, and their replies."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_protocol.rewrites import Section


class FunctionLocation(Struct, frozen=True):
    """A function in the text of a file."""

    text: str
    name: str
    """Its qualified name, such as `Cart.total`."""
    occurrence: int
    """Which of the definitions with that name it is, counting from 0."""


class Rewrite(Struct, frozen=True):
    """A version of a function, as source that stands alone."""

    source: str
    """The imports and helpers that it adds, and then the function. A method is inside a bare `class` statement."""
    fingerprint: str
    """A hash that ignores comments and spacing."""
    notes: tuple[str, ...] = ()
    """What was left out or corrected when it was extracted."""
    is_part_of_more: bool = False
    """For code that was to be taken `whole`: whether it changes more than a rewrite of the function's body can."""


class FunctionInfo(Struct, frozen=True):
    """What can be learned about a function by reading its file."""

    name: str
    occurrence: int
    line: int | None
    """Its first line, if the file defines the name more than once."""
    original: Rewrite
    context: str
    """The other code in the file that it uses."""
    uses: tuple[str, ...]
    """The global names that it reads, and every `name.attribute` in it."""
    taken: tuple[str, ...]
    """The names that its module defines, apart from imports."""
    doctests: tuple[str, ...]
    relative_imports: bool
    sample_call: str
    """A guess at how it is called, for the user to correct."""


class Inspect(ServiceRequest[FunctionInfo], frozen=True):
    """Describe the function around `line`, or else the one called `name`. `file` names the text in errors."""

    file: str
    text: str
    name: str | None
    line: int | None


class Extract(ServiceRequest[Rewrite], frozen=True):
    """Take the rewrite of the function at `place` out of `code`, which a model or a person wrote."""

    place: FunctionLocation
    code: str
    any_name: bool
    """Whether its author may have renamed the function."""
    whole: bool = False
    """Whether none of the code may be left out or corrected."""
    editable: tuple[str, ...] = ()
    """The names whose new definitions are taken care of elsewhere."""


class Splice(ServiceRequest[str], frozen=True):
    """Return the file's text with the rewrite `source` in the function's place."""

    place: FunctionLocation
    source: str


class EditableFile(Struct, frozen=True):
    file: str
    text: str
    names: tuple[str, ...]
    """The qualified names of the definitions that a reply may change."""


class DiffDefinitions(ServiceRequest[Section | None], frozen=True):
    """Return the section that has what is new or different in a file. What has been removed is not in it."""

    file: str
    before: str
    after: str
    function: str = ""
    """The name of a function that is left out, since its rewrite is extracted by itself."""
    is_alone: bool = False
    """Whether no other file changes. There is then no section if the file only gains what that rewrite can bring."""


class FindSections(ServiceRequest[list[Section]], frozen=True):
    """Find the definitions that a reply changes, and what those need of it. The function's own file comes first."""

    files: tuple[EditableFile, ...]
    blocks: tuple[str, ...]
    inherited: tuple[Section, ...]
    """Those of the reply's parent, which stand where the reply says nothing."""


class ApplySection(ServiceRequest[str], frozen=True):
    """Return a file's text with a section's definitions. Raises `Refused` if it no longer has those that it quotes."""

    text: str
    section: Section


class Merge(ServiceRequest[str], frozen=True):
    """Return a file's text as a user's `code` would have it: that is either the whole file, or some definitions."""

    place: FunctionLocation
    code: str


class Relocation(Struct, frozen=True):
    """Where a function is in a file that has changed."""

    occurrence: int
    line: int
    context_changed: bool
    """Whether the code that it or its rewrite uses has changed, or the number of definitions of its name."""


class Relocate(ServiceRequest[Relocation], frozen=True):
    """Find the function from `place` in the file's new `text`, so that the rewrite `source` can replace it.

    It raises `Refused` if the function has been edited or removed.
    """

    file: str
    place: FunctionLocation
    text: str
    source: str


class CodeAround(ServiceRequest[str], frozen=True):
    """Return the functions at these lines of a file, and the code there that they use. It is empty if that fails."""

    text: str
    lines: tuple[int, ...]
