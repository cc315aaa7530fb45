"""Tells the state that callers can see from the state that they cannot, which a larger change is free to alter.

Private state is left out of what is compared. Only a digest of each piece is reported, by a name such as
`shop:Cart._total` or `shop._CACHE`. Where the digests differ, `judge/sequences.py` looks for a caller who would notice.
"""

import functools
import hashlib
import json
import re
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..change.tree import is_private
from ..function.definitions import nested_code
from ..messages.changes import Layouts
from ..values.introspection import is_cached_attribute
from ..values.trees import Hidden, Writer
from .changes import Change
from .reach import Project, wrapped_by

_UNREADABLE = "unreadable"
_LAST_NAME = re.compile(r"\.(\w+)")


class PrivateState:
    def __init__(self, project: Project, layouts: Layouts) -> None:
        self._project = project
        self._counted_as_private = set(layouts.attributes)
        self._is_own_class = functools.cache(project.has_class)

    def hides(self, kind: type, attribute: str) -> bool:
        """Whether this attribute of an instance is private."""
        if not self._is_own_class(kind):
            return False
        return is_private(attribute) or attribute in self._counted_as_private or is_cached_attribute(kind, attribute)

    def split(self, changes: Iterable[Change], hidden: Hidden) -> list[Change]:
        """Return the public changes, and add the others to `hidden`. A library's private attributes count as public."""
        public = []
        for label, tree in changes:
            steps = [step for step in _LAST_NAME.finditer(label) if self._is_private_name(step[1])]
            if steps:
                hidden.setdefault(label[: steps[0].end()], []).append([label, tree])
            else:
                public.append([label, tree])
        return public

    def _is_private_name(self, name: str) -> bool:
        return name in self._counted_as_private or (is_private(name) and name in self._names_in_code)

    @functools.cached_property
    def _names_in_code(self) -> set[str]:
        codes = [function.__code__ for _, function in functions_in(self._project)]
        return {name for outer in codes for code in (outer, *nested_code(outer)) for name in code.co_names}


def digests(hidden: Hidden, names: Mapping[int, str]) -> dict[str, str]:
    """The objects with `names` are compared elsewhere."""
    found = {}
    for name, values in hidden.items():
        writer = Writer(0, names=names)
        try:
            text = json.dumps([writer.top(value) for value in values])
        except Exception:  # noqa: BLE001 - the user's code
            text = ""
        found[name] = hashlib.sha256(text.encode()).hexdigest()[:16] if text else _UNREADABLE
    return found


def functions_in(project: Project) -> Iterator[tuple[Any, types.FunctionType]]:
    """Yield each function and method of the project's imported modules, after the module or the class that has it."""
    holders: list[Any] = list(project.modules().values())
    seen = set(map(id, holders))
    for holder in holders:  # the list grows meanwhile
        values = list(vars(holder).values())
        for value in values:  # and so does this one
            if id(value) in seen:
                continue
            seen.add(id(value))
            if project.has_class(value):
                holders.append(value)
            elif project.has_function(value):
                yield holder, value
            values += wrapped_by(value)
