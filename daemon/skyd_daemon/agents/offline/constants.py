"""Varies a program in any language by changing and blending its numbers, and declares the changed ones for tuning."""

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
from skyd_protocol.records import Operator, Parameter, Stance, hash_of
from skyd_protocol.specs import Budget

_TRIES = 30
_MOST_TUNED = 6
# Whole numbers are often counts and indexes, which a change breaks.
_WHOLE_WEIGHT = 0.1
# The least and the greatest step, as powers of ten of a number's size.
_STRIDES: dict[Stance | None, tuple[float, float]] = {Stance.EXPLORE: (-0.7, 0.6), Stance.REFINE: (-2.3, -0.7)}
_USUAL_STRIDES = (-2, 0)

# Comments and strings come first, so that the numbers in them are passed over.
_TOKEN = re.compile(
    r"""(?s:\"\"\".*?\"\"\"|\'\'\'.*?\'\'\'|/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|(?<![^\Wbfr])'(?:\\.|[^'\\\n])*'"""
    r"|\#(?!define).*|^[ \t]*//.*|(?<=[;{] )//.*"
    rf"|(?P<sign>(?:^|[=(\[{{,:<>]|\breturn)[ \t]*(?P<minus>-?))?(?<![\w.])(?P<digits>{parameters.NUMBER})",
    re.MULTILINE,
)
_ASSIGNED = re.compile(r"""(\w+)["']?(?:: ?\w+ ?=| *[=:]) *$""")


@dataclass(frozen=True)
class _Constant:
    """One that follows an operator is not `signed`: a minus in its place could change what the line means."""

    span: tuple[int, int]
    value: int | float
    signed: bool

    def near(self, value: float) -> int | float:
        value = value if self.signed else abs(value)
        return round(value) if isinstance(self.value, int) else float(f"{value:.6g}")


class ConstantAgent:
    async def check(self, budget: Budget, original: str | None) -> None:
        if original is not None and not _constants(original):
            lack = "the seed has no numbers where it may change" if original else "there is no seed"
            raise BadProblem(
                f"With no model, skyd can only vary a seed's numbers, and {lack}. Set a model with --model."
            )
        if replace(budget, tokens=None, cost_usd=None) == Budget():
            raise InvalidParams(
                "With no model nothing is spent, so this budget would never end. Limit evaluations too."
            )

    async def answer(self, task: Task) -> Answer | None:
        """A failure says nothing about which way to move a number, so a failed candidate is left alone."""
        operator, rng, reference = task.action.operator, task.rng, task.lessons.reference
        if operator == Operator.DRAFT and reference and hash_of(reference) not in task.known:
            return Answer(reference, "the winner of an earlier search", parameters={})
        ours, stance = _constants(task.source), task.action.stance if task.parent else Stance.EXPLORE
        if operator == Operator.DEBUG or not ours:
            return None
        others = [found for each in task.inspirations if len(found := _constants(each.text)) == len(ours)]
        for attempt in range(_TRIES):
            if others and attempt < _TRIES // 2 and (operator == Operator.ENSEMBLE or rng.random() < 0.25):
                changes = _blended(ours, rng.choice(others), rng)
            else:
                changes = _nudged(ours, rng, _STRIDES.get(stance, _USUAL_STRIDES))
            changes = {each: value for each, value in changes.items() if value != each.value}
            source = parameters.rewritten(task.source, {each.span: value for each, value in changes.items()})
            if changes and hash_of(source) not in task.known:
                return _answer(source, changes)
        return None


def _constants(source: str) -> list[_Constant]:
    regions, found = blocks.editable(source), []
    for match in _TOKEN.finditer(source):
        if (digits := match["digits"]) and len(digits) < 25 and any(match.start("digits") in each for each in regions):
            span = (match.start("minus") if match["minus"] else match.start("digits"), match.end())
            text = source[slice(*span)]
            if abs(value := int(text) if digits.isdigit() else float(text)) < 1e15:
                found.append(_Constant(span, value, match["sign"] is not None))
    return found


def _nudged(
    constants: Sequence[_Constant], rng: random.Random, strides: tuple[float, float]
) -> dict[_Constant, int | float]:
    """Steps of every size, since nothing says whether the program is near its best or far from it."""
    weights = [_WHOLE_WEIGHT if isinstance(each.value, int) else 1 for each in constants]
    typical = statistics.median([abs(each.value) for each in constants if each.value] or [1])
    scale = 10 ** rng.uniform(*strides)
    changes = {}
    for each in rng.choices(constants, weights, k=rng.randint(1, 4)):
        reach = scale * (abs(each.value) if each.value and rng.random() < 0.5 else max(abs(each.value), typical))
        changes[each] = each.near(each.value + rng.gauss(0, max(reach, isinstance(each.value, int))))
    return changes


def _blended(
    ours: Sequence[_Constant], theirs: Sequence[_Constant], rng: random.Random
) -> dict[_Constant, int | float]:
    """A point on the line through both programs, which may lie beyond ours."""
    share = rng.uniform(-0.75, 0.75)
    pairs = [(each, other.value) for each, other in zip(ours, theirs, strict=True) if each.value != other.value]
    return {each: each.near(each.value + share * (other - each.value)) for each, other in pairs}


def _answer(source: str, changes: dict[_Constant, int | float]) -> Answer:
    """Each changed number may be tuned by as much again as it has just moved."""
    declared: dict[str, Parameter] = {}
    told, shift = [], 0
    for each, value in sorted(changes.items(), key=lambda change: change[0].span)[:_MOST_TUNED]:
        start, reach = each.span[0] + shift, abs(value - each.value)
        shift += len(repr(value)) - (each.span[1] - each.span[0])
        before = source[:start].split("\n")
        named = _ASSIGNED.search(before[-1][-80:])
        name = named[1] if named and named[1] not in declared else f"line{len(before)}_{len(before[-1]) + 1}"
        low = value - reach if each.signed else max(0, value - reach)
        span = (start, start + len(repr(value)))
        declared[name] = Parameter("int" if isinstance(value, int) else "float", value, low, value + reach, span=span)
        told.append(f"{name} {each.value:g} → {value:g}")
    return Answer(source, ", ".join(told) + ", ..." * (len(changes) > _MOST_TUNED), parameters=declared)
