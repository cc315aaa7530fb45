"""Which definitions a diff changes, and which public functions lead to them."""

import inspect
import textwrap

import pytest

from skyd_daemon.runner.change.study import study_change
from skyd_daemon.runner.messages.changes import StudyChange


@pytest.fixture
def study(tmp_path):
    def changes(before, after, others=None):
        """Texts stand for the file `m.py`."""
        base, head = ({"m.py": textwrap.dedent(side)} if isinstance(side, str) else side for side in (before, after))
        for name, text in (others or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        _, report = study_change(StudyChange(str(tmp_path), [*head, *(others or ())], base, head, []))
        return {change.name: change for change in report.changes}

    return changes


def callers(change):
    return [function.name for function in change.callers]


def test_layout_comments_docstrings_and_unread_annotations_are_no_change(study):
    before = """
        import os, sys
        LIMIT = 10
        def g(): pass
        class Cart:
            def total(self, tax=0): return sum([1,2], tax) + len('a')
    """
    after = '''
        """A shop."""
        import sys
        import os
        from typing import Any
        LIMIT: int = (10)  # at most

        class Cart:
            items: list

            def total(self, tax: int = 0) -> Any:
                """The total."""
                return sum(
                    [1, 2],
                    tax,
                ) + len("a")

        def g(): ...
    '''
    assert study(before, after) == {}


def test_annotations_count_where_something_may_read_them(study):
    assert list(study("@route\ndef f(n: int): pass", "@route\ndef f(n: str): pass")) == ["f"]
    assert list(study("class A(Model):\n    n: int", "class A(Model):\n    n: str")) == ["A"]


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        (
            "class Size(Enum):\n    S = auto()\n    L = auto()",
            "class Size(Enum):\n    L = auto()\n    S = auto()",
            "Size",
        ),
        ("A = take()\nB = take()", "B = take()\nA = take()", "<module>"),
        ("setup(1)", "setup(2)", "<module>"),
        ("T = {}\nT['a'] = 1", "T = {}\nT['a'] = 2", "T"),
        ("if A:\n    def f(): pass", "if B:\n    def f(): pass", "f"),
    ],
)
def test_order_statements_and_conditions_count(study, before, after, name):
    assert list(study(before, after)) == [name]


def test_a_private_change_leads_to_the_nearest_public_callers_in_any_file(study):
    others = {
        "shop/__init__.py": "from ._api import exported",
        "shop/_api.py": "from . import _core as core\ndef exported(): core.helper()\ndef hidden(): core.helper()",
        "shop/cart.py": "from shop._core import helper as h\ndef _in(): h()\ndef near(): _in()\ndef far(): near()",
        "shop/other.py": "def helper(): pass\ndef unrelated(): helper()",
        "tests/test_it.py": "from shop._core import helper\ndef test_it(): helper()",
    }
    found = study({"shop/_core.py": "def helper(): return 1"}, {"shop/_core.py": "def helper(): return 2"}, others)
    assert (found["helper"].itself, sorted(callers(found["helper"]))) == (None, ["exported", "near"])


def test_a_constant_or_an_import_leads_to_what_uses_it_through_other_constants(study):
    code = "from {} import loads\nWORD = '{}'\n_RULE = compile(WORD)\ndef f(): _RULE.match()\ndef g(WORD): loads(WORD)"
    found = study(code.format("json", "a"), code.format("orjson", "b"))
    assert (callers(found["WORD"]), callers(found["loads"])) == (["f"], ["g"])


def test_a_function_that_only_fills_a_table_on_import_counts_as_that_table(study):
    code = "def _make(): return [{}]\n_TABLE = _make()\ndef f(): return _TABLE"
    found = study(code.format(1), code.format(2))["_make"]
    assert (found.key, [use.name for use in found.uses], callers(found)) == ("", ["_TABLE"], ["f"])


def test_a_function_that_has_moved_is_compared_where_it_is_now(study):
    found = study({"m.py": "def f(): return 1"}, {"m.py": "from n import f", "n.py": "def f(): return 1"})
    assert (found["f"].breakage, found["f"].itself.head_file) == (None, "n.py")


def test_only_a_public_name_breaks_by_being_removed(study):
    found = study("import os\nLIMIT = 1\ndef f(): pass\ndef _g(): pass", "")
    assert {name: bool(change.breakage) for name, change in found.items()} == {"LIMIT": True, "f": True}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a, b", "a"),
        ("a, b=1", "a, b"),
        ("a, b=1", "a, c=1"),
        ("a, b=1", "a, *, b=1"),
        ("a, b=1", "a, /, c=2, b=1"),
        ("a, b", "b, a"),
        ("a", "a, /"),
        ("a, *rest", "a"),
        ("a, **more", "a"),
        ("a, *, b", "a, *, b, c"),
    ],
)
def test_a_narrowed_signature_comes_with_a_call_that_shows_it(study, before, after):
    old, new = (f"def f({parameters}): pass" for parameters in (before, after))
    check = study(old, new)["f"].breakage.check
    exec(f"{old}\n{check}", {"inspect": inspect})
    with pytest.raises((TypeError, AssertionError)):
        exec(f"{new}\n{check}", {"inspect": inspect})


@pytest.mark.parametrize(("before", "after"), [("a", "a, b=1"), ("a, /", "b"), ("a, b", "a, b=1, *rest, **more")])
def test_a_widened_signature_breaks_nothing(study, before, after):
    assert study(f"def f({before}): pass", f"def f({after}): pass")["f"].breakage is None
