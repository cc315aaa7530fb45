"""A search's state, computed by applying its events in order. The journal is the truth; this is its running total."""

from pathlib import Path

from msgspec.structs import replace

from skyd_daemon.search.state.early_stopping import Stall
from skyd_daemon.search.state.front import Front
from skyd_daemon.search.state.holdout import Holdouts
from skyd_daemon.strategies.population import Population
from skyd_protocol import events
from skyd_protocol.comparisons import CurvePoint
from skyd_protocol.fixes import Explanation
from skyd_protocol.profiles import Remainder
from skyd_protocol.records import Candidate, Operator, OutcomeKind, Spend, Summary, Usage
from skyd_protocol.states import State, StopReason
from skyd_protocol.verdicts import Verdict

WAITING_FOR_STEP = "waiting for a step"
"""The `reason` of a search that has just started or resumed."""

_TIED_SPEED_RATIO = 1.15
"""A rewrite that is slower than the best by more than this factor never ties with it, however noisy the timing."""
_REPEATS = (OutcomeKind.DUPLICATE, OutcomeKind.UNCHANGED)
_FRUITLESS = (*_REPEATS, OutcomeKind.NO_SOLUTION, OutcomeKind.AGENT_FAILED, OutcomeKind.CRASHED)
_WITHOUT_AN_AGENT = (Operator.INJECT, Operator.TUNE, Operator.RESCORE)
_SETBACKS = (*_REPEATS, OutcomeKind.NO_SOLUTION)


