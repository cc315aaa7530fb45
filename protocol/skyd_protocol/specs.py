"""What a client specifies when it starts a search: the problem, the budget and the agent."""

import itertools
import posixpath
import re
from enum import StrEnum
from typing import Annotated, Any, Literal

from msgspec import Meta

from skyd_protocol.algorithms import OpenEvolve
from skyd_protocol.base import Request
from skyd_protocol.verdicts import FLOAT_TOLERANCE

Count = Annotated[int, Meta(ge=1, le=2**53)]
Amount = Annotated[float, Meta(gt=0, le=1e15)]
Parallel = Annotated[int, Meta(ge=1, le=256)]
Margin = Annotated[float, Meta(ge=0, le=1e15)]
# JSON has no NaN or infinity, so the journal could not read one back.
Finite = Annotated[float, Meta(ge=-1e308, le=1e308)]
Tolerance = Annotated[float, Meta(ge=0, lt=1)]
MOST_STEPS = 100
Steps = Annotated[int, Meta(ge=1, le=MOST_STEPS)]
Seed = Annotated[int, Meta(ge=0, le=2**53)]
Cluster = Annotated[str, Meta(pattern=r"^((tcp|tls)://)?([\w.-]+|\[[\w:.%]+\]):\d{1,5}$")]
"""The address of a Dask scheduler."""


_SHELL_WORD = re.compile(r"""(?:[^\s'"]|'[^']*'|"[^"]*")+""")

ANY_FUNCTION = "*"
"""In `assume_for`, stands for every function that has the parameters."""


class Isolation(StrEnum):
    STRICT = "strict"
    STANDARD = "standard"
    OFF = "off"


class KnownAgent(StrEnum):
    CLAUDE = "claude"
    CODEX = "codex"


class Budget(Request, frozen=True):
    """Limits on a search; the first one reached ends it.

    `patience` counts tries since the last gain. `iterations` also counts replies that gave nothing to evaluate.
    """

    evaluations: Count | None = None
    seconds: Amount | None = None
    tokens: Count | None = None
    cost_usd: Amount | None = None
    patience: Count | None = None
    iterations: Count | None = None


class Price(Request, frozen=True):
    """US dollars for a million tokens."""

    input: Margin
    output: Margin

    def of(self, prompt_tokens: float, reply_tokens: float) -> float:
        return (prompt_tokens * self.input + reply_tokens * self.output) / 1e6


class ModelSpec(Request, frozen=True):
    """A model by its litellm name. With `api_base`, a bare name means an OpenAI-compatible server.

    `key_variable` names the entry of the request's `environment` that holds its key, if not the provider's usual one.
    A `price` takes the place of the one in litellm's list. With a `provider`, the name is sent as it is, in that
    provider's protocol. A setting that is null is not sent, and `parameters` holds any others for the request.
    """

    name: str
    api_base: str | None = None
    weight: Amount = 1
    key_variable: str | None = None
    temperature: Finite | None = None
    top_p: Finite | None = None
    max_tokens: Count | None = None
    reasoning_effort: str | None = None
    timeout: Amount = 600
    retries: Annotated[int, Meta(ge=0, le=100)] = 3
    price: Price | None = None
    provider: str | None = None
    parameters: dict[str, Any] = {}
    window: Count | None = None
    """The tokens of its context window, in place of those in litellm's list."""

    @property
    def settings(self) -> dict[str, Any]:
        """The parameters that are set for each request, apart from `max_tokens`."""
        named = {"temperature": self.temperature, "top_p": self.top_p, "reasoning_effort": self.reasoning_effort}
        return {name: value for name, value in (named | self.parameters).items() if value is not None}


class Agentic(Request, frozen=True):
    """Lets a model read and search the files under the absolute `root`, in `max_steps` replies before its answer."""

    root: str
    max_steps: Steps = 5


