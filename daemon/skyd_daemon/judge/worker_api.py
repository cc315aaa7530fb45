"""What the daemon asks of the worker about a function, and the records that come back.

Each request names the type of its answer, and `worker.py` maps it to the function that answers it. Here a `recipe` is
the JSON text of a whole input (see `runner.values.formats`), and an observation is the JSON text of what a call did.
The daemon passes both on without parsing them.
"""

import json
from enum import StrEnum

from msgspec import Struct

from skyd_daemon.execution.service import ServiceRequest
from skyd_daemon.judge.sites import site_number
from skyd_daemon.runner.wire import SITE
from skyd_protocol.verdicts import FLOAT_TOLERANCE, Counterexample


class Origin(StrEnum):
    """Where an input came from, in the words that a verdict shows."""

    CALL = "--call"
    DOCTEST = "doctests"
    TESTS = "the project's tests"
    GENERATOR = "a generator that a model wrote"
    VARIATION = "variations of the examples"
    ANNOTATION = "type annotations"
    AIMED = "a search for unreached branches"
    LARGE = "large inputs in patterns"
    TIMING = "the timed calls"
    SEQUENCE = "sequences of public calls"


class Input(Struct, frozen=True):
    """The arguments of one call, and where they came from."""

    recipe: str
    origin: Origin

    @property
    def is_example(self) -> bool:
        """Whether a person wrote it, so that it is worth waiting for."""
        return self.origin in (Origin.CALL, Origin.DOCTEST, Origin.TESTS)

    @property
    def is_real(self) -> bool:
        """Whether it is an example, just as it was made."""
        return self.is_example and self.is_plain

    @property
    def is_public(self) -> bool:
        """Whether the author of a rewrite may have seen it, so that it does not count as held out."""
        return self.origin in (Origin.CALL, Origin.DOCTEST)

    @property
    def is_plain(self) -> bool:
        """Whether it is just one call, in no special circumstance."""
        return not self.recipe.startswith('[["*') or self.is_under(SITE)

    @property
    def is_at_site(self) -> bool:
        """Whether it is made inside a test."""
        return site_number(self.recipe) is not None

    def is_under(self, circumstance: str) -> bool:
        """Return whether this is the circumstance that was added to it last."""
        return self.recipe.startswith(f'[["{circumstance}"')

    def under(self, circumstance: str, value: object = True) -> "Input":
        """Return the input in one of the special circumstances of `runner.wire`.

        A circumstance is written as a first argument whose name starts with `*`.
        """
        pair = json.dumps([circumstance, value])
        if self.recipe == "[]":
            return Input(f"[{pair}]", self.origin)
        return Input(f"[{pair}, {self.recipe.removeprefix('[')}", self.origin)


class Scale(Struct, frozen=True):
    """How the numbers in an input relate to the rounding errors in its result (see `worker/float_scale.py`)."""

    gain: float = 0.0
    """The usual size of a result's floats divided by that of the input's, up to 1. Tiny results get little slack."""
    sentinel: float = 0.0
    """A number that is the largest in most inputs, such as a stand-in for infinity. It is ignored."""


WordPosition = tuple[str, str, str]
"""Where a word stands in a message: the forms of the word before it, of itself, and of the word after it."""


class Rule(StrEnum):
    """What may be demanded of the values in a collection, in the order in which an input is made to comply."""

    POSITIVE = "positive"
    DISTINCT = "distinct"
    ASCENDING = "ascending"
    DESCENDING = "descending"


class Precondition(Struct, frozen=True):
    """A rule that a collection must keep, or the original raises (see `worker/inputs/preconditions.py`)."""

    parameter: str
    collection: tuple[int | str, ...]
    """The path to the collection within the argument."""
    column: tuple[int | str, ...]
    """The path within each item to the value that the rule is about."""
    rule: Rule


