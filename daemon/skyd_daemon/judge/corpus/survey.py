"""Gathers a function's inputs from every source at hand, and says whether they can support a verdict."""

from collections import Counter
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.judge.corpus import examples
from skyd_daemon.judge.corpus.coverage import Coverage, CoverageSearch
from skyd_daemon.judge.corpus.made_up import ENOUGH_INPUTS, MadeUpInputs, has_enough_inputs
from skyd_daemon.judge.corpus.oracle import (
    PATIENT_SECONDS,
    QUICK_SECONDS,
    Case,
    Oracle,
    Suite,
    distinct,
    requests_for,
    returning_inputs,
)
from skyd_daemon.judge.corpus.test_calls import TestInputs, cases_that_vary_sites
from skyd_daemon.judge.version import EXAMPLE_SECONDS, FunctionVersion
from skyd_daemon.judge.worker_api import DrawEveryKind, Input, InputPlan, Origin, PlanInputs
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.wire import NETWORK, has_node
from skyd_daemon.source_api import FunctionInfo
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Explanation, Fix, GiveCall, Setting, advice
from skyd_protocol.verdicts import Branches

GENERATOR_SIZES = sorted([1, 2, 3, 4, 5, 6, 8, 10, 15, 30] * 5)

_ENOUGH_BRANCHES = 0.8
_MISSES = 6
_COVERAGE_ROUNDS = 10
_RECORDED_CALLS = 100
_MOST_TEMPLATES = 60
_LONGEST_TEMPLATE = 20_000
_LONGEST_TRIVIAL_GIST = 12


@dataclass(frozen=True)
class InputSurvey:
    """The inputs found for a function, and whether they can support a verdict."""

    plan: InputPlan
    suite: Suite = ()
    coverage: Coverage | None = None
    """None if there is no way to make inputs at all."""
    insufficient_reason: Explanation | None = None
    more_inputs_could_help: bool = True

    @property
    def branches(self) -> Branches:
        if self.coverage is None:
            return Branches(0, 0)
        return self.coverage.branches(case.input for case in self.suite)

    @property
    def wants_more_inputs(self) -> bool:
        if not self.more_inputs_could_help:
            return False
        return bool(self.insufficient_reason) or self.branches.reached < _ENOUGH_BRANCHES * self.branches.total


