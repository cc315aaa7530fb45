"""The jobs that watch all that each call does."""

import contextlib
import json
import reprlib
from collections.abc import Iterator
from functools import partial
from typing import Any

from ..effects.watcher import Effects, no_effects
from ..values import databases
from ..values.trees import IteratorContents
from ..wire import Message
from . import call as calling
from .call import Call
from .circumstances import applied
from .load import LoadedFunction, explain


def observe(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """Make each call under its own limit of processor time, and report all that it did."""
    inputs = params["inputs"]
    earlier: dict[int, Any] = {}
    with contextlib.closing(Effects(target, closely=True, allowed=params["allowed"])) as effects:
        for number, (recipe, seconds, depth) in enumerate(inputs, 1):
            calling.seed()
            try:
                with calling.limit(seconds + 1):
                    call = Call(target, recipe, depth)
            except Exception as error:  # noqa: BLE001 - constructors are the user's code
                yield {"status": "unbuilt", "error": explain(error, target.root)}
                continue
            call.hold()
            call.note_callbacks()
            with effects.listening():
                with applied(call.circumstances, target, effects.logs) as detour, calling.limit(seconds):
                    took = calling.make([call])
                with calling.limit(10 * seconds + 5):
                    report = call.report(partial(effects.take, is_last=number == len(inputs)), earlier)
            if call.error or report.get("leaves_files"):
                call.error = None
                databases.close_abandoned()
            yield {**report, "seconds": took, "was_forced": detour.was_taken, "locals": json.dumps(detour.locals)}


def find_monotony(target: LoadedFunction, params: Message) -> Iterator[Message]:
    """Yield the one thing that all the calls do, unless any differs from the rest or changes an argument."""
    deeds = set()
    with contextlib.closing(Effects(target, closely=True)) as effects:
        for recipe, seconds, depth in params["inputs"]:
            calling.seed()
            with calling.limit(seconds + 1):
                unmade, call = Call(target, recipe, depth), Call(target, recipe, depth)
                before = unmade.report(no_effects)
                with effects.listening():
                    calling.make([call])
            after = call.report(partial(effects.take, is_last=False))
            if "seen" not in before or "seen" not in after:
                continue
            deed = json.loads(after["seen"])
            if json.loads(before["seen"])["arguments"] != deed.pop("arguments"):
                return
            deeds.add(json.dumps({**deed, "message": None}))
            if len(deeds) > 1:
                return
    yield {"result": "an iterator" if isinstance(call.result, IteratorContents) else reprlib.repr(call.result)}
