"""The agent that asks a model, through the gateway."""

import asyncio
import itertools
import time

from msgspec.structs import replace

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, ModelCall, Secretary, Task
from skyd_daemon.agents.calls import CheckModel, Complete, Completion, Trouble
from skyd_daemon.agents.tools import DESCRIPTIONS, Tools
from skyd_daemon.execution.service import Service
from skyd_daemon.problems.base import NeedsUser, Plea
from skyd_protocol.errors import InvalidParams, ProviderError
from skyd_protocol.records import Usage
from skyd_protocol.specs import Budget, SearchSpec

_LONGEST_WAIT_SECONDS = 600
_LAST_CALL = {"role": "user", "content": "You may use no more tools. Give your answer now."}


class ModelAgent:
    """With `tools`, the model may look at the project before it answers."""

    def __init__(self, spec: SearchSpec, gateway: Service, tools: Tools | None) -> None:
        self._spec = spec
        self._models = spec.models
        self._gateway = gateway
        self._tools = tools
        gateway.warm()

    async def check(self, budget: Budget, original: str | None) -> None:
        if self._tools:
            await asyncio.to_thread(self._tools.check)
        for model in self._models:
            priced = await self._gateway.call(CheckModel(model))
            if budget.cost_usd and not priced:
                raise InvalidParams(
                    f"The price of {model.name} is unknown, so a cost cap cannot be kept. "
                    "Cap tokens instead, with --tokens."
                )

    async def answer(self, task: Task) -> Answer:
        models = [each for each in self._models if task.model in (None, each.name)]
        (model,) = task.rng.choices(models, [each.weight for each in models])
        request = Complete(model, prompts.render(task, self._spec), self._spec.system_prompt)
        if self._tools and not task.action.topic:
            return await self._look_and_answer(request, self._tools.hiding(task.brief.hidden), task.secretary)
        return _answer(*await self._ask(request, request.prompt, task.secretary))

    async def write_inputs(self, plea: Plea) -> Answer:
        """The search has not started, so there is no viewer to tell of a retry."""
        request = Complete(self._models[0], prompts.render_plea(plea), self._spec.system_prompt)
        return _answer(*await self._ask(request, request.prompt, None))

    async def _look_and_answer(self, request: Complete, tools: Tools, secretary: Secretary) -> Answer:
        """The prompt on record grows by all that the model is shown."""
        assert self._spec.agentic
        request, shown, steps_left = replace(request, tools=DESCRIPTIONS), request.prompt, self._spec.agentic.max_steps
        while True:
            done, call = await self._ask(request, shown, secretary)
            if request.must_answer or not done.tool_calls:
                return _answer(done, call)
            looks, steps_left = [f"{each.name} {each.arguments}"[:200] for each in done.tool_calls], steps_left - 1
            is_last = not await secretary.looked(call, looks) or not steps_left
            found = await asyncio.to_thread(tools.use, done.tool_calls)
            shown += "".join(f"\n\n[{look}]\n{text}" for look, text in zip(looks, found, strict=True))
            results = [
                {"role": "tool", "tool_call_id": each.id, "content": text}
                for each, text in zip(done.tool_calls, found, strict=True)
            ]
            history = (*request.history, done.message, *results, *[_LAST_CALL] * is_last)
            request = replace(request, history=history, must_answer=is_last)

    async def _ask(self, request: Complete, shown: str, secretary: Secretary | None) -> tuple[Completion, ModelCall]:
        began = time.monotonic()
        for retry in itertools.count():
            response = await self._gateway.call(request)
            if (failure := response.failure) is None:
                break
            if failure.trouble is Trouble.REQUEST:
                raise AgentFailed(failure.message)
            wait = 2**retry if failure.retry_after is None else failure.retry_after
            if failure.trouble is Trouble.SETUP or retry == request.model.retries or wait > _LONGEST_WAIT_SECONDS:
                raise NeedsUser(ProviderError(failure.message))
            if secretary:
                await secretary.notify(f"{failure.message} Trying again in {wait:g} s.")
            await asyncio.sleep(wait)
        done = response.completion
        assert done
        usage = Usage(done.tokens, done.cost_usd, time.monotonic() - began)
        return done, ModelCall(request.model.name, shown, usage, done.cut_off)


def _answer(done: Completion, call: ModelCall) -> Answer:
    return Answer(done.text, replies.summary(done.text), call)
