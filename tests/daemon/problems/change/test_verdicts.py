"""The verdict on a working tree against a git ref."""

import sys

import pytest

from tests.support.functions import AGREES
from tests.support.repositories import QUICK_UNIQUE, UNIQUE, change, check_change, commit, git, rows_of
from tests.support.wire import RpcError

slow = pytest.mark.slow


def test_comments_documents_and_tests_are_no_change(rpc, project):
    after = {"m.py": f"# Counts.\n{UNIQUE}", "README.md": "Counts.", "test_m.py": "assert False"}
    found = check_change(rpc, project, {"m.py": UNIQUE}, after)
    assert (found["verdict"], found["changes"]) == ("same", [])


@slow
def test_a_module_of_the_product_may_be_called_tests(rpc, project):
    code = "def test_odd(n: int):\n    return n % 2 == {}\n"
    found = check_change(rpc, project, {"engine/tests.py": code.format(1)}, {"engine/tests.py": code.format(0)})
    assert found["verdict"] == "different"


@slow
@pytest.mark.parametrize(
    ("code", "before", "after", "verdicts"),
    [
        (
            'def f(x):\n    """\n    >>> f([1]), f(5)\n    (True, False)\n    """\n    {}\n',
            "try:\n        return iter(x) is not None\n    except TypeError:\n        return False",
            "return hasattr(x, '__iter__')",
            ["different"],
        ),
        (
            "import re\n\ndef f(text: str):\n    return bool(re.fullmatch({}, text) or text < 'a')\n",
            "r'zq[a-z.]+@x'",
            "r'zq[a-z][a-z.]*@x'",
            ["different"],
        ),
        (
            "def f(text: str):\n    return [{} for code in map(ord, text)]\n",
            "1 if code == 0x34F or code == 0x2028 else 0",
            "int(code in (0x34F, 0x2028))",
            AGREES,
        ),
        ("_EMPTY = hash((None, object()))\n\ndef f(n: int):\n    return {}\n", "n + n", "2 * n", AGREES),
    ],
    ids=["any value", "a pattern", "a character's code", "an address on import"],
)
def test_inputs_and_imports_that_libraries_have(rpc, project, code, before, after, verdicts):
    found = check_change(rpc, project, {"m.py": code.format(before)}, {"m.py": code.format(after)})
    assert found["verdict"] in verdicts, found["reason"]


@slow
def test_a_modules_own_tuples_may_have_cycles_and_make_any_attribute(rpc, project):
    code = """
        class Kind(tuple):
            def __getattr__(self, name):
                setattr(self, name, new := Kind((*self, name)))
                new.parent = self
                return new

        ROOT = Kind()
        WORD = ROOT.Word

        def is_word(kind):
            return {}
    """
    tests = "import m\ndef test_it():\n    assert m.is_word(m.WORD) and not m.is_word(m.ROOT)\n"
    before = {"m.py": code.format("any([kind is WORD])"), "test_m.py": tests}
    assert check_change(rpc, project, before, {"m.py": code.format("kind is WORD")})["verdict"] in AGREES


def test_compiled_code_and_a_syntax_error_are_named(rpc, project):
    found = check_change(rpc, project, {"fast.c": "int a;"}, {"fast.c": "int b;"})
    assert (found["verdict"], rows_of(found)) == ("unverified", {"fast.c": "unverified"})
    found = check_change(rpc, project, {"m.py": UNIQUE}, {"m.py": "def count(:"})
    assert (found["verdict"], "m.py" in found["reason"]) == ("failed", True)


def test_a_ref_or_a_repository_that_is_missing_is_named(rpc, project):
    spec = {"root": str(project.folder), "base": "--output=x", "python": sys.executable}
    with pytest.raises(RpcError, match="not in a git repository"):
        rpc.call("checkChange", change=spec)
    commit(project, {"m.py": UNIQUE})
    with pytest.raises(RpcError, match="no commit '--output=x'"):
        rpc.call("checkChange", change=spec)


