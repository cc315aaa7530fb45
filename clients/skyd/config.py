"""The configuration of a search for a program, in the shape of SkyDiscover's and OpenEvolve's `config.yaml`."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from msgspec import Meta

from skyd import _files
from skyd._requests import defaults
from skyd._warning import warn
from skyd_protocol.errors import NotFound
from skyd_protocol.specs import Amount, Count, Finite, Margin, Parallel, Seed

if TYPE_CHECKING:
    from skyd_protocol.yaml_files import Document

_Retries = Annotated[int, Meta(ge=0, le=100)]
_Number = Annotated[int, Meta(ge=0)]
_SYSTEM_MESSAGE = "prompt.system_message"

VARIABLE = re.compile(r"\$\{(\w+)\}")
"""How a config refers to an environment variable."""


@dataclass
class LLMModelConfig:
    """One model of a search. A field that is None takes its value from `LLMConfig`.

    Attributes:
        name: The model's litellm name. To an `api_base`, the name is sent as it is.
        weight: How often it is asked, relative to the other models. A model of weight 0 is never asked.
        timeout: The seconds that one request may take.
        price: "IN,OUT", in dollars for a million tokens, to use in place of litellm's list.
        provider: Whose protocol the server at `api_base` speaks. The default is OpenAI's.
        parameters: Any further parameters for each request.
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
    """The `llm` section: the models, and the defaults for their fields, which `LLMModelConfig` describes.

    `primary_model` and `secondary_model` are OpenEvolve's way to add one or two models to `models`.
    """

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
    """The `prompt` section.

    Attributes:
        system_message: Text that goes before every prompt.
        template_dir: A folder whose `system_message.txt`, `diff_user.txt` and `full_rewrite_user.txt` replace skyd's.
        num_top_programs: With `num_diverse_programs`, OpenEvolve's count of the other programs that a prompt shows.
        include_artifacts: Whether a prompt shows what the evaluator has reported besides its metrics.
        max_artifact_bytes: How much it shows of each.
    """

    system_message: str | None = None
    template_dir: str | None = None
    num_top_programs: _Number | None = None
    num_diverse_programs: _Number | None = None
    include_artifacts: bool = True
    max_artifact_bytes: _Number | None = None


@dataclass
class SearchConfig:
    """The `search` section.

    Attributes:
        type: The name of the algorithm.
        num_context_programs: How many other programs a prompt shows beside the parent.
        database: The algorithm's constants.
    """

    type: str | None = None
    num_context_programs: _Number = 4
    database: dict[str, Any] = field(default_factory=dict)


@dataclass
class EvaluatorConfig:
    """The `evaluator` section.

    Attributes:
        timeout: The seconds that one evaluation may take.
        cascade_evaluation: Whether to run the evaluator's stages, if it has any, in place of `evaluate`.
        cascade_thresholds: The score that a program needs in each stage to go on to the next.
        parallel_evaluations: The most evaluations that may run at once.
    """

    timeout: Amount = 360
    cascade_evaluation: bool = True
    cascade_thresholds: list[Finite] = field(default_factory=lambda: [0.3, 0.6])
    parallel_evaluations: Parallel | None = None


@dataclass
class AgenticConfig:
    """The `agentic` section, which lets a model read and search your files before it answers.

    Attributes:
        codebase_root: The folder that it may read. The default is the project's root.
        max_steps: How many replies it may spend on reading.
    """

    enabled: bool = False
    codebase_root: str | None = None
    max_steps: Count = 5


@dataclass
class Config:
    """A whole configuration. Build one directly, or read one with `from_yaml` or `from_dict`.

    Attributes:
        max_iterations: How many iterations to run, unless the search is given another limit.
        language: The programs' language. The default is Python, or what the seed's suffix implies.
        file_suffix: The suffix of a program's file, if the seed has none.
        diff_based_generation: Whether a model is asked for edits rather than whole programs.
        diff_based_evolution: OpenEvolve's name for the same. Either one turns edits off.
        max_solution_length: The longest program to evaluate, in characters.
        max_parallel_iterations: How many attempts may be in flight at once.
        random_seed: The seed of the search's choices.
        database: OpenEvolve's place for the algorithm's constants. `search.database` beats it.
        max_code_length: OpenEvolve's name for `max_solution_length`.
        early_stopping_patience: After how many scored programs without a gain the search ends.
        convergence_threshold: The least gain that counts for that.
        early_stopping_metric: The metric that must gain.
    """

    max_iterations: Count = defaults.ITERATIONS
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
    max_code_length: Count | None = None
    early_stopping_patience: int | None = None
    convergence_threshold: Margin = 0.001
    early_stopping_metric: str = "combined_score"

    @property
    def is_for_openevolve(self) -> bool:
        """Whether it has a key that only OpenEvolve's configs have."""
        prompt = self.prompt
        counts = (prompt.num_top_programs, prompt.num_diverse_programs, self.max_code_length)
        return bool(self.database or self.llm.primary_model) or any(count is not None for count in counts)

    @classmethod
    def from_yaml(cls, path: str | os.PathLike[str]) -> Self:
        """Read a `config.yaml`.

        `${NAME}` stands for an environment variable, and `prompt.system_message` may name a file beside the config.
        One warning lists the keys that skyd does not use.
        """
        from skyd_protocol.yaml_files import Document  # slow to import, and most scripts have no config

        file = Path(path).expanduser()
        try:
            document = Document.parse(file.read_bytes(), str(file))
        except OSError as error:
            raise NotFound(f"Cannot read {file}: {error.strerror}. Check the path.") from error
        config = cls._from_document(document, str(file))
        if config.prompt.template_dir:
            config.prompt.template_dir = _template_folder(config.prompt.template_dir, file)
        if config.prompt.system_message:
            file_name = config.prompt.system_message.strip()
            prompt_file = file.parent / file_name
            if os.path.isfile(prompt_file):
                config.prompt.system_message = _files.read_text(prompt_file)
            elif _files.looks_like_a_path(file_name):
                raise document.error(_SYSTEM_MESSAGE, f"there is no file {prompt_file}")
        return config

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Make a config from nested dicts that have the keys of a `config.yaml`."""
        from skyd_protocol.yaml_files import Document

        return cls._from_document(Document(dict(data), "the config"), "the config")

    @classmethod
    def _from_document(cls, document: "Document", name: str) -> Self:
        def expand_variables(key: str, text: str) -> str:
            # A prompt may hold `${...}` as code. An API key's variable may be unset, as a server may need no key.
            may_be_unset = key == _SYSTEM_MESSAGE or (key.endswith("api_key") and VARIABLE.fullmatch(text))
            unset = [variable for variable in VARIABLE.findall(text) if variable not in os.environ]
            if unset and not may_be_unset:
                raise document.error(key, f"the variable {unset[0]} is not set")
            return VARIABLE.sub(lambda match: os.environ.get(match[1], match[0]), text)

        converted = document.convert(cls, expand_variables)
        if converted.unknown:
            warn(f"skyd does not use these keys of {name}: {', '.join(dict.fromkeys(converted.unknown))}.")
        return converted.value


def _template_folder(name: str, config_file: Path) -> str | None:
    """A config's folder is tried first, and then the working folder."""
    for folder in (config_file.parent / name, Path(name).expanduser()):
        if folder.is_dir():
            return str(folder.absolute())
    warn(f"There is no folder {config_file.parent / name} of templates, so skyd's own prompts are used.")
    return None
