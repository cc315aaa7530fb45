"""Which models a search asks, and the keys that travel with it."""

import os
from collections.abc import Iterable
from dataclasses import fields

from skyd import _settings
from skyd.config import VARIABLE, LLMConfig, LLMModelConfig
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ModelSpec

_INHERITED = [each.name for each in fields(LLMModelConfig) if each.name not in ("name", "weight")]


def chosen(
    given: _settings.Settings, llm: LLMConfig, standing: _settings.Settings
) -> tuple[tuple[ModelSpec, ...], dict[str, str]]:
    """The models and their environment. What the call has `given` beats its config, and that the standing settings."""
    pairs = ((llm.primary_model, llm.primary_model_weight), (llm.secondary_model, llm.secondary_model_weight))
    listed = [*llm.models, *(LLMModelConfig(name, weight) for name, weight in pairs if name)]
    if given.model is not None or not listed:
        known = {each.name: each for each in listed if each.weight}
        names = (standing.model or "") if given.model is None else given.model
        listed = [known.get(name) or LLMModelConfig(name) for name in map(str.strip, names.split(",")) if name]
    elif not any(each.weight for each in listed):
        raise InvalidParams("Every model in the config has weight 0. Give one of them a weight.")
    if given.api_base and not listed:
        raise InvalidParams("--api-base needs a model to ask for there. Add --model NAME.")
    models, keys = [], secrets.among(os.environ)
    for each in filter(lambda each: each.weight, listed):
        values = {name: getattr(llm if getattr(each, name) is None else each, name) for name in _INHERITED}
        values["api_base"] = _settings.checked_url(given.api_base or values["api_base"] or standing.api_base)
        own_price = standing.price if given.model is None and not llm.models else None  # it is the standing model's
        values["price"] = _settings.checked_price(given.price or values["price"] or own_price)
        key = values.pop("api_key")
        models.append(ModelSpec(each.name, weight=each.weight, key_variable=key and _variable_for(key, keys), **values))
    named = {name: key for name, key in keys.items() if any(each.key_variable == name for each in models)}
    return tuple(models), environment(models) | named


def environment(models: Iterable[ModelSpec]) -> dict[str, str]:
    names = [each.key_variable for each in models]
    own = {name: os.environ[name] for name in names if name and name in os.environ}
    return _settings.provider_environment() | own if names else {}


def _variable_for(key: str, keys: dict[str, str]) -> str:
    """The journal keeps a key's name alone. Where a variable holds the key, `resume` can find it there again."""
    if unset := VARIABLE.fullmatch(key):
        return unset[1]
    if key not in keys.values():
        taken = sum(name.startswith("CONFIG_API_KEY") for name in keys)
        keys[f"CONFIG_API_KEY_{taken + 1}" if taken else "CONFIG_API_KEY"] = key
    return next(name for name, each in keys.items() if each == key)
