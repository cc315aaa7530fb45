"""A search's state as a fold over its events. The journal is the truth; this is only its running total."""

from msgspec.structs import replace

from skyd_daemon.strategies.population import Population
from skyd_protocol import events
from skyd_protocol.records import OutcomeKind, Spend, Summary
from skyd_protocol.states import State

_REPEATS = (OutcomeKind.DUPLICATE, OutcomeKind.UNCHANGED)
_UNUSABLE = (OutcomeKind.NO_SOLUTION, OutcomeKind.AGENT_FAILED, OutcomeKind.CRASHED)


class Ledger:
    def __init__(self, started: events.Started) -> None:
        self.started = started
        self.spec = started.spec
        self.seq = started.seq
        self.state = State.RUNNING
        self.reason = "waiting for a step"
        self.driven = False
        self.spend = Spend()
        self.population = Population(started.problem.higher_is_better)
        self.fingerprints: dict[str, str] = {}
        self.dearest = Spend()
        """The most tokens and money that one reply has taken."""
        self.tries_since_gain = 0
        self.fruitless: list[events.AttemptEnded] = []
        """The attempts since the last one that gave something to evaluate."""
        self.setbacks: dict[str | None, str] = {}
        """For each target, why the last attempt on it gave nothing to evaluate."""

    def apply(self, event: events.Event) -> None:
        self.seq = event.seq
        self.spend = replace(self.spend, seconds=event.clock)
        leader = self.population.best
        match event:
            case events.StateChanged():
                self.state, self.reason, self.driven = event.state, event.reason, event.driven
            case events.Resumed():
                self.spec = replace(self.spec, budget=event.budget)
                self.tries_since_gain, self.fruitless = 0, []
            case events.AttemptStarted():
                self.spend = replace(self.spend, attempts=event.attempt)
            case events.AgentAnswered():
                self._charge(event)
            case events.CandidateWritten():
                self.fingerprints.setdefault(event.fingerprint, event.candidate_id)
            case events.CandidateScored() if self.population.candidates[event.candidate_id].attempt:
                self.spend = replace(self.spend, evaluations=self.spend.evaluations + 1)
                self.tries_since_gain += 1
            case events.AttemptEnded() if not event.exhausted:
                self._count(event)
        self.population.apply(event)
        if self.population.best is not leader:
            self.tries_since_gain = 0

    def _charge(self, event: events.AgentAnswered) -> None:
        usage, spend = event.usage, self.spend
        cost = None if usage.cost_usd is None or spend.cost_usd is None else spend.cost_usd + usage.cost_usd
        self.spend = replace(spend, tokens=spend.tokens + usage.tokens, cost_usd=cost)
        self.dearest = Spend(
            tokens=max(self.dearest.tokens, usage.tokens), cost_usd=max(self.dearest.cost_usd or 0, usage.cost_usd or 0)
        )

    def _count(self, event: events.AttemptEnded) -> None:
        target = self.population.in_flight[event.attempt].target_id
        if event.kind is OutcomeKind.EVALUATED:
            self.fruitless = []
            self.setbacks.pop(target, None)
        elif event.kind in (*_REPEATS, *_UNUSABLE):
            self.fruitless.append(event)
            self.tries_since_gain += event.kind in _REPEATS
            if event.reason and event.kind in (*_REPEATS, OutcomeKind.NO_SOLUTION):
                self.setbacks[target] = event.reason

    @property
    def only_repeats(self) -> bool:
        return all(event.kind in _REPEATS for event in self.fruitless)

    def summary(self) -> Summary:
        population = self.population
        return Summary(
            ref=self.started.ref,
            state=self.state,
            reason=self.reason,
            seq=self.seq,
            driven=self.driven,
            started=self.started.time,
            problem=self.started.problem,
            spec=self.spec,
            spend=self.spend,
            candidates=len(population.candidates),
            in_flight=len(population.in_flight),
            best=population.best,
            selected=population.best,
        )
