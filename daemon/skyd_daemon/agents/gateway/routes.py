"""Where a model's name leads, and on what terms. Only the gateway imports this."""

import datetime
import functools
import os
import re
from dataclasses import dataclass
from typing import Any

import litellm
import openai
from litellm.types.utils import all_litellm_params

from skyd_daemon.agents.gateway_api import CheckModel, ModelTerms
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ModelSpec, Price

# These would change where a call goes, what it costs or what skyd reads, or would put a key in the journal.
_NOT_PARAMETERS = {
    *all_litellm_params,
    *("model", "messages", "stream", "n", "best_of", "tools", "tool_choice", "timeout", "max_retries", "base_url"),
    *("extra_body", "extra_headers", "candidate_count", "candidateCount"),
}
_OTHER_REPLY_LIMITS = re.compile(r"max_?(completion|output|new)?_?tokens|(num|n)_predict", re.IGNORECASE)
_CREDENTIALS = re.compile(r"(aws|azure|vertex)_.*")

_USUAL_TIERS = (None, "auto", "default", "standard", "standard_only", "flex")

_unlisted: set[str] = set()


@dataclass(frozen=True)
class Route:
    """`model` is the name that litellm is given."""

    model: str
    provider: str
    spec: ModelSpec

    @property
    def endpoint(self) -> str:
        return self.spec.api_base or self.provider

    @property
    def is_ollama(self) -> bool:
        return self.provider.startswith("ollama")

    @property
    def key_variable(self) -> str:
        usual = f"{self.provider.removesuffix('_chat').upper()}_API_KEY"
        if self.provider == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN") and not os.environ.get(usual):
            usual = "ANTHROPIC_AUTH_TOKEN"
        return self.spec.key_variable or usual

    @functools.cached_property
    def listing(self) -> dict[str, Any]:
        """What litellm's list says of the model, which may be nothing."""
        names = (each for each in (self.model, self.model.partition("/")[2]) if each not in _unlisted)
        return next((litellm.model_cost[each] for each in names if each in litellm.model_cost), {})

    @property
    def price(self) -> Price | None:
        """A faster tier of service costs more, and where the list lacks that price, it is unknown."""
        tier = self.spec.parameters.get("speed") or self.spec.parameters.get("service_tier")
        suffix = "" if tier in _USUAL_TIERS else f"_{tier}"
        prompt, reply = (self.listing.get(f"{each}_cost_per_token{suffix}") for each in ("input", "output"))
        return self.spec.price or (None if prompt is None or reply is None else Price(1e6 * prompt, 1e6 * reply))


def route_of(spec: ModelSpec) -> Route:
    """A model that litellm does not know gets an entry in its list, whose price is never read here.

    It would otherwise search for one on every call, and ask Ollama's usual port, whatever the endpoint.
    """
    route = Route(*_model_and_provider(spec.name, spec.provider, bool(spec.api_base)), spec)
    if not route.listing and route.model not in _unlisted and _is_unknown(route):
        _unlisted.add(route.model)
        nominal = dict.fromkeys(("input_cost_per_token", "output_cost_per_token"), 1e-9)
        litellm.model_cost[route.model] = {"litellm_provider": route.provider, "mode": "chat", **nominal}
        litellm.utils._invalidate_model_cost_lowercase_map()
    return route


def _is_unknown(route: Route) -> bool:
    """litellm can tell from the name of a new model of OpenAI's what it takes, and an entry would hide that."""
    is_own_server = route.provider == "openai" and not re.match(r"(.*/)?(gpt|o\d|claude|gemini)", route.spec.name, re.I)
    return is_own_server or route.is_ollama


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
        raise InvalidParams(
            f"No provider is known for the model {name!r}. "
            "Write it as PROVIDER/NAME, or give its server with --api-base."
        ) from None


def check_model(call: CheckModel) -> ModelTerms:
    for name, value in call.model.parameters.items():
        _check_parameter(name, value)
    route = route_of(call.model)
    keys = (route.key_variable,) if os.environ.get(route.key_variable) else ()
    is_optional = keys or call.model.api_base or route.is_ollama
    lacking = [] if is_optional else litellm.validate_environment(route.model)["missing_keys"]
    deprecated = str(route.listing.get("deprecation_date", ""))
    return ModelTerms(
        route.endpoint,
        keys,
        tuple(lacking),
        route.price,
        longest_reply=_longest_reply(route),
        thinking_tokens=_thinking_tokens(route),
        retired=deprecated if deprecated and deprecated <= datetime.date.today().isoformat() else None,
        is_ollama=route.is_ollama,
    )


def _check_parameter(name: str, value: object) -> None:
    if _OTHER_REPLY_LIMITS.fullmatch(name):
        raise InvalidParams(f"The parameter {name} would get past a cap. Give it as the model's max_tokens.")
    if name == "thinking" and not isinstance(value, dict):
        raise InvalidParams("The parameter thinking takes a JSON object. Give one, or use --reasoning-effort.")
    if name in _NOT_PARAMETERS or _CREDENTIALS.fullmatch(name):
        raise InvalidParams(f"{name} is not a parameter that skyd passes on. Give those of the request's own body.")


def _longest_reply(route: Route) -> int | None:
    """For some models the list gives the whole context window, which the prompt has to share."""
    reply, window = route.listing.get("max_output_tokens"), route.listing.get("max_input_tokens")
    if not reply:
        return None
    return int(reply // 2 if window and reply >= window else reply)


def _thinking_tokens(route: Route) -> int | None:
    wanted = {name: each for name, each in route.spec.settings.items() if name in ("reasoning_effort", "thinking")}
    if not wanted:
        return None
    try:
        name = route.model.removeprefix(f"{route.provider}/")
        sent = litellm.get_optional_params(name, custom_llm_provider=route.provider, **wanted)
    except (openai.APIError, ValueError):  # the first call will say why
        return None
    budget = sent.get("thinking", {}).get("budget_tokens") or sent.get("thinkingConfig", {}).get("thinkingBudget")
    return int(budget) if budget and budget > 0 else None
