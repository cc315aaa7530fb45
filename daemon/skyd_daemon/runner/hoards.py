"""Takes stock of what a module holds on to, wherever it hides it, so that a cache across calls shows."""

import contextlib
import gc
import itertools
import sys
import types
import zlib
from typing import Any

from .loading import Target

_MOST_OBJECTS = 20_000
# So much growth means nothing: Python makes some parts of functions and classes only when they are first used.
_SETTLING = 24


class Hoard:
    """Looks in globals, closures, classes and defaults, and for new names on the modules that it imports."""

    def __init__(self, target: Target) -> None:
        self._size = self._digest = 0
        self._names = sum(len(vars(each)) for each in target.neighbours)
        seen = {id(vars(each)) for each in list(sys.modules.values()) if isinstance(each, types.ModuleType)}
        waiting = [value for name, value in reversed(vars(target.module).items()) if not name.startswith("__")]
        for each in itertools.islice(waiting, _MOST_OBJECTS):  # the list grows meanwhile
            foreign = isinstance(each, (type, types.FunctionType)) and each.__module__ != target.module.__name__
            if not (foreign or id(each) in seen or isinstance(each, types.ModuleType)):
                seen.add(id(each))
                waiting += self._count(each)

    def outgrows(self, earlier: "Hoard") -> bool:
        return self._size > earlier._size + _SETTLING or (self._digest, self._names) != (
            earlier._digest,
            earlier._names,
        )

    def _count(self, holder: Any) -> list[Any]:
        held = gc.get_referents(holder)
        self._size += len(held)
        self._digest += sum(hash(each) for each in held if type(each) in (int, float))
        with contextlib.suppress(TypeError, ValueError, BufferError):  # few objects are a block of memory
            self._digest += zlib.crc32(holder)
        return [each for each in held[:200] if type(each) not in (int, float, str)]
