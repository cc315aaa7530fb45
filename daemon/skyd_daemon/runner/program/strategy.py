"""Keeps a selection strategy that a model wrote: tells it of new programs, and asks it for a parent."""

import json
import os
import random
import sys
import traceback
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..function.load import LoadError
from ..wire import Message

_FILE = "<strategy>"
_LABELS = (None, "diverge", "refine")


class Program(NamedTuple):
    id: str
    score: float
    metrics: Mapping[str, Any]
    parent_id: str | None
    label: str | None
    iteration: int
    length: int

    def __hash__(self) -> int:
        return hash(self.id)


class LoadedStrategy(NamedTuple):
    strategy: Any
    ids: set[str]
    unreaped: list[int]


def load_strategy(params: Message) -> tuple[LoadedStrategy, Message]:
    module = sys.modules["strategy"] = types.ModuleType("strategy")
    vars(module)["Program"] = Program
    random.seed(0)
    try:
        exec(compile(params["source"], _FILE, "exec"), vars(module))
        return LoadedStrategy(module.Strategy(), set(), []), {}
    except Exception as error:
        raise LoadError(_told(error)) from error


def select(held: LoadedStrategy, params: Message) -> Message:
    """Adding lasts, but sampling happens in a fork, so that a pick rests on the programs and the seed alone."""
    try:
        for fields in params["programs"]:
            random.seed(len(held.ids))
            held.ids.add(fields["id"])
            held.strategy.add(Program(**fields | {"metrics": types.MappingProxyType(fields["metrics"])}))
    except Exception as error:  # noqa: BLE001 - it is the strategy's, and is reported as such
        return {"error": _told(error)}
    if held.unreaped:
        os.waitpid(held.unreaped.pop(), 0)
    reading, writing = os.pipe()
    if (pid := os.fork()) == 0:
        try:
            with open(writing, "w") as pipe:
                json.dump(_sampled(held, params["count"], params["seed"]), pipe)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        answer = pipe.read()
    held.unreaped.append(pid)  # freeing its memory takes longer than the answer did
    return dict(json.loads(answer)) if answer else {"error": "sample ended its process"}


def _sampled(held: LoadedStrategy, count: int, seed: int) -> Message:
    random.seed(seed)
    try:
        returned = held.strategy.sample(count)
    except Exception as error:  # noqa: BLE001 - as above
        return {"error": _told(error)}
    match returned:
        case (Program() as parent, label, [*context]) if all(isinstance(each, Program) for each in context):
            others = list(dict.fromkeys(each.id for each in context if each.id != parent.id))
        case _:
            return {"error": f"sample returned {returned!r:.200}, not (parent, label, list of programs)"}
    if label not in _LABELS:
        return {"error": f"sample returned the label {label!r:.40}, not None, 'diverge' or 'refine'"}
    if len(others) > count:
        return {"error": f"sample({count}) returned {len(others)} programs as context"}
    if not held.ids.issuperset([parent.id, *others]):
        return {"error": "sample returned a program that was never added"}
    return {"parent": parent.id, "label": label, "context": others}


def _told(error: Exception) -> str:
    lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == _FILE]
    return f"{type(error).__name__}: {error!s:.300}" + (f", on line {lines[-1]}" if lines else "")
