"""Runs a selection strategy that a model wrote, in the strict sandbox."""

import contextlib
import random
from collections.abc import Sequence

from skyd_daemon.errors import Unusable
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.runner.messages.base import Reply
from skyd_daemon.runner.messages.programs import LoadStrategy, Pick, ProgramRow, SelectParent
from skyd_protocol.specs import Isolation

_SECONDS = 5
_PAGE_SIZE = 1000
_TRIAL_SIZES = (1, 2, 3, 5, 12, 40)
_DRAWS = 3


class GeneratedStrategy:
    """Holds one strategy at a time, and tells it only of the programs that it has not yet seen."""

    def __init__(self, sandboxes: Sandboxes) -> None:
        self._sandboxes = sandboxes
        self._runner: RunnerClient | None = None
        self._source: str | None = None
        self._programs_sent = 0

    async def sample(self, source: str, programs: Sequence[ProgramRow], count: int, seed: int) -> Pick:
        """Raises `Unusable` if the strategy fails. If its runner dies, it is told everything once more."""
        if self._runner is None:
            self._runner = RunnerClient(await self._sandboxes.for_own_python(Isolation.STRICT), tries=1)
        runner = self._runner
        reply = await self._ask(runner, source, programs, count, seed)
        if reply.has_died:
            reply = await self._ask(runner, source, programs, count, seed)
        error = _error_in(reply)
        if error:
            await runner.close()
            raise Unusable(f"The strategy failed: {error}.")
        return reply.items[0]

    async def _ask(
        self, runner: RunnerClient, source: str, programs: Sequence[ProgramRow], count: int, seed: int
    ) -> Reply[Pick]:
        """Send the programs that the strategy lacks, a page at a time. Only the pick after the last page counts."""
        if self._source != source or not runner.is_loaded:
            runner.choose(LoadStrategy(source), seconds=_SECONDS)
            self._source = source
            self._programs_sent = 0
        while True:
            page = list(programs[self._programs_sent : self._programs_sent + _PAGE_SIZE])
            reply = await runner.run(SelectParent(page, count, seed), _SECONDS)
            self._programs_sent += len(page)
            if self._programs_sent == len(programs) or _error_in(reply):
                return reply

    async def aclose(self) -> None:
        if self._runner:
            await self._runner.close()


def _error_in(reply: Reply[Pick]) -> str | None:
    return reply.explain_failure() if reply.failure else reply.items[0].error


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
    async with contextlib.aclosing(GeneratedStrategy(sandboxes)) as strategy:
        for size in _TRIAL_SIZES:
            for seed in range(_DRAWS):
                await strategy.sample(source, programs[:size], count, seed)
