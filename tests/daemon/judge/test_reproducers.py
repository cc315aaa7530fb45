"""Every `different` comes with a script that passes with the original and fails with the rewrite, when run by hand."""

import textwrap

import pytest

from tests.support.functions import SLOW, WRONG

slow = pytest.mark.slow


def assert_holds(project, judgement, rewrite):
    """The rewrite is a whole file."""
    script = judgement["reproducer"]
    assert (judgement["verdict"], "skyd" in script, str(project.folder) in script) == ("different", False, False)
    assert project.passes(script, hash_seed="1")
    assert project.passes(script, hash_seed="2")
    project.write("slow.py", rewrite)
    assert not project.passes(script)


def test_a_plain_difference_is_one_call_and_one_assertion(project):
    judgement = project.check(SLOW, WRONG, "unique", calls=["unique([1, 2])"])
    assert_holds(project, judgement, WRONG)
    call = judgement["counterexample"]["call"]
    expected = judgement["counterexample"]["original"].removeprefix("returns ")
    assert judgement["reproducer"].endswith(f"result = {call}\nassert result == {expected}, result\n")
    assert judgement["counterexample"]["origin"] == "made up"


BODIES = {
    "type": ("return n * 2", "return n * 2.0"),
    "error": ("return 6 // n", "return 6 // (n or 1)"),
    "new error": ("return n", "assert n != 3\n    return n"),
    "argument": ("return sorted(xs)", "xs.sort()\n    return list(xs)"),
    "alias": ("return list(xs)", "return xs"),
    "shared rows": ("return [[0] for _ in xs]", "return [[0]] * len(xs)"),
    "lazy": ("return (x + 1 for x in xs)", "return (x + 2 for x in xs)"),
    "printed": ("print(n)", "print(n, end='')"),
    "logged": ("logging.warning('at %s', n)", "logging.error('at %s', n)"),
    "warned": ("warnings.warn('old', stacklevel=2)", "return None"),
    "file": ("open('out.txt', 'w').write(str(n))", "open('out.txt', 'w').write(hex(n))"),
    "clock": ("return time.time()", "return _NOW.setdefault(0, time.time())"),
    "set order": ("return list(dict.fromkeys(map(str, xs)))", "return list(set(map(str, xs)))"),
    "long": ("return list(range(500 + len(xs)))", "return list(range(501 + len(xs)))"),
    "process": ("return n", "sys.setrecursionlimit(5000)\n    return n"),
}


@slow
@pytest.mark.parametrize("kind", BODIES)
def test_each_kind_of_difference_is_shown(project, kind):
    code = "import logging, sys, time, warnings\n_NOW = {{}}\n\ndef f(n: int, xs: list[int]):\n    {}\n"
    original, rewrite = map(code.format, BODIES[kind])
    assert_holds(project, project.check(original, rewrite), rewrite)


@slow
def test_a_parameter_may_have_a_name_that_the_script_would_use(project):
    code = "import logging\n\ndef f(records: list[int]):\n    logging.warning('%s', {})\n"
    rewrite = code.format("records[:1]")
    assert_holds(project, project.check(code.format("records"), rewrite), rewrite)


@slow
def test_an_object_is_built_by_its_constructor(project):
    code = """
        class Cart:
            def __init__(self, prices: list[int]):
                self._prices = prices

            def top(self):
                return max(self._prices, default={})
    """
    judgement = project.check(code.format(0), code.format(None), "Cart.top")
    assert "Cart(" in judgement["reproducer"]
    assert_holds(project, judgement, code.format(None))


@slow
def test_a_call_that_needs_a_fixture_is_made_within_its_test(project):
    code = "def f(db, least):\n    return db.execute('select n from t where n {} ?', (least,)).fetchall()\n"
    tests = """
        import sqlite3, pytest
        from slow import f

        @pytest.fixture
        def db():
            db = sqlite3.connect(":memory:")
            db.executescript("create table t (n); insert into t values (1), (2), (3)")
            return db

        def test_it(db):
            assert f(db, 2)
    """
    judgement = project.check_in_tests(code.format(">"), code.format(">="), textwrap.dedent(tests))
    assert "test_slow.py::test_it" in judgement["reproducer"]
    assert_holds(project, judgement, code.format(">="))


@slow
def test_a_real_call_is_told_from_a_made_up_one(project):
    found = project.check(SLOW, WRONG, "unique", calls=["unique([30, 10, 20])"])["counterexample"]
    assert "unique([30, 10, 20])" in (found["realCall"], found["origin"] == "real" and found["call"])
