"""Opens a program's problem: builds its sandbox, and makes sure that its scoring code loads."""

import asyncio
import re
import sys
from collections.abc import Mapping
from pathlib import Path

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.pool import Pool
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems import files
from skyd_daemon.problems.base import CallBack, Executor, Form, PromptContext
from skyd_daemon.problems.program import formats, seed_folder
from skyd_daemon.problems.program.data_files import DataFiles
from skyd_daemon.problems.program.formats import ProgramDetails
from skyd_daemon.problems.program.hints import hint
from skyd_daemon.problems.program.local_executor import LocalExecutor
from skyd_daemon.problems.program.problem import ProgramProblem
from skyd_daemon.problems.program.scoring import Scorer
from skyd_daemon.problems.remote import Assignment, Ready, Remote
from skyd_protocol.errors import InvalidParams, Unloadable
from skyd_protocol.languages import language_of
from skyd_protocol.projects import project_root
from skyd_protocol.records import ProblemInfo, hash_of
from skyd_protocol.specs import AnyProgramSpec, CallableSpec, EvaluatorSpec, Host

_MOST_SLOTS = 256
_EMPTY_NAME = re.compile(r"eval(uat(e|ors?|ion))?|src|<lambda>|", re.IGNORECASE)


async def open_program(
    spec: AnyProgramSpec,
    machine: Machine,
    variables: Mapping[str, str],
    call_back: CallBack | None,
    cluster: str | None = None,
) -> ProgramProblem:
    """On a cluster nothing of the problem's runs here, where its packages or its hardware may be lacking."""
    _require_absolute_paths(spec)
    details = await asyncio.to_thread(formats.read, spec, call_back)
    seed_notes: list[str] = []
    if spec.seed_folder and spec.seed is None:
        not_the_seed = [*map(Path, details.files), *details.hidden]
        spec, seed_notes = await seed_folder.read_into(spec, [*not_the_seed, machine.home], machine.scanner)
        details = await asyncio.to_thread(formats.read, spec, call_back)
    if spec.seed_folder and details.is_called_back and isinstance(spec, CallableSpec):
        raise InvalidParams(f"{details.name} cannot be pickled, so it cannot be given a folder. Put it in a file.")
    projects = [project_root(Path(folder)) for folder in (spec.host.folder, details.path) if folder]
    if cluster:
        executor, ready = await _open_on_cluster(Assignment(cluster, spec, dict(variables)), details, machine)
    else:
        executor, ready = await _open_here(spec, details, await _make_sandbox(spec.host, machine, projects, variables))

    hashes = details.files | await asyncio.to_thread(files.hashes, map(Path, ready.files))
    context = PromptContext(
        form=Form.PROGRAM,
        task="\n\n".join(text for text in (details.description, spec.description) if text),
        notes=tuple(dict.fromkeys((*seed_notes, *details.notes, *ready.notes))),
        evaluator=details.evaluator_source,
        hidden=details.hidden,
        fixed_files=seed_folder.fixed_texts(spec.seed_folder) if spec.seed_folder else (),
        cluster_slots=ready.slots,
    )
    # The journal files lessons under the scope, so how it is made must not change.
    scoring_code = [details.name, details.identity, str(details.higher_is_better), *hashes.values()]
    scope = hash_of(repr([projects[:1], scoring_code]))
    return ProgramProblem(_describe(spec, details, ready, hashes), context, scope, spec, details.baseline, executor)


def _require_absolute_paths(spec: AnyProgramSpec) -> None:
    paths = [spec.host.python, spec.host.folder, *spec.host.allow_write]
    if isinstance(spec, EvaluatorSpec):
        paths.append(spec.path)
    for path in paths:
        if path and not Path(path).is_absolute():
            raise InvalidParams(f"{path} must be an absolute path, as the daemon has a working folder of its own.")


async def _open_on_cluster(assignment: Assignment, details: ProgramDetails, machine: Machine) -> tuple[Executor, Ready]:
    if details.is_called_back:
        raise InvalidParams(
            f"{details.name} cannot be pickled, so it cannot go to a cluster. Put it in an evaluator file."
        )
    remote = Remote(machine.cluster_service, assignment)
    return remote, await remote.open()


async def _open_here(spec: AnyProgramSpec, details: ProgramDetails, sandbox: Sandbox) -> tuple[Executor, Ready]:
    slots = spec.slots or _MOST_SLOTS
    if details.is_called_back:
        slots = 1
    scorers = Pool(lambda: details.make_scorer(sandbox), slots)
    try:
        imported_files = await _load_scoring_code(scorers, details.name, spec)
    except BaseException:
        await scorers.close()
        raise
    replicates = (spec.noise or details.noise).replicates
    executor = LocalExecutor(scorers, replicates, DataFiles(sandbox, details.data))
    return executor, Ready(sandbox.mechanism, imported_files, notes=())


async def _make_sandbox(host: Host, machine: Machine, projects: list[Path], variables: Mapping[str, str]) -> Sandbox:
    python = await interpreter.probe(host.python or sys.executable)
    sandbox = await machine.sandboxes.make(host.sandbox, python, [*projects, *map(Path, host.sys_path)], variables)
    return sandbox.writing(map(Path, host.allow_write))


async def _load_scoring_code(scorers: Pool[Scorer], name: str, spec: AnyProgramSpec) -> list[str]:
    """Returns the user's files that it imports."""
    async with scorers.borrow() as scorer:
        try:
            return await scorer.check()
        except Unloadable as error:
            if found := hint(str(error), spec):
                raise Unloadable(f"{name} cannot be loaded: {found.cause}", found.fix) from None
            raise


def _describe(spec: AnyProgramSpec, details: ProgramDetails, ready: Ready, hashes: dict[str, str]) -> ProblemInfo:
    # A called-back evaluator runs the candidate itself, in the client. A called-back scorer only reads its output.
    runs_in_client = details.is_called_back and isinstance(spec, CallableSpec)
    return ProblemInfo(
        kind=str(spec.__struct_config__.tag),
        name=_meaningful_name(details, spec),
        path=str(details.path or ""),
        metric=details.metric,
        higher_is_better=details.higher_is_better,
        sandbox="none" if runs_in_client else ready.sandbox,
        files=hashes,
        language=spec.language or language_of(spec.suffix),
        suffix=spec.suffix,
        noise=spec.noise or details.noise,
        holdout=details.holdout,
        passed=spec.host.passed,
        called_back=details.is_called_back,
        is_folder=spec.seed_folder is not None,
    )


def _meaningful_name(details: ProgramDetails, spec: AnyProgramSpec) -> str:
    """A name such as `evaluator` says nothing, so that of the nearest folder which does is taken."""
    place = details.path.parent if details.path else Path(spec.host.folder or "/")
    names = [details.name, *reversed(place.parts[1:])]
    return next((name for name in names if not _EMPTY_NAME.fullmatch(name)), details.name)
