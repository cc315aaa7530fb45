"""Loads a user's evaluator, from a file or a pickle, and calls it as it would be called by hand."""

import ast
import base64
import contextlib
import importlib.machinery
import importlib.util
import json
import os
import pickle
import pkgutil  # noqa: F401 - or `runpy.run_path` would import it anew in each job
import random
import re
import shutil
import sys
import tempfile
import traceback
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..function.load import LoadError, imported_by, message_of
from ..user_code import RUNNER_FOLDER, in_project
from ..wire import STAGES, Message
from . import data_reads, standins

_MOST_MIRRORED = 1000
_NOT_MIRRORED = re.compile(r"\.|(__pycache__|node_modules|venv)$")


@dataclass(frozen=True)
class Evaluator:
    """`folder` is where it was imported. `random_state` is set if importing it seeded `random`, which a fork undoes."""

    functions: dict[str, Callable[[Any], Any]]
    folder: str | None
    random_state: Any
    scratch: str
    """The runner's, within which every job has its own."""
    private: str = ""
    """A job's own folder, for the program."""


def load_evaluator(params: Message) -> tuple[Evaluator, Message]:
    sys.path[:0] = params["sys_path"]
    standins.install()
    folder = params["folder"]
    if params["writable"]:
        os.chdir(folder)
    elif folder:
        _mirror(Path(folder))
    data_reads.watch()
    unseeded = random.getstate()
    try:
        functions = _from_file(params["path"]) if "path" in params else _from_pickle(params["pickle"])
    except BaseException as error:
        raise LoadError(_explain(error)) from error
    state = random.getstate()
    imported_in, scratch = None if params["writable"] else os.getcwd(), os.path.dirname(os.environ["TMPDIR"])
    evaluator = Evaluator(functions, imported_in, state if state != unseeded else None, scratch)
    files = _own_modules(os.path.dirname(params["path"])) if "path" in params else []
    return evaluator, {"functions": list(functions), "files": files}


def _own_modules(folder: str) -> list[str]:
    """The files of its own folder that an evaluator has imported, or that its functions will."""
    files = {str(getattr(module, "__dict__", {}).get("__file__")) for module in list(sys.modules.values())}
    own = sorted(each for each in files if in_project(each, folder) and not each.startswith(RUNNER_FOLDER))
    for file in own:
        with contextlib.suppress(OSError, SyntaxError, ValueError):  # it may be an extension module
            stems = [os.path.join(folder, *each.split(".")) for each in imported_by(ast.parse(Path(file).read_bytes()))]
            named = {path for stem in stems for path in (f"{stem}.py", f"{stem}/__init__.py") if os.path.isfile(path)}
            own += sorted(named - set(own))
    return own


def _mirror(folder: Path) -> None:
    """Move into links to the client's working folder and its neighbours: relative paths then read what they would
    by hand, and new files land in scratch."""
    here = Path(tempfile.mkdtemp())
    for each in _entries(folder.parent):
        Path(each.name).symlink_to(each)
    # Recursive searches do not follow links, so folders are made anew, the nearest first, while that stays cheap.
    pending, room = deque(_entries(folder)), _MOST_MIRRORED
    while pending:
        source = pending.popleft()
        is_plain = source.is_dir() and not source.is_symlink() and not _NOT_MIRRORED.match(source.name)
        if is_plain and len(inside := _entries(source)) < room:
            (here / source.relative_to(folder)).mkdir()
            pending += inside
            room -= len(inside)
        else:
            (here / source.relative_to(folder)).symlink_to(source)
    os.chdir(here)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if os.access(folder, os.R_OK | os.X_OK) else []


def _from_file(path: str) -> dict[str, Callable[[Any], Any]]:
    name = Path(path).stem
    name = f"{name}_evaluator" if name in sys.modules else name
    sys.path.insert(0, os.path.dirname(path))
    sys.argv = [path]
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return {name: getattr(module, name) for name in ("evaluate", *STAGES) if callable(getattr(module, name, None))}


def _from_pickle(text: str) -> dict[str, Callable[[Any], Any]]:
    return {"evaluate": pickle.loads(base64.b64decode(text))}


def prepare(evaluator: Evaluator) -> Evaluator:
    """What a job does before it knows its program."""
    private = tempfile.mkdtemp()
    if evaluator.folder:
        _copy(evaluator.folder, os.getcwd())
    _restore_chance(evaluator)
    return replace(evaluator, private=private)


def call(evaluator: Evaluator, params: Message) -> Iterator[Message]:
    """Call one of its functions, with `text`, with a `folder`, or with the path of a file that holds the `program`."""
    private = evaluator.private
    if not evaluator.folder and "folder" not in params:
        os.chdir(params["working_folder"])
    argument: Any = params.get("text")
    if "program" in params:
        argument = os.path.join(private, f"program{params['suffix']}")
        Path(argument).write_bytes(params["program"].encode())
    elif "folder" in params:
        argument = Path(params["folder"])
        os.chdir(argument)
    if params["params"]:
        os.environ["HILLCLIMB_PARAMS"] = os.path.join(private, "params.json")
        Path(private, "params.json").write_text(params["params"], "utf-8")
    os.environ.update(params["variables"])
    try:
        value = json.dumps(plain(_finished(evaluator.functions[params["function"]](argument))))
        yield {"value": value, "reads": data_reads.so_far([evaluator.scratch, params.get("folder", private)])}
    except (Exception, SystemExit) as error:  # noqa: BLE001 - the user's code
        yield {"error": f"raised {_explain(error)}".replace(private + os.sep, "")}


def _copy(folder: str, into: str) -> None:
    """`shutil.copytree` sets modes and times afterwards, which a strict job may not. `into` may lie within `folder`."""
    for each in os.scandir(folder):
        copy = os.path.join(into, each.name)
        if each.is_symlink():
            os.symlink(os.readlink(each), copy)
        elif each.is_file():
            Path(copy).touch(each.stat().st_mode)
            shutil.copyfile(each, copy)
        elif each.is_dir() and each.path != into:
            os.mkdir(copy)
            _copy(each.path, copy)


def _finished(result: Any) -> Any:
    if hasattr(result, "__await__"):
        import asyncio  # slow to import, and few evaluators need it

        return asyncio.run(result)
    return result


def _restore_chance(evaluator: Evaluator) -> None:
    """A fork reseeds `random` even if the evaluator had seeded it, and repeats NumPy's draws even if it had not."""
    if evaluator.random_state:
        random.setstate(evaluator.random_state)
    numpy = sys.modules.get("numpy.random")
    if numpy and numpy.mtrand._rand._bit_generator._seed_seq is not None:
        numpy.seed()


def plain(value: Any) -> Any:
    """A value as JSON's own kinds. An object with `metrics` becomes those, with its artifacts among them."""
    if isinstance(getattr(value, "metrics", None), Mapping):
        value = {**value.metrics, "artifacts": getattr(value, "artifacts", None) or {}}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return value.decode("utf-8", "replace")
    if value is None or isinstance(value, (str, int, float)):
        return value
    return float(value) if hasattr(value, "__float__") else str(value)


def _explain(error: BaseException) -> str:
    """The exception, with the last line outside the runner and the standard library that it passed through."""
    ours = (RUNNER_FOLDER, os.path.dirname(os.__file__), "<frozen")
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(ours)]
    text = f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")
    if not frames:
        return text
    line = f": `{frames[-1].line}`" if frames[-1].line else ""
    return f"{text} ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno}{line})"
