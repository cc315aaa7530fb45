"""The arguments and flags that several commands share."""

import contextlib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from skyd._requests import workload as workload_requests
from skyd._requests.settings import Settings
from skyd.client import Client
from skyd_protocol import specs
from skyd_protocol.algorithms import SELECTORS
from skyd_protocol.errors import InvalidParams, SkydError
from skyd_protocol.specs import Isolation

_REF_HELP = "A search's ref, its run id, or a unique prefix of either."


def _complete_ref(incomplete: str) -> list[str]:
    """Complete a ref for the shell. Like any command, this starts the daemon, since only that reads the journal."""
    with contextlib.suppress(SkydError), Client() as client:
        return client.refs(incomplete)
    return []


def setting_flags(arguments: dict[str, Any]) -> dict[str, Any]:
    """Pick out those of a command's arguments that are fields of `Settings`. A command passes its `locals()`."""
    return {name: value for name, value in arguments.items() if name in Settings.__struct_fields__}


def workload(command: str | None, timeout: float | None) -> specs.Workload | None:
    """Return what the flags of these names give."""
    if command is None and timeout:
        raise InvalidParams("--timeout is for a --workload. To limit a search, give --time.")
    return None if command is None else workload_requests.workload(command, Path.cwd(), timeout)


Ref = Annotated[str, Argument(metavar="REF", help=_REF_HELP, autocompletion=_complete_ref)]
LatestRef = Annotated[
    str | None, Argument(metavar="[REF]", help=f"{_REF_HELP} Default: the latest.", autocompletion=_complete_ref)
]
CandidateId = Annotated[str | None, Argument(metavar="[CANDIDATE]", help="Such as c003. Default: the best.")]

Calls = Annotated[
    list[str] | None, Option("--call", metavar="EXPR", help="An example call, in Python. May be repeated.")
]
Tests = Annotated[
    list[str] | None,
    Option(
        "--tests", metavar="PATH", help="Tests for pytest, or any command that calls the function. May be repeated."
    ),
]
Workload = Annotated[
    str | None,
    Option("--workload", metavar="COMMAND", help="A command that runs the project, whose time is what counts."),
]
Timeout = Annotated[
    float | None,
    Option("--timeout", min=1, max=1e6, metavar="SECONDS", help="How long one run of it may take. Default: 300."),
]
Tolerance = Annotated[
    float | None, Option("--tolerance", metavar="1e-9", help="The share of their size by which floats may differ.")
]
Model = Annotated[
    str | None,
    Option(
        "--model", "-m", metavar="M", help="A litellm model name, or several with commas. Default: the offline agent."
    ),
]
ApiBase = Annotated[
    str | None, Option("--api-base", metavar="URL", help="The model's server, if not its provider's own.")
]
ReasoningEffort = Annotated[
    str | None, Option("--reasoning-effort", metavar="LEVEL", help="How hard the model thinks, such as low or high.")
]
Param = Annotated[
    list[str] | None,
    Option("--param", metavar="NAME=VALUE", help="Send the model this parameter, as JSON or text. May be repeated."),
]
Search = Annotated[
    str | None, Option("--search", "-s", metavar="NAME", help=f"The search algorithm: {', '.join(SELECTORS)}.")
]
Agentic = Annotated[bool | None, Option("--agentic/--no-agentic", help="Let the model read and search the project.")]
Bandit = Annotated[
    bool | None, Option("--bandit/--no-bandit", help="Choose among several models by what they gain and cost.")
]
Agent = Annotated[
    specs.KnownAgent | None,
    Option("--agent", help="Have Claude Code or Codex write the candidates, in place of a model."),
]
AgentCommand = Annotated[
    str | None, Option("--agent-command", metavar="CMD", help="The command line of any other coding agent.")
]
AgentTimeout = Annotated[
    str | None, Option("--agent-timeout", metavar="30m", help="How long that command may take for one candidate.")
]
AgentWrite = Annotated[
    list[str] | None, Option("--agent-write", metavar="PATH", help="Let that command write here. May be repeated.")
]
Evaluations = Annotated[int | None, Option("--evaluations", metavar="N", help="Evaluate this many candidates.")]
Time = Annotated[str | None, Option("--time", metavar="10m", help="Search for this long.")]
Tokens = Annotated[int | None, Option("--tokens", metavar="N", help="Spend this many tokens.")]
Cost = Annotated[float | None, Option("--cost", metavar="USD", help="Spend this many US dollars.")]
Price = Annotated[
    str | None, Option("--price", metavar="IN,OUT", help="The model's dollars for a million tokens, if not listed.")
]
Parallel = Annotated[int | None, Option("--parallel", metavar="K", help="Keep this many attempts in flight.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Seeds the inputs and the search's choices.")]
Python = Annotated[
    str | None, Option("--python", metavar="EXE", help="Default: the active or nearest virtual environment.")
]
Sandbox = Annotated[Isolation | None, Option("--sandbox", help="How far the code is contained.")]
Cluster = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Evaluate on the workers of this Dask scheduler.")
]
ConfigFile = Annotated[Path | None, Option("--config", "-c", metavar="FILE", help="A config.yaml for the search.")]
Iterations = Annotated[
    int | None, Option("--iterations", "-i", min=1, metavar="N", help="Ask for this many candidates.")
]
AllowWrite = Annotated[
    list[Path] | None, Option("--allow-write", metavar="PATH", help="Let the evaluator write here. May be repeated.")
]
Env = Annotated[
    list[str] | None, Option("--env", metavar="NAME", help="Give the evaluator this secret variable. May be repeated.")
]
FunctionEnv = Annotated[
    list[str] | None,
    Option("--env", metavar="NAME[=VALUE]", help="Give the function and its tests this variable. May be repeated."),
]
EnvAgain = Annotated[
    list[str] | None,
    Option(
        "--env",
        metavar="NAME[=VALUE]",
        help="A secret variable of the function's, if the daemon has restarted and so lost it. May be repeated.",
    ),
]
Setup = Annotated[
    str | None, Option("--setup", metavar="CODE", help="Python code to run before the function's module is imported.")
]
Assume = Annotated[
    list[str] | None,
    Option(metavar="EXPR", help="A Python condition on the parameters that every caller meets. May be repeated."),
]
AllowConnect = Annotated[
    list[str] | None,
    Option(
        "--allow-connect",
        metavar="ADDRESS",
        help="Let the tests reach this server, at HOST:PORT or a socket's path. May be repeated.",
    ),
]
Detach = Annotated[bool, Option("--detach", help="Leave the search to the daemon and return at once.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else, on standard output.")]
