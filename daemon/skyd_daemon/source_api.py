"""What the daemon asks of `source/`, which runs in the worker, and the records that come back."""

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest


class FunctionLocation(Struct, frozen=True):
    """A function in a file's text: its qualified name, and which of the definitions with that name."""

    text: str
    name: str
    occurrence: int


class Rewrite(Struct, frozen=True):
    """A function with the imports and helpers that it adds; a method stands inside its class."""

    source: str
    fingerprint: str
    notes: tuple[str, ...] = ()


class FunctionInfo(Struct, frozen=True):
    """What reading a file tells of a function.

    `line` is set when the file defines the name more than once. `context` is the code in the file that the
    function uses, and `uses` the dotted names that it reads. `taken` holds the module's names that are not imports.
    """

    name: str
    occurrence: int
    line: int | None
    original: Rewrite
    context: str
    uses: tuple[str, ...]
    taken: tuple[str, ...]
    doctests: tuple[str, ...]
    relative_imports: bool
    sample_call: str


class Inspect(ServiceRequest[FunctionInfo], frozen=True):
    file: str
    text: str
    name: str | None
    line: int | None


class Extract(ServiceRequest[Rewrite], frozen=True):
    """Take the function out of code from anywhere. With `any_name`, its author may have renamed it.

    With `whole`, nothing is left out or put right, and code that cannot be taken so is `Refused`.
    """

    place: FunctionLocation
    code: str
    any_name: bool
    whole: bool = False


class Splice(ServiceRequest[str], frozen=True):
    """The file's text with the rewrite in the function's place."""

    place: FunctionLocation
    source: str


class Relocation(Struct, frozen=True):
    occurrence: int
    line: int
    context_changed: bool


class Relocate(ServiceRequest[Relocation], frozen=True):
    """Find the unedited function in the file's new `text`, to put `source` in its place."""

    file: str
    place: FunctionLocation
    text: str
    source: str
