"""Builds the requests about a workload: a command to profile, to make faster, or to take real calls from."""

from pathlib import Path

from msgspec.structs import replace

from skyd._requests import function, function_env
from skyd._requests.defaults import WORKLOAD, WORKLOAD_OPTIONS
from skyd._requests.settings import Settings
from skyd_protocol.errors import InvalidParams
from skyd_protocol.methods import StartParams
from skyd_protocol.projects import project_root
from skyd_protocol.specs import VariableSource, Workload, WorkloadSpec


def workload(command: str, folder: Path, timeout: float | None = None) -> Workload:
    if not command.strip():
        raise InvalidParams("The command is empty. Give one that runs the project, such as 'python report.py'.")
    given = Workload(command, str(folder.resolve()))
    return replace(given, timeout=timeout) if timeout else given


def file_in_project(given: Workload) -> Path:
    """Return a path near which settings and the interpreter are looked for."""
    return project_root(Path(given.folder)) / "pyproject.toml"


def problem(
    given: Workload,
    settings: Settings,
    tests_folder: Path | None = None,
    given_by: VariableSource = VariableSource.FLAG,
) -> WorkloadSpec:
    """The last two arguments are as for a function."""
    near = file_in_project(given)
    return WorkloadSpec(
        root=str(near.parent),
        workload=given,
        **function.shared_fields(settings, near, tests_folder),
        sources=function_env.sources(settings.env or (), near, given_by),
    )


def request(spec: WorkloadSpec, given: Settings, settings: Settings) -> StartParams:
    """Each step builds on the best so far. So the settings for other ways to search apply only if they are `given`."""
    settings = replace(settings, search=given.search, parallel=given.parallel, cluster=given.cluster)
    start = function.request(spec, given, settings, WORKLOAD)
    return replace(start, options=WORKLOAD_OPTIONS)
