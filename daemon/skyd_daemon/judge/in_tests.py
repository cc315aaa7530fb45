"""Runs the project's tests on one version of the function, and does jobs at the sites within them."""

import asyncio
import contextlib
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from skyd_daemon.execution.runner import RunnerClient, item_type_of, request_for
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.judge.sites import Site
from skyd_daemon.runner.messages.base import FailureKind, Item, Job, JobFailure, Reply
from skyd_daemon.runner.messages.calls import ScriptRun
from skyd_daemon.runner.messages.changes import Tracing
from skyd_daemon.runner.messages.loading import LoadFunction, ProbedPlaces
from skyd_daemon.runner.messages.tests import RunTests, SiteRequest, TestRun
from skyd_protocol.specs import Tests

_SCRIPT = "skyd_reproducer.py"
_SCRIPT_SECONDS = 120
_COPYING_SECONDS = 120
"""Allowed for copying the project before its tests are run."""


@dataclass(frozen=True)
class ServerAccess:
    """The servers that the tests may reach."""

    addresses: Sequence[str] = ()
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by a run of tests that can reach any, since two runs would trample on each other's data."""


class InTests:
    """Each run of the tests has a runner of its own. One that has left processes at sites is kept until `close`."""

    def __init__(self, sandbox: Sandbox, servers: ServerAccess, code: LoadFunction, probed: ProbedPlaces) -> None:
        self._sandbox = sandbox.connecting_to(servers.addresses)
        self._turn = servers.turn if self._sandbox.is_supervised else contextlib.nullcontext()
        self._code = code
        self._probed = probed
        self._paused: dict[Tests, tuple[RunnerClient, TestRun]] = {}

    async def run(self, tests: Tests, seconds: float, chosen: Sequence[str] | None, explain: bool) -> TestRun:
        """Run all the tests and record their calls of the function, or else run only those that are `chosen`."""
        sources_of_calls = self._code.side.tests if self._code.side else ()
        request = self._request(tests, seconds, sources_of_calls if chosen is None else chosen)
        return await self._run_once(replace(request, records_calls=chosen is None, explains_asserts=explain))

    async def run_script(self, source: str) -> ScriptRun:
        """Run a script from the root of the project's copy. It must do for itself whatever preparation it needs."""
        preparation = replace(self._code.preparation, setup=None)
        code = replace(self._code, overlay={**self._code.overlay, _SCRIPT: source}, preparation=preparation)
        command = f"{shlex.quote(self._sandbox.interpreter.executable)} {_SCRIPT}"
        request = RunTests(code, self._probed, [], command, None, _SCRIPT_SECONDS, [], explains_asserts=True)
        run = await self._run_once(request)
        return ScriptRun(None if run.status is None else run.status == 0, run.output)

    async def trace(self, tests: Tests, seconds: float, tracing: Tracing) -> TestRun:
        """Run the tests, and report which of them reach the watched functions."""
        return await self._run_once(replace(self._request(tests, seconds, ()), tracing=tracing))

    async def do_jobs(
        self, jobs: Mapping[Site, Job[Item]], seconds: float, all_sites: Sequence[Site]
    ) -> dict[Site, Reply[Item]]:
        """Do each job at its site. The same tests run whichever sites have jobs, so that each meets the same state."""
        replies: dict[Site, Reply[Item]] = {}
        for tests in dict.fromkeys(site.tests for site in jobs):
            forked = [site for site in all_sites if site.tests == tests and not site.is_in_place]
            in_place = [site for site in all_sites if site.tests == tests and site.is_in_place]
            if jobs_in_place := {site: jobs[site] for site in in_place if site in jobs}:
                replies |= await self._do_in_place(jobs_in_place, seconds, in_place)
            for site in forked:
                if site in jobs:
                    replies[site] = await self._do_in_fork(site, jobs[site], seconds, forked)
        return replies

    async def close(self) -> None:
        """The tests run again if there is another job."""
        paused, self._paused = self._paused, {}
        await asyncio.gather(*(runner.close() for runner, _ in paused.values()))

    async def _do_in_fork(self, site: Site, job: Job[Item], seconds: float, sites: list[Site]) -> Reply[Item]:
        runner, run = self._paused.get(site.tests) or (RunnerClient(self._sandbox), TestRun())
        if not runner.is_loaded and not run.error:
            self._paused[site.tests] = runner, run
            request = self._request_to_reach(sites, [SiteRequest(stop.number, stop.test, stop.call) for stop in sites])
            run = await self._load(runner, request)
            self._paused[site.tests] = runner, run
        if site.number not in run.paused:
            return _not_reached(site, run)
        return await runner.run(job, seconds, site.number)

    async def _do_in_place(
        self, jobs: Mapping[Site, Job[Item]], seconds: float, sites: list[Site]
    ) -> dict[Site, Reply[Item]]:
        stops = [
            SiteRequest(site.number, site.test, site.call, request_for(job, seconds)) for site, job in jobs.items()
        ]
        run = await self._run_once(self._request_to_reach(sites, stops))
        items_by_site = {answer.site: answer.items for answer in run.answers}
        replies: dict[Site, Reply[Item]] = {}
        for site, job in jobs.items():
            if site.number in items_by_site:
                item_type: Any = item_type_of(job)
                replies[site] = Reply(msgspec.convert(items_by_site[site.number], list[item_type]), seconds=run.seconds)
            else:
                replies[site] = _not_reached(site, run)
        return replies

    async def _run_once(self, request: RunTests) -> TestRun:
        runner = RunnerClient(self._sandbox)
        try:
            return await self._load(runner, request)
        finally:
            await runner.close()

    def _request_to_reach(self, sites: list[Site], stops: list[SiteRequest]) -> RunTests:
        chosen = [site.test for site in sites if site.test]
        return replace(self._request(sites[0].tests, sites[0].seconds, chosen), sites=stops)

    def _request(self, tests: Tests, seconds: float, chosen: Sequence[str]) -> RunTests:
        return RunTests(self._code, self._probed, list(tests.paths), tests.command, tests.folder, seconds, list(chosen))

    async def _load(self, runner: RunnerClient, request: RunTests) -> TestRun:
        async with self._turn:
            reply = await runner.load(request, seconds=request.seconds + _COPYING_SECONDS)
        return reply.items[0] if reply.items else TestRun(error=reply.explain_failure())


def _not_reached(site: Site, run: TestRun) -> Reply[Any]:
    why = run.failed.get(site.test, "")
    return Reply(failure=JobFailure(FailureKind.NOT_REACHED, " ".join(why.split()), name=site.test))
