"""Asks a model for a batch of new ideas when the search is stuck, and has them tried in turn."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence

from msgspec import Struct

from skyd_daemon.strategies import advice
from skyd_daemon.strategies.base import Listing
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms
from skyd_protocol.records import Action

_LEAST_HELPFUL_GAIN = 0.001
_INSTRUCTION_PREFIX = "Try this idea: "


class _Idea(Struct):
    """An idea as the model is asked to write it."""

    idea: advice.NotBlank
    description: str | list[str] = ""
    optimise: str | list[str] = ""
    cautions: str | list[str] = ""
    technique: str | list[str] = ""

    def to_instruction(self) -> str:
        """Return the idea as an instruction for a prompt. The journal records ideas in this form."""
        lines = [_INSTRUCTION_PREFIX + self.idea]
        details = {
            "How": self.description,
            "Aim at": self.optimise,
            "Technique": self.technique,
            "Beware": self.cautions,
        }
        for label, detail in details.items():
            if detail:
                text = detail if isinstance(detail, str) else "; ".join(detail)
                lines.append(f"{label}: {text}")
        return "\n".join(lines)[: advice.LONGEST_TEXT]


class SavedIdeas(Struct):
    recent_tries: list[bool]
    batch: dict[str, int]
    past_outcomes: list[str]
    best_fitness: float
    best_before_batch: float


class Ideas:
    """The batch of ideas that is being tried, and the outcomes of earlier ones."""

    def __init__(self, constants: algorithms.AdaEvolve) -> None:
        self._constants = constants
        self._recent_tries: deque[bool] = deque(maxlen=constants.paradigm_window_size)
        """Whether each of the latest tries set a new best."""
        self._batch: dict[str, int] = {}
        """How often each idea of the present batch has been tried."""
        self._past_outcomes: deque[str] = deque(maxlen=constants.paradigm_max_tried)
        self._best_fitness = NO_SCORE
        self._best_before_batch = NO_SCORE

    @property
    def are_wanted(self) -> bool:
        if not self._constants.use_paradigm_breakthrough or self._batch or self._best_fitness == NO_SCORE:
            return False
        if len(self._recent_tries) < self._constants.paradigm_window_size:
            return False
        return sum(self._recent_tries) / len(self._recent_tries) < self._constants.paradigm_improvement_threshold

    def learn(self, step: Step) -> None:
        is_new_best = step.beats(self._best_fitness)
        if step.is_try:
            self._recent_tries.append(is_new_best)
        if is_new_best:
            self._best_fitness = step.fitness
        idea = step.action.instruction
        if idea and idea in self._batch:
            self._batch[idea] += 1
            if self.next_idea(in_flight=()) is None:
                self._finish_batch()

    def save(self) -> SavedIdeas:
        return SavedIdeas(
            list(self._recent_tries),
            self._batch,
            list(self._past_outcomes),
            self._best_fitness,
            self._best_before_batch,
        )

    def restore(self, saved: SavedIdeas) -> None:
        self._recent_tries.extend(saved.recent_tries)
        self._batch = saved.batch
        self._past_outcomes.extend(saved.past_outcomes)
        self._best_fitness, self._best_before_batch = saved.best_fitness, saved.best_before_batch

    def next_idea(self, in_flight: Iterable[Action]) -> str | None:
        """Return the idea that has been tried least, or None if all have been tried often enough."""
        if not self._batch:
            return None
        uses_in_flight = Counter(action.instruction for action in in_flight)
        uses = {idea: count + uses_in_flight[idea] for idea, count in self._batch.items()}
        least_used = min(uses, key=lambda idea: uses[idea])
        return least_used if uses[least_used] < self._constants.paradigm_max_uses else None

    def listings(self) -> list[Listing]:
        listings = []
        if self._past_outcomes:
            listings.append(Listing("\n".join(["These ideas have been tried, so give others:", *self._past_outcomes])))
        listings.append(Listing(f"Ideas wanted: {self._constants.paradigm_num_to_generate}."))
        return listings

    def vet(self, pieces: Sequence[str]) -> list[str]:
        """Return the distinct ideas in a model's reply, as instructions."""
        ideas = advice.parse_json(pieces, list[_Idea], "list of ideas")
        instructions = list(dict.fromkeys(idea.to_instruction() for idea in ideas))
        return instructions[: self._constants.paradigm_num_to_generate]

    def start_batch(self, instructions: Sequence[str]) -> None:
        self._batch = dict.fromkeys(instructions, 0)
        self._best_before_batch = self._best_fitness
        self._recent_tries.clear()  # so that a model which gave no ideas is not asked again at once

    def _finish_batch(self) -> None:
        has_helped = relative_gain(self._best_fitness, self._best_before_batch) > _LEAST_HELPFUL_GAIN
        outcome = "helped" if has_helped else "did not help"
        for instruction in self._batch:
            title = instruction.splitlines()[0].removeprefix(_INSTRUCTION_PREFIX)
            self._past_outcomes.append(f"- {title} ({outcome})")
        self._batch = {}