@slow
def test_a_helper_with_a_new_signature_is_judged_through_its_caller_and_nothing_is_touched(rpc, project):
    commit(project, {"m.py": UNIQUE})
    change(project, {"m.py": QUICK_UNIQUE})
    before = {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}
    found = rpc.call("checkChange", change={"root": str(project.folder), "base": "HEAD", "python": sys.executable})

    assert (found["verdict"], rows_of(found)) == ("faster", dict.fromkeys(["_SKIPPED", "_unique", "count"], "faster"))
    assert [boundary["target"] for boundary in found["boundaries"]] == ["m.py::count"]
    assert {path: path.read_bytes() for path in project.folder.rglob("*") if path.is_file()} == before


@slow
def test_a_caller_in_another_file_shows_what_a_new_file_breaks(rpc, project):
    report = "from m import _unique\n\ndef first(items: list[int]):\n    return _unique(items)[:1]\n"
    moved = "from _sets import _unique\n\ndef count(items: list[int]):\n    return len(_unique(items))\n"
    after = {"m.py": moved, "_sets.py": "def _unique(items):\n    return sorted(set(items) - {0})\n"}
    found = check_change(rpc, project, {"m.py": UNIQUE, "report.py": report}, after)
    assert (found["verdict"], found["reason"][:9]) == ("different", "On first(")

    assert not project.passes(found["reproducer"])
    git(project.folder, "stash", "--include-untracked")
    assert project.passes(found["reproducer"])


@slow
def test_what_no_call_runs_or_uses_is_named(rpc, project):
    code = """
        import hashlib
        UNUSED = {0}

        def _rare(n):
            if hashlib.md5(str(n).encode()).hexdigest() == "0" * 32:
                return {0}
            return n

        def f(n: int):
            return _rare(n)
    """
    found = check_change(rpc, project, {"m.py": code.format(1)}, {"m.py": code.format(2), "n.py": "def new(): pass"})
    assert rows_of(found) == dict.fromkeys(["UNUSED", "_rare", "new"], "unverified")
    assert "is never true (line 5)" in found["changes"][1]["reason"]


@slow
def test_a_removed_function_is_different_and_a_broken_import_fails(rpc, project):
    found = check_change(rpc, project, {"src/m.py": "def f(): pass\n"}, {"src/m.py": ""})
    assert (found["verdict"], "from m import f" in found["reproducer"]) == ("different", True)
    found = check_change(rpc, project, {"src/m.py": "import os\n"}, {"src/m.py": "import os, no_such_module\n"})
    assert found["verdict"] == "failed"


@slow
def test_a_data_file_is_part_of_the_tree(rpc, project):
    code = """
        import json, pathlib
        RATES = json.loads(pathlib.Path(__file__).with_name("rates.json").read_text())

        def price(n: int):
            return n * RATES["vat"]
    """
    found = check_change(rpc, project, {"m.py": code, "rates.json": '{"vat": 2}'}, {"rates.json": '{"vat": 3}'})
    assert rows_of(found) == {"rates.json": "different"}


@slow
def test_the_tests_show_a_caller_that_no_name_does_and_paths_narrow_the_change(rpc, project):
    code = """
        class Shapes:
            def area(self, kind, size):
                return getattr(self, "_of_" + kind)(size)

            def _of_square(self, size):
                return {}
    """
    tests = "from m import Shapes\ndef test_it():\n    assert Shapes().area('square', 3) == 9\n"
    before = {"m.py": code.format("size * size"), "test_m.py": tests, "other.py": "def f(): pass"}
    after = {"m.py": code.format("size ** 2"), "other.py": ""}
    found = check_change(rpc, project, before, after, paths=[str(project.folder / "m.py")])
    assert [(row["verdict"] in AGREES, row["through"]) for row in found["changes"]] == [(True, ["m.py::Shapes.area"])]
