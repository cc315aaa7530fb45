"""Lets the user steer a search: with words for later prompts, or with calls on which to judge a function's rewrites."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from functools import partial

from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import OpenProblem
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import MaskedProblem
from skyd_daemon.search.attempt.tasks import text_of
from skyd_daemon.search.kept_variables import KeptVariables
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, Refused, SkydError

_LONGEST_TEXT = 4000


class Steering:
    """Records what the user adds to a search, and judges its candidates again on the added calls.

    Rejudging opens its own copy of the problem, so it works on a settled search too. `on_rejudged` is called whenever
    it ends, however it ends.
    """

    def __init__(
        self, event_log: EventLog, machine: Machine, variables: KeptVariables, on_rejudged: Callable[[], object]
    ) -> None:
        self._event_log = event_log
        self._machine = machine
        self._variables = variables
        self._offered_variables: Mapping[str, str] = {}
        """Those that came with the latest calls. Rejudging goes on after that request has ended."""
        self._on_rejudged = on_rejudged
        self._adding_calls = asyncio.Lock()
        self._rejudging: asyncio.Task[str | None] | None = None

    @property
    def is_rejudging(self) -> bool:
        return self._rejudging is not None and not self._rejudging.done()

    async def steer(self, text: str | None, calls: tuple[str, ...], variables: Mapping[str, str]) -> None:
        """Add the text and the calls, and return once the candidates have been judged on the calls.

        Nothing is recorded unless every call gives an input.
        """
        text = (text or "").strip() or None
        if not (text or calls):
            raise InvalidParams('Say how to steer, such as "no numpy", or add an input with --call.')
        if text and len(text) > _LONGEST_TEXT:
            raise InvalidParams(f"Every later prompt would carry that, so keep it to {_LONGEST_TEXT:,} characters.")
        if not calls:
            await self._add(text, ())
            return
        async with self._adding_calls:
            self._offered_variables = variables
            await self._add(text, calls)
        self.start_rejudging()
        await self._wait_for_rejudging()

    def start_rejudging(self) -> None:
        """Start to judge again whichever candidates need it, unless that is under way."""
        if not self.is_rejudging and self._event_log.ledger.next_to_rejudge():
            self._rejudging = asyncio.create_task(self._rejudge())
            self._rejudging.add_done_callback(lambda _: self._on_rejudged())

    async def cancel_rejudging(self) -> None:
        """Stop rejudging. A candidate that is left is judged when the search resumes or gets a call, or on accept."""
        if self._rejudging and self._rejudging.cancel():
            await asyncio.wait([self._rejudging])

    async def _add(self, text: str | None, calls: tuple[str, ...]) -> None:
        known_calls = self._event_log.ledger.added_calls
        new_calls = tuple(call for call in dict.fromkeys(calls) if call not in known_calls)
        if new_calls:
            problem = await self._open_problem(known_calls + new_calls)  # this raises if a call gives no input
            await problem.aclose()
        if text or new_calls:
            await asyncio.shield(self._record(events.Steered(text, new_calls)))

    async def _record(self, event: events.Steered) -> None:
        await self._event_log.annotate(event)
        self.start_rejudging()

    async def _wait_for_rejudging(self) -> None:
        task = self._rejudging
        if task is None or task.done():
            return
        await asyncio.wait([task])
        failure = "the search was stopped" if task.cancelled() else task.result()
        if failure:
            raise Refused(f"The call is added, but judging again ended early: {failure}. Give it again to finish.")

    async def _open_problem(self, added_calls: tuple[str, ...]) -> OpenProblem:
        kind = kind_of(await self._event_log.definition())
        ledger = self._event_log.ledger
        variables = await self._variables.recall(ledger.started.ref, self._offered_variables)
        options = OpenOptions(self._machine, ledger.spec.seed, added_calls, variables)
        secrets = ProjectSecrets(kind.secret_sources, self._machine.scanner, variables)
        return await MaskedProblem.open(partial(kind.open, options), secrets)

    async def _rejudge(self) -> str | None:
        """Judge every candidate that needs it. If that cannot be finished, return why."""
        ledger = self._event_log.ledger
        try:
            while ledger.next_to_rejudge():  # more may come due while the problem closes
                async with contextlib.aclosing(await self._open_problem(ledger.added_calls)) as problem:
                    await self._rejudge_with(problem)
        except (SkydError, NeedsUser) as error:
            await self._event_log.annotate(events.Notice(f"The candidates could not be judged again: {error}"))
            return str(error).rstrip(".")
        return None

    async def _rejudge_with(self, problem: OpenProblem) -> None:
        event_log, ledger = self._event_log, self._event_log.ledger
        while candidate := ledger.next_to_rejudge():
            await problem.add_calls(ledger.added_calls)
            code = await problem.restore(await text_of(event_log.journal, candidate.source))
            scored = await problem.evaluate(code)
            await event_log.annotate(events.CandidateRejudged(candidate.candidate_id, scored.evaluation))
