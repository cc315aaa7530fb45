"""Chooses the models that a search asks, their parameters, and the keys that are sent with the request."""

import dataclasses
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from skyd._requests.settings import Settings
from skyd.config import VARIABLE, LLMConfig, LLMModelConfig
from skyd_protocol import secrets
from skyd_protocol.errors import InvalidParams
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.specs import ModelSpec, Price

_INHERITED_FIELDS = [field.name for field in dataclasses.fields(LLMModelConfig) if field.name not in ("name", "weight")]
"""What a model takes from the config's `llm` section, unless it sets its own."""

_PARAMETER_FIELDS = ("max_tokens", "temperature", "top_p", "reasoning_effort", "timeout")
"""The parameters for which `ModelSpec` has a field. Any other goes into its `parameters`."""

_PARAMETER_ALIASES = {"max_completion_tokens": "max_tokens"}
_CONFIG_KEY_VARIABLE = "CONFIG_API_KEY"

_PROVIDER_VARIABLE = re.compile(
    r"(?!SKYD_).+_(API_KEY|API_TOKEN|API_BASE|API_VERSION|BASE_URL)|(AWS|AZURE|VERTEXAI|OPENAI)_.+|HF_TOKEN"
    r"|ANTHROPIC_AUTH_TOKEN|GOOGLE_APPLICATION_CREDENTIALS|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE",
    re.IGNORECASE,
)
_URL_WITHOUT_CREDENTIALS = re.compile(r"https?://[^/@?]+(/|$)(?!.*[?&][\w-]*(key|token|secret)=)", re.IGNORECASE)
_PRICE = re.compile(r" *(\d{0,9}\.?\d+) *, *(\d{0,9}\.?\d+) *")


def choose(given: Settings, llm: LLMConfig, settings: Settings) -> tuple[tuple[ModelSpec, ...], dict[str, str]]:
    """Return a new search's models, and the environment variables that they need.

    What the user has `given` for this search beats the config's `llm` section, which beats the other `settings`.
    """
    configured = _configured_models(llm)
    is_from_config = given.model is None and bool(configured)
    if is_from_config:
        entries = [entry for entry in configured if entry.weight]
        if not entries:
            raise InvalidParams("Every model in the config has weight 0. Give one of them a weight.")
    else:
        by_name = {entry.name: entry for entry in configured if entry.weight}
        names = settings.model if given.model is None else given.model
        entries = [by_name.get(name) or LLMModelConfig(name) for name in _split_names(names or "")]
    if not entries:
        _refuse_model_settings(given)

    keys = secrets.among(os.environ)
    models = []
    for entry in entries:
        entry = _inherit(entry, llm)
        model = _model_spec(entry, given, settings, has_config_models=bool(llm.models))
        if is_from_config and model.api_base and not model.provider:
            model = replace(model, provider="openai")
        if entry.api_key:
            model = replace(model, key_variable=_variable_for(entry.api_key, keys))
        models.append(_with_parameters(model, _parameters(model, entry, given, settings)))

    key_variables = {model.key_variable for model in models}
    used_keys = {name: key for name, key in keys.items() if name in key_variables}
    return tuple(models), environment(models) | used_keys


def with_settings(models: Sequence[ModelSpec], given: Settings) -> tuple[ModelSpec, ...]:
    """Apply the settings that are given on resuming to a search's models. An empty API base means the provider's."""
    if given.api_base == "":
        models = [replace(model, api_base=None, provider=None, key_variable=None) for model in models]
    if given.model is not None:
        by_name = {model.name: model for model in models}
        models = [by_name.get(name) or _new_model_like(models, name) for name in _split_names(given.model)]
    return tuple(
        replace(
            _with_parameters(model, _given_parameters(given)),
            api_base=_checked_url(given.api_base or model.api_base),
            price=parse_price(given.price) or model.price,
        )
        for model in models
    )


def environment(models: Iterable[ModelSpec]) -> dict[str, str]:
    """Return the keys and proxy settings that are sent with a search. One that has no model gets none."""
    key_variables = [model.key_variable for model in models]
    if not key_variables:
        return {}
    return {
        name: value for name, value in os.environ.items() if name in key_variables or _PROVIDER_VARIABLE.fullmatch(name)
    }


def _configured_models(llm: LLMConfig) -> list[LLMModelConfig]:
    entries = list(llm.models)
    if llm.primary_model:
        entries.append(LLMModelConfig(llm.primary_model, llm.primary_model_weight))
    if llm.secondary_model:
        entries.append(LLMModelConfig(llm.secondary_model, llm.secondary_model_weight))
    return entries


def _split_names(names: str) -> list[str]:
    return [name.strip() for name in names.split(",") if name.strip()]


