"""Calls models through litellm, and words its errors. Only the gateway imports this."""

import contextlib
import email.utils
import os
import re
import time
from dataclasses import dataclass
from typing import Any

import litellm
import openai

from skyd_daemon.agents.calls import CheckModel, Complete, Completion, Failure, Response, ToolCall, Trouble
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ModelSpec

litellm.disable_hf_tokenizer_download = True
litellm.suppress_debug_info = True

_CHARACTERS_A_TOKEN = 3


@dataclass(frozen=True)
class _Route:
    model: str
    provider: str
    spec: ModelSpec

    @property
    def endpoint(self) -> str:
        return self.spec.api_base or self.provider

    @property
    def key_variable(self) -> str:
        return self.spec.key_variable or f"{self.provider.upper()}_API_KEY"


def _route(spec: ModelSpec) -> _Route:
    prefix, slash, _ = spec.name.partition("/")
    if slash and prefix in litellm.provider_list:
        return _Route(spec.name, prefix, spec)
    if spec.api_base:
        return _Route(f"openai/{spec.name}", "openai", spec)
    try:
        provider = litellm.get_llm_provider(spec.name)[1]
    except openai.APIError:
        raise InvalidParams(
            f"No provider is known for the model {spec.name!r}. "
            "Write it as PROVIDER/NAME, or give its server with --api-base."
        ) from None
    return _Route(spec.name, provider, spec)


def check_model(call: CheckModel) -> bool:
    model = _route(call.model).model
    return model in litellm.model_cost or model.partition("/")[2] in litellm.model_cost


async def complete(call: Complete) -> Response:
    spec, route = call.model, _route(call.model)
    # The OpenAI client will not go without a key, even to a local server that wants none. And where a key was named,
    # litellm must not fall back on the provider's usual one, which may be another vendor's.
    needs_one = spec.key_variable or (spec.api_base and route.provider == "openai")
    keyless = needs_one and not os.environ.get(route.key_variable)
    key = os.environ.get(spec.key_variable or "")
    system = [{"role": "system", "content": call.system}] if call.system else []
    try:
        response = await litellm.acompletion(
            model=route.model,
            messages=[*system, {"role": "user", "content": call.prompt}, *call.history],
            tools=list(call.tools) or None,
            tool_choice="none" if call.tools and call.must_answer else None,
            api_base=spec.api_base,
            api_key="none" if keyless else key,
            temperature=spec.temperature,
            top_p=spec.top_p,
            reasoning_effort=spec.reasoning_effort,
            max_tokens=spec.max_tokens,
            timeout=spec.timeout,
            max_retries=0,
            drop_params=True,
        )
    except openai.APIError as error:
        return Response(failure=_failure(error, route))
    return Response(_completion(response, call))


def _completion(response: Any, call: Complete) -> Completion:
    choice = response.choices[0] if response.choices else None
    text = _redacted((choice and choice.message.content) or "")
    tokens = getattr(getattr(response, "usage", None), "total_tokens", 0)
    cost = response._hidden_params.get("response_cost") if tokens and check_model(CheckModel(call.model)) else None
    # A server that reports no usage is not free, and a token budget must still run out.
    tokens = tokens or (len(call.prompt) + sum(len(str(e)) for e in call.history) + len(text)) // _CHARACTERS_A_TOKEN
    wanted = (call.tools and choice and choice.message.tool_calls) or ()
    tool_calls = tuple(ToolCall(e.id, e.function.name or "", _redacted(e.function.arguments or "")) for e in wanted)
    message = choice.message.model_dump(mode="json", exclude_none=True) if choice and wanted else {}
    return Completion(text, tokens, cost, bool(choice and choice.finish_reason == "length"), tool_calls, message)


def _failure(error: openai.APIError, route: _Route) -> Failure:
    status = getattr(error, "status_code", 500)
    said = " ".join(_redacted(re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", error.message)).split())[
        :300
    ].rstrip(".")
    if status in (401, 403) or "api_key" in said.lower():
        problem = "refused the key in" if os.environ.get(route.key_variable) else "needs a key in"
        return Failure(Trouble.SETUP, f"{route.endpoint} {problem} {route.key_variable}. Set that variable.")
    if "Connection error" in said or isinstance(error, openai.APIConnectionError):
        cause = "did not answer in time" if isinstance(error, openai.APITimeoutError) else f"cannot be reached ({said})"
        return Failure(Trouble.PASSING, f"{route.endpoint} {cause}.")
    message = f"{route.endpoint} answered {status}: {said}."
    if status in (408, 409, 429) or status >= 500:
        return Failure(Trouble.PASSING, message, _retry_after(error))
    about_prompt = isinstance(
        error, (litellm.exceptions.ContextWindowExceededError, litellm.exceptions.ContentPolicyViolationError)
    )
    return Failure(Trouble.REQUEST if about_prompt else Trouble.SETUP, message)


def _retry_after(error: openai.APIError) -> float | None:
    """The header holds seconds or a date."""
    value = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    date = email.utils.parsedate_tz(value)
    return max(0.0, round(email.utils.mktime_tz(date) - time.time())) if date else None


def _redacted(text: str) -> str:
    """Servers echo keys in their errors."""
    return secrets.masked(text, secrets.among(os.environ))
