"""Keeps up with the daemon's searches on one file, so that an editor's requests are answered from memory."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from skyd._text import wording
from skyd._transport.connect import as_stopped
from skyd.client import AsyncClient, Disconnected
from skyd_protocol import events, home
from skyd_protocol.errors import MethodNotFound, NotFound, Refused, SkydError
from skyd_protocol.outline import Original
from skyd_protocol.records import BASELINE_ID, Summary
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.states import State
from skyd_protocol.verdicts import Judgement, Verdict

_RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class FasterCandidate:
    """A candidate that is verified to be faster. Its `source` stands alone, with the imports and helpers it adds."""

    id: str
    judgement: Judgement
    source: str
    summary: str


@dataclass(frozen=True)
class SearchSnapshot:
    """A search as of one event. `baseline` is the original in the form of a rewrite; `notice` is news that holds.

    `text` is the whole file as the search saw it.
    """

    summary: Summary
    original: Original
    calls: tuple[str, ...]
    baseline: str
    text: str
    rewrites: tuple[FasterCandidate, ...] = ()
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    notice: str = ""
    withdrawal: events.Withdrawn | None = None

    def within(self, content: str) -> "SearchSnapshot":
        """As it stands in a buffer. Withdrawn rewrites are offered again once the edit that spoilt them is undone."""
        if not self.withdrawal:
            return self
        lost = self.withdrawal.lost
        if self.withdrawal.by_own_file and (all(each in content for each in lost) if lost else content == self.text):
            return replace(self, withdrawal=None)
        return replace(self, rewrites=())

    @property
    def running(self) -> bool:
        return not self.summary.state.settled

    @property
    def resumable(self) -> bool:
        return self.summary.state is not State.DONE and not self.summary.driven

    @property
    def ranked(self) -> list[FasterCandidate]:
        """The leader, then the rest from the fastest down."""
        leader = self.summary.selected and self.summary.selected.candidate_id
        return sorted(self.rewrites, key=lambda each: (each.id != leader, -(each.judgement.speedup or 0)))

    @property
    def tally(self) -> Counter[Verdict]:
        return Counter(self.verdicts.values())


class Daemon:
    """`asking` starts the daemon if need be. `watching` never does, or an open editor would undo `skyd daemon stop`."""

    def __init__(self) -> None:
        self.asking = AsyncClient()
        self.watching = AsyncClient(launch=False)

    @property
    def has_a_past(self) -> bool:
        return (self.asking.address.folder / home.JOURNAL).exists()


class FileSync:
    """`changed` is called whenever `found` has changed, and `failed` with what the user must hear of."""

    def __init__(self, daemon: Daemon, changed: Callable[[], None], failed: Callable[[SkydError], None]) -> None:
        self.found: dict[str, SearchSnapshot] = {}
        self._daemon = daemon
        self._changed = changed
        self._failed = failed

    async def follow(self, path: Path) -> None:
        wanted = self._daemon.has_a_past
        while True:
            try:
                if wanted:
                    await self._daemon.asking.initialize()
                await self._follow_all(path)
            except* Disconnected:
                if self._daemon.watching.address.was_stopped():
                    self.found = {ref: replace(e, summary=as_stopped(e.summary)) for ref, e in self.found.items()}
                    self._changed()
                wanted = any(each.running for each in self.found.values())
            except* MethodNotFound:
                wanted = False
                self._failed(Refused("The daemon is older than this skyd, and at work. Run `skyd daemon stop`."))
            except* SkydError as errors:
                wanted = False
                self._failed(SkydError(str(errors.exceptions[0])))
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow_all(self, path: Path) -> None:
        tasks: dict[str, asyncio.Task[None]] = {}
        refs = None
        async with asyncio.TaskGroup() as group:
            while True:
                refs = await self._daemon.watching.searches_on(str(path), refs)
                for ref in tasks.keys() - refs:
                    tasks.pop(ref).cancel()
                tasks |= {ref: group.create_task(self._follow_one(ref)) for ref in refs if ref not in tasks}
                self.found = {ref: each for ref, each in self.found.items() if ref in refs}
                self._changed()

    async def _follow_one(self, ref: str) -> None:
        client = self._daemon.watching
        with contextlib.suppress(NotFound):  # it has been removed
            summary, spec = await client.open_search(ref), await client.definition(ref)
            assert isinstance(spec, FunctionSpec)
            if not (original := Original.of(spec, summary.problem.name)):
                return
            baseline = await client.source(ref, BASELINE_ID, diff=False)
            found = SearchSnapshot(summary, original, spec.calls, baseline.source or "", spec.text)
            async with contextlib.aclosing(client.events(ref, endless=True)) as stream:
                async for event in stream:
                    if isinstance(event, events.CandidateRejudged) and event.seq > summary.seq:
                        self._tell_if_refuted(event, found)
                    found = await self._after(event, found)
                    if event.seq == found.summary.seq:
                        self.found[ref] = found
                        self._changed()

    def _tell_if_refuted(self, event: events.CandidateRejudged, found: SearchSnapshot) -> None:
        """Of the one that was accepted, or else of the leader."""
        name, function, error = event.candidate_id, found.summary.problem.name, event.evaluation.error
        if error and name == found.summary.accepted:
            self._failed(Refused(wording.regret(name, function, error)))
        elif error and found.rewrites and name == found.ranked[0].id and not found.summary.dismissed:
            self._failed(Refused(f"{name} is no longer offered for {function}. {error}"))

    async def _after(self, event: events.Event, found: SearchSnapshot) -> SearchSnapshot:
        client = self._daemon.watching
        if event.seq > found.summary.seq:
            found = replace(found, summary=await client.open_search(event.ref))
        match event:
            case events.CandidateScored() | events.CandidateRejudged() if judgement := event.evaluation.judgement:
                others = tuple(each for each in found.rewrites if each.id != event.candidate_id)
                found = replace(
                    found, rewrites=others, verdicts={**found.verdicts, event.candidate_id: judgement.verdict}
                )
                if judgement.verdict is Verdict.FASTER:
                    texts = await client.source(event.ref, event.candidate_id, diff=False)
                    rewrite = FasterCandidate(
                        event.candidate_id, judgement, texts.source or "", texts.candidate.summary
                    )
                    return replace(found, rewrites=(*found.rewrites, rewrite))
            case events.Withdrawn():
                return replace(found, withdrawal=event)
            case events.Dismissed() if event.accepted:
                return replace(found, withdrawal=None)
            case events.Notice():
                return replace(found, notice=event.text)
            case events.AgentAnswered() | events.AttemptEnded():
                return replace(found, notice="")
        return found
