"""Changes to classes: private state, and the constructs that real code has."""

import pytest

from tests.support.functions import AGREES
from tests.support.repositories import check_change, git

pytestmark = pytest.mark.slow

BAG = """
class Bag:
    def __init__(self, items: list[int]):
        self._items = list(items)
        self.bonus = 0
        {init}

    def add(self, item: int):
        self._items.append(item)
        {add}

    def total(self):
        {total}
"""
PLAIN = BAG.format(init="", add="", total="return sum(self._items) + self.bonus")
CACHING = "if self._sum is None:\n            self._sum = {}\n        return self._sum{}"


def cached(add="self._sum = None", total=("sum(self._items)", " + self.bonus")):
    return BAG.format(init="self._sum = None", add=add, total=CACHING.format(*total))


def test_a_cache_that_is_kept_fresh_is_no_difference(rpc, project):
    assert check_change(rpc, project, {"m.py": PLAIN}, {"m.py": cached()})["verdict"] in AGREES


@pytest.mark.parametrize(
    ("stale", "step"),
    [(cached(add=""), ".add("), (cached(total=("sum(self._items) + self.bonus", "")), ".bonus = ")],
    ids=["by an unchanged method", "by an attribute write"],
)
def test_a_stale_cache_is_caught(rpc, project, stale, step):
    found = check_change(rpc, project, {"m.py": PLAIN}, {"m.py": stale})
    assert (found["verdict"], step in found["reproducer"]) == ("different", True)
    assert not project.passes(found["reproducer"])
    git(project.folder, "stash")
    assert project.passes(found["reproducer"])


# Each has a file with a gap, and for the gap: the base's code, a harmless change and a harmful one.
CONSTRUCTS = {
    "setter": (
        """
        class Box:
            def __init__(self, size: int):
                self._size = size

            @property
            def size(self):
                return self._size

            @size.setter
            def size(self, value: int):
                self._size = {}
        """,
        ("max(value, 0)", "value if value > 0 else 0", "abs(value)"),
    ),
    "overloads": (
        """
        from typing import overload

        @overload
        def twice(x: int) -> int: ...
        @overload
        def twice(x: str) -> str: ...
        def twice(x: int | str):
            return {}
        """,
        ("x + x", "x * 2", "x * 3"),
    ),
    "decorator": (
        """
        import functools

        def _checked(function):
            @functools.wraps(function)
            def wrapper(n):
                return function({})
            return wrapper

        @_checked
        def half(n: int):
            return n // 2
        """,
        ("max(n, 0)", "n if n > 0 else 0", "abs(n)"),
    ),
    "init": (
        """
        class Words:
            def __init__(self, words: list[str]):
                self._words = {}

            def __contains__(self, word: str):
                return word in self._words
        """,
        ("list(words)", "frozenset(words)", "frozenset(words[1:])"),
    ),
    "slots": (
        """
        class _Node:
            {}

            def __init__(self, value):
                self.value = value
                self.next = None

        def total(values: list[int]):
            return sum(_Node(value).value for value in values)
        """,
        ("pass", "__slots__ = ('value', 'next')", "__slots__ = ('value',)"),
    ),
    "cycle": (
        """
        class Node:
            def __init__(self, parent=None):
                self.parent, self.children = parent, []
                if parent:
                    parent.children.append(self)

        def size(node):
            '''
            >>> root = Node(); _ = Node(Node(root)); size(root)
            3
            >>> size(Node())
            1
            '''
            return {}
        """,
        (
            "1 + sum([size(each) for each in node.children])",
            "sum(map(size, node.children), 1)",
            "1 + len(node.children)",
        ),
    ),
    "catch-all": (
        """
        class Options:
            def __init__(self, values: dict[str, int]):
                self._values = values

            def __getattr__(self, name):
                return self._values.get(name)

            def total(self):
                return {}
        """,
        ("sum([self._values[key] for key in self._values])", "sum(self._values.values())", "len(self._values)"),
    ),
    "closure": (
        """
        def scaler(factor: int):
            def scale(n: int):
                return {}
            return scale
        """,
        ("n * factor + n", "n * (factor + 1)", "n * factor + 1"),
    ),
    "class": (
        """
        def counter(step: int):
            class Counter:
                def after(self, n: int):
                    return {}
            return Counter
        """,
        ("n + step + step", "n + 2 * step", "n + step"),
    ),
}


@pytest.mark.parametrize("construct", CONSTRUCTS)
def test_real_code_is_judged(rpc, project, construct):
    code, (base, harmless, harmful) = CONSTRUCTS[construct]
    found = check_change(rpc, project, {"m.py": code.format(base)}, {"m.py": code.format(harmless)})
    assert found["verdict"] in AGREES, found["reason"]
    git(project.folder, "checkout", ".")
    found = check_change(rpc, project, {"README": ""}, {"m.py": code.format(harmful)})
    assert found["verdict"] == "different", found["reason"]
    assert not project.passes(found["reproducer"])


