"""Carries out the viewer's keys that act on the search, asking the user first where that is needed."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import TypeVar

from textual.app import App

from skyd import _controls
from skyd._live.state import ViewerState
from skyd._text import wording
from skyd.client import AsyncClient, Client
from skyd.viewer.dialogs import Ask, Confirm
from skyd_protocol.errors import InvalidParams, Refused, Uncontained
from skyd_protocol.records import Action, Candidate, Operator, Outcome, Summary
from skyd_protocol.specs import Budget
from skyd_protocol.states import State
from skyd_protocol.verdicts import Verdict

T = TypeVar("T")

_MORE_EVALUATIONS = 10


class Controls:
    """One method for each key. It must run in a Textual worker, and returns a message for the user, or else ""."""

    def __init__(self, app: App[None], state: ViewerState) -> None:
        self._client = AsyncClient()
        self._blocking_client = Client()
        self._app = app
        self._state = state

    def close(self) -> None:
        """Disconnect, which frees any thread that waits for the daemon. The daemon finishes what it was asked to do."""
        self._client.close()
        self._blocking_client.close()

    @property
    def _summary(self) -> Summary:
        return self._state.summary

    async def accept(self, candidate: Candidate) -> str:
        summary, name = self._summary, candidate.candidate_id
        file = Path(summary.problem.path).name
        result = wording.result(candidate, summary.problem)
        is_faster = candidate.judgement and candidate.judgement.verdict is Verdict.FASTER
        if not candidate.attempt or not is_faster:
            raise Refused(f"Only a faster candidate can be accepted, and {name} is not: {result}.")
        if not await self._confirm(f"Write {name} ({result}) into {file}?"):
            return ""
        work = asyncio.to_thread(_controls.accept, self._blocking_client, summary, name)
        await self._with_activity("Checking the file", work)
        return f"Wrote {name} into {file}."

    async def pause(self) -> str:
        await self._client.pause(self._summary.ref)
        return ""

    async def resume(self) -> str:
        summary, more = self._summary, Budget()
        if summary.state is State.DONE:
            answer = await self._ask("Go on for how many more evaluations?", str(_MORE_EVALUATIONS))
            if not answer:
                return ""
            if not answer.isdecimal() or int(answer) == 0:
                raise InvalidParams(f"{answer!r} is not a number of evaluations. Give one such as 10.")
            more = Budget(evaluations=int(answer))
        if summary.state.settled:
            try:
                await self._reopen(more, uncontained=False)
            except Uncontained:
                question = "There is no sandbox, so code could change your files and use the network. Go on anyway?"
                if not await self._confirm(question):
                    return ""
                await self._reopen(more, uncontained=True)
        await self._client.finish(summary.ref, wait=False)
        return ""

    async def _reopen(self, more: Budget, uncontained: bool) -> None:
        work = asyncio.to_thread(_controls.resume, self._blocking_client, self._summary, more, uncontained=uncontained)
        await self._with_activity("Reopening the search", work)

    async def step(self) -> str:
        await self.pause()
        return self._describe_outcome(await self._client.step(self._summary.ref))

    async def improve(self, candidate: Candidate) -> str:
        action = Action(Operator.DEBUG if candidate.error else Operator.IMPROVE, candidate.candidate_id)
        return self._describe_outcome(await self._client.run(self._summary.ref, action=action))

    async def steer(self) -> str:
        words = await self._ask("What should every later prompt say? For example: no numpy")
        if not words:
            return ""
        before = self._summary
        after = await self._client.steer(before.ref, text=words)
        return " ".join(wording.steered(before, after))

    async def add_call(self) -> str:
        before = self._summary
        if not wording.is_function(before.problem):
            raise Refused("Only a search on one function takes calls.")
        call = await self._ask(f"Which call of {before.problem.name} should be judged too?")
        if not call:
            return ""
        variables = await asyncio.to_thread(_controls.function_variables, self._blocking_client, before)
        work = self._client.steer(before.ref, calls=(call,), variables=variables)
        after = await self._with_activity("Judging again", work)
        return " ".join(wording.steered(before, after, with_calls=True))

    async def stop(self) -> str:
        if await self._confirm("Stop the search, for every viewer? It can be resumed."):
            await self._client.stop(self._summary.ref)
        return ""

    def _describe_outcome(self, outcome: Outcome | None) -> str:
        if outcome is None:
            return "There is no step to take."
        if candidate := outcome.candidate:
            return f"{candidate.candidate_id}: {wording.result(candidate, self._summary.problem)}"
        return f"Nothing came of that: {outcome.reason or outcome.kind.replace('_', ' ')}"

    async def _confirm(self, question: str) -> bool:
        return await self._app.push_screen_wait(Confirm(question))

    async def _ask(self, question: str, suggestion: str = "") -> str:
        return await self._app.push_screen_wait(Ask(question, suggestion))

    async def _with_activity(self, activity: str, work: Awaitable[T]) -> T:
        """Name an activity in the heading while it lasts. This is for slow work that is not an attempt."""
        self._state.activities.append(activity)
        try:
            return await work
        finally:
            self._state.activities.remove(activity)
