"""Imports the target's module in its real package, with the given text in place of the file on disk."""

import ast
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

from . import branches, recipes
from .surroundings import Surroundings
from .wire import Message, attributes

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class LoadError(Exception):
    """The user's code cannot be loaded; the message says why, as the rest of a sentence about it."""


@dataclass(frozen=True)
class Target:
    """The function under test. `function` takes `self` as its first argument if it is a method.

    `shared` holds the names that the original's module and class have too, unlike a candidate's own helpers.
    `probed` pairs it, and those helpers, with their probed code. `neighbours` are the modules that its text names.
    """

    module: ModuleType
    owner: Any
    name: str
    function: Callable[..., Any]
    params: Message
    shared: frozenset[str]
    node: branches.Definition
    probed: list[tuple[FunctionType, CodeType]]
    neighbours: list[ModuleType]

    @property
    def root(self) -> str:
        return str(self.params["root"])

    @functools.cached_property
    def path(self) -> str:
        return str(self.params["path"])

    @property
    def search_path(self) -> list[str]:
        return list(self.params["search_path"])

    @functools.cached_property
    def lines(self) -> list[str]:
        return _lines(self.params["text"])

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)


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


def load_function(params: Message) -> tuple[Target, Message]:
    name, path, root = params["module"], params["path"], params["root"]
    sys.path[:0] = params["search_path"]
    package = name.partition(".")[0]
    for loaded in [each for each in sys.modules if each.partition(".")[0] == package]:
        del sys.modules[loaded]
    sys.meta_path.insert(0, _Substitute(name, path, params["text"]))
    sys.argv = [path]
    before, surroundings = set(sys.modules), Surroundings()
    began = time.perf_counter()
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        raise LoadError(explain(error, root)) from error
    seconds = time.perf_counter() - began
    meddling = surroundings.take()
    tree = ast.parse(params["text"])
    defined = list(branches.definitions(tree))
    owner, short, function = _resolve(module, params)
    node = _definition([node for name, node in defined if name == params["name"]], function)
    added = [each for name, each in defined if params["defined"] and name not in params["defined"]]
    _warm(imported_by(node, *added), params["samples"])
    files, libraries = {}, []
    for each in [each for each in sys.modules if each not in before]:
        file = getattr(sys.modules[each], "__dict__", {}).get("__file__")
        if not isinstance(file, str) or file == path:
            continue
        if in_project(file, root):
            with open(file, "rb") as stream:
                files[file] = hashlib.sha256(stream.read()).hexdigest()
        elif each.partition(".")[0] != package:
            libraries.append(each)
    shared = frozenset(params["shared"] or [*vars(module), *vars(owner)])
    probed = branches.Probed(tree, [node, *added], path)
    imports = sorted({each.partition(".")[0] for each in imported_by(tree)})
    neighbours = [sys.modules[each] for each in (*imports, "builtins") if each in sys.modules]
    target = Target(module, owner, short, function, params, shared, node, _paired(probed, path), neighbours)
    target.signature  # noqa: B018 - worked out once, rather than in each job
    return target, {
        "files": files,
        "libraries": libraries,
        "names": list(shared),
        "defined": [name for name, _ in defined],
        "branches": probed.branches,
        "imports": imports,
        "lacking": [each for each in imports if not _is_installed(each)],
        "meddling": meddling,
        "seconds": seconds,
    }


def _definition(namesakes: list[branches.Definition], function: Any) -> branches.Definition:
    line = getattr(getattr(inspect.unwrap(function), "__code__", None), "co_firstlineno", None)
    return next((each for each in namesakes if branches.first_line(each) == line), namesakes[-1])


def _paired(probed: branches.Probed, path: str) -> list[tuple[FunctionType, CodeType]]:
    """Only the collector knows of a function that a decorator has hidden."""
    ours = (each for each in gc.get_objects() if type(each) is FunctionType and each.__code__.co_filename == path)
    pairs = ((each, probed.codes.get((each.__code__.co_firstlineno, each.__code__.co_name))) for each in ours)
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


def in_project(file: str, root: str) -> bool:
    inside = file.startswith(root.rstrip(os.sep) + os.sep) and os.path.isfile(file)
    return inside and "-packages" + os.sep not in file[len(root) :] and not file.startswith(_STANDARD_LIBRARY)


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
