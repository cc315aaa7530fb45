"""Gets one request to a model answered: within the caps, in a form that its server takes, and through outages.

`gateway/__init__.py` describes the whole path of a request.
"""

import asyncio
import time

from msgspec.structs import replace

from skyd_daemon.agents.base import AgentFailed, ModelCall, UsageSink
from skyd_daemon.agents.gateway_api import Complete, Completion, Failure, FailureKind, ModelTerms
from skyd_daemon.agents.request_settings import RequestSettings
from skyd_daemon.agents.reservations import ReplyBounds, Reservation, Reservations
from skyd_daemon.agents.retries import Retries
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.service import Service, ServiceDied
from skyd_protocol.errors import ProviderError
from skyd_protocol.fixes import advice
from skyd_protocol.records import Usage
from skyd_protocol.specs import ModelSpec

_MOST_REFUSALS_IN_A_ROW = 2
_LONGEST_TOOL_CALL_TEXT = 200

_SMALLEST_CONTEXT_WINDOW = 1024
_USUAL_BYTES_PER_TOKEN = 3
_MOST_BYTES_PER_TOKEN = 6  # no tokenizer packs source code more tightly


class PromptTooLong(AgentFailed):
    """The prompt does not fit the model's context window."""


class Sender:
    """Sends a search's requests to one of its models. The senders of a search share one `Reservations`."""

    def __init__(self, spec: ModelSpec, terms: ModelTerms, gateway: Service, reservations: Reservations) -> None:
        self.spec = spec
        self.terms = terms
        self._gateway = gateway
        self._reservations = reservations
        self._settings = RequestSettings(spec, terms)
        self._refusals_in_a_row = 0
        self._notified_topics: set[str] = set()

    async def send(self, request: Complete, transcript: str, usage_sink: UsageSink) -> tuple[Completion, ModelCall]:
        """Send a request until it is answered, and charge the search for it. `transcript` is recorded as its prompt.

        Each try has a reservation of its own, so nothing stays reserved during the wait between two tries.
        """
        retries = Retries(self.spec.retries)
        began = time.monotonic()
        lowered_limit: int | None = None
        while True:
            longest = lowered_limit or self._settings.longest_reply(self._reservations.prompt_tokens(request))
            bounds = ReplyBounds(self._settings.shortest_reply, longest)
            async with self._reservations.reserve(request, self.terms, bounds, usage_sink.left) as reservation:
                sent = await self._add_parameters(request, self._reply_limit(reservation, bounds), usage_sink)
                result = await self._call_gateway(sent, reservation.usage, usage_sink)
                if isinstance(result, Completion):
                    call = await self._charge(sent, result, transcript, time.monotonic() - began, usage_sink)
                    break
            if next_limit := self._lower_limit(result, sent, reservation, was_lowered=bool(lowered_limit)):
                lowered_limit = next_limit
            else:
                await self._prepare_retry(result, retries, usage_sink)

        if lowered_limit and self.spec.max_tokens:
            notice = f"{self.spec.name} does not take max_tokens of {self.spec.max_tokens:,}, so it gets fewer."
            await self._notify_once("limit", notice, usage_sink)
        if result.refusal:
            raise self._count_refusal(f"{self.spec.name} declined to answer: {result.refusal.rstrip('.')}.")
        self._refusals_in_a_row = 0
        return result, call

    def _reply_limit(self, reservation: Reservation, bounds: ReplyBounds) -> int | None:
        """Return the limit to send. There is one only if a cap needs it or the user has set `max_tokens`."""
        if not reservation.reply_limit:
            return bounds.longest if self.spec.max_tokens else None
        if not self._settings.limit_parameter:
            message = f"{self.spec.name} takes no limit on its reply, so no cap can be kept. Search without one."
            raise NeedsUser(ProviderError(message))
        return reservation.reply_limit

    async def _add_parameters(self, request: Complete, limit: int | None, usage_sink: UsageSink) -> Complete:
        if limit and (budget := self._settings.lowered_thinking_budget(limit)):
            notice = f"A reply of {self.spec.name} may take {limit:,} tokens, so it gets {budget:,} to think with."
            await self._notify_once("thinking", notice, usage_sink)
        prompt_tokens = self._reservations.prompt_tokens(request)
        return replace(request, parameters=self._settings.parameters(request, prompt_tokens, limit))

    async def _call_gateway(self, request: Complete, reserved: Usage, usage_sink: UsageSink) -> Completion | Failure:
        """Make one call. If it gets no answer but may still be billed, what was `reserved` counts as spent."""
        await usage_sink.stake(reserved)
        try:
            response = await self._gateway.call(request)
            result = response.completion or response.failure
            assert result
        except ServiceDied as error:
            result = Failure(FailureKind.GATEWAY, str(error), retry_after=0, may_be_charged=True)
        except asyncio.CancelledError:
            await usage_sink.lose(reserved)
            raise
        if isinstance(result, Failure) and result.may_be_charged:
            await usage_sink.lose(reserved)
        return result

    async def _charge(
        self, request: Complete, completion: Completion, transcript: str, seconds: float, usage_sink: UsageSink
    ) -> ModelCall:
        self._reservations.update_estimates(request, completion)
        usage = Usage(completion.tokens, completion.cost_usd, seconds)
        call = ModelCall(self.spec.name, transcript, usage, completion.cut_off)
        tool_calls = describe_tool_calls(request, completion)
        await usage_sink.charge(call, "\n".join(tool_calls) or completion.text, tool_calls)
        if _prompt_seems_truncated(request, completion.prompt_tokens):
            notice = (
                f"{self.terms.endpoint} read {completion.prompt_tokens:,} tokens of a prompt of {request.size:,} "
                "bytes, so it may be cutting prompts to fit. "
                "Raise its context length; for Ollama's /v1, set OLLAMA_CONTEXT_LENGTH."
            )
            await self._notify_once("truncation", notice, usage_sink)
        return call

    def _lower_limit(self, failure: Failure, sent: Complete, reservation: Reservation, was_lowered: bool) -> int | None:
        """Return a lower reply limit to try at once, if the one that was sent may be why the request failed."""
        if not sent.reply_limit:
            return None
        is_from_cap = reservation.reply_limit is not None
        return self._settings.lower_limit(failure, sent.reply_limit, is_from_cap=is_from_cap, was_lowered=was_lowered)

    async def _prepare_retry(self, failure: Failure, retries: Retries, usage_sink: UsageSink) -> None:
        """Drop a parameter or wait, as the failure requires. Raises if the call is not worth another try."""
        match failure.kind:
            case FailureKind.TOO_LONG:
                raise PromptTooLong(str(failure.explanation))
            case FailureKind.DECLINED:
                raise self._count_refusal(failure.cause)
            case FailureKind.PARAMETER:
                change = self._settings.drop_parameter(failure.parameter)
                await self._notify_once(f"parameter {failure.parameter}", f"{change} {failure.cause}", usage_sink)
            case FailureKind.GATEWAY:
                # It counts as a retry, but a new gateway starts at once and the user need not hear of it.
                retries.wait_after(failure)
            case _:
                wait = retries.wait_after(failure)
                await usage_sink.notify(f"{failure.cause} Trying again in {wait:.3g} s.")
                await asyncio.sleep(wait)

    def _count_refusal(self, cause: str) -> Exception:
        """Count a refusal to answer, and return the exception to raise for it.

        One refusal may be due to one parent. But each is paid for, so a second in a row parks the search.
        """
        self._refusals_in_a_row += 1
        if self._refusals_in_a_row < _MOST_REFUSALS_IN_A_ROW:
            return AgentFailed(cause)
        fix = advice("Reword the task, or choose another model.")
        return NeedsUser(ProviderError(cause, fix, headline="the model declined"))

    async def _notify_once(self, topic: str, text: str, usage_sink: UsageSink) -> None:
        if topic not in self._notified_topics:
            self._notified_topics.add(topic)
            await usage_sink.notify(text)


def describe_tool_calls(request: Complete, completion: Completion) -> list[str]:
    """Return a line for each tool call in a reply, with its arguments. There are none if the reply had to answer."""
    if request.must_answer:
        return []
    return [f"{call.name} {call.arguments}"[:_LONGEST_TOOL_CALL_TEXT] for call in completion.tool_calls]


def _prompt_seems_truncated(request: Complete, tokens_read: int) -> bool:
    """Return whether the server read too few tokens to have read the whole prompt.

    An old Ollama, or any Ollama at its `/v1` endpoint, silently cuts a prompt to its context window. A window is a
    power of two, so a count that is next to one needs less further evidence.
    """
    may_be_ollama = request.model.api_base or "num_ctx" in request.parameters
    if not may_be_ollama or tokens_read < _SMALLEST_CONTEXT_WINDOW - 1:
        return False
    fills_a_window = any((tokens_read + offset).bit_count() == 1 for offset in (-2, 0, 1))
    bytes_per_token = _USUAL_BYTES_PER_TOKEN if fills_a_window else _MOST_BYTES_PER_TOKEN
    return request.size > bytes_per_token * tokens_read