class InputSpace(Struct, frozen=True):
    """All that the worker needs to know of a function to draw its inputs and compare its results."""

    name: str
    parameters: str
    """The runner's description of the parameters, as JSON."""
    examples: tuple[Input, ...] = ()
    context: str = ""
    """The code that the function uses."""
    matrices: tuple[str, ...] = ()
    """The array parameters to draw in two dimensions."""
    tolerance: float = FLOAT_TOLERANCE
    scale: Scale = Scale()
    volatile_words: tuple[WordPosition, ...] = ()
    """The words of its messages that differ from run to run."""
    has_workers: bool = False
    """Whether it starts threads or processes, so that its messages come in no fixed order."""
    has_costly_calls: bool = False
    """Whether each call in its tests needs a fork of its own, so that fewer inputs can be afforded."""
    is_real_only: bool = False
    """Whether no input may be made up, since the function is private and its callers might give no such input."""
    preconditions: tuple[Precondition, ...] = ()
    """Ordinary and large inputs are drawn to keep these. Others still break them, unless there are `assumptions`."""
    assumptions: tuple[str, ...] = ()
    """The user's conditions on its arguments. The runner refuses an input that breaks one."""


class Growth(StrEnum):
    """What a larger size makes larger."""

    SQUARES = "squares"
    """Both the number of rows and the length of each."""
    LENGTHS = "lengths"
    """The outermost collections and texts."""
    NUMBERS = "numbers"
    """The numbers that are in no collection."""
    BOTH = "both"
    """Lengths and numbers together."""
    REPEATS = "repeats"
    """The outermost collections and texts of an example, which are filled with more of their own items."""
    NESTING = "nesting"
    """The depth of a tree."""
    GENERATED = "generated"
    """Whatever the generator that a model wrote makes larger."""


class InputPlan(Struct, frozen=True):
    """Which inputs can be drawn for a function."""

    lacking: tuple[str, ...]
    """The required parameters for which no value can be drawn."""
    growths: tuple[Growth, ...]
    """The ways in which its inputs can grow, likeliest first."""
    finite: bool
    """Whether there are so few inputs that one draw has them all."""
    arrays: tuple[str, ...]
    """The NumPy parameters of which no example shows the dimensions."""


class PlanInputs(ServiceRequest[InputPlan], frozen=True):
    """Find out which inputs can be drawn."""

    space: InputSpace


class Draw(ServiceRequest[list[Input]], frozen=True):
    """Draw small, varied inputs, cheapest first. Some use the constants in the code of `sources`."""

    space: InputSpace
    sources: tuple[str, ...]
    count: int
    seed: str


class DrawEveryKind(ServiceRequest[list[list[Input]]], frozen=True):
    """For each parameter that may be meant to take any value, draw inputs with all kinds of value there."""

    space: InputSpace


class DrawTwins(ServiceRequest[list[str]], frozen=True):
    """Draw some of the examples, each followed by inputs that a cache may take for it."""

    space: InputSpace


class DrawMixedTypes(ServiceRequest[list[str]], frozen=True):
    """Draw examples in which some values have the types that only the rewrite tests for, or are equal across types."""

    space: InputSpace
    rewrite: str
    original: str
    seed: str


class DrawFailingSources(ServiceRequest[list[str]], frozen=True):
    """Vary these inputs, on which the function returns an iterator, so that one which it is given fails at its end."""

    recipes: list[str]


class Hint(Struct, frozen=True):
    """The two operands, as literals, that a comparison saw on one input."""

    recipe: str
    left: str
    right: str


class DrawForBranches(ServiceRequest[list[str]], frozen=True):
    """Draw recipes that may reach new branches."""

    space: InputSpace
    sources: tuple[str, ...]
    starts: list[str]
    """The recipes that `at_random` and `other_types` vary."""
    count: int
    seed: str
    hints: list[Hint] = []
    """The comparisons that should come out the other way."""
    at_random: bool = False
    """Whether to make random changes too."""
    other_types: bool = False
    """Whether to try types that the annotations do not allow."""


class Simplify(ServiceRequest[list[str]], frozen=True):
    """Propose up to `count` recipes that are simpler than this one."""

    space: InputSpace
    recipe: str
    count: int


class DrawLarge(ServiceRequest[list[str]], frozen=True):
    """Draw a few large recipes, in the orders that bring out deep recursion."""

    space: InputSpace
    size: int
    seed: str


class Stretched(Struct, frozen=True):
    """An input in which one piece of an example's text is repeated."""

    recipe: str
    description: str


