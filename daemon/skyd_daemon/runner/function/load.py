"""Imports the target's module in its real package, with the given text in place of the file on disk."""

import ast
import builtins
import contextlib
import functools
import gc
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import linecache
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ..effects import files, interpreter_state, logs
from ..effects.import_reads import ImportReads
from ..effects.reach import Project, Reach
from ..effects.state import State
from ..effects.variables import variables
from ..sandbox import process_pools
from ..user_code import in_project
from ..values import recipes
from ..wire import Message, attributes
from . import branches
from .annotations import signature_of
from .borrowed_files import BorrowedFiles
from .definitions import Definition, definitions, outer_lambdas, place_of, place_of_code
from .work_folder import WorkFolder

_USUAL_UMASK = 0o022
"""Under the daemon's own, every file would be private, and a rewrite could leave out a `chmod` unseen."""


class LoadError(Exception):
    """The user's code cannot be loaded; the message says why, as the rest of a sentence about it."""

    kind = "error"


class StrayRead(LoadError):
    """Importing a rewrite reads a file of the project's that the original does not. The message is its name."""

    kind = "stray read"


class MissingFile(LoadError):
    """Importing the original looks for a file that it has yet to borrow. The message is its name."""

    kind = "missing file"


@dataclass(frozen=True)
class LoadedFunction:
    """The function under test. `function` takes `self` as its first argument if it is a method.

    `probed` pairs it, and its helpers, with their probed code, which reports the `features`. `libraries` are the
    modules that its file imports.
    """

    module: ModuleType
    owner: Any
    name: str
    function: Callable[..., Any]
    params: Message
    node: Definition
    probed: list[tuple[FunctionType, CodeType]]
    features: range
    libraries: list[ModuleType]
    folder: WorkFolder
    state: State

    @property
    def root(self) -> str:
        return str(self.params["root"])

    @property
    def is_original(self) -> bool:
        return self.params["original"] is None

    @functools.cached_property
    def path(self) -> str:
        return str(self.params["path"])

    @property
    def search_path(self) -> list[str]:
        return list(self.params["search_path"])

    @property
    def readable(self) -> list[str]:
        """The folders that the sandbox shows."""
        return list(self.params["readable"])

    @functools.cached_property
    def lines(self) -> list[str]:
        return _lines(self.params["text"])

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return signature_of(self.function)


class _Substitute(importlib.machinery.SourceFileLoader):
    """Stands first on `sys.meta_path`, so that neither an installed copy nor cached bytecode is used."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self._text = text
        linecache.cache[path] = (len(text), None, _lines(text), path)

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name != self.name:
            return None
        return importlib.util.spec_from_file_location(name, self.path, loader=self)

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)


def _lines(text: str) -> list[str]:
    return list(io.StringIO(text, newline=None))


def load_function(params: Message) -> tuple[LoadedFunction, Message]:
    """`original` is what loading the original showed, and is given for a rewrite.

    A stray read comes before any other error, whose message might hold what was read.
    """
    os.umask(_USUAL_UMASK)
    process_pools.allow()
    logs.mark_warnings()
    files.record_metadata()
    interpreter_state.record_registrations(params["root"])
    borrowed = BorrowedFiles(params["root"], params["path"], params["borrowed"])
    watched = ImportReads(params["root"], borrowed, functools.partial(_import_with_lazy_modules, params))
    try:
        target, loaded = _load(params, WorkFolder(borrowed))
    finally:
        reads, missing = watched.wait()
        if params["allowed"] is None and missing:
            raise MissingFile(missing[0])
        if params["allowed"] is not None and (strays := [*sorted(set(reads) - set(params["allowed"])), *missing]):
            raise StrayRead(strays[0])
    return target, {**loaded, "reads": reads}


def _load(params: Message, folder: WorkFolder) -> tuple[LoadedFunction, Message]:
    before = set(sys.modules)
    original, path = params["original"], params["path"]
    tree = ast.parse(params["text"])
    defined = list(definitions(tree))
    with folder.entered():
        settings, began = interpreter_state.InterpreterState(), time.perf_counter()
        module = _import(params)
        seconds, side_effects = time.perf_counter() - began, settings.take()
        owner, short, function = _resolve(module, params)
        node = _definition([node for name, node in defined if name == params["name"]], function)
        project = Project(params["root"])
        reach = _reach(project, [function, owner])
        named = [(name, each) for name, each in defined if each is not node and _is_used(name, each, reach)]
        added: list[Definition | ast.Lambda] = []
        lambdas = {ast.unparse(each): each for each in outer_lambdas(tree)}
        if original:
            added += [each for name, each in named if name not in original["defined"]]
            added += [each for text, each in lambdas.items() if text not in original["defined"] and _holds(reach, each)]
        _warm(imported_by(node, *added), params["samples"])
        state = State(project, [module, owner], reach, original and original["state"])
    folder.save()
    helpers = [each for _, each in named if each not in added and each.name in _names_in(node)]
    probed = branches.ProbedCode(tree, [node, *added], helpers, path)
    imports = sorted({each.partition(".")[0] for each in imported_by(tree)})
    libraries = [sys.modules[each] for each in (*imports, "builtins") if each in sys.modules]
    setattr(builtins, branches.PROBE, None)
    target = LoadedFunction(
        module, owner, short, function, params, node, _paired(probed, path), probed.features, libraries, folder, state
    )
    target.signature  # noqa: B018 - worked out once, rather than in each job
    return target, {
        **_imported_since(before, params),
        "defined": [*(name for name, _ in defined), *lambdas],
        "units": probed.units,
        "state": state.summary(),
        "variables": {} if original else variables(project, reach),
        "overrides": _overrides(owner, original["state"]["home_names"]) if original else [],
        "imports": imports,
        "lacking": [each for each in imports if not _is_installed(each)],
        "side_effects": side_effects,
        "seconds": seconds,
    }


def _import(params: Message) -> ModuleType:
    name, path = params["module"], params["path"]
    sys.path[:0] = params["search_path"]
    for loaded in [each for each in sys.modules if each.partition(".")[0] == name.partition(".")[0]]:
        del sys.modules[loaded]
    sys.meta_path.insert(0, _Substitute(name, path, params["text"]))
    sys.argv = [path]
    try:
        return importlib.import_module(name)
    except BaseException as error:
        raise LoadError(explain(error, params["root"])) from error


def _import_with_lazy_modules(params: Message) -> None:
    owner, _, function = _resolve(_import(params), params)
    _reach(Project(params["root"]), [function, owner])


def _reach(project: Project, starts: list[Any]) -> Reach:
    """A module that is first imported within a call would have no earlier state to compare with."""
    reach = Reach(project, starts)
    while reach.import_lazy_modules():
        reach = Reach(project, starts)
    return reach


def _is_used(qualified: str, node: Definition, reach: Reach) -> bool:
    """A class that the code does not name has had its instances made at import."""
    if node.name in ("__init__", "__new__", "__post_init__") and qualified.split(".")[-2] not in reach.names:
        return False
    return _holds(reach, node)


def _holds(reach: Reach, node: Definition | ast.Lambda) -> bool:
    return any(place_of_code(each.__code__) == place_of(node) for each in reach.functions)


def _overrides(owner: Any, original_names: list[str]) -> list[str]:
    """The methods that a rewrite adds to its class, and that a base class or a subclass has too."""
    if not isinstance(owner, type):
        return []
    relatives = [*owner.__mro__[1:], *type.__subclasses__(owner)]
    added = [name for name, each in vars(owner).items() if name not in original_names and hasattr(each, "__get__")]
    return [f"{each.__name__}.{name}" for name in added for each in relatives if name in vars(each)]


def _names_in(node: ast.AST) -> set[str | None]:
    return {getattr(each, "id", None) or getattr(each, "attr", None) for each in ast.walk(node)}


def _imported_since(before: set[str], params: Message) -> Message:
    """The project's files, with their hashes, and the names of the other modules."""
    package = params["module"].partition(".")[0]
    hashes, libraries = {}, []
    for each in [each for each in sys.modules if each not in before or each.partition(".")[0] == package]:
        file = getattr(sys.modules[each], "__dict__", {}).get("__file__")
        if not isinstance(file, str) or file == params["path"]:
            continue
        if in_project(file, params["root"]):
            with open(file, "rb") as stream:
                hashes[file] = hashlib.sha256(stream.read()).hexdigest()
        elif each.partition(".")[0] != package:
            libraries.append(each)
    return {"files": hashes, "libraries": libraries}


