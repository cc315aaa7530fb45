"""The agent that asks a model, through the gateway."""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import AgentFailed, Answer, ModelCall, Task
from skyd_daemon.agents.calls import CheckModel, Complete, Completion, Trouble
from skyd_daemon.execution.service import Service
from skyd_daemon.problems.base import NeedsUser, Plea
from skyd_protocol.errors import InvalidParams, ProviderError
from skyd_protocol.records import Usage
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec

Notify = Callable[[str], Awaitable[None]]

_LONGEST_WAIT_SECONDS = 600


class ModelAgent:
    def __init__(self, spec: SearchSpec, gateway: Service) -> None:
        self._spec = spec
        self._models = spec.models
        self._gateway = gateway
        gateway.warm()

    async def check(self, budget: Budget, original: str | None) -> None:
        for model in self._models:
            priced = await self._gateway.call(CheckModel(model))
            if budget.cost_usd and not priced:
                raise InvalidParams(
                    f"The price of {model.name} is unknown, so a cost cap cannot be kept. "
                    "Cap tokens instead, with --tokens."
                )

    async def answer(self, task: Task) -> Answer:
        (model,) = task.rng.choices(self._models, [each.weight for each in self._models])
        return await self._ask(model, prompts.render(task, self._spec), task.notify)

    async def write_inputs(self, plea: Plea) -> Answer:
        """The search has not started, so there is no viewer to tell of a retry."""
        return await self._ask(self._models[0], prompts.render_plea(plea), None)

    async def _ask(self, model: ModelSpec, prompt: str, notify: Notify | None) -> Answer:
        began = time.monotonic()
        done = await self._complete(model, prompt, notify)
        usage = Usage(done.tokens, done.cost_usd, time.monotonic() - began)
        return Answer(done.text, replies.summary(done.text), ModelCall(model.name, prompt, usage, done.cut_off))

    async def _complete(self, model: ModelSpec, prompt: str, notify: Notify | None) -> Completion:
        for retry in itertools.count():
            response = await self._gateway.call(Complete(model, prompt, self._spec.system_prompt))
            if (failure := response.failure) is None:
                break
            if failure.trouble is Trouble.REQUEST:
                raise AgentFailed(failure.message)
            wait = 2**retry if failure.retry_after is None else failure.retry_after
            if failure.trouble is Trouble.SETUP or retry == model.retries or wait > _LONGEST_WAIT_SECONDS:
                raise NeedsUser(ProviderError(failure.message))
            if notify:
                await notify(f"{failure.message} Trying again in {wait:g} s.")
            await asyncio.sleep(wait)
        assert response.completion
        return response.completion
