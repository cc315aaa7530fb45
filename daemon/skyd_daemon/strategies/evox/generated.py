"""Runs a selection strategy that a model wrote, in the strict sandbox."""

import contextlib
import random
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from skyd_daemon.errors import Unusable
from skyd_daemon.execution.runner import Reply, RunnerClient
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_protocol.specs import Isolation

_SECONDS = 5
_PAGE = 1000
_TRIAL_SIZES = (1, 2, 3, 5, 12, 40)
_DRAWS = 3


class ProgramRow(Struct, frozen=True):
    """All that a strategy knows of a candidate: the fields of `runner.selecting.Program`."""

    id: str
    score: float
    metrics: dict[str, Any]
    parent_id: str | None
    label: str | None
    iteration: int
    length: int


class Pick(Struct, frozen=True):
    parent: str = ""
    label: str | None = None
    context: tuple[str, ...] = ()
    error: str | None = None


class GeneratedStrategy:
    """It holds one strategy at a time, and tells it only of the programs that it has not yet seen."""

    def __init__(self, sandboxes: Sandboxes) -> None:
        self._sandboxes = sandboxes
        self._runner: RunnerClient | None = None
        self._source: str | None = None
        self._told = 0

    async def sample(self, source: str, programs: Sequence[ProgramRow], count: int, seed: int) -> Pick:
        """Raises `Unusable` if the strategy fails. If its runner dies, it is told everything once more."""
        runner = self._runner = self._runner or RunnerClient(await self._sandboxes.own(Isolation.STRICT), tries=1)
        params = {"count": count, "seed": seed}
        if (reply := await self._ask(runner, source, programs, params)).died:
            reply = await self._ask(runner, source, programs, params)
        if reply.ending or reply.items[0].error:
            await runner.close()
            raise Unusable(f"The strategy failed: {reply.last_words if reply.ending else reply.items[0].error}.")
        return reply.items[0]

    async def _ask(
        self, runner: RunnerClient, source: str, programs: Sequence[ProgramRow], params: dict[str, int]
    ) -> Reply[Pick]:
        if self._source != source or not runner.is_loaded:
            runner.choose("strategy", {"source": source}, seconds=_SECONDS)
            self._source, self._told = source, 0
        while True:
            news = programs[self._told : self._told + _PAGE]
            reply = await runner.run("select", params | {"programs": msgspec.to_builtins(news)}, _SECONDS, Pick)
            self._told += len(news)
            if self._told == len(programs) or reply.ending or reply.items[0].error:
                return reply

    async def aclose(self) -> None:
        if self._runner:
            await self._runner.close()


async def validate(source: str, count: int, sandboxes: Sandboxes) -> None:
    """Try it on made-up programs, with ties, negative scores and text among their metrics. Raises `Unusable`."""
    rng = random.Random(0)
    programs = [
        ProgramRow(
            f"p{number}",
            rng.choice([-1.0, 0.0, 1.0, 1.0, rng.random()]) if number > 1 else 0.0,
            rng.choice([{}, {"seconds": rng.random()}, {"seconds": "timed out", "error": "no result"}]),
            f"p{rng.randrange(number)}" if number else None,
            rng.choice([None, "diverge", "refine"]) if number else None,
            number,
            rng.randint(50, 500),
        )
        for number in range(_TRIAL_SIZES[-1])
    ]
    async with contextlib.aclosing(GeneratedStrategy(sandboxes)) as guest:
        for size in _TRIAL_SIZES:
            for seed in range(_DRAWS):
                await guest.sample(source, programs[:size], count, seed)