@dataclass(frozen=True)
class Surveyor:
    """Surveys one function. It can do so again once there are more tests, or a generator."""

    function: FunctionInfo
    original: FunctionVersion
    imported: ImportReport
    oracle: Oracle
    examples: list[Input]
    """The user's calls and the doctests."""
    tests: TestInputs
    seed: str

    async def survey(self, generator: str | None) -> InputSurvey:
        """Real inputs come first, then made-up ones that take after them, then some aimed at unreached branches."""
        oracle, source = self.oracle, self.function.original.source
        oracle.forget_failures()
        cases = await oracle.answers(self.examples, EXAMPLE_SECONDS, misses=len(self.examples))
        cases += await oracle.answers(await self._other_real_inputs(generator), self.tests.seconds, _MISSES)
        oracle.space = replace(oracle.space, examples=_templates(returning_inputs(cases) or self.examples), matrices=())

        plan = await oracle.worker.call(PlanInputs(oracle.space))
        if plan.lacking:
            self._refuse_if_network_needed(cases)
            return InputSurvey(plan, insufficient_reason=self._explain_no_inputs(plan, cases))
        cases += await MadeUpInputs(oracle, source, self.seed, list(cases)).make(plan)

        cases += await self._cases_of_every_kind()

        search = self._coverage_search()
        await search.survey_all([case.input for case in cases], cases)
        if not plan.finite:
            aimed = await search.explore(oracle, (source,), _COVERAGE_ROUNDS, self.seed, try_other_types=True)
            cases += await oracle.answers(aimed, PATIENT_SECONDS, _MISSES)
        self._refuse_if_network_needed(cases)

        await oracle.estimate_scale(cases)
        cases += await cases_that_vary_sites(oracle, cases)
        suite = await oracle.repeatable_suite(cases)
        await search.survey([case.input for case in suite if not case.input.is_plain])
        plan = await oracle.worker.call(PlanInputs(oracle.space))  # some arrays may have become matrices
        if reason := self._explain_hidden_effects(suite):
            return InputSurvey(plan, suite, search.coverage, reason, more_inputs_could_help=False)
        reason = await self._explain_weak_inputs(suite, plan)
        return InputSurvey(plan, suite, search.coverage, reason, more_inputs_could_help=not plan.finite)

    async def _cases_of_every_kind(self) -> list[Case]:
        """A parameter is meant to take any value if the function raises on none, as a test of its type does."""
        cases = []
        for inputs in await self.oracle.worker.call(DrawEveryKind(self.oracle.space)):
            answers = await self.oracle.answers(inputs, QUICK_SECONDS, misses=1)
            if len(returning_inputs(answers)) == len(inputs):
                cases += answers
        return cases

    def _coverage_search(self) -> CoverageSearch:
        return CoverageSearch(self.original, Coverage(tuple(self.imported.units)))

    async def _other_real_inputs(self, generator: str | None) -> list[Input]:
        """From the tests and the generator. Of many calls in tests: the first, the largest, and any on new branches."""
        recorded = self.tests.lifted
        largest = sorted(recorded, key=lambda given: len(given.recipe))[-2:]
        inputs = [*self.tests.at_sites, *recorded[:_RECORDED_CALLS], *largest]
        if len(recorded) > _RECORDED_CALLS:
            inputs += await self._coverage_search().survey(recorded)
        if generator:
            reply = await examples.generate(self.original, generator, GENERATOR_SIZES, self.seed)
            inputs += [Input(recipe, Origin.GENERATOR) for recipe in examples.recipes_in(reply)]
        known_recipes = {given.recipe for given in self.examples}
        return [given for given in dict.fromkeys(inputs) if given.recipe not in known_recipes]

    def _refuse_if_network_needed(self, cases: list[Case]) -> None:
        if self.tests.at_sites or self.tests.setbacks:
            return
        if NETWORK in self.oracle.traits.denials and len(returning_inputs(cases)) < ENOUGH_INPUTS:
            raise BadProblem(
                f"{self.function.name} needs the network, where neither its results nor its speed would repeat. "
                "Evolve the part that works on what it fetches, or give --tests that mock the server, or that reach it "
                "by --allow-connect."
            )

    def _explain_no_inputs(self, plan: InputPlan, cases: list[Case]) -> Explanation:
        name = self.function.name
        if self.tests.setbacks:
            return self._explain_setback()
        if not self.tests.lifted:
            return Explanation(
                f"No way to get inputs for {name}: no doctest, no passing test that reaches it, and no annotation "
                f"that skyd can use on {', '.join(plan.lacking)}.",
                GiveCall(self.function.sample_call),
            )
        errors = [error for error in (*(case.expected.error for case in cases), *self.oracle.failures) if error]
        cause = errors[0] if errors else "they are too slow"
        return Explanation(
            f"Tests reach {name}, but it returns on none of their calls: {cause}.",
            _give_call("on which it returns"),
        )

    def _explain_setback(self) -> Explanation:
        ((setback, _),) = self.tests.setbacks.most_common(1)
        return Explanation(f"Tests reach {self.function.name}, but in them it {setback.rstrip('.')}.")

    def _explain_hidden_effects(self, suite: Suite) -> Explanation | None:
        """Whether the function works on something that skyd cannot look into."""
        name = self.function.name
        for case in suite:
            if case.expected.opaque:
                return Explanation(
                    f"{name} {case.expected.opaque}, which skyd cannot compare. Evolve a part that does without it."
                )
        for place, type_name in self.imported.state.opaque.items():
            return Explanation(
                f"{name} uses {place}, and skyd cannot see what it does to a {type_name}. Evolve a part that does not."
            )
        return None

    async def _explain_weak_inputs(self, suite: Suite, plan: InputPlan) -> Explanation | None:
        """Whether the inputs are too few, or too much alike, to tell a wrong rewrite from a right one."""
        count = len(returning_inputs(suite))
        has_few_objects = count < ENOUGH_INPUTS and any(map(self._has_fixed_objects, suite))
        if has_few_objects or any(given.is_at_site for given in returning_inputs(suite)):
            return await self._explain_weak_real_calls(suite)
        if plan.finite and count > 0 and not self.oracle.failures:
            return None
        if not has_enough_inputs(suite):
            return self._explain_too_few(suite, count)
        if constant := await self.original.constant_result(requests_for(suite)):
            return Explanation(
                f"{self.function.name} returns {constant} on every input that skyd could make, so a rewrite that does "
                "nothing else would pass.",
                _give_call("on which it returns something else"),
            )
        return None

    def _has_fixed_objects(self, case: Case) -> bool:
        """Whether this real call at a change's boundary has objects, of which few variations may be valid."""
        has_objects = case.expected.private or has_node(case.input.recipe, "new", "object", "fixed", "pickle")
        return bool(case.input.is_real and self.original.snapshot and has_objects)

    async def _explain_weak_real_calls(self, suite: Suite) -> Explanation | None:
        """Real calls alone will do where objects cannot be varied, unless any rewrite might hit on their outcome."""
        calls = [case.expected for case in suite]
        gists = {call.gist for call in calls}
        has_effects = any(call.disturbs or call.writes_text or call.private for call in calls)
        if has_effects or len(gists) > 1 or len(calls[0].gist) > _LONGEST_TRIVIAL_GIST:
            return None
        constant = await self.original.constant_result(requests_for(distinct(suite)))
        if constant is None:
            return None
        return Explanation(
            f"{self.function.name} returns {constant} in every test, so a rewrite that does nothing else would pass. "
            "Add a test in which it returns something else."
        )

    def _explain_too_few(self, suite: Suite, count: int) -> Explanation:
        if self.tests.setbacks:
            return self._explain_setback()
        problem = (
            f"{self.function.name} returns on only {count} of the inputs that skyd could make, "
            f"and a verdict needs {ENOUGH_INPUTS}"
        )
        failures = self.oracle.failures + Counter(case.expected.error for case in suite if case.expected.error)
        commonest = failures.most_common(1)[0][0] if failures else ""
        if commonest:
            problem += f"; the commonest failure was: {commonest}"

        fix: Fix
        if "FileNotFoundError" in commonest:
            fix = advice("Paths cannot be made up: evolve the part that works on the contents.", refers_to_cause=True)
        elif any(case.input.is_example for case in suite):
            fix = _give_call("with other arguments")
        else:
            fix = GiveCall(self.function.sample_call)
        return Explanation(f"{problem}.", fix)


def _give_call(which: str) -> Fix:
    return advice("Give a ", Setting("call"), f" {which}.", refers_to_cause=True)


def _templates(inputs: list[Input]) -> tuple[Input, ...]:
    """The inputs that made-up ones take after. They travel with every request to the worker, so few may be large."""
    small = [given for given in inputs if given.is_public or len(given.recipe) < _LONGEST_TEMPLATE]
    if small:
        return tuple(small[:_MOST_TEMPLATES])
    return tuple(sorted(inputs, key=lambda given: len(given.recipe))[:1])
