"""Inputs from code that calls the function: `--call` expressions, doctests, and a generator that a model wrote."""

import shlex
from collections.abc import Sequence

from skyd_daemon.judge.corpus.suggestions import with_working_call
from skyd_daemon.judge.pair import Version
from skyd_daemon.judge.version import EXAMPLE_SECONDS, FunctionVersion
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.messages.base import Reply
from skyd_daemon.runner.messages.calls import ExampleInput
from skyd_daemon.source_api import FunctionInfo
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import GiveCall

_GENERATOR_SECONDS = 2

# The module's names are put back, since a model may well have copied the function into its reply.
_CALL_GENERATOR = """\
_generate = example
globals().update(vars(__import__("sys").modules[__name__]))
_generate(__import__("random").Random({seed!r}), {size})
"""


async def gather(original: FunctionVersion, function: FunctionInfo, calls: Sequence[str]) -> list[Input]:
    """The inputs from the function's doctests and the user's calls.

    A call that gives no input is an error, since the user meant it to give one. A doctest that gives none is not.
    """
    inputs: dict[str, Input] = {}
    for call in calls:
        for recipe in await _recipes_of_call(original, function, call):
            inputs[recipe] = Input(recipe, Origin.CALL)
    if not function.doctests:
        return list(inputs.values())

    reply = await original.record([function.doctests], EXAMPLE_SECONDS, once=False)
    from_doctests = {recipe: Input(recipe, Origin.DOCTEST) for recipe in recipes_in(reply)}
    is_too_large = any(example.is_too_large for example in reply.items)
    if is_too_large and not inputs and not from_doctests:
        fix = await with_working_call(GiveCall(function.sample_call), original)
        raise BadProblem(f"Its doctest gives no input: {why_none(reply)}.", fix)
    return list((from_doctests | inputs).values())


async def calls_that_reach(original: FunctionVersion, calls: Sequence[str]) -> tuple[str, ...]:
    """Those of the user's calls that give this function an input. The others may be meant for other functions."""
    return tuple([call for call in calls if recipes_in(await original.record([[call]], EXAMPLE_SECONDS, once=True))])


async def _recipes_of_call(original: FunctionVersion, function: FunctionInfo, call: str) -> list[str]:
    reply = await original.record([[call]], EXAMPLE_SECONDS, once=True)
    recipes = recipes_in(reply)
    if not recipes:
        fix = await with_working_call(GiveCall(function.sample_call, failed_call=call), original)
        raise BadProblem(f"The call {shlex.quote(call)} gives no input: {why_none(reply)}.", fix)
    return recipes


async def generate(original: Version, generator: str, sizes: Sequence[int], seed: str) -> Reply[ExampleInput]:
    """Run a generator, which is source that defines `example(rng, size)`, once for each size."""
    runs = []
    for number, size in enumerate(sizes):
        runs.append([generator, _CALL_GENERATOR.format(seed=f"{seed}/{number}", size=size)])
    return await original.record(runs, _GENERATOR_SECONDS, once=True)


def recipes_in(reply: Reply[ExampleInput]) -> list[str]:
    return list(dict.fromkeys(recorded.recipe for recorded in reply.items if recorded.recipe))


def why_none(reply: Reply[ExampleInput]) -> str:
    """Why an example gave no input, as the rest of a sentence."""
    if reply.items and reply.items[0].error:
        return reply.items[0].error
    if reply.failure:
        return f"it {reply.failure.detail}"
    return "it gave nothing"
