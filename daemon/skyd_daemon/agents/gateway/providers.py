"""Makes one call to a model through litellm, and reads the response."""

import asyncio
import logging
import os
from typing import Any, NamedTuple

import litellm
import openai

from skyd_daemon.agents.gateway import failures
from skyd_daemon.agents.gateway.routes import Route, route_of
from skyd_daemon.agents.gateway_api import Complete, Completion, Response, ToolCall
from skyd_protocol import secrets

litellm.disable_hf_tokenizer_download = True
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").handlers.clear()  # its records then go through our handler, which masks keys

_CHARACTERS_PER_TOKEN = 3
_LONGEST_REFUSAL = 300
_PLACEHOLDER_KEY = "none"
_OPENAI_STYLE_PROVIDERS = ("openai", "azure", "hosted_vllm")

_keys_to_mask = secrets.among(os.environ)


class _TokenCounts(NamedTuple):
    prompt: int
    reply: int


async def complete(request: Complete) -> Response:
    """Send the request once, and return the model's reply or the failure."""
    route = route_of(request.model)
    try:
        # litellm's own timeout starts again with every byte that arrives.
        async with asyncio.timeout(request.model.timeout):
            response = await litellm.acompletion(
                model=route.model,
                messages=_messages(request, route),
                tools=list(request.tools) or None,
                api_base=request.model.api_base,
                api_key=_api_key(route),
                timeout=request.model.timeout,
                max_retries=0,
                **_litellm_parameters(request, route),
            )
    except TimeoutError:
        return Response(failure=failures.timed_out(route))
    except (openai.APIError, ImportError) as error:
        return Response(failure=failures.classify(error, route, request, _keys_to_mask))
    return Response(_read_response(response, request, route))


def _messages(request: Complete, route: Route) -> list[dict[str, Any]]:
    system = [{"role": "system", "content": request.system}] if request.system else []
    content: str | list[dict[str, Any]] = request.prompt
    # Other models cache a common start by themselves. Claude must be told where it ends.
    if request.shared and "claude" in route.model and route.provider not in _OPENAI_STYLE_PROVIDERS:
        content = [
            {"type": "text", "text": request.prompt[: request.shared], "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": request.prompt[request.shared :]},
        ]
    return [*system, {"role": "user", "content": content}, *request.history]


def _api_key(route: Route) -> str | None:
    """Return the key to give litellm. None lets it read the provider's usual variable."""
    spec = route.spec
    key = os.environ.get(route.key_variable)
    if spec.key_variable:
        if not key:
            # litellm must not fall back on the usual variable, which may hold another vendor's key.
            return _PLACEHOLDER_KEY
        _keys_to_mask[spec.key_variable] = key  # the variable's name need not look like a key's
        return key
    if not key and spec.api_base and route.provider == "openai":
        # The OpenAI client insists on a key, even for a local server that wants none.
        return _PLACEHOLDER_KEY
    return None


def _litellm_parameters(request: Complete, route: Route) -> dict[str, Any]:
    if route.is_ollama:
        # Otherwise Ollama silently cuts a prompt to fit its context window.
        return request.parameters | {"extra_body": {"truncate": False, "shift": False}}
    if route.spec.api_base and route.provider in _OPENAI_STYLE_PROVIDERS:
        return _parameters_for_custom_server(request)
    return request.parameters


def _parameters_for_custom_server(request: Complete) -> dict[str, Any]:
    """Leave it to the server to refuse the user's extra parameters and `reasoning_effort`.

    litellm refuses parameters by the model's name, but only the server knows which model is behind that name.
    """
    extra_body = {name: value for name, value in request.parameters.items() if name in request.model.parameters}
    standard = {name: value for name, value in request.parameters.items() if name not in extra_body}
    allowed = ["reasoning_effort"] if "reasoning_effort" in standard else []
    return standard | {"extra_body": extra_body or None, "allowed_openai_params": allowed}


def _read_response(response: Any, request: Complete, route: Route) -> Completion:
    choice = response.choices[0] if response.choices else None
    text = _mask_keys(choice.message.content or "") if choice else ""
    reported = _reported_tokens(response)
    # A server that reports no usage is not free, and a token budget must still run out.
    tokens = reported or _estimate_tokens(request, text)
    tool_calls = _tool_calls(choice) if choice and request.tools else ()
    return Completion(
        text,
        tokens=tokens.prompt + tokens.reply,
        reply_tokens=tokens.reply,
        cost_usd=_cost(response, route, tokens, is_estimate=reported is None),
        cut_off=_is_cut_off(choice, request, route, tokens),
        tool_calls=tool_calls,
        message=choice.message.model_dump(mode="json", exclude_none=True) if choice and tool_calls else {},
        refusal=_refusal(choice) if choice else None,
    )


def _reported_tokens(response: Any) -> _TokenCounts | None:
    usage = getattr(response, "usage", None)
    total = getattr(usage, "total_tokens", 0)
    if not total:
        return None
    prompt = getattr(usage, "prompt_tokens", 0)
    return _TokenCounts(prompt, total - prompt)


def _estimate_tokens(request: Complete, reply: str) -> _TokenCounts:
    prompt = request.size // _CHARACTERS_PER_TOKEN
    total = (request.size + len(reply)) // _CHARACTERS_PER_TOKEN
    return _TokenCounts(prompt, total - prompt)


def _cost(response: Any, route: Route, tokens: _TokenCounts, is_estimate: bool) -> float | None:
    """Return the call's cost in dollars: by the user's price, else as litellm reckons it, else by the listed price."""
    if not route.price:
        return None
    litellm_cost: float | None = response._hidden_params.get("response_cost")
    if litellm_cost and not is_estimate and not route.spec.price:
        return litellm_cost
    return route.price.of(tokens.prompt, tokens.reply)


def _tool_calls(choice: Any) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(call.id, call.function.name or "", _mask_keys(call.function.arguments or ""))
        for call in choice.message.tool_calls or ()
    )


def _is_cut_off(choice: Any, request: Complete, route: Route, tokens: _TokenCounts) -> bool:
    if choice and choice.finish_reason == "length":
        return True
    # litellm drops the reason that Ollama's `generate` gives, so there a reply that fills its limit counts too.
    return route.provider == "ollama" and tokens.reply == request.reply_limit


def _refusal(choice: Any) -> str | None:
    """Return why the model would not answer. A reply that a content filter has stopped partway is no answer either."""
    if refusal := getattr(choice.message, "refusal", None):
        return _mask_keys(" ".join(str(refusal).split()))[:_LONGEST_REFUSAL]
    if choice.finish_reason == "content_filter":
        details = getattr(choice, "provider_specific_fields", None) or {}
        return f"the reply ended in a refusal ({details.get('native_finish_reason', 'content_filter')})"
    return None


def _mask_keys(text: str) -> str:
    return secrets.without_keys(text, _keys_to_mask)
