"""What the language server knows of one search at one moment."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from skyd_protocol import events
from skyd_protocol.outline import Original
from skyd_protocol.records import Summary
from skyd_protocol.states import State
from skyd_protocol.verdicts import Judgement, Verdict


@dataclass(frozen=True)
class FasterCandidate:
    """A candidate that is verified to be faster."""

    id: str
    judgement: Judgement
    source: str
    """The rewritten function as code that stands alone, with the imports and helpers that it adds."""
    summary: str
    """What the candidate changed, in its author's words."""

    @property
    def speedup(self) -> float:
        return self.judgement.speedup or 0


@dataclass(frozen=True)
class SearchSnapshot:
    """A search on a function, as it stood after one of its events."""

    summary: Summary
    original: Original
    calls: tuple[str, ...]
    """The example calls with which the search was started."""
    baseline_source: str
    """The original function, in the same stand-alone form as a candidate's source."""
    file_text: str
    """The whole file as the search saw it."""
    candidates: tuple[FasterCandidate, ...] = ()
    """Only the faster ones, since no others are offered."""
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)
    """The latest verdict on every candidate, by its id."""
    notice: str = ""
    """The daemon's latest notice, for as long as it applies."""
    withdrawal: events.Withdrawn | None = None
    """Set if the verdicts no longer hold, because code that the function uses has changed."""

    @property
    def ref(self) -> str:
        return self.summary.ref

    @property
    def function_name(self) -> str:
        return self.summary.problem.name

    @property
    def running(self) -> bool:
        """Whether the search has yet to end. A paused search counts as running."""
        return not self.summary.state.settled

    @property
    def resumable(self) -> bool:
        return self.summary.state is not State.DONE and not self.summary.driven

    @property
    def ranked(self) -> list[FasterCandidate]:
        """The search's selected candidate, and then the others from the fastest down."""
        selected_id = self.summary.selected.candidate_id if self.summary.selected else None
        return sorted(self.candidates, key=lambda candidate: (candidate.id != selected_id, -candidate.speedup))

    @property
    def verdict_counts(self) -> Counter[Verdict]:
        return Counter(self.verdicts.values())

    def candidate(self, candidate_id: str | None) -> FasterCandidate | None:
        for candidate in self.candidates:
            if candidate.id == candidate_id:
                return candidate
        return None

    def for_buffer(self, buffer_text: str) -> Self:
        """Return the search as a buffer with this text shows it.

        Withdrawn candidates are hidden. They are offered again once the edit that caused the withdrawal is undone.
        """
        if not self.withdrawal:
            return self
        if self._is_undone(self.withdrawal, buffer_text):
            return replace(self, withdrawal=None)
        return replace(self, candidates=())

    def _is_undone(self, withdrawal: events.Withdrawn, buffer_text: str) -> bool:
        if not withdrawal.by_own_file:
            return False
        if withdrawal.lost:
            return all(code in buffer_text for code in withdrawal.lost)
        return buffer_text == self.file_text