def _definition(namesakes: list[Definition], function: Any) -> Definition:
    line = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_firstlineno", None)
    return next((each for each in namesakes if place_of(each)[0] == line), namesakes[-1])


def _paired(probed: branches.ProbedCode, path: str) -> list[tuple[FunctionType, CodeType]]:
    """Only the collector knows of a function that a decorator has hidden."""
    ours = (each for each in gc.get_objects() if type(each) is FunctionType and each.__code__.co_filename == path)
    pairs = ((each, probed.code_for(each.__code__)) for each in ours)
    return [(function, code) for function, code in pairs if code]


def _warm(modules: list[str], samples: list[str]) -> None:
    """Import here what the function and its inputs would otherwise import anew in each job."""
    for name in modules:
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    for recipe in samples:
        with contextlib.suppress(Exception):
            recipes.build(recipe, lambda *_: None)
    if "numpy" in sys.modules:  # it comes in lazily, which would be too late to seed it
        with contextlib.suppress(ImportError):
            importlib.import_module("numpy.random")


def imported_by(*trees: ast.AST) -> list[str]:
    """The modules that the code imports anywhere, whether or not that line runs."""
    found = set()
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            found |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            found.add(node.module)
    return sorted(found)


def _is_installed(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None


def _resolve(module: ModuleType, params: Message) -> tuple[Any, str, Callable[..., Any]]:
    *classes, name = attributes(params["name"])
    try:
        owner = functools.reduce(getattr, classes, module)
        function = getattr(owner, name)
    except AttributeError:
        raise LoadError(f"importing it does not define {params['name']}") from None
    if isinstance(function, property):
        function = function.fget
    elif isinstance(function, functools.cached_property):
        function = function.func
    if not callable(function):
        raise LoadError(f"its decorator leaves {params['name']} as something that cannot be called")
    inner = inspect.unwrap(function)
    if inspect.iscoroutinefunction(inner) or inspect.isasyncgenfunction(inner):
        importlib.import_module("asyncio")  # here, or the first call in each job would be charged for it
    code = getattr(inner, "__code__", None)
    if params["line"] and code and code.co_name == name and code.co_firstlineno != params["line"]:
        where = f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}"
        raise LoadError(f"the {name} that runs is the one at {where}")
    return owner, name, function


def explain(error: BaseException, root: str) -> str:
    """One line on an exception, with the last line of the project's own code that it passed through."""
    text = f"{type(error).__name__}: {message_of(error)}".removesuffix(": ")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if in_project(frame.filename, root)]
    return f"{text} (at `{frames[-1].line}`)" if frames and frames[-1].line else text


def message_of(error: BaseException) -> str:
    try:
        return " ".join(str(error)[:300].split())
    except Exception:  # noqa: BLE001 - `__str__` is the user's code
        return ""