class AgentCommand(Request, frozen=True):
    """A shell `line` that edits the program in its working folder. Its variables are the request's `environment`.

    With `known`, the line is only the name of that agent's program, and the daemon adds the flags and the settings.
    Such an agent reports its tokens, and `price` is what they cost.
    """

    line: Annotated[str, Meta(pattern=r"\S")]
    timeout: Amount = 1800
    allow_write: tuple[str, ...] = ()
    known: KnownAgent | None = None
    price: Price | None = None

    @property
    def name(self) -> str:
        """The name of the program that it runs, which follows any variables that the line sets."""
        for word in re.split(r"[\s;&|<>]+", self.line.strip()):
            if "=" not in word:
                return posixpath.basename(word).strip("'\"")
        return "sh"


class Tests(Request, frozen=True):
    """What exercises a function: pytest on absolute `paths`, or else a shell `command`. Either runs in `folder`."""

    paths: tuple[str, ...] = ()
    command: str | None = None
    folder: str | None = None


class Workload(Request, frozen=True):
    """A shell `command` that runs the project's code, in the absolute `folder`. One run may take `timeout` seconds."""

    command: Annotated[str, Meta(pattern=r"\A[^\x00]*[^\s\x00][^\x00]*\Z", max_length=10_000)]
    folder: str
    timeout: Amount = 300

    @property
    def words(self) -> list[str]:
        return [word.replace("'", "").replace('"', "") for word in _SHELL_WORD.findall(self.command)]

    @property
    def name(self) -> str:
        """What to call it: the script or the module that it runs, or else its program."""
        words = [word.rstrip(";&|)") for word in self.words]
        named = [word for word in words if word.partition("::")[0].endswith(".py")]
        named += [module for flag, module in itertools.pairwise(words) if flag == "-m"]
        named += [word for word in words if "=" not in word]
        return posixpath.basename(named[0]) if named else "sh"

    @property
    def as_tests(self) -> Tests:
        """It is a source of calls, as a command that runs tests is."""
        return Tests(command=self.command, folder=self.folder)


class VariableSource(StrEnum):
    """Where a client found the value of a function's variable."""

    FLAG = "flag"
    SHELL = "shell"
    EDITOR = "editor"
    PROJECT = "project"
    USER = "user"


class FunctionSpec(Request, frozen=True, tag_field="kind", tag="function"):
    """A function to make faster, picked by `name` or by a `line` inside it.

    `text` is the file as the client holds it, saved or not. `path` and `python` are absolute. Without `tests`, the
    daemon looks for some. `generator` is source that defines `example(rng, size)`, which calls the function once.

    `setup` is source that runs before the function's module is imported. `passed` names the request's `variables` that
    the function gets, and `sources` says where the client found each, so that a later client may look there again.
    `allow_connect` has the servers that its tests may reach, each as HOST:PORT or a socket's path.

    `assume` has Python conditions on its parameters that all callers meet. `assume_for` has further ones, by
    `FILE::NAME`, by `NAME`, or under `*` for any function that has the parameters. `also` has the `FILE::NAME` of each
    public definition that a rewrite may change too. Only there is a file's path absolute, and not from the root.

    With a `workload`, only the calls that it makes are timed, and its exit status and output must stay the same.
    """

    path: str
    text: str
    python: str
    name: str | None = None
    line: Count | None = None
    calls: tuple[str, ...] = ()
    sandbox: Isolation = Isolation.STRICT
    tests: tuple[Tests, ...] = ()
    tolerance: Tolerance = FLOAT_TOLERANCE
    generator: str | None = None
    setup: str | None = None
    passed: tuple[str, ...] = ()
    allow_connect: tuple[str, ...] = ()
    sources: dict[str, VariableSource] = {}
    assume: tuple[str, ...] = ()
    assume_for: dict[str, tuple[str, ...]] = {}
    also: tuple[str, ...] = ()
    workload: Workload | None = None


