"""Hooks into a module once it has been imported, without importing it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False  # a timed command imports this, and `typing` takes 10 ms
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any


def after_import(name: str, hook: Callable[[Any], None]) -> None:
    """Call `hook` with the module, before whoever imports it can take anything out of it."""
    if sys.modules.get(name):
        hook(sys.modules[name])
    sys.meta_path.insert(0, _Finder(name, hook))  # even a module that is loaded may be imported anew


class _Finder:
    """Has the other finders find the module, and wraps the loader that they give."""

    def __init__(self, name: str, hook: Callable[[Any], None]) -> None:
        self._name = name
        self._hook = hook
        self._is_asking = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._name or self._is_asking:
            return None
        import importlib.util

        self._is_asking = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_asking = False
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader, self._hook)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, real: Any, hook: Callable[[Any], None]) -> None:
        self._real = real
        self._hook = hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._real
        self._real.exec_module(module)
        self._hook(module)