def test_a_suite_that_turns_warnings_into_errors_gives_its_calls(rpc, project):
    code = "def f(db):\n    return {}\n"
    tests = """
        import threading, warnings, pytest
        from m import f

        warnings.warn(pytest.PytestDeprecationWarning("this way of writing tests is old"))

        def test_it():
            assert f({"a": threading.Lock()}) == 1
    """
    settings = "[pytest]\naddopts = --disable-plugin-autoload\nfilterwarnings = error\n"
    before = {"m.py": code.format("len(list(db))"), "test_m.py": tests, "pytest.ini": settings}
    found = check_change(rpc, project, before, {"m.py": code.format("len(db.keys())")})
    assert (found["verdict"] != "unverified", found["passedTests"]) == (True, 1)


TOTAL = """
class Bag:
    def __init__(self, items: list[int]):
        self._items = list(items)
        self._known = None
{more}
    def read(self):
        {read}
"""
KEEPING = "if self._known is None:\n            self._known = {}\n        return self._known"
WITH_MORE = """
    def plus(self, n: int):
        other = copy.copy(self)
        other._items = [*self._items, n]
        return other
"""
STACK = "from m import Bag\n\nclass Stack(Bag):\n    def drop(self):\n        self._items = self._items[1:]\n"
RATES = "import functools\nRATES = {{'a': 2}}\n\n{}\ndef price(n: int):\n    return RATES['a'] * n\n"
HEADER = """
class Model:
    fields, _header = ("id",), None

    @classmethod
    def header(cls):
        {}

class User(Model):
    fields = ("email",)
"""


def bag(value, more=""):
    return ["import copy\n" + TOTAL.format(more=more, read=read) for read in (f"return {value}", KEEPING.format(value))]


@pytest.mark.parametrize(
    ("versions", "other"),
    [
        (bag("sorted(self._items)"), ""),
        (bag("sum(self._items)", WITH_MORE), ""),
        (bag("sum(self._items)"), STACK),
        (
            [RATES.format(""), RATES.format("@functools.lru_cache(typed=True)")],
            "import m\n\ndef set_rate(rate: int):\n    m.RATES['a'] = rate\n",
        ),
        (
            [
                HEADER.format(body)
                for body in ("return cls.fields", "cls._header = cls._header or cls.fields; return cls._header")
            ],
            "",
        ),
    ],
    ids=["a result that is changed", "a copy", "a subclass elsewhere", "a setter elsewhere", "an inherited cache"],
)
def test_what_else_makes_a_cache_stale(rpc, project, versions, other):
    found = check_change(rpc, project, {"m.py": versions[0], "other.py": other}, {"m.py": versions[1]})
    assert (found["verdict"], project.passes(found["reproducer"] or "")) == ("different", False)


# Each is a module with a gap, and for the gap: the base's code, and a change that only one kind of use shows.
SUBTLE = {
    "through a table": (
        """
        def _unique(items):
            return {}
        _FILTERS = {{"unique": _unique, "sort": sorted}}
        def count(items: list[int]):
            return len(_unique(items))
        def apply(items: list[int], name="unique"):
            return _FILTERS[name](items)
        """,
        "list(dict.fromkeys(items))",
        "list(set(items))",
    ),
    "two iterators at once": (
        """
        class _Counter:
            def up_to(self, end):
                self.at = 0
                while self.at < end:
                    self.at += 1
                    yield self.at
        {}
        def numbers(items: list[int]):
            return _counter().up_to(len(items))
        """,
        "def _counter(): return _Counter()",
        "import functools; _counter = functools.cache(lambda: _Counter())",
    ),
    "keys that are equal": (
        """
        import decimal, functools
        {}
        def _text(amount):
            return str(amount)
        def label(amount: str):
            '''
            >>> label("1234.56")
            '1234.56'
            '''
            return _text(decimal.Decimal(amount))
        """,
        "",
        "@functools.cache",
    ),
    "pickling": (
        """
        class Limit:
            def __init__(self, most: int):
                self._most = most
                {}
            def allows(self, count: int):
                return getattr(self, "_test", self._most.__ge__)(count)
        """,
        "",
        "self._test = lambda count: count <= most",
    ),
}


@pytest.mark.parametrize(("module", "before", "after"), SUBTLE.values(), ids=SUBTLE)
def test_a_difference_that_only_one_kind_of_use_shows_is_caught(rpc, project, module, before, after):
    found = check_change(rpc, project, {"m.py": module.format(before)}, {"m.py": module.format(after)})
    assert found["verdict"] == "different", found["reason"]
