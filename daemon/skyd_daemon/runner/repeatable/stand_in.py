"""An object that takes the place of a built-in function."""

from collections.abc import Callable
from types import ModuleType
from typing import Any


def replace(module: ModuleType, name: str, function: Callable[..., Any]) -> None:
    """Put a stand-in that calls `function` in the place of one of the module's functions.

    A plain function would not do. A class that holds it would turn it into a method, as it does not with a built-in
    one, and pickle would not find it by name. Each stand-in has its own class, so that a call adds no frame.
    """
    members = {
        "__call__": staticmethod(function),
        "__module__": module.__name__,
        "__reduce__": lambda _: name,
        "__repr__": lambda _: f"<built-in function {name}>",
    }
    stand_in = type("builtin_function", (), members)()
    stand_in.__name__ = stand_in.__qualname__ = name
    setattr(module, name, stand_in)
