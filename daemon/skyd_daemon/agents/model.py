"""The agent that asks a model, through the gateway."""

import asyncio
import dataclasses
import itertools
import time

from msgspec.structs import replace

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, ModelCall, Secretary, Task
from skyd_daemon.agents.calls import CheckModel, Complete, Completion, Failure, Terms, Trouble
from skyd_daemon.agents.purse import Purse
from skyd_daemon.agents.tools import DESCRIPTIONS, Tools
from skyd_daemon.execution.service import Service, ServiceDied
from skyd_daemon.problems.base import NeedsUser, Plea
from skyd_daemon.secrets.placeholders import Placeholders
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import InvalidParams, ProviderError
from skyd_protocol.records import Usage
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec

_LONGEST_WAIT_SECONDS = 600
_LAST_CALL = {"role": "user", "content": "You may use no more tools. Give your answer now."}


class _TooLong(AgentFailed):
    pass


class ModelAgent:
    """With `tools`, the model may look at the project before it answers."""

    def __init__(self, spec: SearchSpec, gateway: Service, secrets: ProjectSecrets, tools: Tools | None) -> None:
        self._spec = spec
        self._gateway = gateway
        self._secrets = secrets
        self._tools = tools
        self._purse = Purse(spec.parallel)
        self._terms: dict[ModelSpec, Terms] = {}
        self._overflows: dict[str, int] = {}
        """For each model, the length of the shortest prompt that it has refused as too long."""
        gateway.warm()

    async def check(self, budget: Budget, original: str | None) -> None:
        if self._tools:
            await asyncio.to_thread(self._tools.check)
        for model in self._spec.models:
            if (await self._terms_of(model)).price is None and budget.cost_usd:
                raise InvalidParams(
                    f"The price of {model.name} is unknown, so a cost cap cannot be kept. "
                    "Give it with --price IN,OUT (dollars for a million tokens), or cap tokens instead, with --tokens."
                )

    async def answer(self, task: Task) -> Answer:
        """A prompt that is too long for the model is sent again with nothing but the task and the parent."""
        models = [each for each in self._spec.models if task.model in (None, each.name)]
        (model,) = task.rng.choices(models, [each.weight for each in models])
        request, secretary = Complete(model, prompts.render(task, self._spec), self._spec.system_prompt), task.secretary
        tools = self._tools.hiding(task.brief.hidden) if self._tools and not task.action.topic else None
        if len(request.prompt) < self._overflows.get(model.name, len(request.prompt) + 1):
            try:
                return await self._answer(request, secretary, tools)
            except _TooLong:
                if not tools and prompts.render_bare(task, self._spec) == request.prompt:
                    raise
            if not tools:
                self._overflows[model.name] = len(request.prompt)
            await secretary.notify(f"A prompt was over the context window of {model.name}, so it gets a barer one.")
        return await self._answer(replace(request, prompt=prompts.render_bare(task, self._spec)), secretary)

    async def write_inputs(self, plea: Plea, secretary: Secretary) -> Answer:
        request = Complete(self._spec.models[0], prompts.render_plea(plea), self._spec.system_prompt)
        return await self._answer(request, secretary)

    async def _answer(self, request: Complete, secretary: Secretary, tools: Tools | None = None) -> Answer:
        """All else in a prompt has been masked by now, but the code that is to be rewritten may spell out a secret."""
        placeholders = Placeholders(self._secrets.known, request.prompt)
        request = replace(request, prompt=placeholders.hide(request.prompt))
        if tools:
            answer = await self._look_and_answer(request, tools, secretary)
        else:
            answer = _as_answer(*await self._ask(request, request.prompt, secretary))
        return dataclasses.replace(answer, text=placeholders.restore(answer.text))

    async def _look_and_answer(self, request: Complete, tools: Tools, secretary: Secretary) -> Answer:
        """The prompt on record grows by all that the model is shown."""
        assert self._spec.agentic
        request, shown, steps_left = replace(request, tools=DESCRIPTIONS), request.prompt, self._spec.agentic.max_steps
        while True:
            done, call = await self._ask(request, shown, secretary)
            if not (looks := _looks(request, done)):
                return _as_answer(done, call)
            found, steps_left = await tools.use(done.tool_calls), steps_left - 1
            shown += "".join(f"\n\n[{look}]\n{text}" for look, text in zip(looks, found, strict=True))
            results = [
                {"role": "tool", "tool_call_id": each.id, "content": text}
                for each, text in zip(done.tool_calls, found, strict=True)
            ]
            request = replace(request, history=(*request.history, done.message, *results))
            if not (steps_left and self._purse.is_ample(request, self._terms[request.model], secretary.left())):
                request = replace(request, history=(*request.history, _LAST_CALL), must_answer=True)

    async def _ask(self, request: Complete, shown: str, secretary: Secretary) -> tuple[Completion, ModelCall]:
        """Nothing stays reserved while it waits to try again."""
        terms, began = await self._terms_of(request.model), time.monotonic()
        for retry in itertools.count():
            async with self._purse.reserved(request, terms, secretary.left) as bounded:
                if isinstance(done := await self._send(bounded, terms, secretary), Completion):
                    self._purse.learn(request, done)
                    usage = Usage(done.tokens, done.cost_usd, time.monotonic() - began)
                    call, looks = ModelCall(request.model.name, shown, usage, done.cut_off), _looks(request, done)
                    await secretary.charge(call, "\n".join(looks) or done.text, looks)
                    return done, call
            await _wait_out(done, retry, request.model, secretary)
        raise AssertionError

    async def _send(self, request: Complete, terms: Terms, secretary: Secretary) -> Completion | Failure:
        await secretary.stake(stake := self._purse.at_stake(request, terms, secretary.left()))
        try:
            response = await self._gateway.call(request)
            result = response.completion or response.failure
            assert result
        except ServiceDied as error:
            result = Failure(Trouble.GATEWAY, str(error), 0, may_be_charged=True)
        except asyncio.CancelledError:
            await secretary.lose(stake)
            raise
        if isinstance(result, Failure) and result.may_be_charged:
            await secretary.lose(stake)
        return result

    async def _terms_of(self, model: ModelSpec) -> Terms:
        if model not in self._terms:
            self._terms[model] = await self._gateway.call(CheckModel(model))
        return self._terms[model]


async def _wait_out(failure: Failure, retry: int, model: ModelSpec, secretary: Secretary) -> None:
    """Raise, unless the call is worth another try. A gateway that has died is replaced in silence."""
    if failure.trouble in (Trouble.REQUEST, Trouble.TOO_LONG):
        raise (AgentFailed if failure.trouble is Trouble.REQUEST else _TooLong)(failure.message)
    if failure.trouble is Trouble.GATEWAY and retry < max(1, model.retries):
        return
    wait = 2**retry if failure.retry_after is None else failure.retry_after
    if wait > _LONGEST_WAIT_SECONDS:
        raise NeedsUser(ProviderError(f"{failure.message} Resume after {wait / 60:.0f} minutes."))
    if failure.trouble is not Trouble.PASSING or retry >= model.retries:
        raise NeedsUser(ProviderError(failure.message))
    await secretary.notify(f"{failure.message} Trying again in {wait:g} s.")
    await asyncio.sleep(wait)


def _looks(request: Complete, done: Completion) -> list[str]:
    return [] if request.must_answer else [f"{each.name} {each.arguments}"[:200] for each in done.tool_calls]


def _as_answer(done: Completion, call: ModelCall) -> Answer:
    return Answer(done.text, replies.summary(done.text), call)
