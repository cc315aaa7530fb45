"""Records what is done to mocks. A mock stands for something outside, so that stands for the function's effects."""

import hashlib
import json
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..values.formats import Tree
from ..values.frameworks import mock_name, own_attributes
from ..values.trees import Writer

_MOCK_MODULES = ("unittest.mock", "mock.mock")
_LONGEST_LIST = 500
_SCALAR_TYPES = (type(None), bool, int, float, str)
# A rewrite that does the same may ask these more or less often.
_QUESTIONS = ("__bool__", "__eq__", "__ne__", "__hash__", "__str__", "__len__", "__fspath__")


class _Use(NamedTuple):
    """A call of a mock, or the setting of one of its attributes."""

    mock: Any
    attribute: str
    """For a setting, the attribute with a dot before it."""
    arguments: list[tuple[str, Any]]


class MockCalls:
    """Collects the uses of every mock, wherever the test has put it, until it is closed.

    `names` are those of the live objects, by id. With `at_once`, arguments are written down as the mock gets them,
    which is too slow for a timing. Otherwise they are written as the function leaves them.
    """

    def __init__(self, names: Mapping[int, str] = {}, at_once: bool = False) -> None:
        self._names = names
        self._at_once = at_once
        self._uses: list[_Use | Tree] = []
        self._is_writing = False
        self._real_methods: list[tuple[type, str, Any]] = []
        for module_name in _MOCK_MODULES:
            if module_name in sys.modules:
                self._hook(sys.modules[module_name])

    @property
    def has_uses(self) -> bool:
        return bool(self._uses)

    def clear(self) -> None:
        self._uses = []

    def take(self) -> list[Tree]:
        """Return a tree for each use since the last `take`."""
        written = [self._tree_of(use) if isinstance(use, _Use) else use for use in self._uses]
        trees: list[Tree] = [tree for tree in written if tree is not None]
        self.clear()
        if len(trees) <= _LONGEST_LIST:
            return trees
        digest = hashlib.sha256(json.dumps(trees[_LONGEST_LIST:]).encode()).hexdigest()[:16]
        return [*trees[:_LONGEST_LIST], ["text", "more", f"{len(trees) - _LONGEST_LIST:,} more, with SHA-256 {digest}"]]

    def close(self) -> None:
        for mock_class, name, real in self._real_methods:
            setattr(mock_class, name, real)

    def _hook(self, module: Any) -> None:
        real_count, real_set = module.CallableMixin._increment_mock_call, module.NonCallableMock.__setattr__

        def count_call(mock: Any, /, *arguments: Any, **options: Any) -> None:
            self._add(_Use(mock, "", [*(("", argument) for argument in arguments), *sorted(options.items())]))
            real_count(mock, *arguments, **options)

        def set_attribute(mock: Any, name: str, value: Any) -> None:
            if sys._getframe(1).f_globals is not vars(module):  # a mock keeps its own books in attributes too
                self._add(_Use(mock, f".{name} = ", [("", value)]))
            real_set(mock, name, value)

        for mock_class, name, hook in [
            (module.CallableMixin, "_increment_mock_call", count_call),
            (module.NonCallableMock, "__setattr__", set_attribute),
        ]:
            self._real_methods.append((mock_class, name, vars(mock_class)[name]))
            setattr(mock_class, name, hook)

    def _add(self, use: _Use) -> None:
        if not self._is_writing:
            self._uses.append(self._tree_of(use) if self._at_once else use)

    def _tree_of(self, use: _Use) -> Tree:
        name = self._name_of(use.mock)
        if name.endswith(_QUESTIONS):
            return None
        self._is_writing = True
        try:
            parts: list[Tree] = []
            for label, value in use.arguments:
                parts += [label, self._tree_of_argument(value)]
        finally:
            self._is_writing = False
        return ["object", name + use.attribute, parts]

    def _tree_of_argument(self, value: Any) -> Tree:
        """A live object goes by its name. It matters too what it holds just now, as when it is being saved."""
        writer = Writer(0, names=self._names)
        if id(value) not in self._names:
            return writer.top(value)
        if type(value) in (list, dict, set):
            return ["object", self._names[id(value)], ["", writer.top(value.copy())]]
        parts: list[Tree] = []
        for name, part in own_attributes(value).items():
            if type(part) in _SCALAR_TYPES and not name.startswith(("_", "call")):
                parts += [name, writer.top(part)]
        return ["object", self._names[id(value)], parts]

    def _name_of(self, mock: Any) -> str:
        """Most mocks are just called "mock", so the first of a family goes by its name as a live object."""
        root = mock
        while (parent := root._mock_new_parent) is not None:
            root = parent
        own_name, root_name = mock_name(mock), mock_name(root)
        return self._names.get(id(root), root_name) + own_name.removeprefix(root_name)
