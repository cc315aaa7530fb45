"""What a prompt tells a model of a function."""

import platform

import pytest

from skyd_daemon.agents.briefing import SMALL_ROOM, leading_definitions, room_for
from skyd_daemon.agents.gateway_api import ModelTerms
from skyd_protocol.specs import Budget, Price
from tests.support.model import fenced

TABLE = "_PADDING = {\n" + "".join(f"    'key number {number}': {number},\n" for number in range(900)) + "}\n"
TEXT = f"""\
from shop.text import tidy

{TABLE}

def names(items, rates):
    return [tidy(item.label()) for item in items if item.label() not in _PADDING and rates.size]


def unrelated():
    return 'NEARBY'
"""
FILES = {
    "pyproject.toml": "",
    "shop/__init__.py": "",
    "shop/text.py": "def tidy(s):\n    return squeeze(s)\n\ndef squeeze(s):\n    return s.strip().lower()\n",
    "shop/items.py": (
        "class Item:\n    def __init__(self, name):\n        self.name = name\n\n"
        "    def label(self):\n        return self.name\n"
    ),
    "report.py": "from slow import names\n\n\ndef report(items):\n    return sorted(names(items, None))\n",
    "test_slow.py": (
        "import numpy\nfrom shop.items import Item\nfrom slow import names\n\n\ndef test_names():\n"
        "    assert names([Item(' A')], numpy.ones(2, 'float32')) == ['a']\n"
        "    assert names([Item(f'held{n}') for n in range(300)], numpy.ones(5, 'float32'))\n"
    ),
}


@pytest.mark.slow
def test_a_strong_model_is_told_all_in_a_start_that_stays_and_a_small_one_only_what_is_used(rpc, project, model):
    for name, text in FILES.items():
        project.write(name, text)
    model.says("Dropped the items.\n" + fenced("def names(items, rates):\n    return []\n"))

    def prompts(**more):
        ref = project.start(problem=project.problem(TEXT, "names"), models=[model.spec(**more)])
        for _ in range(2):
            rpc.call("run", ref=ref, action={"operator": "draft"})
        return model.prompts[-2:]

    first, second = prompts(window=200_000)
    for told in (
        *("def tidy(", "def squeeze(", "class Item:", "def label(", TABLE, "def report(", "NEARBY"),
        *("items: list of length 1 to 300, holding Item", "rates: ndarray of dtype float32", "names([Item("),
        *(platform.python_version(), "numpy 2."),
    ):
        assert told in first
    assert "held7" not in first
    assert "Dropped the items.: failed" in second
    assert second.startswith(first.partition("Write a faster")[0])

    small, _ = prompts()
    assert ("def squeeze(" in small, "key number" in small, "NEARBY" in small) == (True, False, False)
    assert len(small) < 1500


@pytest.mark.parametrize(
    ("window", "budget", "room"),
    [
        (None, Budget(), SMALL_ROOM),
        (4096, Budget(), 1024),
        (32_000, Budget(), 8000),
        (10**6, Budget(), 16_000),
        (10**6, Budget(tokens=100_000), 5000),
        (10**6, Budget(cost_usd=1), 10_000),
        (10**6, Budget(tokens=1000), SMALL_ROOM),
    ],
)
def test_the_room_for_code_follows_the_window_and_the_caps(window, budget, room):
    assert room_for(ModelTerms("server", price=Price(5, 25), window=window), budget) == pytest.approx(room, abs=1)


def test_a_definition_that_does_not_fit_is_left_out_whole():
    short, long = "def short():\n    pass\n\n\n", "def long():\n" + "    pass\n\n" * 100 + "\n"
    assert leading_definitions(short + long + short, room=50) == short + short
