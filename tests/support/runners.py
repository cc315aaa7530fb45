"""Runs code in a real runner, in a sandbox that may connect to some servers, without a daemon."""

import contextlib
import json
import sys
import textwrap
from dataclasses import replace

import pytest

from skyd_daemon.execution.interpreter import probe
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Mechanism, Sandboxes
from skyd_daemon.runner.messages.programs import ArgumentKind, CallEvaluator, EvaluatorArgument, LoadEvaluator
from skyd_daemon.runner.sandbox import landlock
from skyd_protocol.specs import Isolation
from tests.support.postgres import programs

EVALUATOR = """
import asyncio, os, socket, subprocess, sys
from skyd_runner.sandbox import connections

def attempt(code):
    try:
        return eval(code, globals())
    except OSError as error:
        return type(error).__name__

def evaluate(code):
    return {"seen": attempt(code)}
"""


class Runners:
    def __init__(self, folder, mechanism):
        self.home = folder / "home"
        self.home.mkdir()
        self.sandboxes = Sandboxes(self.home)
        self._project = folder / "project"
        self._project.mkdir()
        self._mechanism = mechanism
        self.started = []

    async def sandbox(self, level=Isolation.STRICT):
        made = await self.sandboxes.make(level, await probe(sys.executable), [self._project, programs().parent])
        return made if level is Isolation.OFF else replace(made, mechanism=self._mechanism)

    async def start(self, addresses, code="", level=Isolation.STRICT):
        return await self.start_in((await self.sandbox(level)).connecting_to(addresses), code)

    async def start_in(self, sandbox, code):
        """Run the code in a subject. Return a function that evaluates an expression in a job."""
        path = self._project / "evaluator.py"
        path.write_text(EVALUATOR + textwrap.dedent(code))
        runner = RunnerClient(sandbox)
        self.started.append(runner)
        loaded = await runner.load(LoadEvaluator([], None, False, str(path)))
        assert not loaded.failure, loaded

        async def in_job(expression):
            argument = EvaluatorArgument(ArgumentKind.TEXT, expression, None)
            (result,) = (await runner.run(CallEvaluator("evaluate", argument, {}), 20)).items
            assert not result.error, result.error
            return json.loads(result.value)["seen"]

        return in_job


@contextlib.asynccontextmanager
async def runners_under(mechanism, folder):
    made = Runners(folder, mechanism)
    has_landlock = mechanism is Mechanism.LANDLOCK and landlock.version()
    if not has_landlock and await made.sandboxes.best_mechanism() is not mechanism:
        pytest.skip(f"{mechanism} does not work on this machine")
    try:
        yield made
    finally:
        for runner in made.started:
            await runner.close()
