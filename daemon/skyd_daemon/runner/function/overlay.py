"""Makes Python import a candidate's changed files in place of those on disk, which stay as they are."""

import importlib.machinery
import importlib.util
import linecache
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import CodeType

from ..messages.loading import LoadFunction
from ..user_code import add_overlay_files, is_within
from .source_file import compiled, lines_of

_installed: dict[str, str] = {}


def install(request: LoadFunction) -> None:
    """From now on, import the request's Python files from its overlay."""
    sources = {}
    for file, text in request.overlay.items():
        if is_source(file, request):
            path = os.path.join(request.root, file)
            sources[path] = text
            linecache.cache[path] = (len(text), None, lines_of(text), path)  # for tracebacks and `inspect`
    _installed.update(sources)
    add_overlay_files(sources)
    absent = {os.path.join(request.root, file) for file in request.side.absent} if request.side else set()
    sys.meta_path.insert(0, _OverlayFinder(sources, absent, request.module, request.path))


def text_of(path: str) -> str | None:
    """Return the text that is imported in place of this file, if any is."""
    return _installed.get(path)


def is_source(file: str, request: LoadFunction) -> bool:
    """Return whether one of the overlay's files is Python code. The function's own file may have any name."""
    return file == request.file or file.endswith(".py")


def changed_data_files(request: LoadFunction) -> set[str]:
    """Return the overlay's other files. Code that opens one gets the old contents, so its outcome must not count."""
    if request.copy_of:  # there they are in place
        return set()
    return {file for file in request.overlay if not is_source(file, request)}


class _OverlayFinder:
    """Stands first on `sys.meta_path`, so that neither an installed copy nor cached bytecode is used."""

    def __init__(self, sources: dict[str, str], absent: set[str], own_module: str, own_path: str) -> None:
        self._sources = sources
        self._absent = absent
        self._own_module = own_module
        self._own_path = own_path
        self._names_in_paths = {name for path in (*sources, *absent) for name in path.removesuffix(".py").split(os.sep)}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        """Search the folders in Python's own order. None leaves the import to the usual finders."""
        if name == self._own_module:
            return self._spec_from_overlay(name, self._own_path)
        last_name = name.rpartition(".")[2]
        if last_name not in self._names_in_paths:
            return None
        for folder in sys.path if path is None else path:
            stem = os.path.normpath(os.path.join(folder, last_name))
            files = (os.path.join(stem, "__init__.py"), f"{stem}.py")
            for file in files:
                if file in self._sources:
                    return self._spec_from_overlay(name, file)
                if os.path.isfile(file) and file not in self._absent:
                    return None
            if files[1] in self._absent:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            if self._is_new_folder(stem):
                namespace_package = ModuleSpec(name, loader=None)
                namespace_package.submodule_search_locations = [stem]
                return namespace_package
        return None

    def _is_new_folder(self, folder: str) -> bool:
        return any(is_within(path, folder) for path in self._sources) and not os.path.exists(folder)

    def _spec_from_overlay(self, name: str, path: str) -> ModuleSpec | None:
        return importlib.util.spec_from_file_location(name, path, loader=_TextLoader(name, path, self._sources[path]))


class _TextLoader(importlib.machinery.SourceFileLoader):
    """Loads a module from the given text, as if that were in the file at `path`."""

    def __init__(self, name: str, path: str, text: str) -> None:
        super().__init__(name, path)
        self._text = text

    def get_code(self, fullname: str) -> CodeType:
        return compiled(self._text, self.path)
