"""Steering: words for later prompts, and calls that a function's candidates must then be judged on again."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial

from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import OpenProblem
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.kinds import kind_of
from skyd_daemon.problems.masked import MaskedProblem
from skyd_daemon.search.attempt.tasks import text_of
from skyd_daemon.search.state.event_log import EventLog
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol import events
from skyd_protocol.errors import InvalidParams, Refused, SkydError

_LONGEST_TEXT = 4000


class Steering:
    """Judging again has a problem of its own, so it works on a settled search too. `reviewed` hears when it ends."""

    def __init__(self, event_log: EventLog, machine: Machine, reviewed: Callable[[], object]) -> None:
        self._event_log = event_log
        self._machine = machine
        self._reviewed = reviewed
        self._adding = asyncio.Lock()
        self._review: asyncio.Task[str | None] | None = None

    @property
    def reviewing(self) -> bool:
        return self._review is not None and not self._review.done()

    async def steer(self, text: str | None, calls: tuple[str, ...]) -> None:
        """Nothing is recorded unless every call gives an input. Returns once the candidates have been judged again."""
        text, ledger = (text or "").strip() or None, self._event_log.ledger
        if not (text or calls):
            raise InvalidParams('Say how to steer, such as "no numpy", or add an input with --call.')
        if text and len(text) > _LONGEST_TEXT:
            raise InvalidParams(f"Every later prompt would carry that, so keep it to {_LONGEST_TEXT:,} characters.")
        async with self._adding if calls else contextlib.nullcontext():
            if new := tuple(each for each in dict.fromkeys(calls) if each not in ledger.added_calls):
                await (await self._open(ledger.added_calls + new)).aclose()
            if text or new:
                await asyncio.shield(self._commit(events.Steered(text, new)))
        if calls:
            self.review()
            if self.reviewing and (review := self._review):
                await asyncio.wait([review])
                if why := "the search was stopped" if review.cancelled() else review.result():
                    raise Refused(f"The call is added, but judging again ended early: {why}. Give it again to finish.")

    def review(self) -> None:
        """Start to judge again whichever candidates need it."""
        if not self.reviewing and self._event_log.ledger.next_to_rejudge():
            self._review = asyncio.create_task(self._judge_again())
            self._review.add_done_callback(lambda _: self._reviewed())

    async def halt(self) -> None:
        """What is left is judged when the search resumes or gets a call, or else when it is accepted."""
        if self._review and self._review.cancel():
            await asyncio.wait([self._review])

    async def _commit(self, event: events.Steered) -> None:
        await self._event_log.remark(event)
        self.review()

    async def _open(self, calls: tuple[str, ...]) -> OpenProblem:
        kind = kind_of(await self._event_log.definition())
        options = OpenOptions(self._machine, self._event_log.ledger.spec.seed, added_calls=calls)
        secrets = ProjectSecrets(kind.secret_sources, self._machine.scanner)
        return await MaskedProblem.open(partial(kind.open, options), secrets)

    async def _judge_again(self) -> str | None:
        """Returns why it could not finish. More may come due while the problem closes, hence the outer loop."""
        event_log, ledger = self._event_log, self._event_log.ledger
        try:
            while ledger.next_to_rejudge():
                async with contextlib.aclosing(await self._open(ledger.added_calls)) as problem:
                    while candidate := ledger.next_to_rejudge():
                        await problem.add_calls(ledger.added_calls)
                        program = await problem.restore(await text_of(event_log.journal, candidate.source))
                        scored = await problem.evaluate(program)
                        await event_log.remark(events.CandidateRejudged(candidate.candidate_id, scored.evaluation))
        except (SkydError, NeedsUser) as error:
            await event_log.remark(events.Notice(f"The candidates could not be judged again: {error}"))
            return str(error).rstrip(".")
        return None
