"""Holds a selection strategy that a model wrote: tells it of new programs, and asks it for a parent."""

import json
import os
import random
import sys
import traceback
import types
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .. import wire
from ..errors import LoadError
from ..messages.programs import LoadStrategy, Pick, ProgramRow, SelectParent

_FILE_NAME = "<strategy>"
_LABELS = (None, "diverge", "refine")


class Program(NamedTuple):
    """A `ProgramRow` as the strategy's code sees it. The prompt for strategies describes it under this name."""

    id: str
    score: float
    metrics: Mapping[str, Any]
    parent_id: str | None
    label: str | None
    iteration: int
    length: int

    def __hash__(self) -> int:
        return hash(self.id)


@dataclass
class LoadedStrategy:
    strategy: Any
    program_ids: set[str] = field(default_factory=set)
    """The programs that it has been given."""
    last_sampler_pid: int | None = None
    """The fork that made the last pick, which has not been waited for yet."""


def load_strategy(request: LoadStrategy) -> tuple[LoadedStrategy, None]:
    """Run the source, and make an instance of its `Strategy`. Raise `LoadError` if that fails."""
    module = types.ModuleType("strategy")
    sys.modules["strategy"] = module
    vars(module)["Program"] = Program
    random.seed(0)
    try:
        exec(compile(request.source, _FILE_NAME, "exec"), vars(module))
        return LoadedStrategy(module.Strategy()), None
    except Exception as error:
        raise LoadError(_explain(error)) from error


def select_parent(loaded: LoadedStrategy, job: SelectParent) -> Pick:
    """Add the new programs, then sample in a fork, so that a pick depends only on the programs and the seed."""
    try:
        for row in job.new_programs:
            _add(loaded, row)
    except Exception as error:  # noqa: BLE001 - the strategy's code
        return Pick(error=_explain(error))
    return _sample_in_fork(loaded, job)


def _add(loaded: LoadedStrategy, row: ProgramRow) -> None:
    random.seed(len(loaded.program_ids))
    loaded.program_ids.add(row.id)
    program = Program(**vars(row))
    loaded.strategy.add(program._replace(metrics=types.MappingProxyType(row.metrics)))


def _sample_in_fork(loaded: LoadedStrategy, job: SelectParent) -> Pick:
    # A fork takes longer to exit than to answer, so it is waited for only before the next one.
    if loaded.last_sampler_pid:
        os.waitpid(loaded.last_sampler_pid, 0)
    read_end, write_end = os.pipe()
    loaded.last_sampler_pid = os.fork()
    if loaded.last_sampler_pid == 0:
        try:
            with open(write_end, "w", encoding="utf-8", errors="replace") as pipe:
                pipe.write(wire.to_json(_sample(loaded, job.count, job.seed)))
        finally:
            os._exit(0)
    os.close(write_end)
    with open(read_end, encoding="utf-8") as pipe:
        answer = pipe.read()
    if not answer:
        return Pick(error="sample ended its process")
    return Pick(**json.loads(answer))


def _sample(loaded: LoadedStrategy, count: int, seed: int) -> Pick:
    """Call the strategy's `sample`, and check what it returns."""
    random.seed(seed)
    try:
        returned = loaded.strategy.sample(count)
    except Exception as error:  # noqa: BLE001 - the strategy's code
        return Pick(error=_explain(error))
    match returned:
        case (Program() as parent, label, [*context]) if all(isinstance(program, Program) for program in context):
            context_ids = tuple(dict.fromkeys(program.id for program in context if program.id != parent.id))
        case _:
            return Pick(error=f"sample returned {returned!r:.200}, not (parent, label, list of programs)")
    if label not in _LABELS:
        return Pick(error=f"sample returned the label {label!r:.40}, not None, 'diverge' or 'refine'")
    if len(context_ids) > count:
        return Pick(error=f"sample({count}) returned {len(context_ids)} programs as context")
    if not loaded.program_ids.issuperset([parent.id, *context_ids]):
        return Pick(error="sample returned a program that was never added")
    return Pick(parent.id, label, context_ids)


def _explain(error: Exception) -> str:
    """Describe an exception, with the last line of the strategy that it passed through."""
    summary = f"{type(error).__name__}: {error!s:.300}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename == _FILE_NAME:
            return f"{summary}, on line {frame.lineno}"
    return summary
