"""Calls models through litellm. Only the gateway imports this."""

import asyncio
import logging
import os
from typing import Any

import litellm
import openai

from skyd_daemon.agents.gateway import failures
from skyd_daemon.agents.gateway.routes import Route, route_of
from skyd_daemon.agents.gateway_api import Complete, Completion, Response, ToolCall
from skyd_protocol import secrets

litellm.disable_hf_tokenizer_download = True
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").handlers.clear()  # its records then go through ours, which masks keys

_CHARACTERS_A_TOKEN = 3
_KEYS = secrets.among(os.environ)


async def complete(call: Complete) -> Response:
    route = route_of(call.model)
    system = [{"role": "system", "content": call.system}] if call.system else []
    try:
        async with asyncio.timeout(call.model.timeout):  # litellm's own starts again with every byte that comes
            response = await litellm.acompletion(
                model=route.model,
                messages=[*system, {"role": "user", "content": call.prompt}, *call.history],
                tools=list(call.tools) or None,
                api_base=call.model.api_base,
                api_key=_key(route),
                timeout=call.model.timeout,
                max_retries=0,
                **_parameters(call, route),
            )
    except TimeoutError:
        return Response(failure=failures.timed_out(route))
    except (openai.APIError, ImportError) as error:
        return Response(failure=failures.of(error, route, call, _KEYS))
    return Response(_completion(response, call, route))


def _key(route: Route) -> str | None:
    """None lets litellm read the provider's usual variable.

    The OpenAI client will not go without a key, even to a local server that wants none. And where a variable was named,
    litellm must not fall back on the usual one, which may hold another vendor's key.
    """
    spec, key = route.spec, os.environ.get(route.key_variable)
    if spec.key_variable and key:
        _KEYS[spec.key_variable] = key  # its name need not look like a key's
        return key
    needs_one = spec.key_variable or (spec.api_base and route.provider == "openai")
    return "none" if needs_one and not key else None


def _parameters(call: Complete, route: Route) -> dict[str, Any]:
    if route.is_ollama:  # or it cuts a prompt to fit, and says nothing
        return call.parameters | {"extra_body": {"truncate": False, "shift": False}}
    if not (route.spec.api_base and route.provider in ("openai", "azure", "hosted_vllm")):
        return call.parameters
    # litellm refuses parameters by the model's name, and only the server knows which model is behind that.
    unchecked = {name: value for name, value in call.parameters.items() if name in call.model.parameters}
    checked = {name: value for name, value in call.parameters.items() if name not in unchecked}
    allowed = ["reasoning_effort"] if "reasoning_effort" in checked else []
    return checked | {"extra_body": unchecked or None, "allowed_openai_params": allowed}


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
        route.provider == "ollama" and tokens - prompt == call.reply_limit
    )
    return Completion(text, tokens, tokens - prompt, cost, cut_off, tool_calls, message, choice and _refusal(choice))


def _refusal(choice: Any) -> str | None:
    """What a filter has stopped part of the way is no answer either."""
    if words := getattr(choice.message, "refusal", None):
        return _redacted(" ".join(str(words).split()))[:300]
    if choice.finish_reason == "content_filter":
        reason = (getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason", "content_filter")
        return f"the reply ended in a refusal ({reason})"
    return None


def _redacted(text: str) -> str:
    return secrets.without_keys(text, _KEYS)
