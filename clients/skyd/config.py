"""A search's `config.yaml`, in the shape that SkyDiscover and OpenEvolve use."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import Meta

from skyd import _files
from skyd._warning import warn
from skyd_protocol.errors import NotFound
from skyd_protocol.specs import Amount, Count, Finite, Margin, Parallel, Seed

if TYPE_CHECKING:
    from skyd_protocol.yaml_files import Document

_Retries = Annotated[int, Meta(ge=0, le=100)]
VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass
class LLMModelConfig:
    """What is None here comes from the `llm` section. A model of weight 0 is never asked.

    At an `api_base` the name is sent as it is, in the protocol of the `provider`, which is OpenAI's unless it is set.
    """

    name: str
    weight: Margin = 1
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    temperature: Finite | None = None
    top_p: Finite | None = None
    max_tokens: Count | None = None
    timeout: Amount | None = None
    retries: _Retries | None = None
    reasoning_effort: str | None = None
    price: str | None = None
    provider: str | None = None
    parameters: dict[str, Any] | None = None


@dataclass
class LLMConfig:
    models: list[LLMModelConfig] = field(default_factory=list)
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    temperature: Finite | None = None
    top_p: Finite | None = None
    max_tokens: Count | None = None
    timeout: Amount = 600
    retries: _Retries = 3
    reasoning_effort: str | None = None
    primary_model: str | None = None
    primary_model_weight: Margin = 1
    secondary_model: str | None = None
    secondary_model_weight: Margin = 1
    price: str | None = None
    provider: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass
class PromptConfig:
    system_message: str | None = None


@dataclass
class SearchConfig:
    """`database` holds the algorithm's constants."""

    type: str | None = None
    num_context_programs: Annotated[int, Meta(ge=0)] = 4
    database: dict[str, Any] = field(default_factory=dict)


@dataclass
class EvaluatorConfig:
    timeout: Amount = 360
    cascade_evaluation: bool = True
    cascade_thresholds: list[Finite] = field(default_factory=lambda: [0.3, 0.6])
    parallel_evaluations: Parallel | None = None


@dataclass
class AgenticConfig:
    enabled: bool = False
    codebase_root: str | None = None
    max_steps: Count = 5


@dataclass
class Config:
    """`diff_based_evolution` and `database` are where OpenEvolve's files keep what SkyDiscover's keep elsewhere."""

    max_iterations: Count = 100
    language: str | None = None
    file_suffix: str | None = None
    diff_based_generation: bool = True
    diff_based_evolution: bool = True
    max_solution_length: Count = 60_000
    max_parallel_iterations: Parallel | None = None
    random_seed: Seed | None = None
    llm: LLMConfig = field(default_factory=LLMConfig)
    prompt: PromptConfig = field(default_factory=PromptConfig)
    search: SearchConfig = field(default_factory=SearchConfig)
    database: dict[str, Any] = field(default_factory=dict)
    evaluator: EvaluatorConfig = field(default_factory=EvaluatorConfig)
    agentic: AgenticConfig = field(default_factory=AgenticConfig)

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str]) -> Self:
        """Keys that skyd does not use are named once, in a warning."""
        from skyd_protocol.yaml_files import Document  # slow to import, and most scripts have no config

        file = Path(path).expanduser()
        try:
            document = Document.parse(file.read_bytes(), str(file))
        except OSError as error:
            raise NotFound(f"Cannot read {file}: {error.strerror}. Check the path.") from error
        config = cls._of(document, str(file))
        if (message := config.prompt.system_message) and os.path.isfile(beside := file.parent / message.strip()):
            config.prompt.system_message = _files.text_of(beside)
        elif message and _files.looks_like_a_path(message.strip()):
            raise document.error("prompt.system_message", f"there is no file {beside}")
        return config

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        from skyd_protocol.yaml_files import Document

        return cls._of(Document(dict(data), "the config"), "the config")

    @classmethod
    def _of(cls, document: "Document", name: str) -> Self:
        def expanded(key: str, text: str) -> str:
            """A prompt may hold `${...}` as code. A key's variable may be unset, as a server may need no key."""
            unset = [each for each in VARIABLE.findall(text) if each not in os.environ]
            if unset and key != "prompt.system_message" and not (key.endswith("api_key") and VARIABLE.fullmatch(text)):
                raise document.error(key, f"the variable {unset[0]} is not set")
            return VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), text)

        found = document.convert(cls, expanded)
        if found.unknown:
            warn(f"skyd does not use these keys of {name}: {', '.join(dict.fromkeys(found.unknown))}.")
        return found.value
