"""Loads a user's evaluator, from a file or a pickle, and calls it as it would be called by hand."""

import ast
import base64
import importlib.machinery
import importlib.util
import json
import os
import pickle
import pkgutil  # noqa: F401 - otherwise `runpy.run_path` would import it again in each job
import random
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import LoadError, summary_of
from ..messages.programs import (
    STAGES,
    ArgumentKind,
    CallEvaluator,
    EvaluatorArgument,
    EvaluatorReport,
    LoadEvaluator,
    ScorerResult,
)
from ..user_code import RUNNER_FOLDER, imported_by, in_project
from . import data_reads, mirror, standins
from .program_files import write_files

_PICTURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}
"""By how each begins."""

_Functions = dict[str, Callable[[Any], Any]]


@dataclass(frozen=True)
class LoadedEvaluator:
    """An evaluator, as every job on it receives it."""

    request: LoadEvaluator
    functions: _Functions
    import_folder: str
    """The folder that it was imported in. Unless it may write to the client's folder, each job gets a copy of this."""
    random_state: Any
    """The state of `random`, if importing the evaluator seeded it."""
    runner_scratch: str
    """The runner's scratch folder, within which every job has its own."""
    program_folder: str = ""
    """Where one job writes the program and its parameters. `prepare_job` makes it."""


def load_evaluator(request: LoadEvaluator) -> tuple[LoadedEvaluator, EvaluatorReport]:
    """Import the evaluator into this process. Raise `LoadError` if that fails."""
    sys.path[:0] = request.sys_path
    standins.install()
    if request.working_folder and request.may_write:
        os.chdir(request.working_folder)
    elif request.working_folder:
        mirror.enter_mirror_of(Path(request.working_folder))
    data_reads.watch()

    unseeded_state = random.getstate()
    try:
        functions = _load_functions(request)
    except BaseException as error:
        raise LoadError(_explain(error)) from error
    random_state = random.getstate()
    data_reads.note_loaded()

    evaluator = LoadedEvaluator(
        request=request,
        functions=functions,
        import_folder=os.getcwd(),
        random_state=None if random_state == unseeded_state else random_state,
        runner_scratch=os.path.dirname(os.environ["TMPDIR"]),
    )
    files = _own_modules(os.path.dirname(request.path)) if request.path else []
    return evaluator, EvaluatorReport(list(functions), files)


def _load_functions(request: LoadEvaluator) -> _Functions:
    if request.path is None:
        assert request.pickle is not None
        return {"evaluate": pickle.loads(base64.b64decode(request.pickle))}
    module = _import_file(request.path)
    return {name: getattr(module, name) for name in ("evaluate", *STAGES) if callable(getattr(module, name, None))}


def _import_file(path: str) -> Any:
    name = Path(path).stem
    if name in sys.modules:
        name += "_evaluator"
    sys.path.insert(0, os.path.dirname(path))
    sys.argv = [path]
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    loader.exec_module(module)
    return module


def _own_modules(folder: str) -> list[str]:
    """Return the files in the evaluator's folder that it has imported, or that its functions will import."""
    loaded = {str(getattr(module, "__dict__", {}).get("__file__")) for module in list(sys.modules.values())}
    files = sorted(file for file in loaded if in_project(file, folder))
    for file in files:  # the list grows meanwhile
        files += sorted(_files_imported_by(file, folder) - set(files))
    return files


def _files_imported_by(file: str, folder: str) -> set[str]:
    try:
        tree = ast.parse(Path(file).read_bytes())
    except (OSError, SyntaxError, ValueError):  # it may be an extension module
        return set()
    files: set[str] = set()
    for module_name in imported_by(tree):
        stem = os.path.join(folder, *module_name.split("."))
        files.update(path for path in (f"{stem}.py", f"{stem}/__init__.py") if os.path.isfile(path))
    return files


def prepare_job(evaluator: LoadedEvaluator) -> LoadedEvaluator:
    """Do the part of a job that does not depend on the program, while the job waits for its request."""
    program_folder = tempfile.mkdtemp()
    if not evaluator.request.may_write:
        mirror.copy_contents(evaluator.import_folder, os.getcwd())
    _fix_random_generators(evaluator)
    return replace(evaluator, program_folder=program_folder)


def _fix_random_generators(evaluator: LoadedEvaluator) -> None:
    """Make the generators behave as in a new process.

    A fork reseeds `random` even if the evaluator had seeded it, and repeats NumPy's draws even if it had not.
    """
    if evaluator.random_state:
        random.setstate(evaluator.random_state)
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random:
        was_seeded = numpy_random.mtrand._rand._bit_generator._seed_seq is None
        if not was_seeded:
            numpy_random.seed()


def call_evaluator(evaluator: LoadedEvaluator, job: CallEvaluator) -> Iterator[ScorerResult]:
    """Call one of the evaluator's functions on a program, and yield its result."""
    scratch_folders = [evaluator.runner_scratch]
    if job.argument.kind is ArgumentKind.FOLDER:
        scratch_folders.append(job.argument.value)
        os.chdir(job.argument.value)
    elif evaluator.request.working_folder and evaluator.request.may_write:
        os.chdir(evaluator.request.working_folder)

    argument = _make_argument(job.argument, evaluator.program_folder)
    if job.argument.parameters:
        parameters_path = Path(evaluator.program_folder, "params.json")
        parameters_path.write_text(job.argument.parameters, "utf-8")
        os.environ["HILLCLIMB_PARAMS"] = str(parameters_path)
    os.environ.update(job.variables)

    try:
        result = _awaited(evaluator.functions[job.function](argument))
        yield ScorerResult(json.dumps(plain(result)), reads=data_reads.files_read(scratch_folders))
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
        yield ScorerResult(error=f"raised {_explain(error)}".replace(evaluator.program_folder + os.sep, ""))


def _make_argument(argument: EvaluatorArgument, program_folder: str) -> str | Path:
    if argument.kind is ArgumentKind.TEXT:
        return argument.value
    if argument.kind is ArgumentKind.FOLDER:
        return Path(argument.value)
    if argument.kind is ArgumentKind.FILES:
        folder = os.path.join(program_folder, "program")
        os.mkdir(folder)
        write_files(folder, argument.files)
        return folder
    path = os.path.join(program_folder, f"program{argument.suffix}")
    Path(path).write_bytes(argument.value.encode())
    return path


def _awaited(result: Any) -> Any:
    if hasattr(result, "__await__"):
        import asyncio  # slow to import, and few evaluators need it

        return asyncio.run(result)
    return result


def plain(value: Any) -> Any:
    """Convert a result to the types that JSON has. An object with `metrics` becomes those, plus its artifacts."""
    if isinstance(getattr(value, "metrics", None), Mapping):
        value = {**value.metrics, "artifacts": getattr(value, "artifacts", None) or {}}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        for start, kind in _PICTURES.items():
            if value.startswith(start):
                return f"data:image/{kind};base64,{base64.b64encode(value).decode()}"
        return value.decode("utf-8", "replace")
    if value is None or isinstance(value, (str, int, float)):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)


def _explain(error: BaseException) -> str:
    """Describe an exception, with the last line outside the runner and the standard library that it passed through."""
    ignored_folders = (RUNNER_FOLDER, os.path.dirname(os.__file__), "<frozen")
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if not frame.filename.startswith(ignored_folders):
            place = f"{os.path.basename(frame.filename)}, line {frame.lineno}"
            if frame.line:
                place += f": `{frame.line}`"
            return f"{summary_of(error)} ({place})"
    return summary_of(error)
