"""The fold of a search's events that algorithms choose from: who descends from whom, and who leads.

It never sees a holdout score.
"""

import bisect
import dataclasses
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from skyd_daemon.strategies.steps import NO_SCORE, Step
from skyd_protocol import events
from skyd_protocol.records import (
    Action,
    Candidate,
    Evaluation,
    Operator,
    OutcomeKind,
    ProblemInfo,
    Rise,
    Stage,
    Status,
    Trial,
    Usage,
    Value,
)


class Population:
    def __init__(self, problem: ProblemInfo) -> None:
        self._sign = 1 if problem.higher_is_better else -1
        self._noise = problem.noise
        self._spreads: list[float] = []
        self._ranked: list[tuple[float, int, str]] = []
        self._answers: dict[int, events.AgentAnswered] = {}
        self._written: dict[int, str] = {}
        self._attempts: Counter[tuple[str, str | None]] = Counter()
        self._exhausted: set[tuple[str, str | None]] = set()
        self._idle_attempts = 0
        self._unfinished: dict[int, Step] = {}
        self._bids: dict[str, tuple[float, float]] = {}
        """When each candidate last bid for the lead, and by what margin it had to win."""
        self.candidates: dict[str, Candidate] = {}
        self.children: Counter[str | None] = Counter()
        self.in_flight: dict[int, Action] = {}
        self.history: list[Rise] = []
        self.log: list[Step | events.AdviceWithdrawn] = []
        """It only grows. When a verdict is revised, another list takes its place."""
        self.turns = 0
        """How many attempts have started, less those cut short, which leave no trace on later choices."""
        self.drafts = 0
        """How many drafts have a score, at once or after repairs."""
        self.broken: dict[str, int] = {}
        """The failed candidates that have no child, oldest first, with the number of repairs behind each."""

    @property
    def best(self) -> Candidate | None:
        return self.candidates[self.history[-1].candidate_id] if self.history else None

    @property
    def noise_band(self) -> float:
        """What a score must win by."""
        spread = statistics.median(self._spreads) if self._spreads and self._noise.noise_k else 0
        return max(self._noise.min_improvement, self._noise.noise_k * spread)

    def fitness(self, scored: Candidate | Trial) -> float:
        """The score, turned so that higher is better. Without one, it is below all others."""
        return NO_SCORE if scored.val_score is None else self._sign * scored.val_score

    def ranking(self) -> Iterator[Candidate]:
        """The scored candidates: the leader, then the rest from the best score down."""
        if best := self.best:
            yield best
            yield from (self.candidates[name] for _, _, name in self._ranked if name != best.candidate_id)

    def attempts(self, operator: Operator, target_id: str | None = None) -> int:
        """How many have been started with this operator: on one target, or in all."""
        return self._attempts[operator, target_id]

    def models_in_flight(self) -> list[str]:
        return [each.model for each in self._unfinished.values() if each.model]

    def is_exhausted(self, operator: str, target_id: str | None = None) -> bool:
        """Whether the agent has said that it has nothing more to offer there."""
        return (operator, target_id) in self._exhausted

    def stage(self, attempt: int) -> Stage:
        if attempt in self._written or self.in_flight[attempt].operator == Operator.TUNE:
            return Stage.EVALUATING
        return Stage.READING if attempt in self._answers and not self._answers[attempt].looked else Stage.WRITING

    def apply(self, event: events.Event) -> None:
        match event:
            case events.AttemptStarted():
                self._start(event)
            case events.AgentAnswered():
                earlier = self._answers.get(event.attempt)
                self._answers[event.attempt] = replace(event, usage=earlier.usage + event.usage) if earlier else event
            case events.CandidateWritten():
                self._add(event)
            case events.CandidateScored():
                candidate = self.candidates[event.candidate_id]
                defaults = {name: each.default for name, each in candidate.parameters.items()}
                self._try(candidate, event.evaluation, defaults, candidate.source, event.clock)
                self._place(self.candidates[event.candidate_id])
            case events.CandidateTuned():
                self._try(
                    self.candidates[event.candidate_id], event.evaluation, event.params, event.source, event.clock
                )
            case events.CandidateRejudged():
                self._rejudge(self.candidates[event.candidate_id], event.evaluation)
            case events.AttemptEnded():
                self._end(event)
            case events.Advised():
                self._unfinished[event.attempt] = dataclasses.replace(
                    self._unfinished[event.attempt], advice=event.texts
                )
            case events.AdviceWithdrawn():
                self.log.append(event)

    def spent_on(self, attempt: int) -> Usage:
        """By all the replies of an attempt in flight."""
        return self._answers[attempt].usage if attempt in self._answers else Usage()

    def _start(self, event: events.AttemptStarted) -> None:
        action = self.in_flight[event.attempt] = event.action
        self.turns += 1
        self._attempts.update(_counted_as(action))
        parents = (action.target_id, *(action.inspiration_ids if action.operator == Operator.ENSEMBLE else ()))
        before = max((self.fitness(self.candidates[name]) for name in parents if name), default=NO_SCORE)
        self._unfinished[event.attempt] = Step(action, before=before, model=event.model)

    def _add(self, event: events.CandidateWritten) -> None:
        floor = Action(Operator.SEED if self.candidates else Operator.BASELINE)
        action = self.in_flight.get(event.attempt, floor)
        operator, parent = Operator(action.operator), self.candidates.get(action.target_id or "")
        candidate = Candidate(
            event.candidate_id,
            operator,
            operator.kind,
            event.attempt,
            iteration=event.attempt and max(1, event.attempt - self._idle_attempts),
            generation=parent.generation + 1 if parent else 0,
            created=event.time,
            parent_id=action.target_id,
            inspiration_ids=action.inspiration_ids,
            parameters=event.parameters,
            summary=event.summary,
            source=event.source,
        )
        if answer := self._answers.get(event.attempt):
            candidate = replace(
                candidate, agent=answer.usage, model=answer.model, prompt=answer.prompt, reply=answer.reply
            )
        self.candidates[event.candidate_id] = candidate
        if event.attempt:
            self._written[event.attempt] = event.candidate_id
            self.children[action.target_id] += 1

    def _try(
        self, before: Candidate, result: Evaluation, params: Mapping[str, Value], source: str | None, clock: float
    ) -> None:
        """Add a trial. The candidate takes on its first, and after that any that is better beyond the noise."""
        trial = Trial(
            len(before.trials),
            dict(params),
            source,
            result.status,
            result.score,
            result.error,
            result.metrics,
            result.replicates,
            result.seconds,
        )
        if result.score is not None and len(result.replicates) > 1:
            bisect.insort(self._spreads, statistics.median(abs(each - result.score) for each in result.replicates))
        name = before.candidate_id
        after = self.candidates[name] = replace(before, trials=(*before.trials, trial))
        if before.trials and not self.fitness(trial) - self.noise_band > self.fitness(before):
            return
        after = self.candidates[name] = replace(
            after,
            status=result.status,
            val_score=result.score,
            error=result.error,
            judgement=result.judgement,
            metrics=result.metrics,
            artifacts=result.artifacts,
            params=trial.params,
            source=source,
        )
        if result.score is None:
            return
        if before.val_score is not None:
            self._ranked.remove((-self.fitness(before), before.attempt, name))
        bisect.insort(self._ranked, (-self.fitness(after), after.attempt, name))
        self.broken.pop(name, None)
        self._bids[name] = clock, result.margin
        self._bid(after)

    def _bid(self, candidate: Candidate) -> None:
        """Against the score with which the lead was taken, since the leader itself may be bidding with a new trial."""
        clock, margin = self._bids[candidate.candidate_id]
        lead = self._sign * self.history[-1].score if self.history else None
        wins = lead is None or self.fitness(candidate) - max(margin, self.noise_band) > lead
        if wins and candidate.val_score is not None:
            self.history.append(Rise(clock / 60, candidate.candidate_id, candidate.val_score))

    def _rejudge(self, before: Candidate, result: Evaluation) -> None:
        """As if it had been judged so the first time: the lead is contested again from the start."""
        name = before.candidate_id
        self._ranked.remove((-self.fitness(before), before.attempt, name))
        self._try(replace(before, trials=(), val_score=None), result, {}, before.source, self._bids[name][0])
        if result.score is None:
            is_draft, repairs = self._descent(before)
            self.drafts -= is_draft
            if not self.children[name]:
                self.broken[name] = repairs
        self.history = []
        for each in self._bids:
            self._bid(self.candidates[each])
        self.log = [
            self._scored(each, name)
            if isinstance(each, Step) and each.candidate and each.candidate.candidate_id == name
            else each
            for each in self.log
        ]

    def _scored(self, step: Step, name: str) -> Step:
        candidate = self.candidates[name]
        margin = max(self._bids[name][1] if name in self._bids else 0, self.noise_band)
        return dataclasses.replace(step, candidate=candidate, fitness=self.fitness(candidate), margin=margin)

    def _descent(self, candidate: Candidate) -> tuple[bool, int]:
        """Whether it is a draft, as written or repaired, and how many repairs lie behind it."""
        root, repairs = candidate, 0
        while root.operator is Operator.DEBUG and root.parent_id:
            root, repairs = self.candidates[root.parent_id], repairs + 1
        return root.operator is Operator.DRAFT, repairs

    def _place(self, candidate: Candidate) -> None:
        is_draft, repairs = self._descent(candidate)
        self.broken.pop(candidate.parent_id or "", None)
        if not candidate.attempt:
            self.log.append(self._scored(Step(Action(candidate.operator)), candidate.candidate_id))
        if candidate.status is Status.PASSING:
            self.drafts += is_draft
        else:
            self.broken[candidate.candidate_id] = repairs

    def _end(self, event: events.AttemptEnded) -> None:
        action, step = self.in_flight.pop(event.attempt), self._unfinished.pop(event.attempt)
        answer, name = self._answers.pop(event.attempt, None), self._written.pop(event.attempt, None)
        self._idle_attempts += not event.is_iteration
        if event.exhausted:
            self._exhausted.add((action.operator, action.target_id))
            if action.operator == Operator.DEBUG:
                self.broken.pop(action.target_id or "", None)
        if name and event.kind is not OutcomeKind.EVALUATED:
            self.candidates[name] = replace(self.candidates[name], status=Status.ABANDONED, error=event.reason)
        if event.is_cut_short:
            self.turns -= 1
            self._attempts.subtract(_counted_as(action))
            self.children[action.target_id] -= bool(name)
        elif not event.exhausted:
            step = dataclasses.replace(step, usage=answer.usage if answer else None)
            name = action.target_id if event.kind is OutcomeKind.TUNED else name
            self.log.append(self._scored(step, name) if name else step)


def _counted_as(action: Action) -> set[tuple[str, str | None]]:
    return {(action.operator, action.target_id), (action.operator, None)}
