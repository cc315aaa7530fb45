"""What the viewer's keys do to the search. Each asks what it must, calls the daemon, and says what came of it."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from textual.app import App

from skyd import _controls
from skyd._text import wording
from skyd.client import AsyncClient, Client
from skyd.viewer.dialogs import Ask, Confirm
from skyd.viewer.state import ViewerState
from skyd_protocol.errors import InvalidParams, Refused, Uncontained
from skyd_protocol.records import Action, Candidate, Operator, Outcome, Summary
from skyd_protocol.specs import Budget
from skyd_protocol.states import State
from skyd_protocol.verdicts import Verdict

T = TypeVar("T")

_MORE_EVALUATIONS = 10


class Controls:
    """Each method runs in a worker, and returns what to tell the user, if anything."""

    def __init__(self, app: App[None], picture: ViewerState) -> None:
        self._client = AsyncClient()
        self._blocking = Client()
        self._app = app
        self._picture = picture

    def close(self) -> None:
        """Hanging up frees a thread that waits on the daemon. What was asked for goes on there."""
        self._client.close()
        self._blocking.close()

    @property
    def _summary(self) -> Summary:
        return self._picture.summary

    async def accept(self, candidate: Candidate) -> str:
        summary, name = self._summary, candidate.candidate_id
        file, result = Path(summary.problem.path).name, wording.result(candidate, summary.problem)
        if not (candidate.attempt and candidate.judgement and candidate.judgement.verdict is Verdict.FASTER):
            raise Refused(f"Only a faster candidate can be accepted, and {name} is not: {result}.")
        if not await self._app.push_screen_wait(Confirm(f"Write {name} ({result}) into {file}?")):
            return ""
        await self._do("Checking the file", asyncio.to_thread(_controls.accept, self._blocking, summary, name))
        return f"Wrote {name} into {file}."

    async def pause(self) -> str:
        await self._client.pause(self._summary.ref)
        return ""

    async def resume(self) -> str:
        summary, more = self._summary, Budget()
        if summary.state is State.DONE:
            if not (answer := await self._ask("Go on for how many more evaluations?", str(_MORE_EVALUATIONS))):
                return ""
            if not (answer.isdecimal() and int(answer)):
                raise InvalidParams(f"{answer!r} is not a number of evaluations. Give one such as 10.")
            more = Budget(evaluations=int(answer))
        if summary.state.settled:
            try:
                await self._reopen(more, uncontained=False)
            except Uncontained:
                question = "There is no sandbox, so code could change your files and use the network. Go on anyway?"
                if not await self._app.push_screen_wait(Confirm(question)):
                    return ""
                await self._reopen(more, uncontained=True)
        await self._client.finish(summary.ref, wait=False)
        return ""

    async def _reopen(self, more: Budget, uncontained: bool) -> None:
        work = asyncio.to_thread(_controls.resume, self._blocking, self._summary, more, uncontained=uncontained)
        await self._do("Reopening the search", work)

    async def step(self) -> str:
        await self.pause()
        return self._told(await self._client.step(self._summary.ref))

    async def improve(self, candidate: Candidate) -> str:
        action = Action(Operator.DEBUG if candidate.error else Operator.IMPROVE, candidate.candidate_id)
        return self._told(await self._client.run(self._summary.ref, action=action))

    async def steer(self) -> str:
        if not (words := await self._ask("What should every later prompt say? For example: no numpy")):
            return ""
        before = self._summary
        return " ".join(wording.steered(before, await self._client.steer(before.ref, text=words)))

    async def add_call(self) -> str:
        before = self._summary
        if not wording.is_function(before.problem):
            raise Refused("Only a search on a function takes calls. This one is scored by its evaluator.")
        if not (call := await self._ask(f"Which call of {before.problem.name} should be judged too?")):
            return ""
        after = await self._do("Judging again", self._client.steer(before.ref, calls=(call,)))
        return " ".join(wording.steered(before, after, with_calls=True))

    async def stop(self) -> str:
        if await self._app.push_screen_wait(Confirm("Stop the search, for every viewer? It can be resumed.")):
            await self._client.stop(self._summary.ref)
        return ""

    def _told(self, outcome: Outcome | None) -> str:
        if outcome is None:
            return "There is no step to take."
        if candidate := outcome.candidate:
            return f"{candidate.candidate_id}: {wording.result(candidate, self._summary.problem)}"
        return f"Nothing came of that: {outcome.reason or outcome.kind.replace('_', ' ')}"

    async def _ask(self, question: str, answer: str = "") -> str:
        return await self._app.push_screen_wait(Ask(question, answer))

    async def _do(self, doing: str, work: Awaitable[T]) -> T:
        """Work that takes a while, and shows as no attempt."""
        self._picture.doing.append(doing)
        try:
            return await work
        finally:
            self._picture.doing.remove(doing)
