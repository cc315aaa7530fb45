"""What a client specifies when it starts a search: the problem, the budget and the agent."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from skyd_protocol.base import Request

Count = Annotated[int, Meta(ge=1, le=2**53)]
Amount = Annotated[float, Meta(gt=0, le=1e15)]
Parallel = Annotated[int, Meta(ge=1, le=256)]
Seed = Annotated[int, Meta(ge=0, le=2**53)]


class Isolation(StrEnum):
    STRICT = "strict"
    STANDARD = "standard"
    OFF = "off"


class Budget(Request, frozen=True):
    """Limits on a search; the first one reached ends it. `patience` counts tries since the last gain."""

    evaluations: Count | None = None
    seconds: Amount | None = None
    tokens: Count | None = None
    cost_usd: Amount | None = None
    patience: Count | None = None


class ModelSpec(Request, frozen=True):
    """A model by its litellm name. With `api_base`, a bare name means an OpenAI-compatible server."""

    name: str
    api_base: str | None = None
    temperature: float = 0.7
    max_tokens: Count | None = None
    timeout: Amount = 600
    retries: Annotated[int, Meta(ge=0, le=100)] = 3


class FunctionSpec(Request, frozen=True, tag_field="kind", tag="function"):
    """A function to make faster, picked by `name` or by a `line` inside it.

    `text` is the file as the client holds it, saved or not. `path` and `python` are absolute.
    """

    path: str
    text: str
    python: str
    name: str | None = None
    line: Count | None = None
    calls: tuple[str, ...] = ()
    sandbox: Isolation = Isolation.STRICT


class SearchSpec(Request, frozen=True):
    """How to search. With no models, the offline agent writes the candidates."""

    budget: Budget = Budget()
    models: tuple[ModelSpec, ...] = ()
    search: str = "greedy"
    parallel: Parallel = 1
    seed: Seed = 0
