"""Which models a search asks, and the keys that travel with it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import msgspec
from msgspec.structs import replace

from skyd._requests import settings
from skyd.config import VARIABLE, LLMConfig, LLMModelConfig
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ModelSpec

_INHERITED = [each.name for each in fields(LLMModelConfig) if each.name not in ("name", "weight")]
# The parameters that have a field of their own, by each name that users know.
_FIELDS = {"max_completion_tokens": "max_tokens"} | {
    name: name for name in ("max_tokens", "temperature", "top_p", "reasoning_effort", "timeout")
}


def chosen(
    given: settings.Settings, llm: LLMConfig, standing: settings.Settings
) -> tuple[tuple[ModelSpec, ...], dict[str, str]]:
    """The models and their environment. What the call has `given` beats its config, and that the standing settings."""
    pairs = ((llm.primary_model, llm.primary_model_weight), (llm.secondary_model, llm.secondary_model_weight))
    listed = [*llm.models, *(LLMModelConfig(name, weight) for name, weight in pairs if name)]
    is_from_config = given.model is None and bool(listed)
    if not is_from_config:
        known = {each.name: each for each in listed if each.weight}
        names = (standing.model or "") if given.model is None else given.model
        listed = [known.get(name) or LLMModelConfig(name) for name in map(str.strip, names.split(",")) if name]
    elif not any(each.weight for each in listed):
        raise InvalidParams("Every model in the config has weight 0. Give one of them a weight.")
    for flag in ("api_base", "reasoning_effort", "param"):
        if getattr(given, flag) and not listed:
            raise InvalidParams(f"--{flag.replace('_', '-')} needs a model to ask. Add --model NAME.")
    models, keys = [], secrets.among(os.environ)
    for each in filter(lambda each: each.weight, listed):
        values = {name: getattr(llm if getattr(each, name) is None else each, name) for name in _INHERITED}
        values["api_base"] = settings.checked_url(given.api_base or values["api_base"] or standing.api_base)
        if is_from_config and values["api_base"]:
            values["provider"] = values["provider"] or "openai"
        own_price = standing.price if given.model is None and not llm.models else None  # it is the standing model's
        values["price"] = settings.checked_price(given.price or values["price"] or own_price)
        values["reasoning_effort"] = given.reasoning_effort or values["reasoning_effort"] or standing.reasoning_effort
        configured = {name: values[name] for name in _FIELDS if values.get(name) is not None} | values.pop("parameters")
        key = values.pop("api_key")
        model = ModelSpec(each.name, weight=each.weight, key_variable=key and _variable_for(key, keys), **values)
        given_effort = {"reasoning_effort": given.reasoning_effort} if given.reasoning_effort else {}
        models.append(with_parameters(model, (standing.param or {}) | configured | (given.param or {}) | given_effort))
    named = {name: key for name, key in keys.items() if any(each.key_variable == name for each in models)}
    return tuple(models), environment(models) | named


def with_parameters(model: ModelSpec, parameters: Mapping[str, Any]) -> ModelSpec:
    """A value of None unsets one."""
    own = {_FIELDS[name]: value for name, value in parameters.items() if name in _FIELDS}
    others = model.parameters | {name: value for name, value in parameters.items() if name not in _FIELDS}
    changed = replace(model, **own, parameters={name: value for name, value in others.items() if value is not None})
    try:
        return msgspec.convert(msgspec.to_builtins(changed), ModelSpec)
    except (msgspec.ValidationError, TypeError) as error:
        raise InvalidParams(f"A parameter of {model.name} will not do: {error}.") from error


def changed(models: Sequence[ModelSpec], given: settings.Settings) -> tuple[ModelSpec, ...]:
    """A search's models under the settings that are `given` on resuming. An empty API base means the provider's own."""
    if given.api_base == "":
        models = [replace(each, api_base=None, provider=None, key_variable=None) for each in models]
    if given.model is not None:
        known = {each.name: each for each in models}
        names = filter(None, map(str.strip, given.model.split(",")))
        models = [known.get(name) or _in_place_of(models, name) for name in names]
    parameters = (given.param or {}) | ({"reasoning_effort": given.reasoning_effort} if given.reasoning_effort else {})
    return tuple(
        replace(
            with_parameters(each, parameters),
            api_base=settings.checked_url(given.api_base or each.api_base),
            price=settings.checked_price(given.price) or each.price,
        )
        for each in models
    )


def _in_place_of(models: Sequence[ModelSpec], name: str) -> ModelSpec:
    """It has the first one's settings. That one's key goes with it only to the same server."""
    if not models:
        return ModelSpec(name)
    model = replace(models[0], name=name, weight=1, price=None)
    return model if model.api_base else replace(model, provider=None, key_variable=None)


def environment(models: Iterable[ModelSpec]) -> dict[str, str]:
    names = [each.key_variable for each in models]
    own = {name: os.environ[name] for name in names if name and name in os.environ}
    return settings.provider_environment() | own if names else {}


def _variable_for(key: str, keys: dict[str, str]) -> str:
    """The journal keeps a key's name alone. Where a variable holds the key, `resume` can find it there again."""
    if unset := VARIABLE.fullmatch(key):
        return unset[1]
    if key not in keys.values():
        taken = sum(name.startswith("CONFIG_API_KEY") for name in keys)
        keys[f"CONFIG_API_KEY_{taken + 1}" if taken else "CONFIG_API_KEY"] = key
    return next(name for name, each in keys.items() if each == key)
