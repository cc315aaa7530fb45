"""One version of the function, loaded in a runner of its own, and the jobs that it can be given."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from skyd_daemon.candidate import Overlay
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.in_tests import InTests, ServerAccess
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.reproducer_api import ScriptProcess
from skyd_daemon.judge.routing import Route, in_order, route_of
from skyd_daemon.judge.sites import Site, site_number
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.runner.messages.base import FailureKind, Item, Job, JobFailure, Reply
from skyd_daemon.runner.messages.calls import (
    Batch,
    CallCoverage,
    CallRequest,
    CallStatus,
    Cover,
    Describe,
    Description,
    ExampleInput,
    FindConstantResult,
    FindSteps,
    LineProfile,
    MeasureMemory,
    Observation,
    Observe,
    PossibleSteps,
    Profile,
    RecordExamples,
    RunScript,
    ScriptRun,
    TimeBatch,
    TryConditions,
)
from skyd_daemon.runner.messages.changes import FindHelpers, FindSurroundings, Helper, Surroundings
from skyd_daemon.runner.messages.guesses import GuessCalls
from skyd_daemon.runner.messages.loading import ImportReport, LoadFunction, OriginalNames, ProbedPlaces
from skyd_daemon.runner.messages.preparation import Preparation
from skyd_daemon.runner.messages.tests import FindTests, RecordExpected, RecordSite, TestRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.specs import Tests

EXAMPLE_SECONDS = 60
_SLACK_SECONDS = 3
"""Allowed on top of a call's processor time: for sleeping, for building the input, and for a busy machine."""
_EXPORT_SECONDS = 300
_STEPS_SECONDS = 5
_MOST_BORROWED_FILES = 40
# The sites share the time for measuring coverage, but each gets at least this fraction of it.
_MOST_SHARES = 4
_MADE_UP = "only a test's own calls may reach a server"
_NOT_MADE = CallCoverage(CallStatus.TIMED_OUT)


@dataclass(frozen=True)
class BatchTiming:
    """The outcome of timing one batch on one version."""

    results: list[Observation]
    whole: float
    """The whole job's seconds, with all its overhead, by a clock that the code under test cannot reach."""

    @property
    def seconds(self) -> float:
        return sum(result.seconds + result.deferred for result in self.results)

    @property
    def best_seconds(self) -> float:
        return sum(result.best + result.deferred for result in self.results)


@dataclass(frozen=True)
class FileAccess:
    """The project's data files that the original needs, by their paths from the project's root."""

    reads: frozenset[str] = frozenset()
    """Those that it reads. A rewrite may read no others."""
    borrowed: frozenset[str] = frozenset()
    """Those that it looks for in its working folder, into which both versions get a copy."""
    writes_project: bool = False
    """Whether it writes into the project. Both versions then run in a copy of all of it."""

    def joined(self, other: "FileAccess") -> "FileAccess":
        return FileAccess(
            self.reads | other.reads, self.borrowed | other.borrowed, self.writes_project or other.writes_project
        )


