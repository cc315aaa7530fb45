"""Opens each format of problem: finds its files, builds its sandbox, and makes sure that its scoring code loads."""

import asyncio
import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.pool import Pool
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems import files
from skyd_daemon.problems.base import CallBack, Executor, Form, PromptContext
from skyd_daemon.problems.program import data_files, folders
from skyd_daemon.problems.program.callables import CalledBack, Functions, Sandboxed
from skyd_daemon.problems.program.evaluators import EvaluatorScorer
from skyd_daemon.problems.program.local_executor import LocalExecutor
from skyd_daemon.problems.program.problem import ProgramProblem, hint
from skyd_daemon.problems.program.scoring import COMBINED, Scorer
from skyd_daemon.problems.program.scripts import Script
from skyd_daemon.problems.remote import Assignment, Ready, Remote
from skyd_protocol.errors import InvalidParams, NotFound, Unloadable
from skyd_protocol.languages import language_of
from skyd_protocol.projects import project_root
from skyd_protocol.records import ProblemInfo, hash_of
from skyd_protocol.specs import (
    AnyProgramSpec,
    CallableSpec,
    EvaluatorSpec,
    FolderSpec,
    Host,
    Noise,
    ScorerSpec,
)

_MOST_SLOTS = 256


@dataclass(frozen=True)
class _Format:
    """What differs between formats. `identity` is all the scoring code that `files` does not cover."""

    name: str
    scorer: Callable[[Sandbox], Scorer]
    path: Path | None = None
    files: dict[str, str] = field(default_factory=dict)
    identity: str = ""
    metric: str = COMBINED
    higher_is_better: bool = True
    description: str = ""
    baseline: float | str | None = None
    noise: Noise = field(default_factory=Noise)
    holdout: bool = False
    notes: tuple[str, ...] = ()
    evaluator: str = ""
    hidden: tuple[Path, ...] = ()
    data: Sequence[Path] = ()


async def open_program(
    spec: AnyProgramSpec,
    machine: Machine,
    variables: Mapping[str, str],
    call_back: CallBack | None,
    cluster: str | None = None,
) -> ProgramProblem:
    """On a cluster nothing of the problem's runs here, where its packages or its hardware may be lacking."""
    host = spec.host
    paths = [host.python, host.folder, *host.allow_write, spec.path if isinstance(spec, EvaluatorSpec) else None]
    if relative := [each for each in paths if each and not Path(each).is_absolute()]:
        raise InvalidParams(f"{relative[0]} must be an absolute path, as the daemon has a working folder of its own.")
    found = await asyncio.to_thread(_read, spec, call_back)
    project = [project_root(Path(each)) for each in (host.folder, found.path) if each]
    called_back = isinstance(spec, CallableSpec | ScorerSpec) and spec.pickle is None
    noise = spec.noise or found.noise
    executor: Executor
    if cluster and called_back:
        raise InvalidParams(
            f"{found.name} cannot be pickled, so it cannot go to a cluster. Put it in an evaluator file."
        )
    if cluster:
        executor = remote = Remote(machine.cluster_service, Assignment(cluster, spec, dict(variables)))
        ready = await remote.open()
    else:
        sandbox = await _sandbox(host, machine, project, variables)
        scorers = Pool(lambda: found.scorer(sandbox), 1 if called_back else spec.slots or _MOST_SLOTS)
        ready = Ready(sandbox.mechanism, await _check(scorers, found.name, spec), ())
        executor = LocalExecutor(scorers, noise.replicates, data_files.DataFiles(sandbox, found.data))
    hashes = found.files | await asyncio.to_thread(files.hashes, map(Path, ready.files))
    info = ProblemInfo(
        kind=str(spec.__struct_config__.tag),
        name=found.name,
        path=str(found.path or ""),
        metric=found.metric,
        higher_is_better=found.higher_is_better,
        sandbox="none" if called_back and isinstance(spec, CallableSpec) else ready.sandbox,
        files=hashes,
        language=spec.language or language_of(spec.suffix),
        suffix=spec.suffix,
        noise=noise,
        holdout=found.holdout,
        passed=host.passed,
        called_back=called_back,
    )
    code = [found.name, found.identity, str(found.higher_is_better), *hashes.values()]
    task = "\n\n".join(filter(None, [found.description, spec.description]))
    notes = tuple(dict.fromkeys((*found.notes, *ready.notes)))
    prompt_context = PromptContext(
        Form.PROGRAM, task, notes=notes, evaluator=found.evaluator, hidden=found.hidden, cluster_slots=ready.slots
    )
    return ProgramProblem(info, prompt_context, hash_of(repr([project[:1], code])), spec, found.baseline, executor)


