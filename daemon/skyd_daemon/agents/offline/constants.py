"""The agent that varies a program in any language by changing its numbers, without a model.

It either nudges a few numbers at random or blends all of them with another candidate's. It declares the numbers that
it has changed as parameters, so that the tuner can refine them.
"""

import random
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.agents.base import Answer, Task
from skyd_daemon.problems import parameters
from skyd_daemon.problems.program import blocks
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.records import Operator, Parameter, Stance, hash_of
from skyd_protocol.specs import Budget

_MOST_TRIES = 30
_MOST_NUDGED = 4
_MOST_TUNED = 6
_BLEND_PROBABILITY = 0.25
_LARGEST_BLEND_SHARE = 0.75
# Integers are picked less often than floats. They are often counts and indexes, which a change breaks.
_INTEGER_WEIGHT = 0.1
# The smallest and the largest step, as powers of ten of a number's size.
_STEP_EXPONENTS: dict[Stance | None, tuple[float, float]] = {Stance.EXPLORE: (-0.7, 0.6), Stance.REFINE: (-2.3, -0.7)}
_DEFAULT_STEP_EXPONENTS = (-2, 0)
# Numbers that reach either of these limits are left alone.
_LENGTH_LIMIT = 25
_SIZE_LIMIT = 1e15
_LONGEST_ASSIGNMENT_TARGET = 80

# Comments and strings are matched first, so that the numbers in them are skipped.
_TOKEN_PATTERNS = (
    r"""(?s:\"\"\".*?\"\"\"|\'\'\'.*?\'\'\'|/\*.*?\*/)""",  # a triple-quoted string or a /* comment */
    r'"(?:\\.|[^"\\\n])*"',  # a "string"
    r"(?<![^\Wbfr])'(?:\\.|[^'\\\n])*'",  # a 'string', unless the quote follows a name, as in x'; b, f, r are prefixes
    r"\#(?!define).*",  # a # comment, but not C's #define
    r"^[ \t]*//.*|(?<=[;{] )//.*",  # a // comment, in the places where it cannot be floor division
    # A number that is not part of a name. `sign` matches if it starts an expression, so that a minus can only negate.
    rf"(?P<sign>(?:^|[=(\[{{,:<>]|\breturn)[ \t]*(?P<minus>-?))?(?<![\w.])(?P<digits>{parameters.NUMBER})",
)
_TOKEN = re.compile("|".join(_TOKEN_PATTERNS), re.MULTILINE)
# The name in text that ends with `name = `, `name: float = ` or `"name": `.
_ASSIGNMENT_TARGET = re.compile(r"""(\w+)["']?(?:: ?\w+ ?=| *[=:]) *$""")


@dataclass(frozen=True)
class _Constant:
    """A number in the source, with the offsets of its start and its end."""

    span: tuple[int, int]
    value: int | float
    may_be_negative: bool
    """False after an operator, where a minus could change what the line means."""

    def nearest_allowed(self, value: float) -> int | float:
        """Return the value in a form that can take this constant's place."""
        if not self.may_be_negative:
            value = abs(value)
        if isinstance(self.value, int):
            return round(value)
        return float(f"{value:.6g}")


_NewValues = dict[_Constant, int | float]


class ConstantAgent:
    """Answers each attempt with a copy of the parent in which some numbers differ."""

    async def check(self, budget: Budget, original: str | None) -> None:
        """Raise if the seed has nothing to vary, or if the search would never end."""
        if original is not None and not _find_constants(original):
            lack = "the seed has no numbers where it may change" if original else "there is no seed"
            fix = advice("Set a model with ", Setting("model"), ".")
            raise BadProblem(f"With no model, skyd can only vary a seed's numbers, and {lack}.", fix)
        if replace(budget, tokens=None, cost_usd=None) == Budget():
            raise InvalidParams(
                "With no model nothing is spent, so this budget would never end. Limit evaluations too."
            )

    async def answer(self, task: Task) -> Answer | None:
        """Return a variation that has not been tried, or None if none can be found."""
        operator, rng, reference = task.action.operator, task.rng, task.lessons.reference
        if operator == Operator.DRAFT and reference and hash_of(reference) not in task.known:
            return Answer(reference, "the winner of an earlier search", parameters={})
        if operator == Operator.DEBUG:
            return None  # a failure says nothing about which way to move a number
        constants = _find_constants(task.source)
        if not constants:
            return None

        stance = task.action.stance if task.parent else Stance.EXPLORE
        inspirations = [_find_constants(inspiration.text) for inspiration in task.inspirations]
        partners = [theirs for theirs in inspirations if len(theirs) == len(constants)]
        for attempt in range(_MOST_TRIES):
            # The later tries only nudge, in case every blend gives a program that is known.
            may_blend = bool(partners) and attempt < _MOST_TRIES // 2
            if may_blend and (operator == Operator.ENSEMBLE or rng.random() < _BLEND_PROBABILITY):
                new_values = _blend(constants, rng.choice(partners), rng)
            else:
                new_values = _nudge(constants, rng, _STEP_EXPONENTS.get(stance, _DEFAULT_STEP_EXPONENTS))
            changes = {constant: value for constant, value in new_values.items() if value != constant.value}
            source = parameters.rewritten(task.source, {constant.span: value for constant, value in changes.items()})
            if changes and hash_of(source) not in task.known:
                return _answer_with_parameters(source, changes)
        return None


