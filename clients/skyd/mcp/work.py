"""Runs each tool's request for as long as a client will wait. What takes longer goes on under a ref."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable

from skyd._text.event_lines import Narrator
from skyd.client import AsyncClient, Client
from skyd.mcp import results
from skyd.mcp.fitting import Result
from skyd_protocol.errors import SkydError
from skyd_protocol.records import Summary

Request = Callable[[Client], Result | Summary]
"""It blocks. A summary stands for a search whose end is to be waited for."""
Progress = Callable[[str], Awaitable[None]]

_PROGRESS_SECONDS = 2
_MOST_KEPT = 50


class _Job:
    """Closing its client withdraws the request, and stops any search that is tied to that client."""

    def __init__(self, request: Request, activity: str) -> None:
        self.activity = activity
        self.began = time.monotonic()
        self.client = Client()
        self.client.on_notice(self._note)
        self.task = asyncio.create_task(asyncio.to_thread(request, self.client))

    def _note(self, text: str) -> None:
        self.activity = text

    def cancel(self) -> None:
        self.task.cancel()
        self.client.close()


class Work:
    """`wait_seconds` is how long one call of a tool may take."""

    def __init__(self, wait_seconds: float) -> None:
        self._wait_seconds = wait_seconds
        self._jobs: dict[str, _Job] = {}
        self._tied: list[Client] = []
        self._numbers = itertools.count(1)

    def __contains__(self, ref: str) -> bool:
        return ref in self._jobs

    def latest_unfinished(self) -> str | None:
        return next((ref for ref, job in reversed(self._jobs.items()) if not job.task.done()), None)

    async def run(
        self, tool: str, activity: str, request: Request, progress: Progress, only_looks: bool = False
    ) -> Result:
        """Cancelling this ends the work, and its search unless it `only_looks` at that."""
        for old in [ref for ref, job in self._jobs.items() if job.task.done()][:-_MOST_KEPT]:
            del self._jobs[old]
        ref = f"{tool}-{next(self._numbers)}"
        job = self._jobs[ref] = _Job(request, activity)
        job.task.add_done_callback(lambda _: self._release(job))
        try:
            return await self.wait(ref, progress)
        except asyncio.CancelledError:
            if not only_looks:
                await asyncio.shield(self.stop(ref))
            raise

    async def wait(self, ref: str, progress: Progress) -> Result:
        job, deadline = self._jobs[ref], time.monotonic() + self._wait_seconds
        while not job.task.done():
            if time.monotonic() > deadline:
                return results.of_unfinished(ref, job.activity, time.monotonic() - job.began)
            await progress(job.activity)
            await asyncio.wait([job.task], timeout=min(_PROGRESS_SECONDS, deadline - time.monotonic()))
        if job.task.cancelled():
            return results.of_stopped(ref)
        found = job.task.result()
        if isinstance(found, Result):
            return found
        if found.driven:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(deadline - time.monotonic()):
                    await _follow(found, progress)
        with Client() as client:
            return await asyncio.to_thread(results.of_search, client, found.ref)

    async def stop(self, ref: str) -> None:
        job = self._jobs[ref]
        if search := _search_of(job):
            with contextlib.suppress(SkydError):
                async with AsyncClient() as client:
                    await client.stop(search.ref)
        job.cancel()
        await asyncio.wait([job.task])

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()
        for client in self._tied:
            client.close()

    def _release(self, job: _Job) -> None:
        search = _search_of(job)
        if search and not search.driven and not search.state.settled:
            self._tied.append(job.client)
        else:
            job.client.close()


def _search_of(job: _Job) -> Summary | None:
    if not job.task.done() or job.task.cancelled() or job.task.exception():
        return None
    found = job.task.result()
    return found if isinstance(found, Summary) else None


async def _follow(summary: Summary, progress: Progress) -> None:
    narrator = Narrator()
    async with AsyncClient() as client, contextlib.aclosing(client.events(summary.ref, summary.seq)) as events:
        async for event in events:
            if line := narrator.line(event, summary):
                await progress(line.text)