async def _sandbox(host: Host, machine: Machine, project: list[Path], variables: Mapping[str, str]) -> Sandbox:
    python = await interpreter.probe(host.python or sys.executable)
    sandbox = await machine.sandboxes.make(host.sandbox, python, [*project, *map(Path, host.sys_path)], variables)
    return sandbox.writing(map(Path, host.allow_write)).as_batch()


async def _check(scorers: Pool[Scorer], name: str, spec: AnyProgramSpec) -> list[str]:
    """The user's files that the scoring code imports."""
    async with contextlib.AsyncExitStack() as on_failure:
        on_failure.push_async_callback(scorers.close)
        async with scorers.borrow() as scorer:
            try:
                imported = await scorer.check()
            except Unloadable as error:
                fix = hint(str(error), spec)
                raise Unloadable(f"{name} cannot be loaded: {fix}") if fix else error from None
        on_failure.pop_all()
    return imported


def _read(spec: AnyProgramSpec, call_back: CallBack | None) -> _Format:
    if isinstance(spec, FolderSpec):
        folder = folders.read(spec.path)
        return _Format(
            folder.name,
            lambda sandbox: Script(spec, folder.layout, sandbox),
            folder.path,
            folder.files,
            metric=folder.metric,
            higher_is_better=folder.higher_is_better,
            description=folder.description,
            baseline=folder.baseline,
            noise=folder.noise,
            holdout=folder.holdout and spec.holdout,
            notes=(f"skyd does not use these keys of problem.yaml: {', '.join(folder.ignored)}.",)
            * bool(folder.ignored),
            hidden=folder.hidden,
            data=folder.data,
        )
    if isinstance(spec, EvaluatorSpec):
        path = Path(spec.path)
        if not (hashed := files.hashes([path])):
            raise NotFound(f"There is no file {path}. Check the path.")

        def evaluator(sandbox: Sandbox) -> Scorer:
            return EvaluatorScorer(
                spec, Sandboxed(sandbox, spec.host, {"path": spec.path}, path.name, spec.timeout), path.name
            )

        name = path.parent.name if path.stem.startswith("eval") else path.stem
        text, data = path.read_text("utf-8-sig", "replace"), data_files.named_in([path], path.parent)
        return _Format(name, evaluator, path, hashed, evaluator=text, data=data)

    def function(sandbox: Sandbox) -> Functions:
        if spec.pickle is None:
            assert call_back, "an evaluator that is called back never goes to a cluster"
            return CalledBack(call_back, spec.timeout)
        return Sandboxed(sandbox, spec.host, {"pickle": spec.pickle}, spec.name, spec.timeout)

    if isinstance(spec, CallableSpec):
        return _Format(
            spec.name, lambda sandbox: EvaluatorScorer(spec, function(sandbox), spec.name), identity=spec.identity
        )
    return _Format(
        spec.name,
        lambda sandbox: Script(spec, folders.Layout(), sandbox, function),
        identity=spec.identity,
        metric=spec.metric,
        higher_is_better=spec.higher_is_better,
        description="Write a Python script. It is run in an empty folder, and scored by the files that it leaves.",
        baseline=spec.baseline,
    )
