"""What real providers refuse. Each rule takes a request's body, and returns the provider's message if it is broken.

The messages are the providers' own, as far as skyd reads them. The source of each is in its docstring.
"""

import json

VLLM_WINDOW = 4096
OLLAMA_WINDOW = 2048
OLLAMA_LONGEST_WINDOW = 32_768


def prompt_tokens(body):
    return len(json.dumps(body.get("messages") or body.get("contents") or body["prompt"])) // 4


def reply_limit(body):
    places = (body, body.get("generationConfig", {}), body.get("options", {}))
    names = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict")
    return next((place[name] for place in places for name in names if name in place), None)


def only_the_default_temperature(body):
    """OpenAI's and Azure's reasoning models. https://github.com/microsoft/vscode/issues/274315"""
    if body.get("temperature", 1) != 1:
        return f"Unsupported value: 'temperature' does not support {body['temperature']} with this model."
    return None


def no_top_p(body):
    """https://github.com/lobehub/lobehub/issues/7479"""
    return "Unsupported parameter: 'top_p' is not supported with this model." if "top_p" in body else None


def no_max_tokens(body):
    """https://github.com/lobehub/lobehub/issues/5909"""
    if "max_tokens" in body:
        return (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    return None


def no_reasoning_effort(body):
    """OpenAI's other models. https://github.com/yaroslavyaroslav/OpenAI-sublime-text/issues/146"""
    return "Unrecognized request argument supplied: reasoning_effort" if "reasoning_effort" in body else None


def replies_of_16k_at_most(body):
    """https://github.com/enoch3712/ExtractThinker/issues/346"""
    if (limit := reply_limit(body) or 0) > 16_384:
        return f"max_tokens is too large: {limit}. This model supports at most 16384 completion tokens."
    return None


def no_temperature_with_thinking(body):
    """Anthropic. https://github.com/MartialBE/one-hub/issues/529"""
    if body.get("thinking") and body.get("temperature", 1) != 1:
        return "`temperature` may only be set to 1 when thinking is enabled."
    return None


def temperature_or_top_p(body):
    """https://github.com/skydiscover-ai/skydiscover/issues/15"""
    if "temperature" in body and "top_p" in body:
        return "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
    return None


def room_to_think(body):
    """https://github.com/themaximalist/llm.js/issues/30"""
    budget = body.get("thinking", {}).get("budget_tokens")
    if budget and budget < 1024:
        return "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024"
    if budget and body["max_tokens"] <= budget:
        return "`max_tokens` must be greater than `thinking.budget_tokens`."
    return None


def known_generation_settings(body):
    """Gemini. https://github.com/Laisky/one-api/issues/272"""
    known = ("temperature", "topp", "topk", "seed", "maxoutputtokens", "thinkingconfig", "stopsequences")
    for name in body.get("generationConfig", {}):
        if name.replace("_", "").lower() not in known:
            return f"Invalid JSON payload received. Unknown name \"{name}\" at 'generation_config': Cannot find field."
    return None


def within_the_window(body):
    """vLLM. https://github.com/vllm-project/vllm/issues/20409"""
    prompt, limit = prompt_tokens(body), reply_limit(body) or 0
    if prompt + limit > VLLM_WINDOW:
        return (
            f"This model's maximum context length is {VLLM_WINDOW} tokens. However, you requested {prompt + limit} "
            f"tokens ({prompt} in the messages, {limit} in the completion)."
        )
    return None


def ollama_window(body):
    return min(body.get("options", {}).get("num_ctx", OLLAMA_WINDOW), OLLAMA_LONGEST_WINDOW)


def no_overflow_if_told(body):
    """Otherwise Ollama cuts the prompt, and answers. https://github.com/ollama/ollama/pull/17944"""
    if body.get("truncate") is False and prompt_tokens(body) > ollama_window(body):
        return "the input length exceeds the context length"
    return None


def no_thinking(body):
    """Most of Ollama's models. https://github.com/ollama/ollama/issues/11439"""
    return f'"{body["model"]}" does not support thinking' if body.get("think") else None


_REASONING = (only_the_default_temperature, no_top_p, no_max_tokens)
RULES = {
    "openai/gpt-5.4-mini": _REASONING,
    "team-model": (no_reasoning_effort, replies_of_16k_at_most),
    "azure/prod": _REASONING,
    "anthropic/claude-haiku-4-5": (no_temperature_with_thinking, temperature_or_top_p, room_to_think),
    "gemini/gemini-3.5-flash": (known_generation_settings,),
    "hosted_vllm/qwen": (within_the_window,),
    "ollama/llama": (no_overflow_if_told, no_thinking),
    "ollama_chat/llama": (no_overflow_if_told, no_thinking),
}
"""For each model, by the name that a user would give with `--api-base`, the rules of its server."""
