"""What the daemon asks of the worker about a function, and the records that come back."""

import json
from enum import StrEnum

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_protocol.verdicts import FLOAT_TOLERANCE, Counterexample


class Origin(StrEnum):
    CALL = "--call"
    DOCTEST = "doctests"
    TESTS = "the project's tests"
    GENERATOR = "a generator that a model wrote"
    VARIATION = "variations of the examples"
    ANNOTATION = "type annotations"
    AIMED = "a search for unreached branches"
    LARGE = "large inputs in patterns"
    TIMING = "the timed calls"


class Input(Struct, frozen=True):
    """The arguments of one call, as a recipe (see `runner.recipes`)."""

    recipe: str
    origin: Origin

    @property
    def is_example(self) -> bool:
        """Whether a person meant it, so that it is worth waiting for."""
        return self.origin in (Origin.CALL, Origin.DOCTEST, Origin.TESTS)

    @property
    def is_plain(self) -> bool:
        """Whether it is just one call, in no special circumstance (see `runner.wire`)."""
        return not self.recipe.startswith('[["*')

    def is_under(self, circumstance: str) -> bool:
        return self.recipe.startswith(f'[["{circumstance}"')

    def under(self, circumstance: str, value: object = True) -> "Input":
        rest = self.recipe[1:]
        separator = "" if rest == "]" else ", "
        return Input(f"[{json.dumps([circumstance, value])}{separator}{rest}", self.origin)

    @property
    def is_public(self) -> bool:
        return self.origin in (Origin.CALL, Origin.DOCTEST)


class Scale(Struct, frozen=True):
    """What the size of an input says of the rounding errors in its result.

    `gain` is how large the floats of results are beside their inputs, up to 1, so that those that are tiny by nature
    get no slack. A `sentinel` is the largest number of most inputs, and says nothing.
    """

    gain: float = 0.0
    sentinel: float = 0.0


WordPosition = tuple[str, str, str]
"""Where a word stands in a message: the forms of the word before it, of itself, and of the word after it."""


class InputSpace(Struct, frozen=True):
    """All that is known of a function's inputs. `parameters` is the runner's description, as JSON.

    `context` is the code that it uses, and `matrices` names the arrays to make in two dimensions. In its messages,
    the `volatile_words` differ from run to run, and if it `has_workers`, so does the order.
    """

    name: str
    parameters: str
    examples: tuple[Input, ...] = ()
    context: str = ""
    matrices: tuple[str, ...] = ()
    tolerance: float = FLOAT_TOLERANCE
    scale: Scale = Scale()
    volatile_words: tuple[WordPosition, ...] = ()
    has_workers: bool = False


class Growth(StrEnum):
    """What a larger size makes larger."""

    SQUARES = "squares"
    LENGTHS = "lengths"
    NUMBERS = "numbers"
    BOTH = "both"
    NESTING = "nesting"
    GENERATED = "generated"


class InputPlan(Struct, frozen=True):
    """`lacking` names the parameters that nothing gives values for. `finite` means that a draw has them all."""

    lacking: tuple[str, ...]
    growths: tuple[Growth, ...]
    finite: bool
    arrays: tuple[str, ...]


class PlanInputs(ServiceRequest[InputPlan], frozen=True):
    space: InputSpace


class Draw(ServiceRequest[list[Input]], frozen=True):
    """Small, varied inputs, cheapest first, that also probe the constants in `sources`."""

    space: InputSpace
    sources: tuple[str, ...]
    count: int
    seed: str


class Hint(Struct, frozen=True):
    """On this input a comparison saw these two operands, as literals."""

    recipe: str
    left: str
    right: str


class DrawForBranches(ServiceRequest[list[str]], frozen=True):
    """Inputs that may reach new branches: by the hints, `at_random` from the `starts`, and with `other_types` types."""

    space: InputSpace
    sources: tuple[str, ...]
    starts: list[str]
    count: int
    seed: str
    hints: list[Hint] = []
    at_random: bool = False
    other_types: bool = False


class Simplify(ServiceRequest[list[str]], frozen=True):
    space: InputSpace
    recipe: str
    count: int


class DrawLarge(ServiceRequest[list[str]], frozen=True):
    """A few large inputs, in the orders that bring out deep recursion."""

    space: InputSpace
    size: int
    seed: str


class Grow(ServiceRequest[list[str]], frozen=True):
    """Up to `count` distinct, typical inputs of one size."""

    space: InputSpace
    growth: Growth
    size: int
    count: int
    seed: str


class Reshuffle(ServiceRequest[list[str]], frozen=True):
    """Up to `count` distinct inputs that are as much work as the recipe."""

    recipe: str
    count: int
    seed: str


class Label(ServiceRequest[str], frozen=True):
    """An input as the call that a person would type."""

    space: InputSpace
    recipe: str


class Comparison(Struct, frozen=True):
    """The smallest of the inputs on which the two differ, by its position, if there is one."""

    position: int | None = None
    counterexample: Counterexample | None = None
    messages_differ: bool = False


class Compare(ServiceRequest[Comparison], frozen=True):
    space: InputSpace
    recipes: list[str]
    expected: list[str]
    seen: list[str]


class FindVolatileWords(ServiceRequest[tuple[WordPosition, ...]], frozen=True):
    """What two runs of the original showed, on the same inputs."""

    first: list[str]
    second: list[str]


class EstimateScale(ServiceRequest[Scale], frozen=True):
    recipes: list[str]
    seen: list[str]


class TestDraft(Struct, frozen=True):
    """The top of an exported test, and the source of the arguments for each of its recipes."""

    head: str
    recipes: list[str]
    cases: list[str]


class DraftTest(ServiceRequest[TestDraft], frozen=True):
    """`file`, and the `base` from which it is imported, are relative to the project. `state` names what it sets."""

    space: InputSpace
    recipes: list[str]
    module: str
    file: str
    import_root: str
    state: list[str]


class WriteTest(ServiceRequest[str], frozen=True):
    space: InputSpace
    draft: TestDraft
    behaviours: list[str | None]
