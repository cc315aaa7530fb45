"""Imports the target's module in its real package, with the given text in place of the file on disk."""

import functools
import hashlib
import importlib
import importlib.machinery
import importlib.util
import inspect
import linecache
import os
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, ModuleType
from typing import Any

from .wire import Message

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class LoadError(Exception):
    """The user's code cannot be loaded; the message says why, as the rest of a sentence about it."""


@dataclass(frozen=True)
class Target:
    """The function under test. `function` takes `self` as its first argument if it is a method.

    `shared` holds the names that the original's module and class have too, unlike a candidate's own helpers.
    """

    module: ModuleType
    owner: Any
    name: str
    function: Callable[..., Any]
    root: str
    shared: frozenset[str]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)


class _Substitute(importlib.machinery.SourceFileLoader):
    """Stands first on `sys.meta_path`, so that neither an installed copy nor cached bytecode is used."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self._text = text
        lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        linecache.cache[path] = (len(text), None, [f"{line}\n" for line in lines], path)

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name != self.name:
            return None
        return importlib.util.spec_from_file_location(name, self.path, loader=self)

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)


def load_function(params: Message) -> tuple[Target, Message]:
    name, path, root = params["module"], params["path"], params["root"]
    sys.path[:0] = params["search_path"]
    package = name.partition(".")[0]
    for loaded in [each for each in sys.modules if each.partition(".")[0] == package]:
        del sys.modules[loaded]
    sys.meta_path.insert(0, _Substitute(name, path, params["text"]))
    sys.argv = [path]
    before = set(sys.modules)
    began = time.perf_counter()
    try:
        module = importlib.import_module(name)
    except BaseException as error:
        raise LoadError(explain(error, root)) from error
    seconds = time.perf_counter() - began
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
    target = _resolve(module, params)
    return target, {"files": files, "libraries": libraries, "names": list(target.shared), "seconds": seconds}


def _resolve(module: ModuleType, params: Message) -> Target:
    *classes, name = params["name"].split(".")
    if classes and name.startswith("__") and not name.endswith("__"):
        name = f"_{classes[-1].lstrip('_')}{name}"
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
    shared = frozenset(params["shared"] or [*vars(module), *vars(owner)])
    return Target(module, owner, name, function, params["root"], shared)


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