def _refuse_model_settings(given: Settings) -> None:
    """Refuse any setting that means nothing without a model."""
    values = {"api-base": given.api_base, "reasoning-effort": given.reasoning_effort, "param": given.param}
    for name, value in values.items():
        if value:
            fix = advice("Add ", Setting("model", "NAME"), ".")
            raise InvalidParams(f"The {name} setting needs a model to ask.", fix)


def _inherit(entry: LLMModelConfig, llm: LLMConfig) -> LLMModelConfig:
    inherited = {name: getattr(llm, name) for name in _INHERITED_FIELDS if getattr(entry, name) is None}
    return dataclasses.replace(entry, **inherited)


def _model_spec(entry: LLMModelConfig, given: Settings, settings: Settings, has_config_models: bool) -> ModelSpec:
    """Describe one model, which has inherited from the `llm` section. Its key and its parameters are added later."""
    assert entry.timeout is not None
    assert entry.retries is not None
    # The price in a settings file is that of the model in the settings, so no other model may take it.
    is_settings_model = given.model is None and not has_config_models
    return ModelSpec(
        entry.name,
        weight=entry.weight,
        api_base=_checked_url(given.api_base or entry.api_base or settings.api_base),
        provider=entry.provider,
        price=parse_price(given.price or entry.price or (settings.price if is_settings_model else None)),
        reasoning_effort=given.reasoning_effort or entry.reasoning_effort or settings.reasoning_effort,
        temperature=entry.temperature,
        top_p=entry.top_p,
        max_tokens=entry.max_tokens,
        timeout=entry.timeout,
        retries=entry.retries,
        window=settings.context_window,
    )


def _parameters(model: ModelSpec, entry: LLMModelConfig, given: Settings, settings: Settings) -> dict[str, Any]:
    """Merge a model's parameters from all their sources, the weakest first."""
    in_fields = {name: getattr(model, name) for name in _PARAMETER_FIELDS if getattr(model, name) is not None}
    return (settings.param or {}) | in_fields | (entry.parameters or {}) | _given_parameters(given)


def _given_parameters(given: Settings) -> dict[str, Any]:
    parameters = dict(given.param or {})
    if given.reasoning_effort:
        parameters["reasoning_effort"] = given.reasoning_effort
    return parameters


def _with_parameters(model: ModelSpec, parameters: Mapping[str, Any]) -> ModelSpec:
    """Set the parameters on a model, and check their values. A value of None unsets a parameter."""
    fields = {}
    others = dict(model.parameters)
    for name, value in parameters.items():
        field_name = _PARAMETER_ALIASES.get(name, name)
        if field_name in _PARAMETER_FIELDS:
            fields[field_name] = value
        else:
            others[name] = value
    changed = replace(model, **fields, parameters={name: value for name, value in others.items() if value is not None})
    try:
        return msgspec.convert(msgspec.to_builtins(changed), ModelSpec)  # only decoding checks the fields' types
    except (msgspec.ValidationError, TypeError) as error:
        raise InvalidParams(f"A parameter of {model.name} will not do: {error}.") from error


def _new_model_like(models: Sequence[ModelSpec], name: str) -> ModelSpec:
    """Return a model with the first model's settings. It gets that model's key only if both use the same server."""
    if not models:
        return ModelSpec(name)
    model = replace(models[0], name=name, weight=1, price=None)
    return model if model.api_base else replace(model, provider=None, key_variable=None)


def _variable_for(key: str, keys: dict[str, str]) -> str:
    """Return the name of the variable in `keys` that holds a config's key, adding one if there is none.

    The journal stores only this name. If it is a real environment variable, `resume` can find the key there again.
    """
    if unset_variable := VARIABLE.fullmatch(key):  # the config leaves `${NAME}` as it is when NAME is not set
        return unset_variable[1]
    for name, value in keys.items():
        if value == key:
            return name
    taken = sum(name.startswith(_CONFIG_KEY_VARIABLE) for name in keys)
    name = f"{_CONFIG_KEY_VARIABLE}_{taken + 1}" if taken else _CONFIG_KEY_VARIABLE
    keys[name] = key
    return name


def _checked_url(api_base: str | None) -> str | None:
    """Refuse an API base that holds credentials, because the journal stores it."""
    if api_base and not _URL_WITHOUT_CREDENTIALS.match(api_base):
        raise InvalidParams("The API base must be a URL without a password or key, such as http://127.0.0.1:8080/v1.")
    return api_base or None


def parse_price(text: str | None) -> Price | None:
    if text is None:
        return None
    match = _PRICE.fullmatch(text)
    if not match:
        raise InvalidParams(
            f"{text!r} will not do for a price. Give dollars for a million tokens in and out, as 0.25,2."
        )
    return Price(float(match[1]), float(match[2]))
