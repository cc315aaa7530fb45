"""Records the calls of mocks. A mock stands for something outside, so its calls stand for the function's effects."""

import sys
from collections.abc import Callable
from typing import Any

from ..values.formats import Tree
from ..values.frameworks import mock_name
from ..values.trees import Writer

_MOCK_MODULES = ("unittest.mock", "mock.mock")
_LONGEST_LIST = 500
# A rewrite that does the same may ask these more or less often.
_QUESTIONS = ("__bool__", "__eq__", "__ne__", "__hash__", "__str__", "__len__", "__fspath__")

MockCall = tuple[Any, tuple[Any, ...], dict[str, Any]]


class MockCalls:
    """Collects the calls of every mock, wherever the test has put it, until it is closed."""

    def __init__(self) -> None:
        self.calls: list[MockCall] = []
        self._real_methods: list[tuple[Any, Callable[..., None]]] = []
        for module_name in _MOCK_MODULES:
            if module_name in sys.modules:
                self._hook(sys.modules[module_name].CallableMixin)

    def take(self, writer: Writer) -> list[Tree]:
        """Return a tree for each call since the last `take`: the mock's name, and the arguments."""
        calls, self.calls = self.calls, []
        trees = []
        for mock, arguments, options in calls[:_LONGEST_LIST]:
            name = mock_name(mock)
            if not name.endswith(_QUESTIONS):
                parts: list[Tree] = []
                for label, value in [*(("", argument) for argument in arguments), *sorted(options.items())]:
                    parts += [label, writer.unnumbered_tree(value)]
                trees.append(["object", name, parts])
        if len(calls) > _LONGEST_LIST:
            trees.append(["text", "more", f"{len(calls) - _LONGEST_LIST:,} more"])
        return list(trees)

    def close(self) -> None:
        for mock_class, real in self._real_methods:
            mock_class._increment_mock_call = real

    def _hook(self, mock_class: Any) -> None:
        real = mock_class._increment_mock_call

        def record(mock: Any, /, *arguments: Any, **options: Any) -> None:
            self.calls.append((mock, arguments, options))
            real(mock, *arguments, **options)

        self._real_methods.append((mock_class, real))
        mock_class._increment_mock_call = record
