"""The agent that asks a model, through the gateway."""

import asyncio
import dataclasses

from msgspec.structs import replace

from skyd_daemon.agents import prompts, replies
from skyd_daemon.agents.base import Answer, ModelCall, Task, UsageSink
from skyd_daemon.agents.gateway_api import CheckModel, Complete, Completion
from skyd_daemon.agents.reservations import Reservations
from skyd_daemon.agents.sending import Sender, TooLong, looks
from skyd_daemon.agents.tools import DESCRIPTIONS, Tools
from skyd_daemon.execution.service import Service
from skyd_daemon.judge.corpus.build import GeneratorRequest
from skyd_daemon.secrets.placeholders import Placeholders
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec

_LAST_CALL = {"role": "user", "content": "You may use no more tools. Give your answer now."}


class ModelAgent:
    """With `tools`, the model may look at the project before it answers."""

    def __init__(self, spec: SearchSpec, gateway: Service, secrets: ProjectSecrets, tools: Tools | None) -> None:
        self._spec = spec
        self._gateway = gateway
        self._secrets = secrets
        self._tools = tools
        self._reservations = Reservations(spec.parallel)
        self._senders: dict[int, Sender] = {}
        self._overflows: dict[str, int] = {}
        """For each model, the length of the shortest prompt that it has refused as too long."""
        gateway.warm()

    async def check(self, budget: Budget, original: str | None) -> None:
        if self._tools:
            await asyncio.to_thread(self._tools.check)
        for model in self._spec.models:
            if (await self._sender(model)).terms.price is None and budget.cost_usd:
                raise InvalidParams(
                    f"The price of {model.name} is unknown, so a cost cap cannot be kept. "
                    "Give it with --price IN,OUT (dollars for a million tokens), or cap tokens instead, with --tokens."
                )

    @property
    def retirements(self) -> list[str]:
        """A sentence on each model that `check` has found to be past its date."""
        return [
            f"{each.spec.name} was retired on {each.terms.retired}, by litellm's list. Choose a current model."
            for each in self._senders.values()
            if each.terms.retired
        ]

    async def answer(self, task: Task) -> Answer:
        """A prompt that is too long for the model is sent again with nothing but the task and the parent."""
        models = [each for each in self._spec.models if task.model in (None, each.name)]
        (model,) = task.rng.choices(models, [each.weight for each in models])
        request, usage_sink = (
            Complete(model, prompts.render(task, self._spec), self._spec.system_prompt),
            task.usage_sink,
        )
        tools = self._tools.hiding(task.prompt_context.hidden) if self._tools and not task.action.topic else None
        if len(request.prompt) < self._overflows.get(model.name, len(request.prompt) + 1):
            try:
                return await self._answer(request, usage_sink, tools)
            except TooLong:
                if not tools and prompts.render_bare(task, self._spec) == request.prompt:
                    raise
            if not tools:
                self._overflows[model.name] = len(request.prompt)
            await usage_sink.notify(f"A prompt was over the context window of {model.name}, so it gets a barer one.")
        return await self._answer(replace(request, prompt=prompts.render_bare(task, self._spec)), usage_sink)

    async def write_inputs(self, request: GeneratorRequest, usage_sink: UsageSink) -> Answer:
        completion_request = Complete(self._spec.models[0], prompts.render_plea(request), self._spec.system_prompt)
        return await self._answer(completion_request, usage_sink)

    async def _answer(self, request: Complete, usage_sink: UsageSink, tools: Tools | None = None) -> Answer:
        """All else in a prompt has been masked by now, but the code that is to be rewritten may spell out a secret."""
        placeholders = Placeholders(self._secrets.known, request.prompt)
        request = replace(request, prompt=placeholders.hide(request.prompt))
        sender = await self._sender(request.model)
        if tools:
            answer = await self._look_and_answer(sender, request, tools, usage_sink)
        else:
            answer = _as_answer(*await sender.send(request, request.prompt, usage_sink))
        return dataclasses.replace(answer, text=placeholders.restore(answer.text))

    async def _look_and_answer(self, sender: Sender, request: Complete, tools: Tools, usage_sink: UsageSink) -> Answer:
        """The prompt on record grows by all that the model is shown."""
        assert self._spec.agentic
        request, shown, steps_left = replace(request, tools=DESCRIPTIONS), request.prompt, self._spec.agentic.max_steps
        while True:
            done, call = await sender.send(request, shown, usage_sink)
            if not (used := looks(request, done)):
                return _as_answer(done, call)
            found, steps_left = await tools.use(done.tool_calls), steps_left - 1
            shown += "".join(f"\n\n[{look}]\n{text}" for look, text in zip(used, found, strict=True))
            results = [
                {"role": "tool", "tool_call_id": each.id, "content": text}
                for each, text in zip(done.tool_calls, found, strict=True)
            ]
            request = replace(request, history=(*request.history, done.message, *results))
            if not (steps_left and self._reservations.is_ample(request, sender.terms, usage_sink.left())):
                request = replace(request, history=(*request.history, _LAST_CALL), must_answer=True)

    async def _sender(self, model: ModelSpec) -> Sender:
        place = self._spec.models.index(model)
        if place not in self._senders:
            terms = await self._gateway.call(CheckModel(model))
            self._senders.setdefault(place, Sender(model, terms, self._gateway, self._reservations))
        return self._senders[place]


def _as_answer(done: Completion, call: ModelCall) -> Answer:
    return Answer(done.text, replies.summary(done.text), call)
