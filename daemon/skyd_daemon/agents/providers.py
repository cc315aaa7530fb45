"""Calls models through litellm, and words its errors. Only the gateway imports this."""

import contextlib
import email.utils
import logging
import os
import re
import time
from typing import Any

import litellm
import openai
from msgspec.structs import replace

from skyd_daemon.agents.calls import Complete, Completion, Failure, Response, ToolCall, Trouble
from skyd_daemon.agents.routes import Route, route_of
from skyd_protocol import secrets

litellm.disable_hf_tokenizer_download = True
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").handlers.clear()  # its records then go through ours, which masks keys

_CHARACTERS_A_TOKEN = 3
_KEYS = secrets.among(os.environ)


async def complete(call: Complete) -> Response:
    spec, route = call.model, route_of(replace(call.model, max_tokens=None))
    # The OpenAI client will not go without a key, even to a local server that wants none. And where a key was named,
    # litellm must not fall back on the provider's usual one, which may be another vendor's.
    needs_one = spec.key_variable or (spec.api_base and route.provider == "openai")
    keyless = needs_one and not os.environ.get(route.key_variable)
    if spec.key_variable and (key := os.environ.get(spec.key_variable)):
        _KEYS[spec.key_variable] = key  # its name need not look like a key's
    system = [{"role": "system", "content": call.system}] if call.system else []
    try:
        response = await litellm.acompletion(
            model=route.model,
            messages=[*system, {"role": "user", "content": call.prompt}, *call.history],
            tools=list(call.tools) or None,
            tool_choice="none" if call.tools and call.must_answer else None,
            api_base=spec.api_base,
            api_key="none" if keyless else _KEYS.get(spec.key_variable or ""),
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
    return Response(_completion(response, call, route))


def _completion(response: Any, call: Complete, route: Route) -> Completion:
    choice = response.choices[0] if response.choices else None
    text = _redacted((choice and choice.message.content) or "")
    tokens, prompt = (getattr(getattr(response, "usage", None), each, 0) for each in ("total_tokens", "prompt_tokens"))
    cost = response._hidden_params.get("response_cost") if tokens and route.price else None
    if not tokens:  # a server that reports no usage is not free, and a token budget must still run out
        prompt, tokens = call.size // _CHARACTERS_A_TOKEN, (call.size + len(text)) // _CHARACTERS_A_TOKEN
    if route.price and (route.spec.price or not cost):
        cost = route.price.of(prompt, tokens - prompt)
    wanted = (call.tools and choice and choice.message.tool_calls) or ()
    tool_calls = tuple(ToolCall(e.id, e.function.name or "", _redacted(e.function.arguments or "")) for e in wanted)
    message = choice.message.model_dump(mode="json", exclude_none=True) if choice and wanted else {}
    # litellm drops the reason that Ollama's `generate` gives, and so a reply that fills its limit counts too.
    cut_off = bool(choice and choice.finish_reason == "length") or (
        route.provider == "ollama" and tokens - prompt == call.model.max_tokens
    )
    return Completion(text, tokens, tokens - prompt, cost, cut_off, tool_calls, message)


def _failure(error: openai.APIError, route: Route) -> Failure:
    status = getattr(error, "status_code", 500)
    said = _redacted(re.sub(r"^(litellm\.\w+: |\w+Error: |\w+Exception - )+", "", error.message), shortest=4)
    said = " ".join(said.split())[:300].rstrip(".")
    if status in (401, 403) or "api_key" in said.lower():
        problem = "refused the key in" if os.environ.get(route.key_variable) else "needs a key in"
        return Failure(Trouble.SETUP, f"{route.endpoint} {problem} {route.key_variable}. Set that variable.")
    if "Connection error" in said or isinstance(error, openai.APIConnectionError):
        is_late = isinstance(error, openai.APITimeoutError)
        cause = "did not answer in time" if is_late else f"cannot be reached ({said})"
        return Failure(Trouble.PASSING, f"{route.endpoint} {cause}.", may_be_charged=is_late)
    message = f"{route.endpoint} answered {status}: {said}."
    if status in (408, 409, 429) or status >= 500:
        return Failure(Trouble.PASSING, message, _retry_after(error))
    if status == 413 or "context length" in said or isinstance(error, litellm.exceptions.ContextWindowExceededError):
        fix = "Use a model with a larger one, or a shorter program."
        return Failure(Trouble.TOO_LONG, f"The prompt is over the context window of {route.spec.name}. {fix} {message}")
    about_prompt = isinstance(error, litellm.exceptions.ContentPolicyViolationError)
    return Failure(Trouble.REQUEST if about_prompt else Trouble.SETUP, message)


def _retry_after(error: openai.APIError) -> float | None:
    """The header holds seconds or a date."""
    value = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    with contextlib.suppress(ValueError):
        return max(0.0, float(value))
    date = email.utils.parsedate_tz(value)
    return max(0.0, round(email.utils.mktime_tz(date) - time.time())) if date else None


def _redacted(text: str, shortest: int = 12) -> str:
    """Servers echo keys in their errors."""
    return secrets.without_keys(text, _KEYS, shortest)
