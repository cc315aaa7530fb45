"""A candidate's source, which lists its steps as sections (`skyd_protocol.rewrites`), and the files that it makes."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.service import Service
from skyd_daemon.problems.function.target import read_source
from skyd_daemon.source_api import FunctionLocation, Inspect, Splice
from skyd_protocol import rewrites
from skyd_protocol.errors import BadProblem, NotFound, Refused
from skyd_protocol.fixes import EvolveAgain

_HEADING = "# Each function that is rewritten follows, after a quotation of what it replaces.\n"


class Step(NamedTuple):
    """The rewrite of one function. No two steps of a candidate have the same `target`."""

    target: str
    old: str
    new: str

    @property
    def file(self) -> str:
        return self.target.rpartition("::")[0]

    @property
    def name(self) -> str:
        return self.target.rpartition("::")[2]


def source_of(steps: Sequence[Step]) -> str:
    return rewrites.joined(_HEADING, [rewrites.Section(*step) for step in steps])


def steps_in(source: str) -> list[Step]:
    return [Step(*section) for section in rewrites.split(source)[1]]


async def texts_of(steps: Sequence[Step], root: Path) -> Overlay:
    """The files that they change, as those are on disk."""
    return {step.file: await asyncio.to_thread(read_source, root, step.file) for step in steps}


async def applied(steps: Sequence[Step], texts: Overlay, worker: Service) -> Overlay:
    """Raises `Refused` if a function is no longer what its step replaces."""
    files = dict(texts)
    for step in steps:
        try:
            function = await worker.call(Inspect(step.file, files[step.file], step.name, None))
        except (BadProblem, NotFound) as error:
            raise Refused(str(error), EvolveAgain()) from None
        if function.original.source.split() != step.old.split():
            is_in_place = function.original.source.strip() in step.new
            cause = "already holds its rewrite" if is_in_place else "has been edited since the search started"
            raise Refused(f"{step.target} {cause}.", None if is_in_place else EvolveAgain())
        place = FunctionLocation(files[step.file], function.name, function.occurrence)
        files[step.file] = await worker.call(Splice(place, step.new))
    return files
