"""Keeps up with the daemon's searches on one file, so that an editor's requests are answered from memory."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from skyd._text import wording
from skyd._transport.connect import as_stopped
from skyd.client import AsyncClient, Disconnected
from skyd.lsp.snapshot import FasterCandidate, SearchSnapshot
from skyd_protocol import events, home
from skyd_protocol.errors import NotFound, Refused, SkydError
from skyd_protocol.outline import Original
from skyd_protocol.records import BASELINE_ID
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict

_RETRY_SECONDS = 0.5


class DaemonClients:
    """The server's two connections to the daemon."""

    def __init__(self) -> None:
        self.client = AsyncClient()
        """For the user's commands. It starts the daemon if need be."""
        self.watcher = AsyncClient(launch=False)
        """For following searches. It never starts the daemon, or an open editor would undo `skyd daemon stop`."""

    @property
    def has_journal(self) -> bool:
        """Whether a daemon has ever run here, and so may have searches to show."""
        return (self.client.address.folder / home.JOURNAL).exists()


class FileSync:
    """Keeps a snapshot of every search on one file.

    `on_change` is called whenever `searches` has changed, and `on_error` with anything that the user must be told.
    """

    def __init__(
        self, daemon: DaemonClients, on_change: Callable[[], None], on_error: Callable[[SkydError], None]
    ) -> None:
        self.searches: dict[str, SearchSnapshot] = {}
        self._daemon = daemon
        self._on_change = on_change
        self._on_error = on_error

    async def follow(self, path: Path) -> None:
        """Follow the searches on the file until cancelled, and reconnect whenever the daemon goes away.

        The daemon is started only if there may be something to show: at first if it has a journal, and later if it
        died while a search was running.
        """
        should_start_daemon = self._daemon.has_journal
        while True:
            try:
                if should_start_daemon:
                    await self._daemon.client.initialize()
                await self._follow_all(path)
            except* Disconnected:
                if self._daemon.watcher.address.was_stopped():
                    self._mark_all_stopped()
                should_start_daemon = any(search.running for search in self.searches.values())
            except* SkydError as errors:
                should_start_daemon = False
                first_error = errors.exceptions[0]
                self._on_error(first_error if isinstance(first_error, SkydError) else SkydError(str(first_error)))
            await asyncio.sleep(_RETRY_SECONDS)

    def _mark_all_stopped(self) -> None:
        for ref, search in self.searches.items():
            self.searches[ref] = replace(search, summary=as_stopped(search.summary))
        self._on_change()

    async def _follow_all(self, path: Path) -> None:
        """Keep one task running for each search that the daemon lists on the file."""
        tasks: dict[str, asyncio.Task[None]] = {}
        refs = None
        async with asyncio.TaskGroup() as group:
            while True:
                # Given the refs that are known already, the daemon answers only once they have changed.
                refs = await self._daemon.watcher.searches_on(str(path), refs)
                for ref in tasks.keys() - refs:
                    tasks.pop(ref).cancel()
                for ref in refs:
                    if ref not in tasks:
                        tasks[ref] = group.create_task(self._follow_one(ref))
                self.searches = {ref: search for ref, search in self.searches.items() if ref in refs}
                self._on_change()

    async def _follow_one(self, ref: str) -> None:
        """Replay a search's events from the first, and then apply new ones as they come."""
        with contextlib.suppress(NotFound):  # the search has been removed
            search = await self._first_snapshot(ref)
            if search is None:
                return
            last_replayed_seq = search.summary.seq
            async with contextlib.aclosing(self._daemon.watcher.events(ref, endless=True)) as stream:
                async for event in stream:
                    if isinstance(event, events.CandidateRejudged) and event.seq > last_replayed_seq:
                        self._warn_if_refuted(search, event)
                    search = await self._apply_event(search, event)
                    has_caught_up = event.seq == search.summary.seq
                    if has_caught_up:
                        self.searches[ref] = search
                        self._on_change()

    async def _first_snapshot(self, ref: str) -> SearchSnapshot | None:
        """Return a snapshot with no candidates yet, or None if the function cannot be found in the search's text."""
        watcher = self._daemon.watcher
        summary = await watcher.open_search(ref)
        spec = await watcher.definition(ref)
        assert isinstance(spec, FunctionSpec)
        original = Original.of(spec, summary.problem.name)
        if not original:
            return None
        baseline = await watcher.source(ref, BASELINE_ID, diff=False)
        return SearchSnapshot(summary, original, spec.calls, baseline_source=baseline.source or "", file_text=spec.text)

    def _warn_if_refuted(self, search: SearchSnapshot, event: events.CandidateRejudged) -> None:
        """Tell the user if the accepted candidate, or else the leading one, has failed on being judged again."""
        candidate_id = event.candidate_id
        error = event.evaluation.error
        if not error:
            return
        if candidate_id == search.summary.accepted:
            self._on_error(Refused(wording.regret(candidate_id, search.function_name, error)))
        elif search.candidates and candidate_id == search.ranked[0].id and not search.summary.dismissed:
            self._on_error(Refused(f"{candidate_id} is no longer offered for {search.function_name}. {error}"))

    async def _apply_event(self, search: SearchSnapshot, event: events.Event) -> SearchSnapshot:
        if event.seq > search.summary.seq:
            search = replace(search, summary=await self._daemon.watcher.open_search(event.ref))
        match event:
            case events.CandidateScored() | events.CandidateRejudged() if event.evaluation.judgement:
                return await self._apply_judgement(search, event.candidate_id, event.evaluation.judgement)
            case events.Withdrawn():
                return replace(search, withdrawal=event)
            case events.Dismissed() if event.accepted:
                return replace(search, withdrawal=None)
            case events.Notice():
                return replace(search, notice=event.text)
            case events.AgentAnswered() | events.AttemptEnded():
                return replace(search, notice="")
        return search

    async def _apply_judgement(self, search: SearchSnapshot, candidate_id: str, judgement: Judgement) -> SearchSnapshot:
        """Record a judgement, in place of any earlier one on the same candidate."""
        candidates = [candidate for candidate in search.candidates if candidate.id != candidate_id]
        if judgement.verdict is Verdict.FASTER:
            texts = await self._daemon.watcher.source(search.ref, candidate_id, diff=False)
            candidates.append(FasterCandidate(candidate_id, judgement, texts.source or "", texts.candidate.summary))
        verdicts = {**search.verdicts, candidate_id: judgement.verdict}
        return replace(search, candidates=tuple(candidates), verdicts=verdicts)