class Ledger:
    """Everything that is known about a search, as of event `seq`. Only `apply` changes it.

    Algorithms are given only the `population`, so they never see a holdout score.
    """

    def __init__(self, started: events.Started) -> None:
        self.started = started
        self.seq = started.seq
        # Resuming may change these two from what `started` says.
        self.spec = started.spec
        self.sandbox = started.problem.sandbox

        # What the summary's fields of the same names say.
        self.state = State.RUNNING
        self.reason = WAITING_FOR_STEP
        self.stop_reason: StopReason | None = None
        self.cause: int | None = None
        self.explanation: Explanation | None = None
        self.driven = False
        self.stale: str | None = None
        self.withdrawn: str | None = None
        self.steering: tuple[str, ...] = ()
        self.added_calls: tuple[str, ...] = ()
        self.dismissal: events.Dismissed | None = None
        self.remains: tuple[Remainder, ...] = ()

        # The candidates.
        self.population = Population(started.problem)
        self.holdouts = Holdouts(self.population)
        self.fingerprints: dict[str, str] = {}
        """The id of the first candidate with each fingerprint."""
        self.original: events.CandidateWritten | None = None
        """What drafts start from: the seed, or else a baseline that has source."""
        self.data_files: dict[str, str] = {}
        """The SHA-256 that each data file had when an evaluation first read it."""

        self.refused: list[tuple[events.AgentAnswered, events.AttemptEnded]] = []
        """The replies that gave no new candidate."""
        self._front = Front(self.spec, started.problem)

        # What has been spent.
        self.spend = Spend()
        self.calls = 0
        """How many replies its agent has given. Each of the offline agent's counts as one."""
        self._rises: list[CurvePoint] = []
        self.costliest_attempt = Usage()
        """The most tokens and money that one attempt has taken, or would have taken but for a cap."""
        self.models_yet_to_reply = {model.name for model in self.spec.models}
        self.models_that_replied: dict[str, None] = {}
        """In the order of their first replies."""

        # The attempts in flight, by number.
        self.start_times: dict[int, float] = {}
        self.unanswered_calls: dict[int, Usage] = {}
        """What each attempt's call may cost, if it was recorded as sent."""
        self._started_by_hand: set[int] = set()
        self._unscored_fingerprints: dict[int, str] = {}
        self._last_answers: dict[int, events.AgentAnswered] = {}

        # Signs that the search is stuck.
        self.stall = Stall(self.spec.early_stopping, started.problem.higher_is_better)
        self.tries_since_gain = 0
        self.fruitless: list[events.AttemptEnded] = []
        """The attempts since the last one that gave something to evaluate."""
        self.rejections: list[str] = []
        """Why each of the policy's proposals since the last attempt was rejected."""
        self.setbacks: dict[str | None, str] = {}
        """For each target or topic of advice, why the last attempt on it gave nothing to use."""
        self.last_failure: str | None = None
        """The error of the latest evaluation that had one."""

    def apply(self, event: events.Event) -> None:
        self.seq = event.seq
        self.spend = replace(self.spend, seconds=event.clock)
        gains_before = len(self.population.history)
        self._update(event)  # this reads the population as it was before the event
        self.population.apply(event)
        if len(self.population.history) > gains_before:
            self.tries_since_gain = 0
            self._rises.append(self._curve_point())
        if isinstance(event, events.CandidateScored | events.CandidateTuned):
            candidate = self.population.candidates[event.candidate_id]
            self.stall.add(event.evaluation, is_a_try=bool(candidate.attempt) or len(candidate.trials) > 1)
            if event.candidate_id in self._front:  # tuning may have traded one objective for another
                self._front.rebuild(self.population.candidates.values())
            else:
                self._front.add(candidate)

    @property
    def rescored_ref(self) -> str | None:
        """The search whose candidates this one was started to score again, if it was."""
        origin = self.spec.origin
        return origin.ref if origin and origin.only_rescores else None

    def curve(self) -> tuple[CurvePoint, ...]:
        """What had been spent at each rise of the best score, and has been by now."""
        return (*self._rises, self._curve_point()) if self.population.history else ()

    def _curve_point(self) -> CurvePoint:
        return CurvePoint(self.population.history[-1].score, self.calls, self.spend.cost_usd, self.spend.seconds)

    def _update(self, event: events.Event) -> None:
        match event:  # the commonest events come first, since a long search is read back through here
            case events.AttemptStarted():
                self._start_attempt(event)
            case events.AgentAnswered():
                self._charge(event)
            case events.CandidateWritten() if event.source:
                self.fingerprints.setdefault(event.fingerprint, event.candidate_id)
                self._unscored_fingerprints[event.attempt] = event.fingerprint
                if event.attempt == 0 and not event.inherited:
                    self.original = event
            case events.CandidateScored():
                if self.population.in_flight:  # what a search starts with is scored by no attempt, and is free
                    self._count_evaluation()
                    self.last_failure = event.evaluation.error or self.last_failure
                self._note_data_files(event.evaluation.files)
            case events.AttemptEnded():
                self._end_attempt(event)
            case events.CandidateTuned():
                self._count_evaluation()
                self.fingerprints.setdefault(event.source, event.candidate_id)
                self._note_data_files(event.evaluation.files)
            case events.CallSent():
                self.unanswered_calls[event.attempt] = event.usage
            case events.CallLost():
                self._charge_lost_call(event)
            case events.HoldoutScored():
                self.holdouts.add(event)
            case events.StateChanged():
                self.state, self.driven = event.state, event.driven
                self.reason, self.stop_reason, self.cause = event.reason, event.stop_reason, event.cause
                self.explanation = event.explanation
            case events.Resumed():
                self._resume(event)
            case events.Profiled():
                self.remains = event.remains
            case events.StaleChanged():
                self.stale = event.reason
            case events.Dismissed():
                self.dismissal = event
                if event.accepted:
                    self.withdrawn = None
            case events.Withdrawn():
                self.withdrawn = event.reason
            case events.Moved():
                self.started = replace(self.started, problem=replace(self.started.problem, path=event.path))
            case events.Steered():
                if event.text:
                    self.steering += (event.text,)
                self.added_calls += event.calls
                self.tries_since_gain = 0
            case events.CandidateRejudged():
                self.last_failure = event.evaluation.error or self.last_failure
            case events.ProposalRejected():
                self.rejections.append(event.reason)

    def _start_attempt(self, event: events.AttemptStarted) -> None:
        self.spend = replace(self.spend, attempts=event.attempt)
        self.rejections = []
        self.start_times[event.attempt] = event.time
        if event.by_hand:
            self._started_by_hand.add(event.attempt)
        if self.spec.is_offline and event.action.operator not in _WITHOUT_AN_AGENT:
            self.calls += 1

    def _charge(self, event: events.AgentAnswered) -> None:
        usage, spend = event.usage, self.spend
        self.calls += 1
        self._last_answers[event.attempt] = event
        self.models_yet_to_reply.discard(event.model)
        self.models_that_replied[event.model] = None
        self.unanswered_calls.pop(event.attempt, None)
        cost = None if usage.cost_usd is None or spend.cost_usd is None else spend.cost_usd + usage.cost_usd
        self.spend = replace(spend, tokens=spend.tokens + usage.tokens, cost_usd=cost)
        if event.attempt:
            self._note_attempt_cost(self.population.spent_on(event.attempt) + usage)
        else:
            self._note_attempt_cost(usage)

    def _charge_lost_call(self, event: events.CallLost) -> None:
        # With no entry at all, abandoning the attempt would guess at a lost call, and charge for this one twice.
        self.unanswered_calls[event.attempt] = Usage()
        lost_tokens = self.spend.lost_tokens + event.usage.tokens
        lost_usd = self.spend.lost_usd + (event.usage.cost_usd or 0)
        self.spend = replace(self.spend, lost_tokens=lost_tokens, lost_usd=lost_usd)

    def _note_attempt_cost(self, usage: Usage) -> None:
        most = self.costliest_attempt
        self.costliest_attempt = Usage(max(most.tokens, usage.tokens), max(most.cost_usd or 0, usage.cost_usd or 0))

    def _count_evaluation(self) -> None:
        self.spend = replace(self.spend, evaluations=self.spend.evaluations + 1)
        self.tries_since_gain += 1

    def _note_data_files(self, files: dict[str, str]) -> None:
        if files:
            self.data_files = files | self.data_files  # a file keeps its first hash

    def _end_attempt(self, event: events.AttemptEnded) -> None:
        fingerprint = self._unscored_fingerprints.pop(event.attempt, None)
        if fingerprint and event.kind is not OutcomeKind.EVALUATED:
            # The program's evaluation was cut short, so offering it again is no repeat.
            self.fingerprints.pop(fingerprint, None)
        answer = self._last_answers.pop(event.attempt, None)
        if answer and event.kind in (*_SETBACKS, OutcomeKind.AGENT_FAILED):
            self.refused.append((answer, event))
        if event.is_iteration:
            self._count_iteration(event)
        elif event.kind is OutcomeKind.ADVISED:
            topic = self.population.in_flight[event.attempt].topic
            self.setbacks[topic] = event.reason or ""
        if event.needed:
            self._note_attempt_cost(event.needed)
        self._started_by_hand.discard(event.attempt)
        self.unanswered_calls.pop(event.attempt, None)
        del self.start_times[event.attempt]

    def _count_iteration(self, event: events.AttemptEnded) -> None:
        action = self.population.in_flight[event.attempt]
        self.spend = replace(self.spend, iterations=self.spend.iterations + 1)
        is_users_own_code = action.operator == Operator.INJECT and event.attempt in self._started_by_hand
        if event.kind in (OutcomeKind.EVALUATED, OutcomeKind.TUNED):
            self.fruitless = []
            self.setbacks.pop(action.target_id, None)
        elif event.kind in _FRUITLESS and not is_users_own_code:
            self.fruitless.append(event)
            if event.kind in _REPEATS:
                self.tries_since_gain += 1
            if event.reason and event.kind in _SETBACKS:
                self.setbacks[action.target_id] = event.reason

    def _resume(self, event: events.Resumed) -> None:
        self.spec = replace(self.spec, budget=event.budget, cluster=event.cluster or self.spec.cluster)
        if event.models:
            self.spec = replace(self.spec, models=event.models)
            self.models_yet_to_reply = {model.name for model in event.models}
        self.sandbox = event.sandbox or self.sandbox
        self.tries_since_gain = self.stall.count = 0
        self.fruitless = []
        self.rejections = []
        self.dismissal = None

    @property
    def charged(self) -> Spend:
        """What counts against the caps: the spend, with the estimates for lost calls added in."""
        spend = self.spend
        cost = None if spend.cost_usd is None else spend.cost_usd + spend.lost_usd
        return replace(spend, tokens=spend.tokens + spend.lost_tokens, cost_usd=cost)

    @property
    def original_source(self) -> str | None:
        """The hash of the source that drafts start from."""
        return self.original.source if self.original else None

    @property
    def only_repeats(self) -> bool:
        """Whether every one of the latest fruitless attempts repeated an earlier candidate."""
        return all(event.kind in _REPEATS for event in self.fruitless)

    def next_to_rejudge(self) -> Candidate | None:
        """Return the best candidate that has a score but has not been judged on all the added calls."""
        if not self.added_calls:
            return None
        for candidate in self.population.ranking():
            if candidate.judgement and candidate.judgement.added_calls < len(self.added_calls):
                return candidate
        return None

    def as_result(self, candidate: Candidate) -> Candidate:
        """Add the candidate's holdout score, unless the search is running, when someone may choose by what they see."""
        return self.holdouts.with_score(candidate) if self.state.settled else candidate

    def summary(self, folder: Path, viewers: int) -> Summary:
        population = self.population
        best, selected = population.best, self._selected()
        whole = selected.judgement if selected and self.started.problem.has_parts else None
        return Summary(
            ref=self.started.ref,
            state=self.state,
            reason=self.reason,
            stop_reason=self.stop_reason,
            seq=self.seq,
            driven=self.driven,
            started=self.started.time,
            problem=replace(self.started.problem, sandbox=self.sandbox),
            spec=self.spec,
            spend=self.spend,
            candidates=len(population.candidates),
            in_flight=len(population.in_flight),
            best=self.as_result(best) if best else None,
            selected=self.as_result(selected) if selected else None,
            noise_band=population.noise_band,
            folder=str(folder),
            cause=self.cause,
            explanation=self.explanation,
            stale=self.stale,
            steering=self.steering,
            added_calls=self.added_calls,
            viewers=viewers,
            withdrawn=self.withdrawn,
            lessons=self.started.lessons,
            dismissed=self.dismissal is not None,
            accepted=self.dismissal.accepted if self.dismissal else None,
            speedup=whole.speedup if whole else None,
            changes=whole.changes if whole else (),
            remains=self.remains,
            front=self._front.points(),
        )

    def _selected(self) -> Candidate | None:
        """Return the candidate that the search offers as its result."""
        if self.started.problem.has_parts:
            return self.population.best
        if rewrite := self._smallest_of_fastest_rewrites():
            return rewrite
        return self.holdouts.selected() if self.state.settled else self.population.best

    def _smallest_of_fastest_rewrites(self) -> Candidate | None:
        """Of a function's rewrites whose speed cannot be told from the best's, return the one that changes least."""
        best = self.population.best
        if not (best and best.judgement and best.judgement.timing):
            return None
        lowest_tied_score = max(best.judgement.timing.low, (best.val_score or 0) / _TIED_SPEED_RATIO)
        smallest, fewest_lines = None, 0
        for candidate in self.population.ranking():
            if (candidate.val_score or 0) < lowest_tied_score:
                break
            judgement = candidate.judgement
            if judgement is None or judgement.verdict is not Verdict.FASTER:
                continue
            if smallest is None or judgement.changed_lines < fewest_lines:
                smallest, fewest_lines = candidate, judgement.changed_lines
        return smallest
