"""A function is said to keep state between calls if, and only if, it does."""

import json
import sys

import pytest

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus
from skyd_protocol.specs import Isolation

pytestmark = pytest.mark.slow

COUNTED = "class Node:\n    made = 0\n    def __init__(self):\n        Node.made += 1"
DISPATCHING = "import functools\nclass C:\n    @functools.singledispatchmethod\n    def g(self, value): ..."
NETWORKS = "import ipaddress\nNETWORKS = [ipaddress.ip_network('10.0.0.0/8')]"
CACHED_PROPERTY = "import functools\nclass C:\n    @functools.cached_property\n    def value(self): ...\nONE = C()"

STATELESS = [
    ("from urllib.parse import urlsplit", "urlsplit(str(x))"),
    (DISPATCHING, "C().g(x)"),
    ("import decimal\nCONTEXT = decimal.Context(prec=3)", "CONTEXT.divide(x, 7)"),
    (NETWORKS, "NETWORKS[0].broadcast_address"),
    ("import numpy\nNEXT = numpy.vectorize(lambda n: n + 1, otypes=[int])", "NEXT([x])"),
    ("import unittest", "unittest.IsolatedAsyncioTestCase"),
    ("colorsys = None", "global colorsys; import colorsys"),
    ("", "global rgb_to_hsv; from colorsys import rgb_to_hsv"),
    ("from sys import modules", "__import__('colorsys')"),
    (COUNTED, "node.made"),
    (COUNTED, "isinstance(node, Node)"),
]
STATEFUL = [
    ("SEEN = {}", "SEEN[x] = x"),
    ("last = None", "global last; last = x"),
    ("import functools\n@functools.cache\ndef g(x): ...", "g(x)"),
    ("import functools, math\nroot = functools.cache(math.sqrt)", "root(x)"),
    ("def g(x): ...", "g.last = x"),
    ("import math", "math.seen = {x: x}"),
    ("import math", "math.recall = lambda: x"),
    ("recall = None", "global recall; recall = lambda: x"),
    (CACHED_PROPERTY, "ONE.value"),
    (NETWORKS, "NETWORKS[0].last = x"),
    (COUNTED, "Node()"),
    ("SEEN = {}", "globals()['SE' + 'EN'][x] = x"),
]


@pytest.fixture
async def observe(tmp_path):
    """Calls a function with this body three times, in a module that starts with `head`."""
    file = tmp_path / "project" / "m.py"
    file.parent.mkdir()
    python = await interpreter.probe(sys.executable)
    sandbox = await Sandboxes(tmp_path / "home").make(Isolation.STRICT, python, [file.parent])
    version = FunctionVersion(sandbox, Project.around(file, relative_imports=False), "f")

    async def observe(head, body):
        file.write_text(f"{head}\ndef f(x, node):\n    {body}\n")
        assert not (await version.load({"m.py": file.read_text()})).failure
        node = {"new": "m:Node", "with": []} if head == COUNTED else None
        calls = await version.observe([CallRequest(json.dumps([["x", x], ["node", node]]), 5) for x in (1, 2, 3)])
        assert [call.status for call in calls] == [CallStatus.RETURNED] * 3
        return calls

    yield observe
    await version.close()


async def test_what_libraries_and_the_arguments_constructors_keep_is_not_the_functions_state(observe):
    assert [case for case in STATELESS if any(call.keeps_state for call in await observe(*case))] == []


async def test_whatever_the_function_leaves_for_a_later_call_is_noticed(observe):
    assert [case for case in STATEFUL if not any(call.keeps_state for call in await observe(*case))] == []


async def test_a_change_that_is_no_cache_is_still_compared(observe):
    first, *_ = await observe("colorsys = None", "global colorsys; import colorsys")
    assert first.changes_state
    assert first.leaves_traces
