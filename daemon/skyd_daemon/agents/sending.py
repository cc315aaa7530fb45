"""Gets one request to a model answered: within the caps, in a form that its server takes, and through outages."""

import asyncio
import time
from collections.abc import Sequence

from msgspec.structs import replace

from skyd_daemon.agents.base import AgentFailed, ModelCall, UsageSink
from skyd_daemon.agents.gateway_api import Complete, Completion, Failure, FailureKind, ModelTerms
from skyd_daemon.agents.request_settings import RequestSettings
from skyd_daemon.agents.reservations import ReplyBounds, Reservation, Reservations
from skyd_daemon.agents.retries import Retries
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.service import Service, ServiceDied
from skyd_protocol.errors import ProviderError
from skyd_protocol.records import Usage
from skyd_protocol.specs import ModelSpec

_MOST_REFUSALS = 2
# No tokenizer packs source code more tightly.
_MOST_BYTES_A_TOKEN = 6
_SMALLEST_WINDOW = 1024


class TooLong(AgentFailed):
    """The prompt does not fit the model's context window."""


class Sender:
    """One for each model of a search. They share its `reservations`."""

    def __init__(self, spec: ModelSpec, terms: ModelTerms, gateway: Service, reservations: Reservations) -> None:
        self.spec = spec
        self.terms = terms
        self._gateway = gateway
        self._reservations = reservations
        self._settings = RequestSettings(spec, terms)
        self._refusals = 0
        self._told: set[str] = set()

    async def send(self, request: Complete, shown: str, usage_sink: UsageSink) -> tuple[Completion, ModelCall]:
        """`shown` is the prompt for the record. Nothing stays reserved while it waits to try again."""
        retries, began = Retries(self.spec.retries), time.monotonic()
        lowered: int | None = None
        while True:
            longest = lowered or self._settings.longest_reply(self._reservations.prompt_tokens(request))
            bounds = ReplyBounds(self._settings.shortest_reply, longest)
            async with self._reservations.reserved(request, self.terms, bounds, usage_sink.left) as reservation:
                sent = await self._with_parameters(request, reservation, longest, usage_sink)
                result = await self._call(sent, reservation.stake, usage_sink)
                if isinstance(result, Completion):
                    call = await self._charge(sent, result, shown, time.monotonic() - began, usage_sink)
                    break
            is_capped = reservation.reply_limit is not None
            lower = sent.reply_limit and self._settings.lower_limit(result, sent.reply_limit, is_capped, bool(lowered))
            if lower:
                lowered = lower
            else:
                await self._recover(result, retries, usage_sink)
        if lowered and self.spec.max_tokens:
            notice = f"{self.spec.name} does not take max_tokens of {self.spec.max_tokens:,}, so it gets fewer."
            await self._tell_once("limit", notice, usage_sink)
        if result.refusal:
            raise self._declined(f"{self.spec.name} declined to answer: {result.refusal.rstrip('.')}.")
        self._refusals = 0
        return result, call

    async def _with_parameters(
        self, request: Complete, reservation: Reservation, longest: int | None, usage_sink: UsageSink
    ) -> Complete:
        if reservation.reply_limit and not self._settings.limit_name:
            raise NeedsUser(
                ProviderError(
                    f"{self.spec.name} takes no limit on its reply, so no cap can be kept. Search without one."
                )
            )
        limit = reservation.reply_limit or (longest if self.spec.max_tokens else None)
        if limit and (tokens := self._settings.lowered_thinking(limit)):
            notice = f"A reply of {self.spec.name} may take {limit:,} tokens, so it gets {tokens:,} to think with."
            await self._tell_once("thinking", notice, usage_sink)
        prompt_tokens = self._reservations.prompt_tokens(request)
        return replace(request, parameters=self._settings.parameters(request, prompt_tokens, limit))

    async def _call(self, request: Complete, stake: Usage, usage_sink: UsageSink) -> Completion | Failure:
        await usage_sink.stake(stake)
        try:
            response = await self._gateway.call(request)
            result = response.completion or response.failure
            assert result
        except ServiceDied as error:
            result = Failure(FailureKind.GATEWAY, str(error), retry_after=0, may_be_charged=True)
        except asyncio.CancelledError:
            await usage_sink.lose(stake)
            raise
        if isinstance(result, Failure) and result.may_be_charged:
            await usage_sink.lose(stake)
        return result

    async def _charge(
        self, request: Complete, done: Completion, shown: str, seconds: float, usage_sink: UsageSink
    ) -> ModelCall:
        self._reservations.learn(request, done)
        call = ModelCall(self.spec.name, shown, Usage(done.tokens, done.cost_usd, seconds), done.cut_off)
        used = looks(request, done)
        await usage_sink.charge(call, "\n".join(used) or done.text, used)
        if _seems_cut(request, read := done.tokens - done.reply_tokens):
            notice = (
                f"{self.terms.endpoint} read {read:,} tokens of a prompt of {request.size:,} bytes, so it may be "
                "cutting prompts to fit. Raise its context length; for Ollama's /v1, set OLLAMA_CONTEXT_LENGTH."
            )
            await self._tell_once("cut", notice, usage_sink)
        return call

    async def _recover(self, failure: Failure, retries: Retries, usage_sink: UsageSink) -> None:
        """Raise, unless the call is worth another try. A gateway that has died is replaced in silence."""
        if failure.trouble is FailureKind.TOO_LONG:
            raise TooLong(failure.message)
        if failure.trouble is FailureKind.DECLINED:
            raise self._declined(failure.cause)
        if failure.trouble is FailureKind.PARAMETER:
            change = self._settings.refuse(failure)
            await self._tell_once(f"parameter {failure.parameter}", f"{change} {failure.cause}", usage_sink)
            return
        wait = retries.wait_after(failure)
        if failure.trouble is not FailureKind.GATEWAY:
            await usage_sink.notify(f"{failure.cause} Trying again in {wait:.3g} s.")
            await asyncio.sleep(wait)

    def _declined(self, cause: str) -> Exception:
        """One refusal may be down to one parent. Each is paid for, so a second in a row parks the search."""
        self._refusals += 1
        if self._refusals < _MOST_REFUSALS:
            return AgentFailed(cause)
        return NeedsUser(ProviderError(f"{cause} Reword the task, or choose another model."))

    async def _tell_once(self, topic: str, text: str, usage_sink: UsageSink) -> None:
        if topic not in self._told:
            self._told.add(topic)
            await usage_sink.notify(text)


def looks(request: Complete, done: Completion) -> Sequence[str]:
    """The tools that a reply uses, each with its arguments."""
    return [] if request.must_answer else [f"{each.name} {each.arguments}"[:200] for each in done.tool_calls]


def _seems_cut(request: Complete, tokens_read: int) -> bool:
    """An old Ollama, or any at its `/v1`, cuts a prompt to a window that is a power of two, and says nothing."""
    if tokens_read < _SMALLEST_WINDOW - 1 or not (request.model.api_base or "num_ctx" in request.parameters):
        return False
    fills_a_window = any((tokens_read + slack).bit_count() == 1 for slack in (-2, 0, 1))
    return request.size > (3 if fills_a_window else _MOST_BYTES_A_TOKEN) * tokens_read
