"""Folds a search's events into what its algorithm chooses from: the candidates, their parents and their ranking.

It is never given a holdout score, so no algorithm can fit itself to one.
"""

import bisect
import dataclasses
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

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


class _RankKey(NamedTuple):
    """Sorts the best candidate first, and the oldest first among equals."""

    negated_fitness: float
    attempt: int
    candidate_id: str


class _Scoring(NamedTuple):
    """When a candidate got its present score, and by how much that score must win to take the lead."""

    clock_seconds: float
    margin: float


class _Origin(NamedTuple):
    """How many repairs in a row led to a candidate, and whether they started from a draft."""

    is_draft: bool
    repairs: int


class Population:
    """The state of a search that algorithms may read. Only `apply` changes it."""

    def __init__(self, problem: ProblemInfo) -> None:
        self.candidates: dict[str, Candidate] = {}
        self.children: Counter[str | None] = Counter()
        """How many children each candidate has. Drafts count under None."""
        self.in_flight: dict[int, Action] = {}
        """The action of each attempt that has started and not ended."""
        self.history: list[Rise] = []
        """Each change of the lead."""
        self.log: list[Step | events.AdviceWithdrawn] = []
        """What algorithms learn from. It is only appended to, unless a verdict is revised."""
        self.revisions = 0
        """How many verdicts have been revised."""
        self.turns = 0
        """How many attempts have started, apart from those that were cut short, which must not affect later choices."""
        self.drafts = 0
        """How many drafts have a score, at once or after repairs."""
        self.broken: dict[str, int] = {}
        """The failed candidates that have no child, oldest first, with the number of repairs that led to each."""
        self.unscored: dict[str, None] = {}
        """The inherited candidates that have yet to be scored."""

        self._sign = 1 if problem.higher_is_better else -1
        self._noise = problem.noise
        self._has_parts = problem.has_parts
        self._replicate_spreads: list[float] = []
        self._ranked: list[_RankKey] = []
        self._scorings: dict[str, _Scoring] = {}
        self._attempt_counts: Counter[tuple[str, str | None]] = Counter()
        self._exhausted: set[tuple[str, str | None]] = set()
        self._rescoring_order: list[str] = []
        """The best comes last."""
        self._non_iterations = 0
        """How many attempts have ended without counting as an iteration."""

        # What is known so far of each attempt in flight.
        self._pending_steps: dict[int, Step] = {}
        self._answers: dict[int, events.AgentAnswered] = {}
        self._written_ids: dict[int, str] = {}

    @property
    def best(self) -> Candidate | None:
        """The leader. Another candidate may have a better score, but not by more than the noise."""
        return self.candidates[self.history[-1].candidate_id] if self.history else None

    @property
    def noise_band(self) -> float:
        """By how much a score must beat another to count as better."""
        spread = 0.0
        if self._replicate_spreads and self._noise.noise_k:
            spread = statistics.median(self._replicate_spreads)
        return max(self._noise.min_improvement, self._noise.noise_k * spread)

    def fitness(self, scored: Candidate | Trial) -> float:
        """Return the score with its sign turned so that higher is better, or `NO_SCORE`, which is below all others."""
        return NO_SCORE if scored.val_score is None else self._sign * scored.val_score

    def ranking(self) -> Iterator[Candidate]:
        """Yield the candidates that have a score: the leader, and then the rest from the best score down."""
        leader = self.best
        if leader is None:
            return
        yield leader
        for key in self._ranked:
            if key.candidate_id != leader.candidate_id:
                yield self.candidates[key.candidate_id]

    def possible_parents(self) -> Iterator[Candidate]:
        """Yield the ranking without any candidate that has no source, such as a baseline that is only a number."""
        return (candidate for candidate in self.ranking() if candidate.source)

    def next_to_rescore(self) -> Candidate | None:
        """Return the best by its old score of the inherited candidates that wait for a new one."""
        under_way = {action.target_id for action in self.in_flight.values()}
        if not self._rescoring_order:
            self._rescoring_order = sorted(self.unscored, key=self._old_fitness, reverse=True)[::-1]
        while self._rescoring_order and self._rescoring_order[-1] not in self.unscored:
            self._rescoring_order.pop()
        waiting = (name for name in reversed(self._rescoring_order) if name in self.unscored and name not in under_way)
        return next((self.candidates[name] for name in waiting), None)

    def _old_fitness(self, candidate_id: str) -> float:
        inherited = self.candidates[candidate_id].inherited
        return NO_SCORE if inherited is None or inherited.score is None else self._sign * inherited.score

    def attempts(self, operator: Operator, target_id: str | None = None) -> int:
        """Return how many attempts have started with this operator: on one target, or else in all."""
        return self._attempt_counts[operator, target_id]

    def count_in_flight(self, operator: Operator) -> int:
        return sum(action.operator == operator for action in self.in_flight.values())

    def models_in_flight(self) -> list[str]:
        """Return the model of each attempt in flight for which the bandit picked one."""
        return [step.model for step in self._pending_steps.values() if step.model]

    def is_exhausted(self, operator: str, target_id: str | None = None) -> bool:
        """Return whether the agent has said that it has nothing more to offer for this operator and target."""
        return (operator, target_id) in self._exhausted

    def stage(self, attempt: int) -> Stage:
        """Return how far an attempt in flight has got."""
        if attempt in self._written_ids or self.in_flight[attempt].operator in (Operator.TUNE, Operator.RESCORE):
            return Stage.EVALUATING
        if attempt in self._answers and not self._answers[attempt].looked:
            return Stage.READING
        return Stage.WRITING

    def spent_on(self, attempt: int) -> Usage:
        """Return what all the replies to an attempt in flight have used."""
        return self._answers[attempt].usage if attempt in self._answers else Usage()

    def apply(self, event: events.Event) -> None:
        """Take in the search's next event."""
        match event:
            case events.AttemptStarted():
                self._on_started(event)
            case events.AgentAnswered():
                self._on_answered(event)
            case events.CandidateWritten():
                self._on_written(event)
            case events.CandidateScored():
                self._on_scored(event)
            case events.CandidateTuned():
                candidate = self.candidates[event.candidate_id]
                self._add_trial(candidate, event.evaluation, event.params, event.source, event.clock)
            case events.CandidateRejudged():
                self._on_rejudged(event)
            case events.AttemptEnded():
                self._on_ended(event)
            case events.Advised():
                step = self._pending_steps[event.attempt]
                self._pending_steps[event.attempt] = dataclasses.replace(step, advice=event.texts)
            case events.AdviceWithdrawn():
                self.log.append(event)
            case events.Resumed() if self._has_parts:  # each part gets its chances anew
                self._exhausted.clear()

    def _on_started(self, event: events.AttemptStarted) -> None:
        action = event.action
        self.in_flight[event.attempt] = action
        self.turns += 1
        self._attempt_counts.update(_count_keys(action))

        parent_ids = [action.target_id]
        if action.operator == Operator.ENSEMBLE:
            parent_ids += action.inspiration_ids
        parents = [self.candidates[parent_id] for parent_id in parent_ids if parent_id]
        parent_fitness = max(map(self.fitness, parents), default=NO_SCORE)
        self._pending_steps[event.attempt] = Step(action, parent_fitness=parent_fitness, model=event.model)

    def _on_answered(self, event: events.AgentAnswered) -> None:
        """Keep an attempt's latest answer, with the usage of all its answers."""
        if earlier := self._answers.get(event.attempt):
            event = replace(event, usage=earlier.usage + event.usage)
        self._answers[event.attempt] = event

    def _on_written(self, event: events.CandidateWritten) -> None:
        # The baseline and then the seed are written by no attempt, and have the attempt number 0.
        starting_point = Action(Operator.SEED if self.candidates else Operator.BASELINE)
        action = self.in_flight.get(event.attempt, starting_point)
        if inherited := event.inherited:
            action = Action(inherited.operator, inherited.parent_id)
            self.unscored[event.candidate_id] = None
        operator = Operator(action.operator)
        parent = self.candidates.get(action.target_id or "")
        candidate = Candidate(
            event.candidate_id,
            operator,
            operator.kind,
            event.attempt,
            iteration=max(1, event.attempt - self._non_iterations) if event.attempt else 0,
            generation=parent.generation + 1 if parent else 0,
            created=event.time,
            parent_id=action.target_id,
            inspiration_ids=action.inspiration_ids,
            parameters=event.parameters,
            summary=event.summary,
            source=event.source,
            inherited=event.inherited,
            island=action.island,
            model=event.inherited.model if event.inherited else None,
        )
        if answer := self._answers.get(event.attempt):
            candidate = replace(
                candidate, agent=answer.usage, model=answer.model, prompt=answer.prompt, reply=answer.reply
            )
        self.candidates[event.candidate_id] = candidate
        if event.attempt:
            self._written_ids[event.attempt] = event.candidate_id
        if event.attempt or event.inherited:
            self.children[action.target_id] += 1

    def _on_scored(self, event: events.CandidateScored) -> None:
        candidate = self.candidates[event.candidate_id]
        defaults = {name: parameter.default for name, parameter in candidate.parameters.items()}
        self._add_trial(candidate, event.evaluation, defaults, candidate.source, event.clock)

        self.broken.pop(candidate.parent_id or "", None)
        self.unscored.pop(event.candidate_id, None)
        if not candidate.attempt:  # no attempt's end will log it
            # An algorithm may not know an inherited candidate's parent yet, so it learns of it as of an injected one.
            operator = Operator.INJECT if candidate.inherited else candidate.operator
            self.log.append(self._with_result(Step(Action(operator)), event.candidate_id))
        origin = self._origin(candidate)
        if self.candidates[event.candidate_id].status is not Status.PASSING:
            if not candidate.inherited:  # any repair that was due has been tried
                self.broken[event.candidate_id] = origin.repairs
        elif origin.is_draft:
            self.drafts += 1

    def _on_rejudged(self, event: events.CandidateRejudged) -> None:
        """Make everything as it would be if the candidate had had this verdict from the start."""
        candidate_id = event.candidate_id
        old = self.candidates[candidate_id]
        self._ranked.remove(self._rank_key(old))
        unscored = replace(old, trials=(), val_score=None)
        self._add_trial(unscored, event.evaluation, {}, old.source, self._scorings[candidate_id].clock_seconds)
        if event.evaluation.score is None:
            origin = self._origin(old)
            if origin.is_draft:
                self.drafts -= 1
            if not self.children[candidate_id]:
                self.broken[candidate_id] = origin.repairs

        self.history = []
        for scored_id in self._scorings:
            self._contest_lead(self.candidates[scored_id])

        self.log = list(self.log)  # a selector that is being restored may still be reading the old one
        self.revisions += 1  # this tells `Strategy` to learn everything again
        for index, entry in enumerate(self.log):
            if isinstance(entry, Step) and entry.candidate and entry.candidate.candidate_id == candidate_id:
                self.log[index] = self._with_result(entry, candidate_id)

    def _on_ended(self, event: events.AttemptEnded) -> None:
        action = self.in_flight.pop(event.attempt)
        step = self._pending_steps.pop(event.attempt)
        answer = self._answers.pop(event.attempt, None)
        written_id = self._written_ids.pop(event.attempt, None)

        if not event.is_iteration:
            self._non_iterations += 1
        if event.exhausted:
            self._exhausted.add((action.operator, action.target_id))
            if action.operator == Operator.DEBUG:
                self.broken.pop(action.target_id or "", None)
        if written_id and event.kind is not OutcomeKind.EVALUATED:
            written = self.candidates[written_id]
            self.candidates[written_id] = replace(written, status=Status.ABANDONED, error=event.reason)

        if event.is_cut_short:
            self.turns -= 1
            self._attempt_counts.subtract(_count_keys(action))
            if written_id:
                self.children[action.target_id] -= 1
        elif not event.exhausted and action.operator != Operator.RESCORE:
            step = dataclasses.replace(step, usage=answer.usage if answer else None)
            result_id = action.target_id if event.kind is OutcomeKind.TUNED else written_id
            self.log.append(self._with_result(step, result_id) if result_id else step)

    def _add_trial(
        self, old: Candidate, result: Evaluation, params: Mapping[str, Value], source: str | None, clock: float
    ) -> None:
        """Add a trial to a candidate. It takes the result of its first, and of any that is better beyond the noise."""
        trial = Trial(
            index=len(old.trials),
            params=dict(params),
            source=source,
            status=result.status,
            val_score=result.score,
            error=result.error,
            metrics=result.metrics,
            replicates=result.replicates,
            seconds=result.seconds,
        )
        if result.score is not None and len(result.replicates) > 1:
            spread = statistics.median(abs(replicate - result.score) for replicate in result.replicates)
            bisect.insort(self._replicate_spreads, spread)

        candidate_id = old.candidate_id
        self.candidates[candidate_id] = replace(old, trials=(*old.trials, trial))
        is_better = self.fitness(trial) - self.noise_band > self.fitness(old)
        if old.trials and not is_better:
            return
        new = replace(
            self.candidates[candidate_id],
            status=result.status,
            val_score=result.score,
            error=result.error,
            judgement=result.judgement,
            metrics=result.metrics,
            artifacts=result.artifacts,
            params=trial.params,
            source=source,
        )
        self.candidates[candidate_id] = new
        if result.score is None:
            return

        if old.val_score is not None:
            self._ranked.remove(self._rank_key(old))
        bisect.insort(self._ranked, self._rank_key(new))
        self.broken.pop(candidate_id, None)
        self._scorings[candidate_id] = _Scoring(clock, result.margin)
        self._contest_lead(new)

    def _contest_lead(self, candidate: Candidate) -> None:
        """Make a candidate the leader if it wins by more than the noise."""
        if candidate.val_score is None:
            return
        if self.history:
            # This is the score with which the lead was taken, since the candidate may be the leader with a new trial.
            lead = self._sign * self.history[-1].score
            if self.fitness(candidate) - self._margin(candidate.candidate_id) <= lead:
                return
        minutes = self._scorings[candidate.candidate_id].clock_seconds / 60
        self.history.append(Rise(minutes, candidate.candidate_id, candidate.val_score))

    def _margin(self, candidate_id: str) -> float:
        scoring = self._scorings.get(candidate_id)
        return max(scoring.margin if scoring else 0, self.noise_band)

    def _rank_key(self, candidate: Candidate) -> _RankKey:
        return _RankKey(-self.fitness(candidate), candidate.attempt, candidate.candidate_id)

    def _with_result(self, step: Step, candidate_id: str) -> Step:
        candidate = self.candidates[candidate_id]
        fitness, margin = self.fitness(candidate), self._margin(candidate_id)
        return dataclasses.replace(step, candidate=candidate, fitness=fitness, margin=margin)

    def _origin(self, candidate: Candidate) -> _Origin:
        ancestor, repairs = candidate, 0
        while ancestor.operator is Operator.DEBUG and ancestor.parent_id:
            ancestor = self.candidates[ancestor.parent_id]
            repairs += 1
        return _Origin(is_draft=ancestor.operator is Operator.DRAFT, repairs=repairs)


def _count_keys(action: Action) -> set[tuple[str, str | None]]:
    """Return the keys under which an attempt is counted: for its target, and for all targets."""
    return {(action.operator, action.target_id), (action.operator, None)}