def _find_constants(source: str) -> list[_Constant]:
    """Return the numbers in the editable parts of the source, outside comments and strings."""
    editable_regions = blocks.editable(source)
    constants = []
    for match in _TOKEN.finditer(source):
        digits = match["digits"]
        if not digits or len(digits) >= _LENGTH_LIMIT:
            continue
        if not any(match.start("digits") in region for region in editable_regions):
            continue
        start = match.start("minus") if match["minus"] else match.start("digits")
        text = source[start : match.end()]
        value = int(text) if digits.isdigit() else float(text)
        if abs(value) < _SIZE_LIMIT:
            constants.append(_Constant((start, match.end()), value, may_be_negative=match["sign"] is not None))
    return constants


def _nudge(constants: Sequence[_Constant], rng: random.Random, step_exponents: tuple[float, float]) -> _NewValues:
    """Move a few of the constants by random steps.

    The steps' scale is log-uniform, since nothing says whether the program is near its best or far from it. A step is
    relative either to the constant or, so that a small or zero constant can grow, to the program's typical number.
    """
    weights = [_INTEGER_WEIGHT if isinstance(constant.value, int) else 1 for constant in constants]
    sizes = [abs(constant.value) for constant in constants if constant.value]
    typical_size = statistics.median(sizes) if sizes else 1
    scale = 10 ** rng.uniform(*step_exponents)
    new_values = {}
    for constant in rng.choices(constants, weights, k=rng.randint(1, _MOST_NUDGED)):
        size = abs(constant.value)
        if size == 0 or rng.random() >= 0.5:
            size = max(size, typical_size)
        deviation = scale * size
        if isinstance(constant.value, int):
            deviation = max(deviation, 1)  # or most steps would round to nothing
        new_values[constant] = constant.nearest_allowed(constant.value + rng.gauss(0, deviation))
    return new_values


def _blend(ours: Sequence[_Constant], theirs: Sequence[_Constant], rng: random.Random) -> _NewValues:
    """Move every constant by the same share of the way towards the other program's, or away from it."""
    share = rng.uniform(-_LARGEST_BLEND_SHARE, _LARGEST_BLEND_SHARE)
    new_values = {}
    for constant, other in zip(ours, theirs, strict=True):
        if constant.value != other.value:
            new_values[constant] = constant.nearest_allowed(constant.value + share * (other.value - constant.value))
    return new_values


def _answer_with_parameters(source: str, changes: _NewValues) -> Answer:
    """Return the answer for the changed `source`, with its first few changed numbers declared for tuning."""
    declared: dict[str, Parameter] = {}
    descriptions = []
    shift = 0  # how far the earlier changes have moved the text
    for constant in sorted(changes, key=lambda constant: constant.span)[:_MOST_TUNED]:
        value = changes[constant]
        old_start, old_end = constant.span
        start = old_start + shift
        end = start + len(repr(value))
        shift = end - old_end
        name = _parameter_name(source, start, declared)
        declared[name] = _parameter(constant, value, (start, end))
        descriptions.append(f"{name} {constant.value:g} → {value:g}")
    if len(changes) > _MOST_TUNED:
        descriptions.append("...")
    return Answer(source, ", ".join(descriptions), parameters=declared)


def _parameter_name(source: str, offset: int, declared: dict[str, Parameter]) -> str:
    """Return the name that the number at this offset is assigned to, or else one made of its line and column."""
    lines_before = source[:offset].split("\n")
    start_of_line = lines_before[-1]
    target = _ASSIGNMENT_TARGET.search(start_of_line[-_LONGEST_ASSIGNMENT_TARGET:])
    if target and target[1] not in declared:
        return target[1]
    return f"line{len(lines_before)}_{len(start_of_line) + 1}"


def _parameter(constant: _Constant, value: int | float, span: tuple[int, int]) -> Parameter:
    """Return a parameter that may be tuned, either way, by as much as the constant has just moved."""
    distance = abs(value - constant.value)
    low = value - distance
    if not constant.may_be_negative:
        low = max(0, low)
    return Parameter("int" if isinstance(value, int) else "float", value, low, value + distance, span=span)
