"""Resolves a model's name to its provider, key, price and limits, without contacting anyone."""

import datetime
import functools
import os
import re
from dataclasses import dataclass
from typing import Any

import litellm
import openai
from litellm.types.utils import all_litellm_params

from skyd_daemon.agents.gateway_api import THINKING_PARAMETERS, CheckModel, ModelTerms
from skyd_protocol.errors import InvalidParams
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.specs import ModelSpec, Price

# These would change where a call goes, what it costs or what skyd reads, or would put a key in the journal.
_FORBIDDEN_PARAMETERS = {
    *all_litellm_params,
    *("model", "messages", "stream", "n", "best_of", "tools", "tool_choice", "timeout", "max_retries", "base_url"),
    *("extra_body", "extra_headers", "candidate_count", "candidateCount"),
}
_CREDENTIAL_PARAMETER = re.compile(r"(aws|azure|vertex)_.*")
_REPLY_LIMIT_PARAMETER = re.compile(r"max_?(completion|output|new)?_?tokens|(num|n)_predict", re.IGNORECASE)

_KNOWN_MODEL_FAMILY = re.compile(r"(.*/)?(gpt|o\d|claude|gemini)", re.IGNORECASE)
_TIERS_AT_LIST_PRICE = (None, "auto", "default", "standard", "standard_only", "flex")
_PLACEHOLDER_COST_PER_TOKEN = 1e-9

_placeholder_models: set[str] = set()
"""The models that are in litellm's list only because `_add_placeholder_listing` put them there."""


@dataclass(frozen=True)
class Route:
    """Where the calls to one model go."""

    model: str
    """The name that litellm is given."""
    provider: str
    spec: ModelSpec

    @property
    def endpoint(self) -> str:
        """What to call the server in a message."""
        return self.spec.api_base or self.provider

    @property
    def is_ollama(self) -> bool:
        return self.provider.startswith("ollama")

    @property
    def key_variable(self) -> str:
        """The environment variable that should hold the key."""
        if self.spec.key_variable:
            return self.spec.key_variable
        usual = f"{self.provider.removesuffix('_chat').upper()}_API_KEY"
        if self.provider == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN") and not os.environ.get(usual):
            return "ANTHROPIC_AUTH_TOKEN"
        return usual

    @functools.cached_property
    def listing(self) -> dict[str, Any]:
        """The model's entry in litellm's list of prices and limits, which is empty if it has none."""
        without_provider = self.model.partition("/")[2]
        for name in (self.model, without_provider):
            if name in litellm.model_cost and name not in _placeholder_models:
                entry: dict[str, Any] = litellm.model_cost[name]
                return entry
        return {}

    @property
    def price(self) -> Price | None:
        """The user's price, or else the listed one.

        A faster tier of service costs more, so where the list lacks the price of that tier, the price is unknown.
        """
        if self.spec.price:
            return self.spec.price
        tier = self.spec.parameters.get("speed") or self.spec.parameters.get("service_tier")
        suffix = "" if tier in _TIERS_AT_LIST_PRICE else f"_{tier}"
        prompt_token = self.listing.get(f"input_cost_per_token{suffix}")
        reply_token = self.listing.get(f"output_cost_per_token{suffix}")
        if prompt_token is None or reply_token is None:
            return None
        return Price(1e6 * prompt_token, 1e6 * reply_token)


def route_of(spec: ModelSpec) -> Route:
    """Return the route to a model. Raises `InvalidParams` if its provider is unknown."""
    model, provider = _model_and_provider(spec.name, spec.provider, bool(spec.api_base))
    route = Route(model, provider, spec)
    if _needs_placeholder_listing(route):
        _add_placeholder_listing(route)
    return route


@functools.lru_cache(256)
def _model_and_provider(name: str, provider: str | None, has_api_base: bool) -> tuple[str, str]:
    if provider and provider not in litellm.provider_list:
        raise InvalidParams(f"litellm knows no provider {provider!r}. Give one such as openai, anthropic or ollama.")
    if provider:
        return f"{provider}/{name}", provider
    prefix, slash, _ = name.partition("/")
    if slash and prefix in litellm.provider_list:
        return name, prefix
    if has_api_base:
        return f"openai/{name}", "openai"
    try:
        return name, litellm.get_llm_provider(name)[1]
    except openai.APIError:
        fix = advice(
            "Write it as PROVIDER/NAME, or give its server with ", Setting("api-base"), ".", refers_to_cause=True
        )
        raise InvalidParams(f"No provider is known for the model {name!r}.", fix) from None


