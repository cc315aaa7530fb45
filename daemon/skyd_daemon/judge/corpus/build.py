"""Learns what the original does, from ever dearer sources of inputs until there are enough for a verdict."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from skyd_daemon.judge import worker_api
from skyd_daemon.judge.corpus import examples, oracle
from skyd_daemon.judge.corpus.coverage import CoverageSearch
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, QUICK_SECONDS, Case, Oracle, Suite
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.version import EXAMPLE_SECONDS, CallStatus, ImportReport
from skyd_daemon.judge.worker_api import Input, InputPlan, Origin
from skyd_daemon.problems.base import GeneratorAuthor, GeneratorRequest, NeedsUser
from skyd_daemon.runner.wire import NETWORK
from skyd_daemon.source_api import FunctionInfo
from skyd_protocol.errors import BadProblem
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Branches

_ENOUGH_INPUTS = 20
_ENOUGH_BRANCHES = 0.8
_FIRST_DRAW = 180
_MORE_DRAWS = 3
_MISSES = 6
_ROUNDS = 10
_RECORDED = 100
_MODELS = 60
_LONGEST_MODEL = 20_000
_GENERATED_SIZES = sorted([1, 2, 3, 4, 5, 6, 8, 10, 15, 30] * 5)
_MOST_PLEAS = 2


@dataclass(frozen=True)
class InputSurvey:
    """With a `doubt`, agreeing on the suite would say too little, for that reason. A `final` one no input can lift."""

    plan: InputPlan
    suite: Suite = field(default_factory=list)
    explorer: CoverageSearch | None = None
    doubt: str | None = None
    final: bool = False

    @property
    def branches(self) -> Branches:
        return self.explorer.branches(case.input for case in self.suite) if self.explorer else Branches(0, 0)

    @property
    def want(self) -> bool:
        """Whether better inputs are needed, and could help."""
        return not self.final and (bool(self.doubt) or self.branches.reached < _ENOUGH_BRANCHES * self.branches.total)


@dataclass
class CorpusBuilder:
    """`spec` gains a generator if a model writes one that runs."""

    spec: FunctionSpec
    outline: FunctionInfo
    reference: Oracle
    loaded: ImportReport
    tests: ProjectTests
    seed: str

    async def run(self, given: list[Input], author: GeneratorAuthor | None) -> InputSurvey:
        """Raises `BadProblem` for what cannot be judged, and does so before it asks the model, wherever it can."""
        found = await self._with(given)
        if (
            found.doubt
            and found.want
            and not self.spec.tests
            and await self.tests.discover(self.reference.original, True)
        ):
            found = await self._with(given)
        if not (author and found.want) or self.spec.generator:
            return found
        try:
            setback = await self._plead(author, found)
        except NeedsUser:
            if found.doubt:
                raise
            return found  # the search can start, and will park with the reason
        if not setback:
            return await self._with(given)
        asked = f"The generator gave no input: {setback}."
        return dataclasses.replace(found, doubt=found.doubt and f"{asked} {found.doubt}")

    async def _plead(self, author: GeneratorAuthor, found: InputSurvey) -> str | None:
        """Returns why the model's last generator gave no input, if none of them did."""
        outline, setback = self.outline, None
        for _ in range(_MOST_PLEAS):
            context, unreached = self.reference.domain.context, found.branches.unreached
            code = await author(
                GeneratorRequest(
                    outline.name, outline.original.source, context, outline.sample_call, unreached, setback
                )
            )
            if code is None:
                break
            reply = await examples.generate(self.reference.original, code, _GENERATED_SIZES[::10], self.seed)
            if examples.recipes_in(reply):
                self.spec = replace(self.spec, generator=code)
                return None
            setback = examples.why_none(reply) if code else "the reply does not define example(rng, size)"
        return setback

    async def _with(self, given: list[Input]) -> InputSurvey:
        answers, explorer = self.reference, CoverageSearch(self.reference.original, self.loaded.units)
        answers.dropped.clear()
        answers.denied.clear()
        cases = await answers.answers(given, EXAMPLE_SECONDS, misses=len(given))
        cases += await answers.answers(await self._real_inputs(given), PATIENT_SECONDS, _MISSES)
        answers.domain = replace(answers.domain, examples=_models(oracle.returning(cases) or given), matrices=())
        plan = await answers.worker.call(worker_api.PlanInputs(answers.domain))
        if plan.lacking:
            self._refuse_network(cases)
            return InputSurvey(plan, doubt=self._no_way(plan, cases))
        cases += await self._made_up(plan, cases)
        await explorer.survey([case.input for case in cases])
        rounds = 0 if plan.finite else _ROUNDS
        aimed = await explorer.explore(answers, (self.outline.original.source,), rounds, self.seed, daring=True)
        cases += await answers.answers(aimed, PATIENT_SECONDS, _MISSES)
        self._refuse_network(cases)
        await answers.gauge(cases)
        suite = await answers.steady(cases)
        plan = await answers.worker.call(worker_api.PlanInputs(answers.domain))
        await explorer.survey([case.input for case in suite if not case.input.is_plain])
        opaque = self._opaque(suite)
        doubt = opaque or await self._doubt(suite, plan)
        return InputSurvey(plan, suite, explorer, doubt, final=bool(opaque) or plan.finite)

    async def _real_inputs(self, given: list[Input]) -> list[Input]:
        """Of many recorded calls, those that reach something new, the first of each test, and the largest."""
        recorded = [Input(each, Origin.TESTS) for each in self.tests.recipes]
        largest = sorted(recorded, key=lambda each: len(each.recipe))[-2:]
        inputs = [*recorded[:_RECORDED], *largest]
        if len(recorded) > _RECORDED:
            inputs += await CoverageSearch(self.reference.original, self.loaded.units).survey(recorded)
        if generator := self.spec.generator:
            reply = await examples.generate(self.reference.original, generator, _GENERATED_SIZES, self.seed)
            inputs += [Input(each, Origin.GENERATOR) for each in examples.recipes_in(reply)]
        known = {each.recipe for each in given}
        return [each for each in dict.fromkeys(inputs) if each.recipe not in known]

    async def _made_up(self, plan: InputPlan, cases: list[Case]) -> list[Case]:
        """If too few return, the slow ones get more time, and then more are drawn."""
        answers, known = self.reference, {case.input.recipe for case in cases}
        drawn, made = await self._first_draw(plan.arrays[:3], known)
        if len(oracle.returning(cases + made)) < _ENOUGH_INPUTS:
            tried = {case.input for case in made}
            made += await answers.answers([each for each in drawn if each not in tried], PATIENT_SECONDS, misses=3)
        for number in range(_MORE_DRAWS if oracle.returning(cases + made) and not plan.finite else 0):
            if len(oracle.returning(cases + made)) >= 2 * _ENOUGH_INPUTS:
                break
            known |= {each.recipe for each in drawn}
            draw = worker_api.Draw(
                answers.domain, (self.outline.original.source,), _FIRST_DRAW, f"{self.seed}/{number}"
            )
            drawn = [each for each in await answers.worker.call(draw) if each.recipe not in known]
            more = await answers.answers(drawn, QUICK_SECONDS, misses=2)
            made += [case for case in more if case.expected.status is CallStatus.RETURNED]
        return made

    async def _first_draw(self, arrays: Sequence[str], known: set[str]) -> tuple[list[Input], list[Case]]:
        """An array has one dimension, unless the function will return only when some have two."""
        answers, tries = self.reference, []
        for matrices in (each for count in range(len(arrays) + 1) for each in itertools.combinations(arrays, count)):
            answers.domain = replace(answers.domain, matrices=matrices)
            draw = worker_api.Draw(answers.domain, (self.outline.original.source,), _FIRST_DRAW, self.seed)
            drawn = [each for each in await answers.worker.call(draw) if each.recipe not in known]
            made = await answers.answers(drawn, QUICK_SECONDS, _MISSES)
            tries.append((answers.domain, drawn, made))
            if len(oracle.returning(made)) > len(drawn) / 3:
                break
        answers.domain, drawn, made = max(tries, key=lambda each: len(oracle.returning(each[2])))
        return drawn, made

    def _refuse_network(self, cases: list[Case]) -> None:
        if self.reference.denied[NETWORK] and len(oracle.returning(cases)) < _ENOUGH_INPUTS:
            raise BadProblem(
                f"{self.outline.name} needs the network, where neither its results nor its speed would repeat. "
                "Evolve the part that works on what it fetches."
            )

    def _no_way(self, plan: InputPlan, cases: list[Case]) -> str:
        if self.tests.count or self.tests.recipes:
            causes = (
                *(case.expected.error for case in cases),
                *self.reference.dropped,
                "they cannot be pickled, or take over 2 MB",
            )
            return (
                f"Tests reach {self.outline.name}, but their arguments are of no use without them: "
                f"{next(filter(None, causes))}. Give a --call that needs no fixture or file."
            )
        return (
            f"No way to get inputs for {self.outline.name}: no doctest, no test that reaches it, and no annotation "
            f"that skyd can use on {', '.join(plan.lacking)}. {examples.how_to_call(self.outline)}"
        )

    def _opaque(self, suite: Suite) -> str | None:
        """What would hide an effect from the comparison, if anything would."""
        name = self.outline.name
        if opaque := next((case.expected.opaque for case in suite if case.expected.opaque), None):
            return f"{name} {opaque}, which skyd cannot compare. Evolve a part that does without it."
        if hidden := self.loaded.state.opaque:
            place, kind = next(iter(hidden.items()))
            return f"{name} uses {place}, and skyd cannot see what it does to a {kind}. Evolve a part that does not."
        return None

    async def _doubt(self, suite: Suite, plan: InputPlan) -> str | None:
        name, dropped, count = self.outline.name, self.reference.dropped, len(oracle.returning(suite))
        if plan.finite and count and not dropped:
            return None
        if count >= _ENOUGH_INPUTS:
            always = await self.reference.original.constant_result(oracle.orders(suite))
            return always and (
                f"{name} returns {always} on every input that skyd could make, so a rewrite that does nothing else "
                "would pass. Give a --call on which it returns something else."
            )
        failures = dropped + Counter(case.expected.error for case in suite if case.expected.error)
        cause = f"; the commonest failure was: {failures.most_common(1)[0][0]}" if failures else ""
        fix = "Give a --call with other arguments." if any(each.input.is_example for each in suite) else None
        if "FileNotFoundError" in cause:
            fix = "Paths cannot be made up: evolve the part that works on the contents."
        return (
            f"{name} returns on only {count} of the inputs that skyd could make, and a verdict needs "
            f"{_ENOUGH_INPUTS}{cause}. {fix or examples.how_to_call(self.outline)}"
        )


def _models(inputs: list[Input]) -> tuple[Input, ...]:
    """The examples that made-up inputs take after. They travel with every request, so only a few may be large."""
    small = [each for each in inputs if each.is_public or len(each.recipe) < _LONGEST_MODEL]
    return tuple(small[:_MODELS] or sorted(inputs, key=lambda each: len(each.recipe))[:1])
