"""EvoX's selector, which has the strategy in charge pick parents, and replaces it when it stagnates or fails."""

import random
from collections.abc import Sequence

from msgspec import Struct

from skyd_daemon.errors import Unusable
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.runner.messages.programs import Pick, ProgramRow
from skyd_daemon.strategies import advice
from skyd_daemon.strategies.base import Listing, View, without_float_error
from skyd_daemon.strategies.evox import generated
from skyd_daemon.strategies.evox.generated import GeneratedStrategy
from skyd_daemon.strategies.evox.history import UNIFORM, StrategyPeriod, describe_programs
from skyd_daemon.strategies.members import Member
from skyd_daemon.strategies.steps import NO_SCORE, Step, relative_gain
from skyd_protocol import algorithms, events
from skyd_protocol.records import Operator, Selection, Stance, Topic, hash_of

# A strategy may put one of these labels on its pick.
_STANCE_BY_LABEL = {"diverge": Stance.EXPLORE, "refine": Stance.REFINE}
_LABEL_BY_STANCE: dict[Stance | None, str] = {stance: label for label, stance in _STANCE_BY_LABEL.items()}
_LEAST_GAIN = 0.01
# Assumed if the budget limits neither evaluations nor iterations.
_DEFAULT_TRIES = 100
_MOST_BAD_REWRITES = 3
_OTHER_STRATEGIES_SHOWN = 2
_LARGEST_SCORE = 1e300


class _Instructions(Struct):
    """The model's own wording of what each label asks for, on this problem."""

    diverge: advice.NotBlank
    refine: advice.NotBlank


