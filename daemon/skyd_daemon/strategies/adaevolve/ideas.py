"""Breakthrough ideas: when to ask a model for some, which to try next, and how earlier ones fared."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from skyd_daemon.strategies import advice
from skyd_daemon.strategies.base import Listing
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms
from skyd_protocol.records import Action

_SUCCESS = 0.001


class _Idea(Struct):
    idea: Annotated[str, Meta(pattern=r"\S")]
    description: str | list[str] = ""
    optimise: str | list[str] = ""
    cautions: str | list[str] = ""
    technique: str | list[str] = ""

    def __str__(self) -> str:
        told = {"How": self.description, "Aim at": self.optimise, "Technique": self.technique, "Beware": self.cautions}
        details = (f"{label}: {e if isinstance(e, str) else '; '.join(e)}" for label, e in told.items() if e)
        return "\n".join([f"Try this idea: {self.idea}", *details])[: advice.LONGEST_TEXT]


class Ideas:
    def __init__(self, constants: algorithms.AdaEvolve) -> None:
        self._constants = constants
        self._records: deque[bool] = deque(maxlen=constants.paradigm_window_size)
        self._uses: Counter[str] = Counter()
        """How often each idea of the batch in hand has been tried."""
        self._past: deque[str] = deque(maxlen=constants.paradigm_max_tried)
        self._best = self._best_before = NO_SCORE

    @property
    def are_wanted(self) -> bool:
        constants, records = self._constants, self._records
        is_stuck = (
            len(records) == records.maxlen and sum(records) / len(records) < constants.paradigm_improvement_threshold
        )
        return constants.use_paradigm_breakthrough and is_stuck and not self._uses and self._best > NO_SCORE

    def learn(self, step: Step) -> None:
        if step.is_try:
            self._records.append(step.beats(self._best))
        if step.beats(self._best):
            self._best = step.fitness
        if (idea := step.action.instruction) and idea in self._uses:
            self._uses[idea] += 1
            if self.next(()) is None:
                outcome = "helped" if relative_gain(self._best, self._best_before) > _SUCCESS else "did not help"
                self._past += [f"- {each.splitlines()[0].partition(': ')[2]} ({outcome})" for each in self._uses]
                self._uses.clear()

    def next(self, in_flight: Iterable[Action]) -> str | None:
        """The ideas take turns."""
        busy = Counter(each.instruction for each in in_flight)
        uses = {idea: count + busy[idea] for idea, count in self._uses.items()}
        idea = min(uses, key=uses.__getitem__, default=None)
        return idea if idea and uses[idea] < self._constants.paradigm_max_uses else None

    def listings(self) -> list[Listing]:
        past = ["\n".join(["These ideas have been tried, so give others:", *self._past])] if self._past else []
        return [(text, "") for text in (*past, f"Ideas wanted: {self._constants.paradigm_num_to_generate}.")]

    def vet(self, pieces: Sequence[str]) -> list[str]:
        ideas = advice.parsed(pieces, list[_Idea], "list of ideas")
        return list(dict.fromkeys(map(str, ideas)))[: self._constants.paradigm_num_to_generate]

    def hear(self, texts: Sequence[str]) -> None:
        """The window starts afresh, so that a model with no ideas is not asked again at once."""
        self._records.clear()
        self._uses, self._best_before = Counter(dict.fromkeys(texts, 0)), self._best
