"""The fold of a search's events that algorithms choose from: who descends from whom, and who leads."""

from collections import Counter

from msgspec.structs import replace

from skyd_protocol import events
from skyd_protocol.records import Action, Candidate, Operator, OutcomeKind, Status


class Population:
    def __init__(self, higher_is_better: bool) -> None:
        self._sign = 1 if higher_is_better else -1
        self._best_id: str | None = None
        self._answers: dict[int, events.AgentAnswered] = {}
        self._exhausted: set[tuple[str, str | None]] = set()
        self.candidates: dict[str, Candidate] = {}
        self.children: Counter[str | None] = Counter()
        self.in_flight: dict[int, Action] = {}
        self.written: dict[int, str] = {}
        """The candidate of each attempt in flight that has one."""

    @property
    def best(self) -> Candidate | None:
        return self.candidates[self._best_id] if self._best_id else None

    def fitness(self, candidate: Candidate) -> float:
        """The score, turned so that higher is better. A candidate without one is below all others."""
        return float("-inf") if candidate.val_score is None else self._sign * candidate.val_score

    def is_exhausted(self, operator: str, target_id: str | None = None) -> bool:
        """Whether the agent has said that it has nothing more to offer there."""
        return (operator, target_id) in self._exhausted

    def apply(self, event: events.Event) -> None:
        match event:
            case events.AttemptStarted():
                self.in_flight[event.attempt] = event.action
            case events.AgentAnswered():
                self._answers[event.attempt] = event
            case events.CandidateWritten():
                self._add(event)
            case events.CandidateScored():
                self._score(event)
            case events.AttemptEnded():
                action = self.in_flight.pop(event.attempt)
                self._answers.pop(event.attempt, None)
                if event.exhausted:
                    self._exhausted.add((action.operator, action.target_id))
                if (name := self.written.pop(event.attempt, None)) and event.kind is not OutcomeKind.EVALUATED:
                    self.candidates[name] = replace(self.candidates[name], status=Status.ABANDONED, error=event.reason)

    def _add(self, event: events.CandidateWritten) -> None:
        action = self.in_flight.get(event.attempt, Action(Operator.BASELINE))
        candidate = Candidate(
            event.candidate_id,
            Operator(action.operator),
            event.attempt,
            action.target_id,
            action.inspiration_ids,
            summary=event.summary,
            source=event.source,
        )
        if answer := self._answers.get(event.attempt):
            candidate = replace(candidate, agent=answer.usage, prompt=answer.prompt, reply=answer.reply)
        self.candidates[event.candidate_id] = candidate
        if event.attempt:
            self.written[event.attempt] = event.candidate_id
            self.children[action.target_id] += 1

    def _score(self, event: events.CandidateScored) -> None:
        result, best = event.evaluation, self.best
        candidate = self.candidates[event.candidate_id] = replace(
            self.candidates[event.candidate_id],
            status=result.status,
            val_score=result.score,
            error=result.error,
            judgement=result.judgement,
        )
        if result.score is not None and (best is None or self.fitness(candidate) - result.margin > self.fitness(best)):
            self._best_id = candidate.candidate_id
