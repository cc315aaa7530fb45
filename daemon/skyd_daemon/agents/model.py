"""The agent that asks a model. `gateway/__init__.py` describes the path of a request from here on."""

import asyncio
import math

from msgspec.structs import replace

from skyd_daemon.agents import briefing, prompts, replies
from skyd_daemon.agents.base import Answer, ModelCall, Task, UsageSink
from skyd_daemon.agents.gateway_api import CheckModel, Complete, Completion
from skyd_daemon.agents.reservations import Reservations
from skyd_daemon.agents.sending import PromptTooLong, Sender, describe_tool_calls
from skyd_daemon.agents.tools import DESCRIPTIONS, Tools
from skyd_daemon.execution.service import Service
from skyd_daemon.judge.corpus.build import GeneratorRequest
from skyd_daemon.secrets.placeholders import Placeholders
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec

_NO_MORE_TOOLS = {"role": "user", "content": "You may use no more tools. Give your answer now."}
_GIVE_PRICE = advice(
    "Give it with ",
    Setting("price", "IN,OUT"),
    " (dollars for a million tokens), or cap tokens instead, with ",
    Setting("tokens"),
    ".",
    refers_to_cause=True,
)


class ModelAgent:
    """Has the search's models write candidates. Given `tools`, a model may read the project before it answers."""

    def __init__(self, spec: SearchSpec, gateway: Service, secrets: ProjectSecrets, tools: Tools | None) -> None:
        self._spec = spec
        self._gateway = gateway
        self._secrets = secrets
        self._tools = tools
        self._reservations = Reservations(spec.parallel)
        self._senders: dict[int, Sender] = {}
        """Keyed by the model's position in the spec."""
        self._shortest_overflow: dict[str, int] = {}
        """For each model, the length of the shortest prompt that it has refused as too long."""
        gateway.warm()

    async def check(self, budget: Budget, original: str | None) -> None:
        if self._tools:
            await asyncio.to_thread(self._tools.check)
        for model in self._spec.models:
            sender = await self._sender(model)
            if budget.cost_usd and sender.terms.price is None:
                cause = f"The price of {model.name} is unknown, so a cost cap cannot be kept."
                raise InvalidParams(cause, _GIVE_PRICE)

    @property
    def retirements(self) -> list[str]:
        """A warning for each model that `check` has found to be retired."""
        return [
            f"{sender.spec.name} was retired on {sender.terms.retired}, by litellm's list. Choose a current model."
            for sender in self._senders.values()
            if sender.terms.retired
        ]

    async def answer(self, task: Task) -> Answer:
        """Ask a model. If the prompt is too long for it, ask again with little more than the task and the parent."""
        model = self._pick_model(task)
        prompt = prompts.render(task, self._spec, await self._room(model))
        request = Complete(model, prompt.text, self._spec.system_prompt, shared=prompt.shared)
        tools = self._tools_for(task)
        if len(request.prompt) < self._shortest_overflow.get(model.name, math.inf):
            try:
                return await self._ask(request, task.usage_sink, tools)
            except PromptTooLong:
                if not tools and prompts.render_bare(task, self._spec).text == request.prompt:
                    raise
            if not tools:  # with tools, it may be their results that overflowed
                self._shortest_overflow[model.name] = len(request.prompt)
            notice = f"A prompt was over the context window of {model.name}, so it gets a barer one."
            await task.usage_sink.notify(notice)
        bare_request = replace(request, prompt=prompts.render_bare(task, self._spec).text, shared=0)
        return await self._ask(bare_request, task.usage_sink)

    async def write_inputs(self, request: GeneratorRequest, usage_sink: UsageSink) -> Answer:
        """Ask the first model for a generator of test inputs."""
        model = self._spec.models[0]
        prompt = prompts.render_generator_request(request, await self._room(model))
        return await self._ask(Complete(model, prompt, self._spec.system_prompt), usage_sink)

    async def _room(self, model: ModelSpec) -> int:
        return briefing.room_for((await self._sender(model)).terms, self._spec.budget)

    def _pick_model(self, task: Task) -> ModelSpec:
        """Draw a model by weight, from those with the name that the task asks for, if it asks for one."""
        models = [model for model in self._spec.models if task.model in (None, model.name)]
        return task.rng.choices(models, [model.weight for model in models])[0]

    def _tools_for(self, task: Task) -> Tools | None:
        is_advice = task.action.topic is not None
        if not self._tools or is_advice:
            return None
        return self._tools.hiding(task.prompt_context.hidden)

    async def _ask(self, request: Complete, usage_sink: UsageSink, tools: Tools | None = None) -> Answer:
        # The rest of the prompt is already masked, but the code that is to be rewritten may spell out a secret.
        placeholders = Placeholders(self._secrets.known, request.prompt)
        shared = len(placeholders.hide(request.prompt[: request.shared]))
        sender = await self._sender(request.model)
        if not self._reservations.is_ample(request, sender.terms, usage_sink.left()):
            shared = 0  # filling a cache costs more than the list price, by which a cap is kept
        request = replace(request, prompt=placeholders.hide(request.prompt), shared=shared)
        if tools:
            completion, call = await self._send_with_tools(sender, request, tools, usage_sink)
        else:
            completion, call = await sender.send(request, request.prompt, usage_sink)
        return Answer(placeholders.restore(completion.text), replies.summary(completion.text), call)

    async def _send_with_tools(
        self, sender: Sender, request: Complete, tools: Tools, usage_sink: UsageSink
    ) -> tuple[Completion, ModelCall]:
        """Run the model's tool calls until it answers. It is told to answer once its steps or the budget run low."""
        assert self._spec.agentic
        steps_left = self._spec.agentic.max_steps
        request = replace(request, tools=DESCRIPTIONS)
        transcript = request.prompt  # grows by all that the model is shown, and is recorded as the prompt
        while True:
            completion, call = await sender.send(request, transcript, usage_sink)
            descriptions = describe_tool_calls(request, completion)
            if not descriptions:
                return completion, call

            results = await tools.use(completion.tool_calls)
            history = [*request.history, completion.message]
            for tool_call, description, result in zip(completion.tool_calls, descriptions, results, strict=True):
                history.append({"role": "tool", "tool_call_id": tool_call.id, "content": result})
                transcript += f"\n\n[{description}]\n{result}"
            request = replace(request, history=tuple(history))

            steps_left -= 1
            if steps_left == 0 or not self._reservations.is_ample(request, sender.terms, usage_sink.left()):
                request = replace(request, history=(*history, _NO_MORE_TOOLS), must_answer=True)

    async def _sender(self, model: ModelSpec) -> Sender:
        position = self._spec.models.index(model)
        if position not in self._senders:
            terms = await self._gateway.call(CheckModel(model))
            # Another attempt may have made the sender during that call.
            self._senders.setdefault(position, Sender(model, terms, self._gateway, self._reservations))
        return self._senders[position]