class FunctionVersion:
    """A `pair.Version` that imports the function's module and builds each call's arguments from a recipe.

    A recipe that names a site is sent there instead, into the project's running tests.

    The one for rewrites is given the `original`, whose file access and sites it shares. Within a larger change, each
    version is given the `snapshot` of its own tree.
    """

    def __init__(
        self,
        sandbox: Sandbox,
        project: Project,
        name: str,
        servers: ServerAccess | None = None,
        original: "FunctionVersion | None" = None,
        snapshot: Snapshot | None = None,
    ) -> None:
        self.preparation = Preparation()
        """Set this on the original before it is loaded. Rewrites get the original's."""
        self._runner = RunnerClient(sandbox)
        self._sandbox = sandbox
        self._servers = servers or ServerAccess()
        self._project = project
        self._name = name
        self._original = original
        self.snapshot = snapshot
        self._file_access = FileAccess(writes_project=bool(snapshot and snapshot.has_other_data))
        self._code: LoadFunction | None = None
        self._in_tests: InTests | None = None
        self._sites: tuple[Site, ...] = ()

    @property
    def file_access(self) -> FileAccess:
        return self._original.file_access if self._original else self._file_access

    def reset_file_access(self, access: FileAccess) -> None:
        self._file_access = access

    @property
    def variables(self) -> Mapping[str, str]:
        """Those that the user has given it."""
        return self._sandbox.variables

    @property
    def sites(self) -> tuple[Site, ...]:
        return self._original.sites if self._original else self._sites

    async def use_sites(self, sites: Sequence[Site]) -> None:
        """Give the original its sites, which rewrites share."""
        if [site.stop for site in sites] != [site.stop for site in self._sites]:
            await self.restart_tests()
        self._sites = tuple(sites)

    async def load(
        self, files: Overlay, line: int | None = None, original: ImportReport | None = None, samples: Sequence[str] = ()
    ) -> Reply[ImportReport]:
        """Import the module with these files in place. `LoadFunction` explains the other arguments."""
        project = self._project
        self._code = LoadFunction(
            root=str(project.root),
            file=project.file,
            module=project.module,
            name=self._name,
            line=line,
            overlay={**(self.snapshot.sources if self.snapshot else {}), **files},
            search_path=[str(folder) for folder in project.search_path],
            readable=self._sandbox.readable,
            samples=list(samples),
            original=_names_in(original) if original else None,
            allowed_reads=self._allowed_reads(),
            preparation=(self._original or self).preparation,
            side=self.snapshot.side if self.snapshot else None,
        )
        libraries = original.libraries if original else []
        while True:
            reply = await self._runner.load(self._code_with_file_access(), libraries)
            failure = reply.failure
            if failure and failure.kind is FailureKind.MISSING_FILE and self._borrow([failure.name]):
                continue
            if not (failure and failure.kind is FailureKind.WRITES_PROJECT and self._move_into_copy()):
                break
        self._note_reads(name for report in reply.items for name in report.reads)
        await self.restart_tests()
        self._in_tests = (
            InTests(self._sandbox, self._servers, self._code, reply.items[0].probed) if reply.items else None
        )
        return reply

    async def restart(self, libraries: Sequence[str], batch: Batch) -> None:
        routes = set(map(self._site_of, batch.inputs))
        if None in routes:
            await self._runner.close()
            await self._runner.load(self._code_with_file_access(), libraries)
        if forked_sites := [site for site in routes if site and not site.is_in_place]:
            await self.restart_tests()
            await self._run_each(dict.fromkeys(forked_sites, RecordSite()), EXAMPLE_SECONDS)

    async def restart_tests(self) -> None:
        """Have the tests run anew for the next job at a site."""
        if self._in_tests:
            await self._in_tests.close()

    async def describe(self, uses: Sequence[str], site: Site | None = None) -> Reply[Description]:
        return await self._run(Describe(list(uses)), EXAMPLE_SECONDS, site)

    async def record_site(self, site: Site) -> Reply[ExampleInput]:
        return await self._run(RecordSite(), EXAMPLE_SECONDS, site)

    async def record(self, examples: Sequence[Sequence[str]], seconds: float, once: bool) -> Reply[ExampleInput]:
        """Run each example's statements, and return the calls that they make, or with `once` only the first."""
        job = RecordExamples([list(statements) for statements in examples], first_call_only=once)
        return await self._run(job, seconds)

    async def observe(self, requests: Sequence[CallRequest]) -> list[Observation]:
        """Make the calls in order, up to the first that ends the process."""
        if not requests:
            return []
        seconds = _wall_clock_limit(max(request.seconds for request in requests))

        async def observe_some(calls_by_route: Mapping[Route, list[CallRequest]]) -> dict[Route, list[Observation]]:
            jobs = {route: Observe(calls, self._allowed_reads()) for route, calls in calls_by_route.items()}
            replies = await self._run_each(jobs, seconds)
            return {route: _observations(replies[route], len(job.calls)) for route, job in jobs.items()}

        results = await in_order(requests, self.sites, observe_some, Observation(CallStatus.UNBUILT, error=_MADE_UP))
        has_borrowed = self._borrow(name for result in results for name in result.missing)
        if has_borrowed or (any(result.writes_project for result in results) and self._move_into_copy()):
            return await self.observe(requests)
        self._note_reads(name for result in results for name in result.reads)
        if any(result.outside or result.missing for result in results):
            return await asyncio.to_thread(lambda: [_denied_if_hidden(result) for result in results])
        return results

    async def constant_result(self, requests: Sequence[CallRequest]) -> str | None:
        """Return a description of the function's result, if it does the same on all these calls at each site."""
        seconds = sum(request.seconds for request in requests) + _SLACK_SECONDS
        jobs: dict[Route, FindConstantResult] = {}
        for request in requests:
            jobs.setdefault(self._site_of(request.recipe), FindConstantResult([])).calls.append(request)
        replies = (await self._run_each(jobs, seconds)).values()
        descriptions = [reply.items[0] if reply.items else None for reply in replies]
        return descriptions[0] if all(descriptions) else None

    async def cover(self, requests: Sequence[CallRequest], reached: set[int], seconds: float) -> list[CallCoverage]:
        """Make the calls until `seconds` are spent. A call that ends the process comes last, as crashed."""
        limit = _wall_clock_limit(max(request.seconds for request in requests))
        routes = {self._site_of(request.recipe) for request in requests}
        seconds_left = dict.fromkeys(routes, seconds / min(len(routes), _MOST_SHARES))

        async def cover_some(calls_by_route: Mapping[Route, list[CallRequest]]) -> dict[Route, list[CallCoverage]]:
            jobs = {
                route: Cover(calls, list(reached), seconds_left[route], self._allowed_reads())
                for route, calls in calls_by_route.items()
            }
            results = {}
            for route, reply in (await self._run_each(jobs, limit)).items():
                results[route] = _coverages(reply, len(jobs[route].calls))
                seconds_left[route] -= reply.seconds
                if seconds_left[route] <= 0 and not reply.failure:
                    results[route] += [_NOT_MADE] * (len(jobs[route].calls) - len(reply.items))
            return results

        covered = await in_order(requests, self.sites, cover_some, CallCoverage(CallStatus.UNBUILT))
        while covered[-1] is _NOT_MADE:
            covered.pop()
        return covered

    async def conditions_met(self, recipes: Sequence[str], conditions: Sequence[str]) -> list[set[str]]:
        """An input that could not be tried meets them all."""
        jobs: dict[Route, TryConditions] = {}
        for recipe in recipes:
            jobs.setdefault(self._site_of(recipe), TryConditions([], list(conditions))).recipes.append(recipe)
        met: dict[str, list[str]] = {}
        for route, reply in (await self._run_each(jobs, EXAMPLE_SECONDS)).items():
            met.update(zip(jobs[route].recipes, reply.items, strict=False))
        return [set(met.get(recipe, conditions)) for recipe in recipes]

    async def find_steps(self, job: FindSteps) -> PossibleSteps | None:
        site = self._site_of(job.recipe)
        if site and site.is_in_place:
            return None
        reply = await self._run(job, _STEPS_SECONDS, site)
        return reply.items[0] if reply.items else None

    async def run_script(self, source: str, process: ScriptProcess) -> ScriptRun:
        if process is ScriptProcess.FORK:
            reply = await self._run(RunScript(source), EXAMPLE_SECONDS)
            return reply.items[0] if reply.items else ScriptRun(has_passed=None, output="")
        assert self._code
        servers = self._servers if process is ScriptProcess.WITH_SERVERS else ServerAccess()
        return await InTests(self._sandbox, servers, self._code, ProbedPlaces([], [])).run_script(source)

    async def time(self, batch: Batch) -> BatchTiming:
        whole_seconds = 0.0

        async def time_some(calls_by_route: Mapping[Route, list[CallRequest]]) -> dict[Route, list[Observation]]:
            nonlocal whole_seconds
            jobs = {
                route: TimeBatch(_part_of(batch, [call.recipe for call in calls], route))
                for route, calls in calls_by_route.items()
            }
            replies = await self._run_each(jobs, _wall_clock_limit(batch.seconds))
            whole_seconds += sum(reply.seconds for reply in replies.values())
            return {route: _observations(replies[route], len(job.batch.inputs)) for route, job in jobs.items()}

        requests = [CallRequest(recipe, batch.seconds) for recipe in batch.inputs]
        results = await in_order(requests, self.sites, time_some, Observation(CallStatus.UNBUILT, error=_MADE_UP))
        return BatchTiming(results, whole_seconds)

    async def peak_memory(self, batch: Batch) -> int | None:
        """That of the batch's last input."""
        site = self._site_of(batch.inputs[-1])
        earlier = [recipe for recipe in batch.inputs[:-1] if site is None and site_number(recipe) is None]
        job = MeasureMemory(replace(batch, inputs=[*earlier, batch.inputs[-1]]))
        reply = await self._run(job, batch.seconds + _SLACK_SECONDS, site)
        return reply.items[0] if reply.items else None

    async def profile(self, batch: Batch) -> list[LineProfile]:
        """That of the batch's inputs which are made where its first one is."""
        site = self._site_of(batch.inputs[0])
        recipes = [recipe for recipe in batch.inputs if self._site_of(recipe) == site]
        return (await self._run(Profile(_part_of(batch, recipes, site)), _SLACK_SECONDS, site)).items

    async def find_tests(self, widely: bool) -> list[str]:
        return (await self._run(FindTests(widely), EXAMPLE_SECONDS)).items

    async def test(
        self, tests: Tests, seconds: float, chosen: Sequence[str] | None = None, explain: bool = False
    ) -> TestRun:
        """Run all the tests and record their calls of the function, or else run only those that are `chosen`."""
        assert self._in_tests, "a version is loaded before its tests are run"
        return await self._in_tests.run(tests, seconds, chosen, explain)

    async def find_helpers(self, files: Sequence[str], also: Sequence[str]) -> list[Helper]:
        return (await self._run(FindHelpers(list(files), list(also)), EXAMPLE_SECONDS)).items

    async def find_surroundings(self, job: FindSurroundings) -> Surroundings | None:
        return next(iter((await self._run(job, _EXPORT_SECONDS)).items), None)

    async def guess_calls(self) -> list[str]:
        return (await self._run(GuessCalls(), EXAMPLE_SECONDS)).items

    async def record_expected(self, head: str, cases: Sequence[str]) -> list[str | None]:
        """Run the draft of an exported test, and return what each case should expect, or None if that varies."""
        reply = await self._run(RecordExpected(head, list(cases)), _EXPORT_SECONDS)
        if reply.failure:
            raise BadProblem(f"The test could not be tried on the original: {reply.explain_failure()}.")
        return reply.items

    async def close(self) -> None:
        await asyncio.gather(self._runner.close(), self.restart_tests())

    def _site_of(self, recipe: str) -> Site | None:
        return route_of(recipe, self.sites)

    async def _run(self, job: Job[Item], seconds: float, site: Site | None = None) -> Reply[Item]:
        return (await self._run_each({site: job}, seconds))[site]

    async def _run_each(self, jobs: Mapping[Route, Job[Item]], seconds: float) -> dict[Route, Reply[Item]]:
        replies: dict[Route, Reply[Item]] = {}
        if None in jobs:
            replies[None] = await self._run_alone(jobs[None], seconds)
        if jobs_at_sites := {site: job for site, job in jobs.items() if site}:
            assert self._in_tests, "a version is loaded before any job"
            for site, reply in (await self._in_tests.do_jobs(jobs_at_sites, seconds, self.sites)).items():
                replies[site] = reply
        return replies

    async def _run_alone(self, job: Job[Item], seconds: float) -> Reply[Item]:
        assert self._code, "a version is loaded before any job"
        # Borrowed files are copied in on import, so the module is imported again if there are others to copy.
        access = self.file_access
        if set(self._code.borrowed) != access.borrowed or self._code.in_copy != access.writes_project:
            self._runner.choose(self._code_with_file_access())
        return await self._runner.run(job, seconds)

    def _code_with_file_access(self) -> LoadFunction:
        """Bring the load request up to date with the files that it needs, and return it."""
        assert self._code
        access = self.file_access
        self._code = replace(self._code, borrowed=sorted(access.borrowed), in_copy=access.writes_project)
        return self._code

    def _allowed_reads(self) -> list[str] | None:
        return sorted(self.file_access.reads) if self._original else None

    def _borrow(self, names: Iterable[str]) -> bool:
        """Add files to those that are borrowed, and return whether any is new. Only the original may add any."""
        borrowed = self._file_access.borrowed.union(names)
        if self._original or borrowed == self._file_access.borrowed or len(borrowed) > _MOST_BORROWED_FILES:
            return False
        self._file_access = replace(self._file_access, borrowed=borrowed)
        return True

    def _move_into_copy(self) -> bool:
        """Have both versions run in a copy of the project from now on, and return whether that is new."""
        if self._original or self._file_access.writes_project:
            return False
        self._file_access = replace(self._file_access, writes_project=True)
        return True

    def _note_reads(self, names: Iterable[str]) -> None:
        self._file_access = self._file_access.joined(FileAccess(reads=frozenset(names)))


