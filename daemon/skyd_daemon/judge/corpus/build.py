"""Builds a function's corpus, turning to costlier sources of inputs only while the inputs so far are too weak."""

import asyncio
import dataclasses
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode, FunctionRef
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.service import Service
from skyd_daemon.judge import assumptions
from skyd_daemon.judge.corpus import examples
from skyd_daemon.judge.corpus.corpus import Corpus
from skyd_daemon.judge.corpus.first_import import first_import, import_original
from skyd_daemon.judge.corpus.oracle import Oracle, Traits, distinct
from skyd_daemon.judge.corpus.project_tests import ProjectTests
from skyd_daemon.judge.corpus.script_setting import script_setting
from skyd_daemon.judge.corpus.suggestions import with_fitting_advice
from skyd_daemon.judge.corpus.survey import GENERATOR_SIZES, InputSurvey, Surveyor
from skyd_daemon.judge.corpus.test_calls import inputs_from_tests
from skyd_daemon.judge.corpus.timing_inputs import TimingSource
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.reproducer_api import ScriptSetting
from skyd_daemon.judge.routing import route_of
from skyd_daemon.judge.sites import Site
from skyd_daemon.judge.snapshots import Scope
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.judge.worker_api import Input, InputSpace
from skyd_daemon.runner.messages.calls import CallStatus
from skyd_daemon.runner.messages.loading import ImportReport
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.wire import has_node
from skyd_daemon.source_api import FunctionInfo
from skyd_protocol.errors import BadProblem
from skyd_protocol.specs import ANY_FUNCTION, FunctionSpec

_MOST_GENERATOR_REQUESTS = 2
_MOST_IMPORT_SAMPLES = 5
# The kinds of recipe node that import a module when they are built.
_IMPORTING_NODES = ("name", "new", "object", "pickle", "joint", "array", "series", "frame")


@dataclass(frozen=True)
class GeneratorRequest:
    """What a model is told when it is asked to write a generator of a function's inputs."""

    name: str
    source: str
    context: str
    sample_call: str
    unreached: tuple[str, ...]
    setback: str | None
    """Why its last generator gave no input."""


GeneratorAuthor = Callable[[GeneratorRequest], Awaitable[str | None]]
"""Returns a generator's source, which is empty if the reply held none, or None if the budget has no room to ask.

Raises `NeedsUser` if the model cannot be asked.
"""


