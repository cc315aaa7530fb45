"""Keeps a picture up to date. Events only say what to read again, so the viewer holds no search logic."""

import asyncio
import contextlib
from collections.abc import Callable

from skyd._text.event_lines import Narrator
from skyd._transport.connect import as_stopped
from skyd.client import AsyncClient, Disconnected
from skyd.viewer.state import ViewerState
from skyd_protocol import events
from skyd_protocol.errors import NotFound, SkydError
from skyd_protocol.records import Status

_REPLAYED_EVENTS = 2000
_PAUSE_SECONDS = 0.15
_POLL_SECONDS = 1
"""Viewers come and go without an event."""


class StateSync:
    """`client` never starts a daemon, or an open viewer would undo `skyd daemon stop`."""

    def __init__(self, picture: ViewerState, changed: Callable[[], None]) -> None:
        self.client = AsyncClient(launch=False)
        self._picture = picture
        self._changed = changed
        self._narrator = Narrator()
        self._read_to = picture.summary.seq
        self._heard_to = max(0, picture.summary.seq - _REPLAYED_EVENTS)
        self._heard: list[events.Event] = []
        self._news = asyncio.Event()
        self._shows_holdout = picture.summary.state.settled

    async def follow(self) -> None:
        """Until the search is removed."""
        picture = self._picture
        with contextlib.closing(self.client):
            while True:
                try:
                    async with asyncio.TaskGroup() as group:
                        group.create_task(self._listen())
                        group.create_task(self._keep_up())
                except* NotFound:
                    picture.removed = True
                except* Disconnected:
                    picture.trouble = "The daemon has gone. This view catches up when it is back: skyd daemon start"
                    if self.client.address.was_stopped():
                        picture.summary = as_stopped(picture.summary)
                except* SkydError as errors:
                    picture.trouble = str(errors.exceptions[0])
                self._changed()
                if picture.removed:
                    return
                await asyncio.sleep(_POLL_SECONDS / 2)
                if not self.client.address.was_stopped():
                    with contextlib.suppress(SkydError), contextlib.closing(AsyncClient()) as launching:
                        await launching.initialize()

    async def _listen(self) -> None:
        picture = self._picture
        async with contextlib.aclosing(self.client.events(picture.summary.ref, self._heard_to, endless=True)) as stream:
            async for event in stream:
                self._heard.append(event)
                self._heard_to = event.seq
                self._news.set()
        raise NotFound(f"{picture.summary.ref} has been removed.")

    async def _keep_up(self) -> None:
        while True:
            self._news.clear()
            await self._catch_up()
            self._changed()
            await asyncio.sleep(_PAUSE_SECONDS)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _POLL_SECONDS)

    async def _catch_up(self) -> None:
        """Events are let go only once all that they touch has been read, so a lost connection loses none."""
        picture, client, heard = self._picture, self.client, list(self._heard)
        summary = await client.open_search(picture.summary.ref)
        if summary.seq > self._read_to or heard:
            ref, settled = summary.ref, summary.state.settled
            picture.history, picture.in_flight = await asyncio.gather(client.history(ref), client.in_flight(ref))
            for place in self._touched(heard):
                picture.put(await client.candidates(ref, offset=place, limit=1, holdout=settled))
            offset = 0 if summary.problem.holdout and settled != self._shows_holdout else len(picture.candidates)
            while offset < summary.candidates:
                picture.put(page := await client.candidates(ref, offset=offset, holdout=settled))
                offset += len(page)
            self._shows_holdout = settled
        picture.summary, picture.trouble = summary, ""
        for event in heard:
            self._note(event)
        del self._heard[: len(heard)]

    def _touched(self, heard: list[events.Event]) -> set[int]:
        """The end of an attempt can leave its candidate abandoned, without naming it."""
        picture, news = self._picture, [each for each in heard if each.seq > self._read_to]
        names = {getattr(each, "candidate_id", "") for each in news}
        if any(isinstance(each, events.AttemptEnded) for each in news):
            names.update(each.candidate_id for each in picture.candidates if each.status is Status.PENDING)
        return {picture.places[each] for each in names if each in picture.places}

    def _note(self, event: events.Event) -> None:
        picture = self._picture
        self._read_to = max(self._read_to, event.seq)
        if line := self._narrator.line(event, picture.summary):
            picture.log.append(line)
        if isinstance(event, events.Notice):
            picture.notice = event.text
        elif isinstance(event, events.AgentAnswered | events.AttemptEnded):
            picture.notice = ""
