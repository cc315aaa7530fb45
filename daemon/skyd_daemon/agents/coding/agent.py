"""Runs a coding agent's command for one attempt, in the sandbox, and takes what it leaves as the answer."""

import asyncio
import contextlib
import math
import os
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from pathlib import Path

from skyd_daemon.agents import briefing, prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, ModelCall, RemainingBudget, Task
from skyd_daemon.agents.coding import allowances
from skyd_daemon.agents.coding.meters import Meter
from skyd_daemon.agents.coding.recipes import RECIPES
from skyd_daemon.agents.coding.workspace import Workspace, all_but
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Mechanism, Sandbox
from skyd_daemon.runner.messages.base import FailureKind, Reply
from skyd_daemon.runner.messages.programs import PrepareForCommands, RunAgent
from skyd_daemon.runner.sandbox import scratch
from skyd_daemon.runner.user_code import RUNNER_FOLDER
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_daemon.secrets.scanner_api import ListVisibleFiles
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams, ProviderError, Refused
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.records import Usage
from skyd_protocol.specs import Budget, Isolation, SearchSpec

_CANNOT_RUN = (126, 127)
_SHOWN_OUTPUT = 300
_METERING_SECONDS = 0.02
_OF_AN_OUTER_AGENT = ("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT")


class CommandAgent:
    def __init__(
        self,
        spec: SearchSpec,
        machine: Machine,
        isolation: Isolation,
        environment: Mapping[str, str],
        hidden: tuple[Path, ...],
        project_secrets: ProjectSecrets,
    ) -> None:
        assert spec.command
        self._spec = spec
        self._command = spec.command
        self._recipe = RECIPES[spec.command.known] if spec.command.known else None
        self._machine = machine
        self._isolation = isolation
        self._environment = environment
        self._keys = secrets.among(environment)
        self._project_secrets = project_secrets
        self._hidden = hidden
        self._allowances = allowances.Allowances(spec.parallel)
        self._visible_files: list[str] | None = None

    async def check(self, budget: Budget, original: str | None) -> None:
        self._require_caps_to_hold(budget)
        if self._without_keys(self._command.line) != self._command.line:
            raise InvalidParams(
                "The agent command holds a key, and would be stored. Put it in single quotes, with $NAME for the key."
            )
        if self._recipe and not await asyncio.to_thread(self._program):
            raise InvalidParams(f"There is no {self._command.name} on the PATH. Install it, and sign in to it.")
        for path in self._command.allow_write:
            if not (os.path.isabs(path) and await asyncio.to_thread(os.path.exists, path)):
                raise InvalidParams(
                    f"The agent cannot write to {path}: give the absolute path of something that exists."
                )

    def _require_caps_to_hold(self, budget: Budget) -> None:
        name, least = self._command.name, allowances.LEAST
        if self._recipe is None and (budget.tokens or budget.cost_usd):
            raise InvalidParams(
                "skyd cannot see what an agent command spends, so it cannot cap tokens or cost. "
                "Limit evaluations or time, and set a cap in the agent itself."
            )
        if budget.cost_usd and self._recipe and not (self._recipe.cost_flag or self._command.price):
            fix = advice("Give its ", Setting("price", "IN,OUT"), ", or cap ", Setting("tokens"), ".")
            raise InvalidParams(f"{name} reports tokens but no cost, so a cost cap cannot be kept.", fix)
        if (budget.tokens or math.inf) < least.tokens or (budget.cost_usd or math.inf) < least.usd:
            raise InvalidParams(
                f"{name} could pass so low a cap before skyd can stop it. "
                f"Allow at least {least.tokens:,} tokens and ${least.usd:.2f}."
            )

    async def answer(self, task: Task) -> Answer:
        with self._allowances.take(task.usage_sink.left()) as allowance:
            async with self._workspace() as workspace:
                solution = await self._fill(workspace, task)
                answer = await self._run(workspace, solution, task, allowance)
                left = await asyncio.to_thread(workspace.text_of, solution)
                if task.info.is_folder:
                    left = await asyncio.to_thread(workspace.as_reply, task.source, task.prompt_context.fixed_files)
                known = task.prompt_context.briefing
                if known is None or left not in (task.source, ""):
                    return replace(answer, left=self._without_keys(left, but_in=task.source))
                edits = await asyncio.to_thread(workspace.edits, known.root, task.files)
        files = {name: self._without_keys(edit.after, but_in=edit.before) for name, edit in edits.items()}
        return replace(answer, files=files, left=left)

    @contextlib.asynccontextmanager
    async def _workspace(self) -> AsyncIterator[Workspace]:
        folder = self._machine.sandboxes.scratch.make()
        try:
            yield Workspace(Path(folder))
        finally:
            await asyncio.shield(asyncio.to_thread(scratch.remove, folder))

    async def _fill(self, workspace: Workspace, task: Task) -> Path:
        """Return the path of the file that holds the parent's source alone."""
        solution = workspace.work / prompts.file_name(task)
        if known := task.prompt_context.briefing:
            if self._visible_files is None:
                request = ListVisibleFiles(str(known.root), list(map(str, self._hidden)))
                try:
                    self._visible_files = await self._machine.scanner.call(request)
                except Refused as error:
                    raise NeedsUser(error) from None
            await asyncio.to_thread(workspace.copy_project, known.root, self._visible_files, task.files)
            if self._recipe or solution.exists():
                solution = workspace.folder / solution.name
        if task.info.is_folder:
            await asyncio.to_thread(workspace.lay_out, task.source, task.prompt_context.fixed_files)
            solution = workspace.folder / solution.name
        await asyncio.to_thread(solution.write_bytes, task.source.encode())
        if self._recipe:
            self._keys |= await asyncio.to_thread(self._recipe.copy_settings, self._environment, workspace.settings)
        return solution

    async def _run(self, workspace: Workspace, solution: Path, task: Task, allowance: RemainingBudget) -> Answer:
        """What a known agent has spent is recorded however its run ends."""
        prompt = prompts.render(task, self._spec, briefing.AGENT_ROOM).text
        await asyncio.to_thread(workspace.prompt.write_bytes, prompt.encode())
        sandbox = await self._sandbox(workspace, task)
        line, meter = self._command.line, None
        if self._recipe:
            line = self._recipe.line(line, sandbox.mechanism is not Mechanism.NONE, allowance.usd)
            meter = self._recipe.meter(workspace)
            await task.usage_sink.stake(allowances.as_usage(allowance))
        variables = self._variables(workspace, solution, has_project=bool(task.prompt_context.briefing))
        job = RunAgent(line, str(workspace.work), str(workspace.prompt), str(workspace.stdout), variables)

        began, reply = time.monotonic(), None
        try:
            reply = await self._run_job(job, sandbox, meter, allowance)
        finally:
            said = await asyncio.to_thread(_last_words, workspace, meter)
            said = self._without_keys(await self._project_secrets.masked(said))
            usage = self._usage(meter, allowance, time.monotonic() - began)
            call = ModelCall(self._command.name, prompt, usage)
            if meter or (reply and reply.items == [0]):
                await task.usage_sink.charge(call, said)
            if meter and meter.requests and not meter.reported:  # it was cut short, perhaps within a request
                request, price = meter.largest_request, self._command.price
                await task.usage_sink.lose(Usage(sum(request), price.of(*request) if price else 0))
        if reply is None or (meter and meter.has_met_own_cap):
            await task.usage_sink.notify(f"{self._command.name} was stopped, to keep within the search's cap.")
        else:
            await self._require_success(reply, said)
        return Answer(said, replies.summary(said), call)

    async def _run_job(
        self, job: RunAgent, sandbox: Sandbox, meter: Meter | None, allowance: RemainingBudget
    ) -> Reply[int] | None:
        """Return None if it was stopped at a cap. Closing the runner ends all that the command started."""
        runner = RunnerClient(sandbox, tries=1)
        runner.choose(PrepareForCommands())
        running = asyncio.create_task(runner.run(job, self._command.timeout))
        try:
            while meter and not running.done():
                await asyncio.to_thread(meter.update)
                if not meter.reported and allowances.is_nearly_spent(allowance, meter, self._command.price):
                    return None
                await asyncio.wait([running], timeout=_METERING_SECONDS)
            return await running
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            await runner.close()

    async def _require_success(self, reply: Reply[int], said: str) -> None:
        if reply.failure:
            message = f"The agent command {reply.failure.detail}."
            if reply.failure.kind is FailureKind.TIMEOUT:
                message += " See --agent-timeout."
            raise AgentFailed(message)
        if status := reply.items[0]:
            output = self._without_keys(await self._project_secrets.masked(reply.output)).strip()
            words = " ".join(((said or output) if self._recipe else (output or said)).split())[-_SHOWN_OUTPUT:]
            complaint = f"The agent command exited with status {status}" + (f": {words}" if words else ".")
            raise NeedsUser(ProviderError(complaint)) if status in _CANNOT_RUN else AgentFailed(complaint)

    def _usage(self, meter: Meter | None, allowance: RemainingBudget, seconds: float) -> Usage:
        if meter is None:
            return Usage(0, None, seconds)
        cost = self._command.price.of(*meter.tokens) if self._command.price else meter.cost_usd
        if cost is None and not meter.requests:
            cost = 0
        if cost is None and allowance.usd < math.inf:
            cost = allowance.usd
        return Usage(sum(meter.tokens), cost, seconds)

    async def _sandbox(self, workspace: Workspace, task: Task) -> Sandbox:
        """A known agent needs nothing of the project but its copy, so the original is hidden from it."""
        cache = {name: value for name, value in self._environment.items() if name == "XDG_CACHE_HOME"}
        sandbox = await self._machine.sandboxes.for_own_python(self._isolation, cache)
        sandbox = sandbox.with_agent_folders(map(Path, self._command.allow_write)).writing([workspace.folder])
        hidden = [*self._hidden, *task.prompt_context.hidden]
        if self._recipe:
            hidden += [recipe.users_folder(self._environment) / recipe.sign_in for recipe in RECIPES.values()]
        if self._recipe and (known := task.prompt_context.briefing):
            needed = [*sandbox.write, *sandbox.interpreter.paths, RUNNER_FOLDER, self._program() or ""]
            environment = Path(known.interpreter).parent.parent
            hidden += await asyncio.to_thread(list, all_but(known.root, [*map(Path, needed), environment]))
        return sandbox.hiding(hidden)

    def _variables(self, workspace: Workspace, solution: Path, has_project: bool) -> dict[str, str]:
        variables = {
            **self._environment,
            "SKYD_PROMPT": str(workspace.prompt),
            "SKYD_SOLUTION": str(solution),
            "TMPDIR": str(workspace.temporary),
            "PWD": str(workspace.work),
        }
        if self._recipe is None:
            return variables
        variables[self._recipe.folder_variable] = str(workspace.settings)
        variables["XDG_STATE_HOME"] = str(workspace.temporary)
        if has_project:  # an editable install would lead to the original
            variables["PYTHONPATH"] = os.pathsep.join([str(workspace.work), str(workspace.work / "src")])
        return {name: value for name, value in variables.items() if name not in _OF_AN_OUTER_AGENT}

    def _program(self) -> str | None:
        return shutil.which(self._command.name, path=self._environment.get("PATH"))

    def _without_keys(self, code: str, but_in: str = "") -> str:
        """Code must still run, so only a whole key is taken out of it, and none that the user's own code has."""
        return secrets.without_keys(code, {name: key for name, key in self._keys.items() if key not in but_in})


def _last_words(workspace: Workspace, meter: Meter | None) -> str:
    if meter is None:
        return workspace.text_of(workspace.stdout)
    meter.update()
    return meter.said