class CorpusBuilder:
    """Builds one corpus."""

    def __init__(
        self,
        spec: FunctionSpec,
        function: FunctionInfo,
        project: Project,
        original: FunctionVersion,
        worker: Service,
        seed: str,
        scope: Scope | None = None,
    ) -> None:
        """A boundary of a larger change has a `scope`. Its tests have been chosen, and are run for the whole change."""
        self.tests = ProjectTests()
        self.generator = spec.generator
        """The spec's, or one that a model wrote during the build."""
        self._earlier_preparation: Preparation | None = None
        self._spec = spec
        self._function = function
        self._project = project
        self._original = original
        self._worker = worker
        self._seed = seed
        self._scope = scope
        self._calls = spec.calls
        self._target = FunctionRef(project.file, function.name, function.occurrence)
        self._files = {project.file: spec.text}

    def go_on_from(self, tests: ProjectTests, preparation: Preparation) -> None:
        """Use an earlier builder's run of the tests, and its clock, so that the two corpora agree."""
        self.tests = tests
        self._earlier_preparation = preparation

    async def build(self, author: GeneratorAuthor | None) -> Corpus:
        """Raises `BadProblem` for a function that cannot be judged: wherever it can, before it asks the model."""
        if self._earlier_preparation:
            self._original.preparation = self._earlier_preparation
            imported = await import_original(self._original, self._spec, self._project, self._function.line)
        else:
            conditions = assumptions.conditions_for(self._spec, self._project.file, self._function.name)
            imported = await first_import(self._original, self._spec, self._project, self._function.line, conditions)
        oracle = Oracle(self._original, self._worker, Traits(await self._input_space()))
        self._require_assumptions_to_apply(oracle.space)
        if self._scope:
            self._calls = await examples.calls_that_reach(self._original, self._calls)
        example_inputs = await examples.gather(self._original, self._function, self._calls)
        if not self._earlier_preparation:
            await self._run_tests()

        recipes = [
            *(given.recipe for given in example_inputs),
            *(call.recorded.recipe or "" for call in self.tests.calls),
        ]
        importing = [recipe for recipe in recipes if has_node(recipe, *_IMPORTING_NODES)]
        import_samples = sorted(importing, key=len)[:_MOST_IMPORT_SAMPLES]
        if import_samples:
            imported = await import_original(
                self._original, self._spec, self._project, self._function.line, import_samples
            )

        surveyor = await self._surveyor(imported, oracle, example_inputs)
        survey = await surveyor.survey(self.generator)
        if await self._finds_more_tests(survey):
            surveyor = await self._surveyor(imported, oracle, example_inputs)
            survey = await surveyor.survey(self.generator)
        if author and survey.wants_more_inputs and not self.generator:
            survey = await self._survey_with_generator(surveyor, survey, author)
        reason = await with_fitting_advice(survey.insufficient_reason, self._original)
        survey = dataclasses.replace(survey, insufficient_reason=reason)
        setting = await asyncio.to_thread(
            script_setting, self._project, self._original, imported, self._function.original.source
        )
        return self._corpus(survey, surveyor, import_samples, setting)

    def _require_assumptions_to_apply(self, space: InputSpace) -> None:
        """Those for a larger change, or for any function, may be meant for another."""
        spec = replace(self._spec, assume=() if self._scope else self._spec.assume)
        spec = replace(spec, assume_for=spec.assume_for | {ANY_FUNCTION: ()})
        own = assumptions.conditions_for(spec, self._project.file, self._function.name)
        assumptions.require_applying(own, space.assumptions, self._function.name)

    async def _surveyor(self, imported: ImportReport, oracle: Oracle, example_inputs: list[Input]) -> Surveyor:
        await assumptions.require_met(oracle, example_inputs)
        from_tests = await inputs_from_tests(self._original, oracle, self.tests.calls)
        if from_tests.at_sites and not from_tests.lifted and not example_inputs:
            # A decorator may give the function other parameters than the ones that it has in a test.
            site = route_of(from_tests.at_sites[0].recipe, from_tests.sites)
            if site and not site.is_in_place:
                oracle.space = replace(oracle.space, parameters=(await self._input_space(site)).parameters)
        return Surveyor(self._function, self._original, imported, oracle, example_inputs, from_tests, self._seed)

    async def _input_space(self, site: Site | None = None) -> InputSpace:
        function = self._function
        reply = await self._original.describe(function.uses, site)
        if not reply.items:
            raise BadProblem(f"Cannot read the signature of {function.name}: {reply.explain_failure()}.")
        description = reply.items[0]
        context = "\n\n".join(code for code in (function.context, *description.helpers) if code)
        space = InputSpace(function.name, description.parameters, context=context, tolerance=self._spec.tolerance)
        space = replace(space, assumptions=tuple(description.assumptions))
        if self._scope:
            return replace(space, context=f"{context}\n\n{self._scope.code}", is_real_only=self._scope.is_real_only)
        return space

    async def _run_tests(self) -> None:
        """Run the tests that the user named, or else those that seem to be about the function."""
        for named in self._spec.tests:
            await self.tests.run_named(self._original, named, self._function.name)
        if not self._spec.tests and not self._scope:
            await self.tests.discover(self._original, widely=False)
        if self._spec.workload:
            await self.tests.run_workload(self._original, self._spec.workload, self._function.name)

    async def _finds_more_tests(self, survey: InputSurvey) -> bool:
        """If there could be no verdict otherwise, run all the project's tests in case one calls the function."""
        if (
            self._spec.tests
            or self._spec.workload
            or self._scope
            or self._earlier_preparation
            or not survey.insufficient_reason
            or not survey.more_inputs_could_help
        ):
            return False
        return await self.tests.discover(self._original, widely=True)

    async def _survey_with_generator(
        self, surveyor: Surveyor, survey: InputSurvey, author: GeneratorAuthor
    ) -> InputSurvey:
        function, setback = self._function, None
        for _ in range(_MOST_GENERATOR_REQUESTS):
            request = GeneratorRequest(
                name=function.name,
                source=function.original.source,
                context=surveyor.oracle.space.context,
                sample_call=function.sample_call,
                unreached=survey.branches.unreached,
                setback=setback,
            )
            try:
                generator = await author(request)
            except NeedsUser:
                if survey.insufficient_reason:
                    raise
                return survey  # the search can start, and will park with the reason
            if generator is None:
                break
            setback = await self._why_generator_fails(generator)
            if setback is None:
                self.generator = generator
                return await surveyor.survey(generator)

        if setback and survey.insufficient_reason:
            reason = survey.insufficient_reason.after(f"The generator gave no input: {setback}.")
            return dataclasses.replace(survey, insufficient_reason=reason)
        return survey

    async def _why_generator_fails(self, generator: str) -> str | None:
        if not generator:
            return "the reply does not define example(rng, size)"
        reply = await examples.generate(self._original, generator, GENERATOR_SIZES[::10], self._seed)
        return None if examples.recipes_in(reply) else examples.why_none(reply)

    def _corpus(self, survey: InputSurvey, surveyor: Surveyor, samples: list[str], setting: ScriptSetting) -> Corpus:
        traits, imported = surveyor.oracle.traits, surveyor.imported
        if survey.coverage is None:
            assert survey.insufficient_reason
            raise BadProblem.from_explanation(survey.insufficient_reason.after(*self.tests.notes))
        notes = list(self.tests.notes)
        for setback, number in surveyor.tests.setbacks.most_common(1):
            notes.append(f"Left out {number} of the tests' calls, where the original {setback.rstrip('.')}.")
        if survey.plan.arrays:
            notes.append(
                f"With no example of {', '.join(survey.plan.arrays)}, skyd tried one dtype: the annotated one, or else "
                "float64. An example call (--call, or a doctest) can give another."
            )
        returning = tuple(case for case in distinct(survey.suite) if case.expected.status is CallStatus.RETURNED)
        has_workload = self._spec.workload is not None
        counts = surveyor.tests.counts({case.input.recipe for case in returning}, has_workload)
        if has_workload and not counts:
            cause = f"None of the workload's calls of {self._function.name} can be repeated."
            raise BadProblem(" ".join([cause, *notes]))
        timing = TimingSource(returning, survey.plan.growths, self.generator, traits, self._seed, counts, has_workload)
        original = self._function.original
        return Corpus(
            original=CandidateCode(self._files, original.source, fingerprint=original.fingerprint),
            target=self._target,
            package=self._project.module.partition(".")[0],
            seed=self._seed,
            preparation=self._original.preparation,
            imported=imported,
            import_samples=tuple(samples),
            file_access=self._original.file_access,
            traits=traits,
            suites=(survey.suite,),
            coverage=survey.coverage,
            timing_sources=(timing,),
            tests=() if self._scope else tuple(self.tests.required),
            sites=surveyor.tests.sites,
            is_exhaustive=survey.plan.finite,
            insufficient_reason=survey.insufficient_reason,
            notes=tuple(notes),
            wants_more_inputs=survey.wants_more_inputs,
            is_boundary=self._scope is not None,
            calls=self._calls,
            script_setting=setting,
        )
