"""The jobs that make calls and watch everything that each one does."""

import contextlib
import inspect
import json
import reprlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from .. import repeatable
from ..effects.reach import Project
from ..effects.watcher import Effects, no_effects
from ..errors import explain
from ..messages.calls import CallStatus, FindConstantResult, Observation, Observe, TryConditions
from ..values import databases
from ..values.gist import gist_of_globals
from ..values.trees import IteratorContents
from . import call as calling
from .assumptions import Unassumed
from .call import Call
from .circumstances import applied
from .limits import hard_limit
from .load import LoadedFunction

_BUILDING_SECONDS = 1
# Writing a large result down can take much longer than computing it.
_REPORTING_FACTOR = 10
_REPORTING_SECONDS = 5


def observe(target: LoadedFunction, job: Observe) -> Iterator[Observation]:
    """Make each call under its own time limit, and yield what it did."""
    earlier_results: dict[int, Any] = {}
    globals_gist = gist_of_globals(inspect.unwrap(target.function), Project(target.root).has_class)
    with contextlib.closing(Effects(target, closely=True, allowed_reads=job.allowed_reads)) as effects:
        for number, request in enumerate(job.calls, 1):
            repeatable.begin_call()
            try:
                with hard_limit(request.seconds + _BUILDING_SECONDS):
                    call = Call(target, request.recipe, request.depth)
            except Unassumed as error:
                yield Observation(CallStatus.UNASSUMED, error=str(error))
                continue
            except Exception as error:  # noqa: BLE001 - constructors are the user's code
                yield Observation(CallStatus.UNBUILT, error=explain(error, target.root))
                continue
            call.hold_inner_containers()
            call.record_callbacks()
            target.state.note_start_of_call()

            take_effects = partial(effects.take, is_last=number == len(job.calls))
            with effects.listening():
                with applied(call.circumstances, target, effects.logs) as detour, hard_limit(request.seconds):
                    seconds = calling.make([call])
                with hard_limit(_REPORTING_FACTOR * request.seconds + _REPORTING_SECONDS):
                    observation = call.report(take_effects, earlier_results)

            if call.error or observation.leaves_files:
                call.error = None  # its traceback would keep the call's database connections alive
                databases.close_abandoned()
            if number == 1:
                observation = replace(observation, globals_gist=globals_gist)
            yield replace(observation, seconds=seconds, was_forced=detour.was_taken, locals=json.dumps(detour.locals))
            if observation.disturbs or call.needs_new_fork_after:
                return


def find_constant_result(target: LoadedFunction, job: FindConstantResult) -> Iterator[str]:
    """Yield a description of the result, unless two calls do different things or one changes an argument."""
    outcomes = set()
    with contextlib.closing(Effects(target, closely=True)) as effects:
        for request in job.calls:
            repeatable.begin_call()
            with hard_limit(request.seconds + _BUILDING_SECONDS):
                never_made = Call(target, request.recipe, request.depth)
                call = Call(target, request.recipe, request.depth)
                before = never_made.report(no_effects)
                with effects.listening():
                    calling.make([call])
            after = call.report(partial(effects.take, is_last=False))
            if after.disturbs:
                return
            if not (before.answered and after.answered):
                continue

            outcome = json.loads(after.seen)
            if outcome.pop("arguments") != json.loads(before.seen)["arguments"]:
                return
            outcome["private"] = after.private
            outcome["message"] = None  # an error's message may quote the input
            outcomes.add(json.dumps(outcome))
            if len(outcomes) > 1:
                return
    yield "an iterator" if isinstance(call.result, IteratorContents) else reprlib.repr(call.result)


def try_conditions(target: LoadedFunction, job: TryConditions) -> Iterator[list[str]]:
    """An input that cannot be built meets them all, since it is not the conditions that rule it out."""
    for recipe in job.recipes:
        try:
            call = Call(target, recipe, depth=0, is_assumed=False)
        except Exception:  # noqa: BLE001 - constructors are the user's code
            yield job.conditions
        else:
            yield list(filter(call.meets, job.conditions))