def _needs_placeholder_listing(route: Route) -> bool:
    if route.listing or route.model in _placeholder_models:
        return False
    if route.is_ollama:
        return True
    # For a new model of a known family, litellm can tell from the name what it takes. An entry would hide that.
    return route.provider == "openai" and not _KNOWN_MODEL_FAMILY.match(route.spec.name)


def _add_placeholder_listing(route: Route) -> None:
    """Give a model that litellm does not know an entry in its list. skyd never reads the price in it.

    Otherwise litellm searches for an entry on every call, and asks Ollama's usual port, whatever the endpoint is.
    """
    _placeholder_models.add(route.model)
    litellm.model_cost[route.model] = {
        "litellm_provider": route.provider,
        "mode": "chat",
        "input_cost_per_token": _PLACEHOLDER_COST_PER_TOKEN,
        "output_cost_per_token": _PLACEHOLDER_COST_PER_TOKEN,
    }
    litellm.utils._invalidate_model_cost_lowercase_map()


def check_model(request: CheckModel) -> ModelTerms:
    """Check a model's parameters, and return what is known of it before any call."""
    for name, value in request.model.parameters.items():
        _check_parameter(name, value)
    route = route_of(request.model)
    has_key = bool(os.environ.get(route.key_variable))
    if has_key or request.model.api_base or route.is_ollama:
        missing_keys = []
    else:
        missing_keys = litellm.validate_environment(route.model)["missing_keys"]
    return ModelTerms(
        route.endpoint,
        keys=(route.key_variable,) if has_key else (),
        lacking=tuple(missing_keys),
        price=route.price,
        longest_reply=_longest_reply(route),
        thinking_tokens=_thinking_tokens(route),
        retired=_past_retirement_date(route),
        is_ollama=route.is_ollama,
        window=_window(route),
    )


def _window(route: Route) -> int | None:
    """What the list says of an Ollama model may be far more than the user's machine can hold."""
    listed = None if route.is_ollama else route.listing.get("max_input_tokens")
    return route.spec.window or listed


def _check_parameter(name: str, value: object) -> None:
    if _REPLY_LIMIT_PARAMETER.fullmatch(name):
        raise InvalidParams(f"The parameter {name} would get past a cap. Give it as the model's max_tokens.")
    if name == "thinking" and not isinstance(value, dict):
        fix = advice("Give one, or use ", Setting("reasoning-effort"), ".", refers_to_cause=True)
        raise InvalidParams("The parameter thinking takes a JSON object.", fix)
    if name in _FORBIDDEN_PARAMETERS or _CREDENTIAL_PARAMETER.fullmatch(name):
        raise InvalidParams(f"{name} is not a parameter that skyd passes on. Give those of the request's own body.")


def _longest_reply(route: Route) -> int | None:
    reply = route.listing.get("max_output_tokens")
    window = route.listing.get("max_input_tokens")
    if not reply:
        return None
    if window and reply >= window:
        # For some models the list gives the whole context window, which the reply has to share with the prompt.
        return int(reply // 2)
    return int(reply)


def _thinking_tokens(route: Route) -> int | None:
    """Return the thinking budget into which litellm translates the user's settings, if it translates them into one."""
    settings = {name: value for name, value in route.spec.settings.items() if name in THINKING_PARAMETERS}
    if not settings:
        return None
    try:
        name = route.model.removeprefix(f"{route.provider}/")
        sent = litellm.get_optional_params(name, custom_llm_provider=route.provider, **settings)
    except (openai.APIError, ValueError):  # the first call will say why
        return None
    budget = sent.get("thinking", {}).get("budget_tokens") or sent.get("thinkingConfig", {}).get("thinkingBudget")
    return int(budget) if budget and budget > 0 else None


def _past_retirement_date(route: Route) -> str | None:
    date = str(route.listing.get("deprecation_date", ""))
    return date if date and date <= datetime.date.today().isoformat() else None
