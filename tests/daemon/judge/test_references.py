"""The quick check that lets a variable go unread must notice every change, or refuse the variable."""

import array
import collections
import random
import re

import pytest

from skyd_daemon.runner.effects.references import References


class Node:
    def __init__(self):
        self.parent, self.left, self.right, self.names = self, [1, 2], [], {"a": 1}
        self.match = re.compile("a").match
        count = 0

        def advance():
            nonlocal count
            count += 1

        self.advance = advance


class Slotted:
    __slots__ = ("value",)


@pytest.mark.parametrize(
    "change",
    [
        lambda node: node.left.append(3),
        lambda node: node.left.reverse(),
        lambda node: node.right.append(node.left.pop()),
        lambda node: node.names.update(b=node.names.pop("a")),
        lambda node: node.names.update(a=1.0),
        lambda node: setattr(node, "other", vars(node).pop("advance")),
        lambda node: setattr(node.advance, "calls", 1),
        lambda node: node.advance(),
    ],
)
def test_any_change_within_plain_objects_is_noticed(change):
    node = Node()
    references = References({"node": node})
    assert (list(references.values), references.are_unchanged()) == (["node"], True)
    change(node)
    assert not references.are_unchanged()


@pytest.mark.parametrize(
    "hidden", [bytearray(1), array.array("i"), random.Random(0), iter([1]), collections.OrderedDict(), Slotted()]
)
def test_a_value_with_hidden_state_is_left_out(hidden):
    assert list(References({"plain": [Node()], "other": [Node(), hidden]}).values) == ["plain"]
