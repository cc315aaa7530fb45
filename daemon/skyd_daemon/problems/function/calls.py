"""What the daemon asks of the worker about a function, and the records that come back."""

from enum import StrEnum

from msgspec import Struct

from skyd_daemon.execution.service import Call
from skyd_protocol.verdicts import Counterexample


class Place(Struct, frozen=True):
    """A function in a file's text: its qualified name, and which of the definitions with that name."""

    text: str
    name: str
    occurrence: int


class Rewrite(Struct, frozen=True):
    """A function with the imports and helpers that it adds; a method stands inside its class."""

    source: str
    fingerprint: str
    notes: tuple[str, ...] = ()


class Outline(Struct, frozen=True):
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


class Inspect(Call[Outline], frozen=True):
    file: str
    text: str
    name: str | None
    line: int | None


class Extract(Call[Rewrite], frozen=True):
    """Take the function out of code from anywhere. With `any_name`, its author may have renamed it."""

    place: Place
    code: str
    any_name: bool


class Splice(Call[str], frozen=True):
    """The file's text with the rewrite in the function's place."""

    place: Place
    source: str


class Relocation(Struct, frozen=True):
    occurrence: int
    line: int
    context_changed: bool


class Relocate(Call[Relocation], frozen=True):
    """Find the unedited function in the file's new `text`, to put `source` in its place."""

    file: str
    place: Place
    text: str
    source: str


class Origin(StrEnum):
    CALL = "--call"
    DOCTEST = "doctests"
    VARIATION = "variations of the examples"
    ANNOTATION = "type annotations"
    TIMING = "the timed calls"


class Input(Struct, frozen=True):
    """The arguments of one call, as a recipe (see `runner.recipes`)."""

    recipe: str
    origin: Origin

    @property
    def is_example(self) -> bool:
        return self.origin in (Origin.CALL, Origin.DOCTEST)


class Domain(Struct, frozen=True):
    """All that is known of a function's inputs. `parameters` is the runner's description, as JSON."""

    name: str
    parameters: str
    examples: tuple[Input, ...]


class Growth(StrEnum):
    """What a larger size makes larger."""

    SQUARES = "squares"
    LENGTHS = "lengths"
    NUMBERS = "numbers"
    BOTH = "both"


class Plan(Struct, frozen=True):
    """`lacking` names the parameters that nothing gives values for. `finite` means that a draw has them all."""

    lacking: tuple[str, ...]
    growths: tuple[Growth, ...]
    finite: bool


class PlanInputs(Call[Plan], frozen=True):
    domain: Domain


class Draw(Call[list[Input]], frozen=True):
    """Small, varied inputs, cheapest first, that also probe the constants in `sources`."""

    domain: Domain
    sources: tuple[str, ...]
    count: int
    seed: str


class Grow(Call[list[str]], frozen=True):
    """Up to `count` distinct, typical inputs of one size."""

    domain: Domain
    growth: Growth
    size: int
    count: int
    seed: str


class Reshuffle(Call[list[str]], frozen=True):
    """Up to `count` distinct inputs that are as much work as the recipe."""

    recipe: str
    count: int
    seed: str


class Label(Call[str], frozen=True):
    """An input as the call that a person would type."""

    domain: Domain
    recipe: str


class Comparison(Struct, frozen=True):
    """The smallest of the inputs on which the two differ, by its position, if there is one."""

    position: int | None = None
    counterexample: Counterexample | None = None
    messages_differ: bool = False


class Compare(Call[Comparison], frozen=True):
    domain: Domain
    recipes: list[str]
    expected: list[str]
    seen: list[str]
