"""A search's state as a fold over its events. The journal is the truth; this is only its running total."""

import itertools
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.search.state.holdout import Holdouts
from skyd_daemon.strategies.population import Population
from skyd_protocol import events
from skyd_protocol.records import Candidate, Operator, OutcomeKind, Spend, Summary, Usage
from skyd_protocol.states import State
from skyd_protocol.verdicts import Verdict

_AS_FAST = 1.15
_REPEATS = (OutcomeKind.DUPLICATE, OutcomeKind.UNCHANGED)
_UNUSABLE = (OutcomeKind.NO_SOLUTION, OutcomeKind.AGENT_FAILED, OutcomeKind.CRASHED)


class Ledger:
    def __init__(self, started: events.Started) -> None:
        self.started = started
        self.spec = started.spec
        self.sandbox = started.problem.sandbox
        self.seq = started.seq
        self.state = State.RUNNING
        self.reason = "waiting for a step"
        self.cause: int | None = None
        self.driven = False
        self.stale: str | None = None
        self.withdrawn: str | None = None
        self.dismissal: events.Dismissed | None = None
        self.steering: tuple[str, ...] = ()
        self.added_calls: tuple[str, ...] = ()
        self.began: dict[int, float] = {}
        """When each attempt in flight started."""
        self.stakes: dict[int, Usage] = {}
        """For each attempt whose call was recorded as sent, what it may cost."""
        self.spend = Spend()
        self.population = Population(started.problem)
        self.holdouts = Holdouts(self.population)
        self.fingerprints: dict[str, str] = {}
        self.original: events.CandidateWritten | None = None
        """What drafts start from: the seed, or else a baseline that has source."""
        self.dearest = Usage()
        """The most tokens and money that one attempt has taken, or would have."""
        self.unheard = {each.name for each in self.spec.models}
        """The models that have not replied yet."""
        self.tries_since_gain = 0
        self.fruitless: list[events.AttemptEnded] = []
        """The attempts since the last one that gave something to evaluate."""
        self.rejections: list[str] = []
        """Why each of the policy's proposals since the last attempt was rejected."""
        self.setbacks: dict[str | None, str] = {}
        """For each target or topic of advice, why the last attempt on it gave nothing to use."""
        self.last_failure: str | None = None
        self.data_files: dict[str, str] = {}
        """The SHA-256 that each had when an evaluation first read it."""
        self._by_hand: set[int] = set()
        self._unscored: dict[int, str] = {}

    def apply(self, event: events.Event) -> None:
        self.seq = event.seq
        self.spend = replace(self.spend, seconds=event.clock)
        rises = len(self.population.history)
        match event:  # the commonest first, since a long search is read back through here
            case events.AttemptStarted():
                self.spend, self.rejections = replace(self.spend, attempts=event.attempt), []
                self.began[event.attempt] = event.time
                if event.by_hand:
                    self._by_hand.add(event.attempt)
            case events.AgentAnswered():
                self._charge(event)
            case events.CandidateWritten() if event.source:
                self.fingerprints.setdefault(event.fingerprint, event.candidate_id)
                self._unscored[event.attempt] = event.fingerprint
                self.original = self.original if event.attempt else event
            case events.CandidateScored() if self.population.candidates[event.candidate_id].attempt:
                self._count_evaluation()
                self.last_failure = event.evaluation.error or self.last_failure
            case events.AttemptEnded():
                self._end(event)
            case events.CandidateTuned():
                self._count_evaluation()
                self.fingerprints.setdefault(event.source, event.candidate_id)
            case events.CallSent():
                self.stakes[event.attempt] = event.usage
            case events.CallLost():
                self.stakes[event.attempt] = Usage()
                tokens, usd = (
                    self.spend.lost_tokens + event.usage.tokens,
                    self.spend.lost_usd + (event.usage.cost_usd or 0),
                )
                self.spend = replace(self.spend, lost_tokens=tokens, lost_usd=usd)
            case events.HoldoutScored():
                self.holdouts.add(event)
            case events.StateChanged():
                self.state, self.reason, self.driven, self.cause = event.state, event.reason, event.driven, event.cause
            case events.Resumed():
                self.spec = replace(self.spec, budget=event.budget, cluster=event.cluster or self.spec.cluster)
                if event.models:
                    self.spec = replace(self.spec, models=event.models)
                    self.unheard = {each.name for each in event.models}
                self.sandbox = event.sandbox or self.sandbox
                self.tries_since_gain, self.fruitless, self.rejections = 0, [], []
                self.dismissal = None
            case events.StaleChanged():
                self.stale = event.reason
            case events.Dismissed():
                self.dismissal = event
                self.withdrawn = None if event.accepted else self.withdrawn
            case events.Withdrawn():
                self.withdrawn = event.reason
            case events.Moved():
                self.started = replace(self.started, problem=replace(self.started.problem, path=event.path))
            case events.Steered():
                self.steering += (event.text,) if event.text else ()
                self.added_calls += event.calls
                self.tries_since_gain = 0
            case events.CandidateRejudged():
                self.last_failure = event.evaluation.error or self.last_failure
            case events.ProposalRejected():
                self.rejections.append(event.reason)
        if isinstance(event, events.CandidateScored | events.CandidateTuned) and event.evaluation.files:
            self.data_files = event.evaluation.files | self.data_files
        self.population.apply(event)
        if len(self.population.history) > rises:
            self.tries_since_gain = 0

    def _charge(self, event: events.AgentAnswered) -> None:
        usage, spend = event.usage, self.spend
        self.unheard.discard(event.model)
        self.stakes.pop(event.attempt, None)
        cost = None if usage.cost_usd is None or spend.cost_usd is None else spend.cost_usd + usage.cost_usd
        self.spend = replace(spend, tokens=spend.tokens + usage.tokens, cost_usd=cost)
        self._expect(self.population.spent_on(event.attempt) + usage if event.attempt else usage)

    def _expect(self, usage: Usage) -> None:
        dearest = self.dearest
        self.dearest = Usage(max(dearest.tokens, usage.tokens), max(dearest.cost_usd or 0, usage.cost_usd or 0))

    def _count_evaluation(self) -> None:
        self.spend = replace(self.spend, evaluations=self.spend.evaluations + 1)
        self.tries_since_gain += 1

    def _end(self, event: events.AttemptEnded) -> None:
        """A program whose evaluation was cut short may be offered again."""
        if (fingerprint := self._unscored.pop(event.attempt, None)) and event.kind is not OutcomeKind.EVALUATED:
            self.fingerprints.pop(fingerprint, None)
        if event.is_iteration:
            self._count_iteration(event)
        elif event.kind is OutcomeKind.ADVISED:
            self.setbacks[self.population.in_flight[event.attempt].topic] = event.reason or ""
        if event.needed:
            self._expect(event.needed)
        self._by_hand.discard(event.attempt)
        self.stakes.pop(event.attempt, None)
        del self.began[event.attempt]

    def _count_iteration(self, event: events.AttemptEnded) -> None:
        action = self.population.in_flight[event.attempt]
        self.spend = replace(self.spend, iterations=self.spend.iterations + 1)
        by_hand = action.operator == Operator.INJECT and event.attempt in self._by_hand
        if event.kind in (OutcomeKind.EVALUATED, OutcomeKind.TUNED):
            self.fruitless = []
            self.setbacks.pop(action.target_id, None)
        elif event.kind in (*_REPEATS, *_UNUSABLE) and not by_hand:
            self.fruitless.append(event)
            self.tries_since_gain += event.kind in _REPEATS
            if event.reason and event.kind in (*_REPEATS, OutcomeKind.NO_SOLUTION):
                self.setbacks[action.target_id] = event.reason

    @property
    def charged(self) -> Spend:
        """What counts against the caps."""
        spend = self.spend
        cost = None if spend.cost_usd is None else spend.cost_usd + spend.lost_usd
        return replace(spend, tokens=spend.tokens + spend.lost_tokens, cost_usd=cost)

    @property
    def original_source(self) -> str | None:
        return self.original.source if self.original else None

    @property
    def only_repeats(self) -> bool:
        return all(event.kind in _REPEATS for event in self.fruitless)

    def next_to_rejudge(self) -> Candidate | None:
        """The best of those that have a score, but have not met all the added calls."""
        judged = self.population.ranking() if self.added_calls else ()
        return next((e for e in judged if e.judgement and e.judgement.added_calls < len(self.added_calls)), None)

    def _smallest_as_fast(self) -> Candidate | None:
        """Of a function's rewrites that cannot be told from the leader by their speed, the one that changes least."""
        best = self.population.best
        if not (best and best.judgement and (lead := best.judgement.timing)):
            return None
        starting_points = max(lead.low, (best.val_score or 0) / _AS_FAST)
        tied = itertools.takewhile(lambda each: (each.val_score or 0) >= starting_points, self.population.ranking())
        faster = [(e.judgement.changed_lines, e) for e in tied if e.judgement and e.judgement.verdict is Verdict.FASTER]
        return min(faster, key=lambda each: each[0])[1] if faster else None

    def as_result(self, candidate: Candidate) -> Candidate:
        """With its holdout score, unless the search is running, when someone may be choosing by what they see."""
        return self.holdouts.shown(candidate) if self.state.settled else candidate

    def summary(self, folder: Path, viewers: int) -> Summary:
        population = self.population
        best = population.best
        selected = self._smallest_as_fast() or (self.holdouts.selected() if self.state.settled else best)
        return Summary(
            ref=self.started.ref,
            state=self.state,
            reason=self.reason,
            seq=self.seq,
            driven=self.driven,
            started=self.started.time,
            problem=replace(self.started.problem, sandbox=self.sandbox),
            spec=self.spec,
            spend=self.spend,
            candidates=len(population.candidates),
            in_flight=len(population.in_flight),
            best=best and self.as_result(best),
            selected=selected and self.as_result(selected),
            noise_band=population.noise_band,
            folder=str(folder),
            cause=self.cause,
            stale=self.stale,
            steering=self.steering,
            added_calls=self.added_calls,
            viewers=viewers,
            withdrawn=self.withdrawn,
            lessons=self.started.lessons,
            dismissed=self.dismissal is not None,
            accepted=self.dismissal.accepted if self.dismissal else None,
        )