class ChangeSpec(Request, frozen=True):
    """The working tree of the project at `root`, against the git ref `base`. Paths are absolute.

    With `paths`, only the changes within those are judged, and both sides have the others. `tests` add to those that
    the daemon finds. The other fields are as in a `FunctionSpec`.
    """

    root: str
    base: str
    python: str
    paths: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    sandbox: Isolation = Isolation.STRICT
    tests: tuple[Tests, ...] = ()
    tolerance: Tolerance = FLOAT_TOLERANCE
    setup: str | None = None
    passed: tuple[str, ...] = ()
    allow_connect: tuple[str, ...] = ()
    assume: tuple[str, ...] = ()
    assume_for: dict[str, tuple[str, ...]] = {}
    workload: Workload | None = None


class WorkloadSpec(Request, frozen=True, tag_field="kind", tag="workload"):
    """A command to profile, or to make faster by rewriting functions of the project at the absolute `root`.

    The other fields are as in a `FunctionSpec`.
    """

    root: str
    workload: Workload
    python: str
    sandbox: Isolation = Isolation.STRICT
    tests: tuple[Tests, ...] = ()
    tolerance: Tolerance = FLOAT_TOLERANCE
    setup: str | None = None
    passed: tuple[str, ...] = ()
    allow_connect: tuple[str, ...] = ()
    sources: dict[str, VariableSource] = {}
    assume: tuple[str, ...] = ()
    assume_for: dict[str, tuple[str, ...]] = {}


class Host(Request, frozen=True):
    """How the client would run an evaluator by hand. Paths are absolute; `python` defaults to the daemon's own.

    `passed` names the secrets that the client puts among the request's `variables` on purpose.
    """

    python: str | None = None
    folder: str | None = None
    sys_path: tuple[str, ...] = ()
    sandbox: Isolation = Isolation.STANDARD
    allow_write: tuple[str, ...] = ()
    passed: tuple[str, ...] = ()


class Noise(Request, frozen=True):
    """A trial's score is the median of its replicates. A gain must exceed both `min_improvement` and `noise_k`
    times the typical spread of replicates."""

    replicates: Annotated[int, Meta(ge=1, le=1000)] = 1
    min_improvement: Margin = 0
    noise_k: Margin = 0


class SavedAs(Request, frozen=True, omit_defaults=True):
    """How a text file was saved. A source has it as plain lines, and it gets this form back whenever it is written."""

    has_bom: bool = False
    has_crlf: bool = False
    lacks_last_break: bool = False


class SeedFolder(Request, frozen=True):
    """A seed of several files, at an absolute `path`. `edit` has patterns for the files that may change.

    The daemon reads it when the search starts. It puts those files into the `seed`, and the others, in base64, here.
    """

    path: str
    edit: tuple[str, ...] = ()
    fixed: dict[str, str] = {}
    executable: tuple[str, ...] = ()
    saved_as: dict[str, SavedAs] = {}


class ProgramSpec(Request, frozen=True, kw_only=True, tag_field="kind"):
    """What every search for a whole program has. `seed` is source text; `slots` caps evaluations at once.

    `features` names the metrics that only describe a program, and so are left out of a score that is a mean.
    """

    host: Host = Host()
    seed: str | None = None
    suffix: Annotated[str, Meta(pattern=r"^(\.[\w+-]{1,20})?$")] = ".py"
    language: str | None = None
    description: str = ""
    timeout: Amount = 360
    max_length: Count = 60_000
    noise: Noise | None = None
    slots: Parallel | None = None
    features: tuple[str, ...] = ()
    seed_folder: SeedFolder | None = None


class EvaluatorSpec(ProgramSpec, frozen=True, tag="evaluator"):
    """A file that defines `evaluate(program_path)`. With `cascade` null, its stages are ignored."""

    path: str
    cascade: tuple[Finite, ...] | None = (0.3, 0.6)


