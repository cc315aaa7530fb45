"""Which strategy is in charge, when a new one is wanted, and which takes over from one that fails."""

import random
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import asdict

from skyd_daemon.errors import Unusable
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.runner.messages.programs import Pick, ProgramRow
from skyd_daemon.strategies import advice
from skyd_daemon.strategies.base import Listing, View
from skyd_daemon.strategies.evox import generated
from skyd_daemon.strategies.evox.generated import GeneratedStrategy
from skyd_daemon.strategies.evox.history import UNIFORM, StrategyPeriod, described
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms, events
from skyd_protocol.records import Operator, Selection, Stance, Topic, hash_of

_STANCES = {"diverge": Stance.EXPLORE, "refine": Stance.REFINE}
_LABELS: dict[Stance | None, str] = {stance: label for label, stance in _STANCES.items()}
_LEAST_GAIN = 0.01
_USUAL_BUDGET = 100
_TRIES = 3
_OTHERS_SHOWN = 2


class _Instructions(Struct):
    diverge: Annotated[str, Meta(pattern=r"\S")]
    refine: Annotated[str, Meta(pattern=r"\S")]


class EvoXSelector:
    """Strategies see scores as multiples of the first that is not zero, turned so that higher is better."""

    def __init__(self, constants: algorithms.EvoX, started: events.Started, sandboxes: Sandboxes) -> None:
        budget = started.spec.budget
        tries = min(filter(None, (budget.evaluations, budget.iterations)), default=_USUAL_BUDGET)
        self._interval = constants.switch_interval or max(1, tries // 10)
        self._count = constants.num_context_programs
        self._score_names = ("score", started.problem.metric)
        self._sandboxes = sandboxes
        self._guest = GeneratedStrategy(sandboxes)
        self._instructions: dict[str | None, str] | None = None if constants.auto_generate_variation_operators else {}
        self._programs: list[ProgramRow] = []
        self._tenures = [StrategyPeriod(UNIFORM, 0, 0, 0, 0)]
        self._failures: dict[str, str] = {}
        self._unit = 0.0
        self._best = NO_SCORE
        self._stagnation = self._refusals = 0

    def learn(self, step: Step, member: Member | None) -> None:
        tenure = self._tenures[-1]
        is_gain = step.beats(self._best) and round(relative_gain(step.fitness, self._best), 9) > _LEAST_GAIN
        self._stagnation = 0 if is_gain else self._stagnation + step.is_try
        tenure.tries += step.is_try
        if member and step.action.operator != Operator.TUNE:
            self._programs.append(program := self._program(member, step))
            if member.fitness > self._best:
                self._best, tenure.end = member.fitness, program.score
            if not step.is_try or len(self._programs) == 1:
                tenure.start, tenure.first = tenure.end, len(self._programs)
            tenure.last = len(self._programs)

    async def select(self, view: View) -> Selection | None:
        if not self._programs:
            return None
        pick = await self._pick(view.rng)
        instruction = (self._instructions or {}).get(pick.label)
        return Selection(pick.parent, pick.context, _STANCES.get(pick.label or ""), instruction)

    def wanted(self) -> Topic | None:
        if self._instructions is None:
            return Topic.STANCES
        return Topic.STRATEGY if self._programs and (self._refusals or self._stagnation >= self._interval) else None

    def listings(self, topic: Topic, view: View) -> list[Listing]:
        if topic is Topic.STANCES:
            return []
        best = max(reversed(self._tenures), key=lambda each: each.worth)
        rest = [each for each in self._tenures if each is not best]
        others = view.rng.sample(rest, min(_OTHERS_SHOWN, len(rest)))
        return [
            (f"The population now: {described(self._programs)} {1 - view.progress:.0%} of the budget is left.", ""),
            *((f"Another strategy. {each.told(self._programs)}", each.source) for each in others),
            (f"The strategy to rewrite. {best.told(self._programs)}", best.source),
        ]

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        if topic is Topic.STANCES:
            found = advice.parsed(pieces, _Instructions, "object with diverge and refine")
            return [each[: advice.LONGEST_TEXT] for each in asdict(found).values()]
        source = next((each for each in reversed(pieces) if "class Strategy" in each), None)
        if source is None:
            raise Unusable("The reply defines no class Strategy.")
        if source.strip() == self._tenures[-1].source.strip():
            raise Unusable("The reply repeats the strategy that is in charge.")
        await generated.validate(source, self._count, self._sandboxes)
        return [source]

    def hear(self, topic: Topic, texts: Sequence[str]) -> None:
        if topic is Topic.STANCES:
            self._instructions = dict(zip(_STANCES, texts, strict=False))
            return
        self._refusals, self._stagnation = 0 if texts else (self._refusals + 1) % _TRIES, 0
        self._appoint(*texts)

    def failures(self) -> list[events.AdviceWithdrawn]:
        return [events.AdviceWithdrawn(digest, reason) for digest, reason in self._failures.items()]

    def withdraw(self, digest: str) -> None:
        """Its predecessor starts a new tenure, so that it gets no credit for what happened meanwhile."""
        self._failures.pop(digest, None)
        outgoing = self._tenures[-1]
        self._tenures = [each for each in self._tenures if each.source == UNIFORM or hash_of(each.source) != digest]
        self._tenures.append(
            StrategyPeriod(self._tenures[-1].source, outgoing.end, outgoing.end, outgoing.last, outgoing.last)
        )

    async def close(self) -> None:
        await self._guest.aclose()

    def _appoint(self, *sources: str) -> None:
        best, count = self._tenures[-1].end, len(self._programs)
        self._tenures += [StrategyPeriod(each, best, best, count, count) for each in sources]

    async def _pick(self, rng: random.Random) -> Pick:
        seed = rng.getrandbits(31)
        for source in (each.source for each in reversed(self._tenures)):
            if source == UNIFORM:
                break
            if (digest := hash_of(source)) not in self._failures:
                try:
                    return await self._guest.sample(source, self._programs, self._count, seed)
                except Unusable as error:
                    self._failures[digest] = str(error)
        parent, *context = rng.sample(self._programs, min(self._count + 1, len(self._programs)))
        return Pick(parent.id, None, tuple(each.id for each in context))

    def _program(self, member: Member, step: Step) -> ProgramRow:
        self._unit = self._unit or abs(member.fitness)
        candidate, score = member.candidate, max(-1e300, min(1e300, member.fitness / (self._unit or 1)))
        metrics = {name: value for name, value in candidate.metrics.items() if name not in self._score_names}
        label = _LABELS.get(step.action.stance)
        return ProgramRow(
            member.name,
            float(f"{score:.9g}"),
            metrics,
            candidate.parent_id,
            label,
            candidate.iteration,
            len(member.source),
        )