def _names_in(original: ImportReport) -> OriginalNames:
    state = original.state
    return OriginalNames(original.defined, original.decorators, state.names, state.home_names, state.reached)


def _wall_clock_limit(processor_seconds: float) -> float:
    return 2 * processor_seconds + _SLACK_SECONDS


def _part_of(batch: Batch, recipes: list[str], site: Site | None) -> Batch:
    """Return the batch for timing those of its inputs that are made at one site, or the first few of them."""
    if site is None:
        return replace(batch, inputs=recipes, warm_up=[other for other in batch.warm_up if site_number(other) is None])
    if site.disturbs or site.is_in_place or batch.first_calls_only:
        return replace(batch, inputs=recipes[:1], warm_up=[], passes=1)
    # A test's own call may be the only one that there is, so it is also the warm-up.
    return replace(batch, inputs=recipes, warm_up=[site.recipe])


def _observations(reply: Reply[Observation], calls_requested: int) -> list[Observation]:
    """Return one observation for each call that was made. If the job failed, the last one says why."""
    if len(reply.items) >= calls_requested or (reply.items and not reply.failure):
        return reply.items[:calls_requested]
    failure = reply.failure or JobFailure(FailureKind.CRASH, "gave no answer")
    if failure.kind is FailureKind.NOT_REACHED:
        return [Observation(CallStatus.NOT_REACHED, error=failure.detail)] * calls_requested
    status = CallStatus.TIMED_OUT if failure.kind is FailureKind.TIMEOUT else CallStatus.CRASHED
    return [*reply.items, Observation(status, error=failure.detail)]


def _coverages(reply: Reply[CallCoverage], calls_requested: int) -> list[CallCoverage]:
    if len(reply.items) >= calls_requested or (reply.items and not reply.failure):
        return reply.items[:calls_requested]
    return [*reply.items, CallCoverage(CallStatus.CRASHED)]


def _denied_if_hidden(result: Observation) -> Observation:
    """Count a call as denied if it looked for a file that exists, but that it could not see from the sandbox.

    A path that does not exist outside the sandbox either is simply missing, and the call's answer stands.
    """
    hidden = [*result.missing, *filter(os.path.lexists, result.outside)]
    if not hidden or not result.answered:
        return result
    return Observation(CallStatus.DENIED, error=f"read {hidden[0]}", is_attempt=True, stray_reads=result.stray_reads)