class CallableSpec(ProgramSpec, frozen=True, tag="callable"):
    """A function of source text, pickled and in base64. Without `pickle`, the daemon calls the client back.

    `identity` changes when the function's code does; searches learn from each other only while it stays the same.
    """

    name: str
    pickle: str | None = None
    identity: str = ""


class FolderSpec(ProgramSpec, frozen=True, tag="folder"):
    """A folder with a `problem.yaml` or an `evaluate.sh`, by its absolute path, or a bundled problem by its name."""

    path: str
    holdout: bool = True


class ScorerSpec(ProgramSpec, frozen=True, tag="scorer"):
    """The solution runs as a script, then a function scores its folder. `baseline` is a score or a source."""

    name: str
    pickle: str | None = None
    identity: str = ""
    metric: str = "score"
    higher_is_better: bool = True
    baseline: float | str | None = None


AnyProgramSpec = EvaluatorSpec | CallableSpec | FolderSpec | ScorerSpec
ProblemSpec = FunctionSpec | WorkloadSpec | AnyProgramSpec


class Origin(Request, frozen=True):
    """The search whose candidates a new one starts with. With `only_rescores`, it ends once it has scored them."""

    ref: str
    only_rescores: bool = False


class EarlyStopping(Request, frozen=True):
    """Ends a search after `patience` scored candidates that have not raised the `metric` by `threshold`."""

    patience: Count
    threshold: Margin = 0.001
    metric: str | None = None
    """By default, the score."""


class PromptStyle(Request, frozen=True):
    """`for_edits` and `for_whole` replace skyd's own prompts. They are `str.format` templates, as OpenEvolve's are."""

    for_edits: str | None = None
    for_whole: str | None = None
    longest_artifact: Annotated[int, Meta(ge=0)] = 2000


class SearchSpec(Request, frozen=True):
    """How to search. With neither `models` nor a `command`, the offline agent writes the candidates."""

    budget: Budget = Budget()
    models: tuple[ModelSpec, ...] = ()
    search: str = "greedy"
    options: dict[str, Any] = {}
    """The algorithm's constants; see `algorithms.py`."""
    policy: Literal["daemon", "client"] = "daemon"
    """With `client`, the daemon asks the client for this part of each action. The same goes for `selector`."""
    parallel: Parallel = 1
    seed: Seed = 0
    system_prompt: str | None = None
    edits: bool = False
    """Whether to ask a model for SEARCH/REPLACE edits rather than whole programs."""
    learning: bool = False
    name: str | None = None
    tags: tuple[str, ...] = ()
    output_dir: str | None = None
    """A folder that gets a copy of the results."""
    selector: Literal["daemon", "client"] = "daemon"
    agentic: Agentic | None = None
    bandit: bool = False
    """Whether to choose among the models by what they gain and cost, and not by their weights."""
    command: AgentCommand | None = None
    cluster: Cluster | None = None
    origin: Origin | None = None
    early_stopping: EarlyStopping | None = None
    prompt_style: PromptStyle = PromptStyle()

    @property
    def objectives(self) -> tuple[str, ...]:
        """The metrics in `pareto_objectives`. Any algorithm's result has their front."""
        names = self.options.get("pareto_objectives", ())
        return tuple(map(str, names)) if isinstance(names, list | tuple) else ()

    @property
    def is_offline(self) -> bool:
        return not self.models and not self.command

    @property
    def features(self) -> tuple[str, ...]:
        """The metrics in `feature_dimensions`. Any algorithm heeds them, so that one config scores alike under all."""
        default = OpenEvolve().feature_dimensions if self.search == "openevolve_native" else ()
        names = self.options.get("feature_dimensions", default)
        if not isinstance(names, list | tuple):
            return ()
        return tuple(str(name) for name in names)

    @property
    def clients_part(self) -> str | None:
        """The part of the algorithm that lives in the client, if any does."""
        if self.policy == "client":
            return "policy"
        if self.selector == "client":
            return "selector"
        return None
