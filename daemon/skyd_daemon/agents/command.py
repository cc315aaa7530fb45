"""The agent that hands each attempt to a coding agent's own command line, in a scratch folder."""

import asyncio
import os
from collections.abc import Mapping
from pathlib import Path

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, ModelCall, Task
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.runner.messages.base import FailureKind, Reply
from skyd_daemon.runner.messages.programs import AgentResult, PrepareForCommands, RunAgent
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams, ProviderError
from skyd_protocol.records import Usage
from skyd_protocol.specs import Budget, Isolation, SearchSpec

_CANNOT_RUN = (126, 127)
_SHOWN_OUTPUT = 300


class CommandAgent:
    def __init__(
        self,
        spec: SearchSpec,
        sandboxes: Sandboxes,
        isolation: Isolation,
        environment: Mapping[str, str],
        hidden: tuple[Path, ...],
        project_secrets: ProjectSecrets,
    ) -> None:
        assert spec.command
        self._spec = spec
        self._command = spec.command
        self._sandboxes = sandboxes
        self._isolation = isolation
        self._environment = environment
        self._keys = secrets.among(environment)
        self._project_secrets = project_secrets
        self._hidden = hidden

    async def check(self, budget: Budget, original: str | None) -> None:
        if budget.tokens or budget.cost_usd:
            raise InvalidParams(
                "skyd cannot see what an agent command spends, so it cannot cap tokens or cost. "
                "Limit evaluations or time, and set a cap in the agent itself."
            )
        if self._without_keys(self._command.line) != self._command.line:
            raise InvalidParams(
                "The agent command holds a key, and would be stored. Put it in single quotes, with $NAME for the key."
            )
        for path in self._command.allow_write:
            if not (os.path.isabs(path) and await asyncio.to_thread(os.path.exists, path)):
                raise InvalidParams(
                    f"The agent cannot write to {path}: give the absolute path of something that exists."
                )

    async def answer(self, task: Task) -> Answer:
        prompt = prompts.render(task, self._spec)
        reply = await self._run(prompt, task)
        if reply.failure:
            message = f"The agent command {reply.failure.detail}."
            if reply.failure.kind is FailureKind.TIMEOUT:
                message += " See --agent-timeout."
            raise AgentFailed(message)
        done = reply.items[0]
        said, output = await self._project_secrets.masked((done.stdout, reply.output))
        if done.status:
            words = " ".join((output.strip() or said).split())[-_SHOWN_OUTPUT:]
            complaint = f"The agent command exited with status {done.status}" + (f": {words}" if words else ".")
            raise NeedsUser(ProviderError(complaint)) if done.status in _CANNOT_RUN else AgentFailed(complaint)
        call = ModelCall(self._command.name, prompt, Usage(0, None, reply.seconds))
        await task.usage_sink.charge(call, said)
        return Answer(said, replies.summary(said), call, left=self._without_keys(done.source))

    async def _run(self, prompt: str, task: Task) -> Reply[AgentResult]:
        """Closing the runner ends all that the command started, also on a time-out or a stop."""
        cache = {name: value for name, value in self._environment.items() if name == "XDG_CACHE_HOME"}
        sandbox = await self._sandboxes.for_own_python(self._isolation, cache)
        runner = RunnerClient(
            sandbox.with_agent_folders(map(Path, self._command.allow_write)).hiding(
                [*self._hidden, *task.prompt_context.hidden]
            ),
            tries=1,
        )
        runner.choose(PrepareForCommands())
        job = RunAgent(
            line=self._command.line,
            prompt=prompt,
            file_name=prompts.file_name(task),
            source=task.source,
            variables=dict(self._environment),
        )
        try:
            return await runner.run(job, self._command.timeout)
        finally:
            await runner.close()

    def _without_keys(self, code: str) -> str:
        """Code must still run, so only a whole key is taken out of it."""
        return secrets.without_keys(code, self._keys)
