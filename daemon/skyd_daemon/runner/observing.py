"""The jobs that watch all that each call does."""

import json
import reprlib
from collections.abc import Iterator
from typing import Any

from . import calling
from .calling import Call
from .effects import Effects
from .hoards import Hoard
from .loading import Target, explain
from .trees import Drained
from .wire import Message


def observe(target: Target, params: Message) -> Iterator[Message]:
    """Make each call under its own limit of processor time, and report all that it did."""
    effects, inputs = Effects(target), params["inputs"]
    earlier: dict[int, Any] = {}
    hoarded = Hoard(target) if params["hoards"] else None
    for number, (recipe, seconds, depth) in enumerate(inputs, 1):
        calling.seed()
        try:
            with calling.limit(seconds + 1):
                call = Call(target, recipe, depth)
        except Exception as error:  # noqa: BLE001 - constructors are the user's code
            yield {"status": "unbuilt", "error": explain(error, target.root)}
            continue
        call.hold()
        effects.forget()
        with calling.limit(seconds):
            took = calling.make([call])
        last = number == len(inputs)
        with calling.limit(10 * seconds + 1):
            report = call.report(effects.take(everything=last), earlier)
        keeps_state = effects.kept or (last and hoarded is not None and Hoard(target).outgrows(hoarded))
        yield {**report, "seconds": took, "keeps_state": keeps_state}


def find_monotony(target: Target, params: Message) -> Iterator[Message]:
    """Yield the one thing that all the calls do, unless any differs from the rest or changes an argument."""
    effects, deeds = Effects(target), set()
    for recipe, seconds, depth in params["inputs"]:
        calling.seed()
        with calling.limit(seconds + 1):
            unmade, call = Call(target, recipe, depth), Call(target, recipe, depth)
            calling.make([call])
        before, after = (json.loads(each.report({})["seen"]) for each in (unmade, call))
        deeds.add(json.dumps([after.get("returned"), after.get("raised"), effects.take(False)]))
        if before["arguments"] != after["arguments"] or len(deeds) > 1:
            return
    yield {"result": "an iterator" if isinstance(call.result, Drained) else reprlib.repr(call.result)}
