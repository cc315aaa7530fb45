"""Calls a user's scoring function: in a fork of a warm runner, or in the client that could not pickle it."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from skyd_daemon.execution.runner import Reply, RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.base import CallBack, EvaluatorOutput
from skyd_protocol.errors import Unloadable
from skyd_protocol.specs import Host


class CallReply(Struct, frozen=True):
    """What a job of `runner.evaluating` or `runner.commands` yields."""

    value: str | None = None
    error: str | None = None
    reads: list[str] = []


class LoadedEvaluator(Struct, frozen=True):
    """The names of the functions, and the files of the user's own that they import."""

    functions: list[str]
    files: list[str] = []


class Functions(Protocol):
    async def load(self) -> LoadedEvaluator:
        """Raises `Unloadable` if they cannot be loaded."""

    async def call(self, name: str, argument: Mapping[str, Any], variables: Mapping[str, str]) -> EvaluatorOutput:
        """`argument` has the keys that `runner.evaluating.call` reads."""

    async def close(self) -> None: ...


class Sandboxed:
    """`origin` holds the `path` of a file, or a `pickle`."""

    def __init__(self, sandbox: Sandbox, host: Host, origin: Mapping[str, str], label: str, timeout: float) -> None:
        self._runner = RunnerClient(sandbox)
        self._host = host
        self._label = label
        self._timeout = timeout
        self._loaded: LoadedEvaluator | None = None
        writable = bool(host.folder) and sandbox.may_write(Path(host.folder or ""))
        self._runner.choose(
            "evaluator", {**origin, "sys_path": host.sys_path, "folder": host.folder, "writable": writable}
        )

    async def load(self) -> LoadedEvaluator:
        if self._loaded is None:
            reply = await self._runner.load(LoadedEvaluator)
            if reply.ending:
                raise Unloadable(f"{self._label} cannot be loaded: {reply.last_words}.")
            self._loaded = reply.items[0]
        return self._loaded

    async def call(self, name: str, argument: Mapping[str, Any], variables: Mapping[str, str]) -> EvaluatorOutput:
        params = {"function": name, **argument, "variables": variables, "working_folder": self._host.folder}
        return run_of(await self._runner.run("call", params, self._timeout, CallReply))

    async def close(self) -> None:
        await self._runner.close()


class CalledBack:
    def __init__(self, call_back: CallBack, timeout: float) -> None:
        self._call_back = call_back
        self._last: asyncio.Future[EvaluatorOutput] | None = None
        self._timeout = timeout

    async def load(self) -> LoadedEvaluator:
        return LoadedEvaluator(["evaluate"])

    async def call(self, name: str, argument: Mapping[str, Any], variables: Mapping[str, str]) -> EvaluatorOutput:
        """The client answers one call at a time, so one that is late must not use up the next one's time."""
        if self._last:
            await asyncio.wait([self._last])
        self._last = asyncio.ensure_future(self._call_back(argument.get("folder") or argument["text"]))
        if not (await asyncio.wait([self._last], timeout=self._timeout))[0]:
            return EvaluatorOutput(error=f"did not finish within {self._timeout:g} s")
        return self._last.result()

    async def close(self) -> None:
        if self._last:
            self._last.cancel()


def run_of(reply: Reply[CallReply]) -> EvaluatorOutput:
    if reply.items:
        return EvaluatorOutput(reply.items[0].value, reply.items[0].error, reply.output, reply.items[0].reads)
    return EvaluatorOutput(error=reply.ending.detail if reply.ending else "gave no answer", output=reply.output)