class EvoXSelector:
    def __init__(self, constants: algorithms.EvoX, started: events.Started, sandboxes: Sandboxes) -> None:
        budget = started.spec.budget
        limits = [limit for limit in (budget.evaluations, budget.iterations) if limit]
        self._switch_interval = constants.switch_interval or max(1, min(limits, default=_DEFAULT_TRIES) // 10)
        self._context_size = constants.num_context_programs
        self._score_metrics = ("score", started.problem.metric)
        self._sandboxes = sandboxes
        self._runner = GeneratedStrategy(sandboxes)

        self._needs_instructions = constants.auto_generate_variation_operators
        self._instruction_by_label: dict[str | None, str] = {}
        self._programs: list[ProgramRow] = []
        self._periods = [StrategyPeriod(UNIFORM)]
        """The last is that of the strategy in charge."""
        self._failures: dict[str, str] = {}
        """The error of each strategy that has failed and has not been withdrawn yet, by the hash of its source."""
        self._score_unit = 0.0
        self._best_fitness = NO_SCORE
        self._tries_without_gain = 0
        self._bad_rewrites = 0

    def learn(self, step: Step, member: Member | None) -> None:
        period = self._periods[-1]
        if step.is_try:
            period.tries += 1
            self._tries_without_gain += 1
        gain = without_float_error(relative_gain(step.fitness, self._best_fitness))
        if step.beats(self._best_fitness) and gain > _LEAST_GAIN:
            self._tries_without_gain = 0
        if member is None or step.action.operator == Operator.TUNE:
            return

        program = self._to_row(member, step)
        self._programs.append(program)
        period.programs_at_end = len(self._programs)
        if member.fitness > self._best_fitness:
            self._best_fitness = member.fitness
            period.best_at_end = program.score
        if not step.is_try or len(self._programs) == 1:  # no strategy gets credit for what the search starts from
            period.best_at_start = period.best_at_end
            period.programs_at_start = period.programs_at_end

    async def select(self, view: View) -> Selection | None:
        if not self._programs:
            return None
        pick = await self._pick(view.rng)
        stance = _STANCE_BY_LABEL.get(pick.label or "")
        return Selection(pick.parent, pick.context, stance, self._instruction_by_label.get(pick.label))

    def wanted_topic(self) -> Topic | None:
        if self._needs_instructions:
            return Topic.STANCES
        is_stagnant = self._tries_without_gain >= self._switch_interval
        if self._programs and (is_stagnant or self._bad_rewrites):
            return Topic.STRATEGY
        return None

    def listings(self, topic: Topic, view: View) -> list[Listing]:
        if topic is Topic.STANCES:
            return []
        population = describe_programs(self._programs)
        listings = [Listing(f"The population now: {population} {1 - view.progress:.0%} of the budget is left.")]
        best = max(reversed(self._periods), key=lambda period: period.worth)  # the latest, if several tie
        others = [period for period in self._periods if period is not best]
        for other in view.rng.sample(others, min(_OTHER_STRATEGIES_SHOWN, len(others))):
            listings.append(Listing(f"Another strategy. {other.describe(self._programs)}", other.source))
        listings.append(Listing(f"The strategy to rewrite. {best.describe(self._programs)}", best.source))
        return listings

    async def vet(self, topic: Topic, pieces: Sequence[str]) -> list[str]:
        if topic is Topic.STANCES:
            instructions = advice.parse_json(pieces, _Instructions, "object with diverge and refine")
            return [instructions.diverge[: advice.LONGEST_TEXT], instructions.refine[: advice.LONGEST_TEXT]]
        source = next((piece for piece in reversed(pieces) if "class Strategy" in piece), None)
        if source is None:
            raise Unusable("The reply defines no class Strategy.")
        if source.strip() == self._periods[-1].source.strip():
            raise Unusable("The reply repeats the strategy that is in charge.")
        await generated.validate(source, self._context_size, self._sandboxes)
        return [source]

    def learn_advice(self, topic: Topic, texts: Sequence[str]) -> None:
        if topic is Topic.STANCES:
            self._needs_instructions = False
            self._instruction_by_label = dict(zip(_STANCE_BY_LABEL, texts, strict=False))
            return
        self._tries_without_gain = 0
        if texts:
            self._bad_rewrites = 0
            self._periods.append(self._periods[-1].successor(texts[0]))
            return
        self._bad_rewrites += 1
        if self._bad_rewrites == _MOST_BAD_REWRITES:
            self._bad_rewrites = 0  # the strategy in charge stays, until the search stagnates again

    def failures(self) -> list[events.AdviceWithdrawn]:
        return [events.AdviceWithdrawn(digest, reason) for digest, reason in self._failures.items()]

    def withdraw(self, digest: str) -> None:
        """Put the previous strategy back in charge. It gets a new period, and so no credit for the time between."""
        self._failures.pop(digest, None)
        ending = self._periods[-1]
        self._periods = [
            period for period in self._periods if period.source == UNIFORM or hash_of(period.source) != digest
        ]
        self._periods.append(ending.successor(self._periods[-1].source))

    async def close(self) -> None:
        await self._runner.aclose()

    async def _pick(self, rng: random.Random) -> Pick:
        """Return the pick of the strategy in charge. If it fails, the one before it makes the pick, and so on."""
        seed = rng.getrandbits(31)
        for period in reversed(self._periods):
            if period.source == UNIFORM:
                break
            digest = hash_of(period.source)
            if digest in self._failures:
                continue
            try:
                return await self._runner.sample(period.source, self._programs, self._context_size, seed)
            except Unusable as error:
                self._failures[digest] = str(error)
        parent, *context = rng.sample(self._programs, min(self._context_size + 1, len(self._programs)))
        return Pick(parent.id, None, tuple(program.id for program in context))

    def _to_row(self, member: Member, step: Step) -> ProgramRow:
        """Return what a strategy may know of a member.

        Its score is its fitness as a multiple of the first that was not zero, so that the unit changes no choice.
        """
        if self._score_unit == 0:
            self._score_unit = abs(member.fitness)
        score = member.fitness / (self._score_unit or 1)
        score = max(-_LARGEST_SCORE, min(_LARGEST_SCORE, score))
        candidate = member.candidate
        return ProgramRow(
            id=member.id,
            score=float(f"{score:.9g}"),
            metrics={name: value for name, value in candidate.metrics.items() if name not in self._score_metrics},
            parent_id=candidate.parent_id,
            label=_LABEL_BY_STANCE.get(step.action.stance),
            iteration=candidate.iteration,
            length=len(member.source),
        )
