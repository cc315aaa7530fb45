"""Where a model's name leads, and on what terms. Only the gateway imports this."""

import functools
import os
import re
from dataclasses import dataclass

import litellm
import openai

from skyd_daemon.agents.calls import CheckModel, Terms
from skyd_protocol.errors import InvalidParams
from skyd_protocol.specs import ModelSpec, Price

_unlisted: set[str] = set()


@dataclass(frozen=True)
class Route:
    model: str
    provider: str
    spec: ModelSpec

    @property
    def endpoint(self) -> str:
        return self.spec.api_base or self.provider

    @property
    def key_variable(self) -> str:
        return self.spec.key_variable or f"{self.provider.removesuffix('_chat').upper()}_API_KEY"

    @functools.cached_property
    def listing(self) -> dict[str, float]:
        """What litellm's list says of the model, which may be nothing."""
        names = (each for each in (self.model, self.model.partition("/")[2]) if each not in _unlisted)
        return next((litellm.model_cost[each] for each in names if each in litellm.model_cost), {})

    @property
    def price(self) -> Price | None:
        prompt, reply = (self.listing.get(f"{each}_cost_per_token") for each in ("input", "output"))
        return self.spec.price or (None if prompt is None or reply is None else Price(1e6 * prompt, 1e6 * reply))


@functools.lru_cache(256)
def route_of(spec: ModelSpec) -> Route:
    """A model that litellm does not know gets an entry in its list, whose price is never read here.

    It would otherwise search for one on every call, and ask Ollama's usual port, whatever the endpoint.
    """
    route = _route(spec)
    if not route.listing and route.model not in _unlisted and _is_unknown(route):
        _unlisted.add(route.model)
        nominal = dict.fromkeys(("input_cost_per_token", "output_cost_per_token"), 1e-9)
        litellm.model_cost[route.model] = {"litellm_provider": route.provider, "mode": "chat", **nominal}
        litellm.utils._invalidate_model_cost_lowercase_map()
    return route


def _is_unknown(route: Route) -> bool:
    """litellm can tell from the name of a new model of OpenAI's what it takes, and an entry would hide that."""
    is_own_server = route.provider == "openai" and not re.match(r"(.*/)?(gpt|o\d|claude|gemini)", route.spec.name, re.I)
    return is_own_server or route.provider.startswith("ollama")


def _route(spec: ModelSpec) -> Route:
    prefix, slash, _ = spec.name.partition("/")
    if slash and prefix in litellm.provider_list:
        return Route(spec.name, prefix, spec)
    if spec.api_base:
        return Route(f"openai/{spec.name}", "openai", spec)
    try:
        provider = litellm.get_llm_provider(spec.name)[1]
    except openai.APIError:
        raise InvalidParams(
            f"No provider is known for the model {spec.name!r}. "
            "Write it as PROVIDER/NAME, or give its server with --api-base."
        ) from None
    return Route(spec.name, provider, spec)


def check_model(call: CheckModel) -> Terms:
    route = route_of(call.model)
    keys = (route.key_variable,) if os.environ.get(route.key_variable) else ()
    is_optional = keys or call.model.api_base or route.provider.startswith("ollama")
    lacking = [] if is_optional else litellm.validate_environment(route.model)["missing_keys"]
    longest = route.listing.get("max_output_tokens")
    return Terms(route.endpoint, keys, tuple(lacking), route.price, int(longest) if longest else None)
