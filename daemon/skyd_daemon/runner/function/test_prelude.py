"""The opening of every exported test. All that follows this docstring is copied there, and so must stand alone."""

import asyncio
import contextlib
import copy
import enum
import inspect
import io
import itertools
import math
import os
import random
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any

GUARDED: list[bool] = []
OUTWARD = re.compile(
    r"subprocess\.|shutil\.|socket\.(connect|bind|send)"
    r"|os\.(system|exec|posix_spawn|fork|kill|remove|rmdir|mkdir|rename|link|symlink|truncate|ch|utime)"
)


def guard(event: str, arguments: tuple[Any, ...]) -> None:
    """The inputs are made up, and no sandbox is here, so a call may change no file and start no process."""
    if GUARDED and (
        OUTWARD.match(event) or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))
    ):
        raise PermissionError(f"{event} is not allowed in this test")


sys.addaudithook(guard)


def instance(kind: type, /, **attributes: Any) -> Any:
    """An object with these attributes, made without its constructor."""
    made: Any = object.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    return made


def plain(value: Any, seen: list[Any]) -> Any:
    """A value as literals that keep its types, its order, and which objects in it are one and the same."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str, bytes):
        return value
    if isinstance(value, enum.Enum) or inspect.isroutine(value) or inspect.isclass(value):
        return ("named", getattr(value, "__qualname__", None) or str(value))
    if kind is tuple:
        return ("tuple", *(plain(each, seen) for each in value))
    if kind in (list, dict, set):
        if twin := [number for number, each in enumerate(seen) if each is value]:
            return ("same as", twin[0])
        seen.append(value)
    if kind is list:
        return [plain(each, seen) for each in value]
    if isinstance(value, dict):
        return (kind.__name__, *([plain(key, seen), plain(each, seen)] for key, each in value.items()))
    if isinstance(value, (set, frozenset)):
        return (kind.__name__, *sorted((plain(each, []) for each in value), key=repr))
    if isinstance(value, Iterator):
        return ("iterator", *(plain(each, seen) for each in itertools.islice(value, 1000)))
    if kind.__module__.partition(".")[0] in ("numpy", "pandas"):
        parts = value.to_dict("split") if hasattr(value, "columns") else getattr(value, "to_dict", value.tolist)()
        return (kind.__name__, str(getattr(value, "dtype", "")), plain(parts, []))
    _, arguments, *rest = value.__reduce_ex__(2)
    return (
        kind.__name__,
        *(plain(each, seen) for each in (*arguments, *rest) if each is not None and each is not kind),
    )


def behaviour(call: Callable[..., Any], arguments: dict[str, Any], state: dict[str, Any]) -> dict[str, Any]:
    """What a call does. `state` maps the names of the globals that it may change to the objects that hold them."""

    async def finish(result: Any) -> Any:
        return await result if inspect.iscoroutine(result) else iter([each async for each in result])

    saved = {name: getattr(holder, name, None) for name, holder in state.items()}
    for name, holder in state.items():
        setattr(holder, name, copy.deepcopy(saved[name]))
    random.seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)
    lasting = {name: each for name, each in arguments.items() if not isinstance(each, Iterator)}
    before, printed = {name: plain(each, []) for name, each in lasting.items()}, io.StringIO()
    did: dict[str, Any] = {}
    GUARDED.append(True)
    try:
        with contextlib.redirect_stdout(printed):
            result = call(**arguments)
            result = (
                asyncio.run(finish(result)) if inspect.iscoroutine(result) or inspect.isasyncgen(result) else result
            )
            did["returns"] = plain(result, list(arguments.values()))
    except Exception as error:  # noqa: BLE001 - whatever it raises is its behaviour
        did["raises"] = type(error).__name__
    finally:
        GUARDED.clear()
    did["leaves"] = {name: now for name, each in lasting.items() if repr(now := plain(each, [])) != repr(before[name])}
    did["sets"] = {name: plain(getattr(holder, name), []) for name, holder in state.items()}
    did["prints"] = printed.getvalue()
    for name, holder in state.items():
        setattr(holder, name, saved[name])
    return {key: each for key, each in did.items() if each or key == "returns"}


def same(ours: Any, theirs: Any, tolerance: float, floor: float) -> bool:
    """Floats may differ by that share of their size, or by `floor`, which follows the scale of the input."""
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, dict):
        return same(list(ours.items()), list(theirs.items()), tolerance, floor)
    if isinstance(ours, (list, tuple)):
        return len(ours) == len(theirs) and all(same(a, b, tolerance, floor) for a, b in zip(ours, theirs, strict=True))
    if isinstance(ours, float):
        return math.isclose(ours, theirs, rel_tol=tolerance, abs_tol=floor) or (math.isnan(ours) and math.isnan(theirs))
    return bool(ours == theirs)