class DrawStretched(ServiceRequest[list[list[Stretched]]], frozen=True):
    """For each of some pieces, draw inputs with more and more repeats of it."""

    space: InputSpace
    sources: tuple[str, str]
    """The rewrite's, and the original's."""
    seed: str


class Grow(ServiceRequest[list[str]], frozen=True):
    """Draw up to `count` distinct, typical recipes of one size."""

    space: InputSpace
    growth: Growth
    size: int
    count: int
    seed: str


class Reshuffle(ServiceRequest[list[str]], frozen=True):
    """For each recipe, make one that differs slightly and is as much work. One that cannot be changed comes back."""

    recipes: list[str]
    seed: str


class LearnPreconditions(ServiceRequest[tuple[Precondition, ...]], frozen=True):
    """Find the rules that tell the recipes on which the original returns from those on which it raises."""

    returning: list[str]
    raising: list[str]


class ListConditions(ServiceRequest[list[str]], frozen=True):
    """List the simple conditions that an input might break, such as that a list is sorted. The plainest come first."""

    recipe: str


class Step(Struct, frozen=True):
    """Something that a caller can do after a call: see `runner/function/steps.py`."""

    text: str
    """`[template, recipes]`, as JSON."""
    only_reads: bool


class DrawSteps(ServiceRequest[list[list[Step]]], frozen=True):
    """For each recipe, give values to the steps that the runner has found to be possible after it."""

    space: InputSpace
    recipes: list[str]
    descriptions: list[str]
    seed: str


class NameGrownSize(ServiceRequest[str], frozen=True):
    """Name the size of inputs that were grown to `size`, such as `size 1,024`. It is empty if none is evident."""

    recipes: list[str]
    growth: Growth
    size: int


class NameRealSize(ServiceRequest[str], frozen=True):
    """Likewise for real calls, by what `growth` would make larger."""

    recipes: list[str]
    growth: Growth


class Label(ServiceRequest[str], frozen=True):
    """Write an input as the call that a person would type."""

    space: InputSpace
    recipe: str


class CallSummary(Struct, frozen=True):
    arguments: tuple[str, ...]
    """A line for each parameter, such as `rows: list of 20 to 8,000 items (dict)`."""
    classes: tuple[str, ...]
    """The last names of the classes of the arguments, and of their parts."""


class SummariseCalls(ServiceRequest[CallSummary], frozen=True):
    """Describe the types and the sizes of some inputs, but not their values."""

    recipes: list[str]


class Comparison(Struct, frozen=True):
    """How two versions compare on some inputs."""

    position: int | None = None
    """The index of the counterexample's input, if they differ."""
    counterexample: Counterexample | None = None
    messages_differ: bool = False
    """Whether they raised the same type of exception with different messages, which is allowed."""


class Compare(ServiceRequest[Comparison], frozen=True):
    """Compare the original's observations (`expected`) with a rewrite's (`seen`). Each has one for each recipe."""

    space: InputSpace
    recipes: list[str]
    expected: list[str]
    seen: list[str]


class FindVolatileWords(ServiceRequest[tuple[WordPosition, ...]], frozen=True):
    """Find the words that differ between the observations of two runs of the original on the same inputs."""

    first: list[str]
    second: list[str]


class EstimateScale(ServiceRequest[Scale], frozen=True):
    """Estimate the scale of a function's floats from some recipes and the original's observations of them."""

    recipes: list[str]
    seen: list[str]


class TestDraft(Struct, frozen=True):
    """An exported test that still lacks what its cases are to expect."""

    head: str
    """The source of the file, down to the cases."""
    recipes: list[str]
    cases: list[str]
    """For each recipe, the source of a dict of its arguments."""


class DraftTest(ServiceRequest[TestDraft], frozen=True):
    """Start an exported test, with a case for each recipe that can be written as Python."""

    space: InputSpace
    recipes: list[str]
    module: str
    file: str
    """The module's file, relative to the project."""
    import_root: str
    """The folder from which the module is imported, relative to the project."""
    state: list[str]
    """The variables that the function sets."""


class WriteTest(ServiceRequest[str], frozen=True):
    """Complete an exported test, and return its source."""

    space: InputSpace
    draft: TestDraft
    behaviours: list[str | None]
    """For each case, the source of what the original does, or None to leave the case out."""
