"""Turns a tool's arguments into requests to the daemon.

A model writes the arguments, and may have been talked into anything. So they are trusted no more than a project's own
settings are, and every path and every search must lie within the project.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import astuple, replace

from skyd import _controls
from skyd._files import SourceFile
from skyd._requests import change, function, function_env, settings, workload
from skyd._requests.settings import Settings
from skyd._text import wording
from skyd.client import Client
from skyd.mcp import results
from skyd.mcp.fitting import Result
from skyd_protocol import methods, rewrites
from skyd_protocol.errors import InvalidParams, NotFound, Refused
from skyd_protocol.projects import project_root
from skyd_protocol.records import Summary
from skyd_protocol.specs import Budget, FunctionSpec, Workload, WorkloadSpec

_BUDGET_BY_HAND = Budget(evaluations=100)
_SEARCHES_TO_LOOK_AT = 200


@dataclass(frozen=True)
class Arguments:
    """Those that several tools share. `flags` has the ones that are settings."""

    workload: str | None = None
    timeout: float | None = None
    calls: list[str] | None = None
    flags: dict[str, Any] = field(default_factory=dict)


class Project:
    def __init__(self, folder: Path) -> None:
        self.root = project_root(folder.resolve())

    def profile(self, client: Client, given: Arguments) -> Result:
        spec, effective = self._workload_problem(given)
        return results.of_profile(client.profile(spec, function.variables(effective)), spec.workload)

    def check_change(self, client: Client, base: str, names: list[str], given: Arguments) -> Result:
        paths = [self._path(name) for name in names]
        effective = self._settings(change.file_in_project(paths or [self.root]), given)
        spec = change.spec(base, paths or [self.root], given.calls or (), effective, self._tests_folder(given))
        spec = replace(spec, paths=spec.paths if paths else (), workload=self._workload(given))
        return results.of_change(client.check_change(spec, effective.seed or 0, function.variables(effective)))

    def check_rewrite(self, client: Client, target: str, source: str, given: Arguments) -> Result:
        spec, effective = self._function_problem(target, given)
        return results.of_rewrite(client.check(spec, source, effective.seed or 0, function.variables(effective)))

    def evolve(self, client: Client, target: str | None, given: Arguments, is_manual: bool) -> Summary:
        """A manual search has no agent that could spend anything, and stops when its client goes."""
        chosen = settings.from_flags({"model": ""}) if is_manual else Settings()
        spec: FunctionSpec | WorkloadSpec
        if target:
            spec, effective = self._function_problem(target, given)
        elif given.workload and not given.calls:
            spec, effective = self._workload_problem(given)
        else:
            raise InvalidParams("Give a `target`, such as slow.py::dedupe. Or give only a `workload`.")
        request = _start_request(spec, chosen, effective)
        if is_manual:
            budget = request.budget if given.flags.get("evaluations") or given.flags.get("time") else _BUDGET_BY_HAND
            return client.call(methods.START, replace(request, budget=budget, tied=True))
        if not request.is_offline:
            allowed = _start_request(spec, chosen, settings.load(function_env.file_of(spec), {})).budget
            request = replace(request, budget=_lower_of(request.budget, allowed))
        return client.finish(client.call(methods.START, request).ref, wait=False)

    def submit(self, client: Client, ref: str, source: str, target: str | None) -> Result:
        summary = self.search(client, ref)
        if summary.accepted:
            raise Refused(f"{summary.accepted} has been accepted, which ended this search. `evolve` starts another.")
        if target and wording.is_workload(summary.problem):
            file, _, name = target.partition("::")
            source = rewrites.heading(f"{self._path(file).relative_to(summary.problem.path)}::{name}") + source
        outcome = _controls.submit(client, summary, source)
        return results.of_submission(outcome, client.open_search(summary.ref))

    def accept(self, client: Client, ref: str, candidate: str | None) -> Result:
        summary = self.search(client, ref)
        if not summary.state.settled and (summary.selected and summary.selected.attempt):
            summary = client.close_search(summary.ref)
        return results.of_accept(_controls.accept(client, summary, candidate), summary)

    def search(self, client: Client, ref: str | None) -> Summary:
        """Without a ref, the project's latest."""
        self._require_project()
        found = [client.open_search(ref)] if ref else client.list_searches(limit=_SEARCHES_TO_LOOK_AT)
        for summary in found:
            if wording.seeks_speed(summary.problem) and Path(summary.problem.path).is_relative_to(self.root):
                return summary
        raise NotFound(f"This project has no search {ref or 'yet'}. `evolve` starts one.")

    def _function_problem(self, target: str, given: Arguments) -> tuple[FunctionSpec, Settings]:
        file, name_or_line = function.parse_target(target)
        path = self._path(file)
        effective, text = self._settings(path, given), SourceFile.read(path).text
        spec = function.problem(path, text, name_or_line, given.calls or (), effective, self._tests_folder(given))
        return replace(spec, workload=self._workload(given)), effective

    def _workload_problem(self, given: Arguments) -> tuple[WorkloadSpec, Settings]:
        command = workload.workload(given.workload or "", self.root, given.timeout)
        effective = self._settings(workload.file_in_project(command), given)
        return workload.problem(command, effective, self._tests_folder(given)), effective

    def _workload(self, given: Arguments) -> Workload | None:
        return workload.workload(given.workload, self.root, given.timeout) if given.workload else None

    def _tests_folder(self, given: Arguments) -> Path | None:
        for entry in given.flags.get("tests") or ():
            self._path(entry.partition("::")[0])
        return self.root if given.flags.get("tests") else None

    def _settings(self, near: Path, given: Arguments) -> Settings:
        """Models often give an empty value where they mean none, and that must not undo a setting."""
        self._require_project()
        flags = {name: value for name, value in given.flags.items() if value not in ("", [])}
        settings.refuse_user_only({"env": flags.get("env") or ()}, "An argument")
        return settings.load(near, flags)

    def _require_project(self) -> None:
        if self.root in (Path.home().resolve(), Path("/")):
            raise Refused(f"skyd was started in {self.root}, which is no project. Start it as `skyd mcp FOLDER`.")

    def _path(self, name: str) -> Path:
        try:
            path = self.root / Path(name).expanduser()
            is_within = path.resolve().is_relative_to(self.root)
        except (OSError, ValueError, RuntimeError):
            is_within = False
        if not is_within:
            raise InvalidParams(f"{name!r} is no path within the project, {self.root}.")
        return path.resolve() if path.is_dir() else function.real_path(path)


def _start_request(spec: FunctionSpec | WorkloadSpec, given: Settings, effective: Settings) -> methods.StartParams:
    if isinstance(spec, WorkloadSpec):
        return workload.request(spec, given, effective)
    return function.request(spec, given, effective)


def _lower_of(asked: Budget, allowed: Budget) -> Budget:
    """An argument can lower what the user lets a search spend, but never raise it."""
    pairs = zip(astuple(asked), astuple(allowed), strict=True)
    return Budget(*(min(filter(None, limits), default=None) for limits in pairs))
