"""Inputs from code that calls the function: `--call` expressions, doctests, and a model's generator."""

import shlex
from collections.abc import Sequence

from skyd_daemon.execution.runner import Reply
from skyd_daemon.judge.version import EXAMPLE_SECONDS, FunctionVersion, Recorded
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.source_api import FunctionInfo
from skyd_protocol.errors import BadProblem

_DOCTEST_SECONDS = 10
_GENERATOR_SECONDS = 2

# The module's names are put back, since a model may well have copied the function into its reply.
_GENERATING = """\
_generate = example
globals().update(vars(__import__("sys").modules[__name__]))
_generate(__import__("random").Random({seed!r}), {size})
"""


async def gather(original: FunctionVersion, outline: FunctionInfo, expressions: Sequence[str]) -> list[Input]:
    """A `--call` that gives no input is an error, since the user meant it to; a doctest is passed over."""
    found: dict[str, Input] = {}
    for expression in expressions:
        reply = await original.record([[expression]], EXAMPLE_SECONDS, once=True)
        if not (recipes := recipes_in(reply)):
            fix = how_to_call(outline) if expression != outline.sample_call else "Put real arguments in it."
            raise BadProblem(f"--call {shlex.quote(expression)} gives no input: {why_none(reply)}. {fix}")
        found |= {recipe: Input(recipe, Origin.CALL) for recipe in recipes}
    if outline.doctests:
        reply = await original.record([outline.doctests], _DOCTEST_SECONDS, once=False)
        if not (found or recipes_in(reply)) and "over the limit" in why_none(reply):
            raise BadProblem(f"Its doctest gives no input: {why_none(reply)}. {how_to_call(outline)}")
        found = {recipe: Input(recipe, Origin.DOCTEST) for recipe in recipes_in(reply)} | found
    return list(found.values())


async def generate(original: FunctionVersion, generator: str, sizes: Sequence[int], seed: str) -> Reply[Recorded]:
    runs = [[generator, _GENERATING.format(seed=f"{seed}/{number}", size=size)] for number, size in enumerate(sizes)]
    return await original.record(runs, _GENERATOR_SECONDS, once=True)


def recipes_in(reply: Reply[Recorded]) -> list[str]:
    return list(dict.fromkeys(each.recipe for each in reply.items if each.recipe))


def why_none(reply: Reply[Recorded]) -> str:
    return (reply.items and reply.items[0].error) or f"it {reply.ending.detail if reply.ending else 'gave nothing'}"


def how_to_call(outline: FunctionInfo) -> str:
    return f"Give --tests that reach it, or a call that works, such as: --call {shlex.quote(outline.sample_call)}"
