"""What a project keeps between calls, in the places where a dropped write is easy to miss."""

import pytest

pytestmark = pytest.mark.slow

AGREES = ("faster", "same", "slower")
DATABASE = "import sqlite3\nDB = sqlite3.connect(':memory:')\nDB.execute('CREATE TABLE t (x)')\n"
ONE_ROW = "shop.DB.execute('DELETE FROM t'); shop.DB.execute('INSERT INTO t VALUES (?)', [len(xs)])"
SUBSCRIBED = """
class Row: pass
class Bus:
    def send(self):
        for each in self.subscribers:
            each()
ROWS = [Row() for _ in range(30_000)]
BUS = Bus()
BUS.subscribers = [lambda: ROWS.append(None)]
"""


def module(body):
    return f"import shop\ndef f(xs: list[int]):\n    {body}\n    return len(xs)\n"


@pytest.mark.parametrize(
    ("shop", "original", "rewrite", "named"),
    [
        pytest.param(
            "STATE = {'table': list(range(100_000)), 'last': None}",
            "shop.STATE['last'] = len(xs)",
            "shop.STATE['last'] = len(xs) or shop.STATE['last']",
            "'last'",
            id="beside a large table",
        ),
        pytest.param(SUBSCRIBED, "shop.BUS.send()", "pass", "shop.ROWS", id="through a subscriber"),
        pytest.param("LAST = None", "shop.LAST = list(xs)", "shop.LAST = xs", "caller", id="not copied"),
        pytest.param(
            "class Model:\n    __registry__ = []", "shop.Model.__registry__.append(1)", "pass", "registry", id="dunder"
        ),
        pytest.param(
            "import functools\n@functools.cache\ndef price(name): ...",
            "shop.price.cache_clear()",
            "pass",
            "cache of shop.price",
            id="a cache that is cleared",
        ),
        pytest.param(
            "LOG = open('audit.log', 'a')",
            "print(len(xs), file=shop.LOG, flush=True)",
            "print(len(xs), file=shop.LOG)",
            "unflushed",
            id="no flush",
        ),
        pytest.param(
            DATABASE, f"{ONE_ROW}; shop.DB.commit(); {ONE_ROW}", ONE_ROW, "committed", id="no commit in the middle"
        ),
        pytest.param(DATABASE, "pass", "shop.DB.execute('PRAGMA synchronous = OFF')", "synchronous", id="a pragma"),
        pytest.param(
            f"{DATABASE}DB.execute('CREATE TEMP TABLE seen (x)')",
            "shop.DB.execute('INSERT INTO seen VALUES (1)'); shop.DB.commit()",
            "shop.DB.commit()",
            "temp.seen",
            id="a temporary table",
        ),
    ],
)
def test_state_that_differs_is_named(project, shop, original, rewrite, named):
    project.write("shop.py", shop)
    found = project.check(module(original), module(rewrite))
    assert found["verdict"] == "different", found
    assert named in found["counterexample"]["original"] + found["counterexample"]["candidate"]


def test_a_module_that_a_call_imports_first_is_no_write(project):
    project.write("plugin.py", "NAME = 'plain'")
    project.write("shop.py", "import importlib\ndef name():\n    return importlib.import_module('plugin').NAME")
    assert project.check(module("shop.name()"), module("pass"))["verdict"] in AGREES


def test_a_new_global_may_be_named_like_an_attribute_that_the_original_uses(project):
    original = "def f(xs: list[int]):\n    return xs.count(1)\n"
    rewrite = "count = []\ndef f(xs):\n    count[:] = [x for x in xs if x == 1]\n    return len(count)\n"
    assert project.check(original, rewrite)["verdict"] in AGREES


def test_a_setting_that_importing_the_rewrite_changes_is_a_difference(project):
    original = "def f(xs: list[int]):\n    return len(xs)\n"
    found = project.check(original, "import gc\n_OFF = gc.disable()\ndef f(xs):\n    return len(xs) + bool(_OFF)\n")
    assert found["verdict"] == "different"
    assert "garbage collector" in found["error"]


@pytest.mark.parametrize(
    ("head", "use", "named"),
    [
        ("import socket\nLINE = socket.socketpair()[0]\n", "LINE.fileno()", "socket"),
        ("import zlib\nPACKER = zlib.compressobj()\n", "PACKER.compress(bytes(len(xs)))", "PACKER"),
    ],
)
def test_state_that_cannot_be_seen_gives_no_verdict(project, head, use, named):
    found = project.check(f"{head}def f(xs: list[int]):\n    {use}\n    return len(xs)\n", "def f(xs): return len(xs)")
    assert found["verdict"] == "unverified"
    assert named in found["error"]


def test_what_importing_the_rewrite_does_to_another_module_is_a_difference(project):
    project.write("limits.py", "LIMITS = {'rows': 10}\n")
    original = "import limits\ndef f(xs: list[int]):\n    return len(xs)\n"
    found = project.check(
        original, "import limits\n_ROWS = limits.LIMITS.pop('rows')\ndef f(xs):\n    return len(xs)\n"
    )
    assert found["verdict"] == "different"
    assert "limits.LIMITS" in found["error"]


@pytest.mark.parametrize(("others", "is_variable"), [("", False), ("def ban(x):\n    BANNED.add(x)\n", True)])
def test_a_value_may_be_taken_on_import_unless_another_function_changes_it(project, others, is_variable):
    original = f"BANNED = {{1}}\n{others}def f(xs: list[int]):\n    return [x in BANNED for x in xs]\n"
    found = project.check(original, "_BANNED = frozenset(BANNED)\ndef f(xs):\n    return [x in _BANNED for x in xs]\n")
    assert (found["verdict"] in AGREES) != is_variable
    assert ("BANNED, which ban changes" in str(found)) == is_variable


def test_a_pool_that_the_module_keeps_is_no_effect_while_it_has_no_work(project):
    project.write("shop.py", "from concurrent.futures import ThreadPoolExecutor\nPOOL = ThreadPoolExecutor(2)")
    original = module("list(shop.POOL.map(abs, xs[:9]))")
    assert project.check(original, module("pass"))["verdict"] in AGREES
    found = project.check(original, module("import time; shop.POOL.submit(time.sleep, 9)"))
    assert "leave a thread running" in found["counterexample"]["candidate"]
