"""Calls a user's scoring function: in a fork of a warm runner, or in the client that could not pickle it."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.base import CallBack, EvaluatorOutput
from skyd_daemon.runner.messages.base import Reply
from skyd_daemon.runner.messages.programs import (
    CallEvaluator,
    EvaluatorArgument,
    EvaluatorReport,
    LoadEvaluator,
    ScorerResult,
)
from skyd_protocol.errors import Unloadable
from skyd_protocol.specs import Host


class Functions(Protocol):
    """The functions of an evaluator, wherever they run."""

    async def load(self) -> EvaluatorReport:
        """Raises `Unloadable` if they cannot be loaded."""

    async def call(self, name: str, argument: EvaluatorArgument, variables: Mapping[str, str]) -> EvaluatorOutput:
        """Call one of them, with these environment variables set."""

    async def close(self) -> None: ...


class Sandboxed:
    """Functions that run in a runner. They come from the file at `path`, or else from a base64 `pickle`."""

    def __init__(
        self,
        sandbox: Sandbox,
        host: Host,
        label: str,
        timeout: float,
        *,
        path: str | None = None,
        pickle: str | None = None,
    ) -> None:
        self._label = label
        self._timeout = timeout
        self._report: EvaluatorReport | None = None
        may_write = sandbox.may_write(Path(host.folder)) if host.folder else False
        self._code = LoadEvaluator(list(host.sys_path), host.folder, may_write, path, pickle)
        self._runner = RunnerClient(sandbox)
        self._runner.choose(self._code)

    async def load(self) -> EvaluatorReport:
        if self._report is None:
            reply = await self._runner.load(self._code)
            if reply.failure:
                raise Unloadable(f"{self._label} cannot be loaded: {reply.explain_failure()}.")
            self._report = reply.items[0]
        return self._report

    async def call(self, name: str, argument: EvaluatorArgument, variables: Mapping[str, str]) -> EvaluatorOutput:
        return output_of(await self._runner.run(CallEvaluator(name, argument, dict(variables)), self._timeout))

    async def close(self) -> None:
        await self._runner.close()


class CalledBack:
    """One function that runs in the client."""

    def __init__(self, call_back: CallBack, timeout: float) -> None:
        self._call_back = call_back
        self._last_call: asyncio.Future[EvaluatorOutput] | None = None
        self._timeout = timeout

    async def load(self) -> EvaluatorReport:
        return EvaluatorReport(["evaluate"])

    async def call(self, name: str, argument: EvaluatorArgument, variables: Mapping[str, str]) -> EvaluatorOutput:
        # The client answers one call at a time, and one that is late must not use up the next one's time.
        if self._last_call:
            await asyncio.wait([self._last_call])
        self._last_call = asyncio.ensure_future(self._call_back(argument.value))
        finished, _ = await asyncio.wait([self._last_call], timeout=self._timeout)
        if not finished:
            return EvaluatorOutput(error=f"did not finish within {self._timeout:g} s")
        return self._last_call.result()

    async def close(self) -> None:
        if self._last_call:
            self._last_call.cancel()


def output_of(reply: Reply[ScorerResult]) -> EvaluatorOutput:
    if reply.items:
        result = reply.items[0]
        return EvaluatorOutput(result.value, result.error, reply.output, result.reads)
    return EvaluatorOutput(error=reply.failure.detail if reply.failure else "gave no answer", output=reply.output)
