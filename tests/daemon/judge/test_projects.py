import re
import subprocess
import sys

import pytest

from tests.support.functions import FAST, SLOW, WRONG
from tests.support.installed import python
from tests.support.model import fenced
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

KINDS = """
import functools
import random

def counted(function):
    def wrapper(n: int):
        return function(n)
    return wrapper

class Box:
    __slots__ = ("n",)

    def __init__(self, n: int):
        self.n = n

    @property
    def half(self):
        return self.n // 2 if self.n != 40 + 37 else 0

    @classmethod
    def of(cls, n: int):
        return cls(n if n != 40 + 37 else 0)

    @staticmethod
    def twice(n: int):
        return 2 * n if n != 40 + 37 else 0

@counted
def hidden(n):
    return n if n != 40 + 37 else 0

@functools.cache
def depth(n: int):
    return 0 if n <= 0 or n == 40 + 37 else 1 + depth(n - 1)

def each(n: int):
    yield from range(n % 9 if n != 40 + 37 else 0)

async def later(n: int):
    return n if n != 40 + 37 else 0

async def flow(n: int):
    yield n if n != 40 + 37 else 0

def fill(into: list[int], n: int) -> None:
    into.append(n if n != 40 + 37 else 0)

def roll(n: int):
    return random.random() + random.Random(n).random() if n != 40 + 37 else 0
"""


@pytest.mark.parametrize(
    ("name", "version"),
    [(name, None) for name in ("Box.half", "Box.of", "Box.twice", "depth", "each", "later", "fill", "roll")]
    + [("hidden", "3.10"), ("flow", "3.13")],
)
def test_every_kind_of_function_is_judged_down_to_its_rarest_branch(project, name, version):
    chosen = {"python": python(version)} if version else {}
    before, start, after = KINDS.partition(f"def {name.rpartition('.')[2]}(")
    rewrite = before + start + after.replace("40 + 37", "40 + 40 + 40 + 40 + 37", 1)
    found = project.check(KINDS, rewrite, name, **chosen)
    assert (found["verdict"], found["originalBranches"]["unreached"]) == ("different", [])
    assert re.search(r"\b(77|80|197)\b", found["counterexample"]["call"])


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_the_oldest_and_newest_python_record_calls_and_confirm_a_gain(project, version):
    project.write("run.py", "from slow import unique\nassert unique([3, 1, 3]) == [3, 1]\n")
    untyped = SLOW.replace(": list[int]", "")
    found = project.check(untyped, FAST, "unique", python=python(version), tests=[{"command": "python run.py"}])
    assert (found["verdict"], found["passedTests"]) == ("faster", 1)


def test_lazy_annotations_and_read_only_fields_are_read(project):
    original = """
        import dataclasses
        from typing import TYPE_CHECKING, ReadOnly, TypedDict

        if TYPE_CHECKING:
            from collections.abc import Sequence

        class Row(TypedDict):
            sizes: ReadOnly[Sequence[int]]

        @dataclasses.dataclass
        class Page:
            rows: Sequence[Row]

        def f(pages: Sequence[Page]) -> int:
            return sum(sum(row["sizes"]) for page in pages for row in page.rows)
    """
    for total, verdicts in (("sum", ("same", "slower", "faster")), ("len", ("different",))):
        rewrite = f"def f(pages):\n    return sum([{total}(row['sizes']) for page in pages for row in page.rows])\n"
        assert project.check(original, rewrite, python=python("3.14"))["verdict"] in verdicts


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ("def f(n: int):\n    def inner(m):\n        return m\n    return inner(n)\n", "inner", "is nested in 'f'"),
        ("import os\ndef f(n):\n    return os.getpid()\n", "f", "disagrees with itself"),
        ("import socket\ndef f(n: int):\n    socket.socket().close()\n    return n\n", "f", "needs the network"),
        ("import not_here\ndef f(n: int):\n    return n\n", "f", f"'not_here', which {sys.executable} lacks"),
    ],
)
def test_what_cannot_be_judged_is_refused_before_any_spending(project, model, text, name, reason):
    with pytest.raises(RpcError, match=reason):
        project.start(model, project.problem(text, name, calls=["f(1)"]))
    assert model.requests == []


def test_an_editable_install_is_not_what_runs_and_the_model_sees_a_siblings_helper(rpc, project, model):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"], check=True)
    (packages,) = project.folder.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{project.folder / 'src'}\nimport shop.slow\n")
    project.write("src/shop/__init__.py", "print('importing')\n")
    project.write("src/shop/keys.py", "def same(item):\n    return item\n")
    text = "from .keys import same\n" + SLOW.replace("append(item)", "append(same(item))")
    problem = project.problem(text, file="src/shop/slow.py", python=str(project.folder / ".venv/bin/python"))
    flood = "ONCE = []\ndef unique(items):\n    print('' if ONCE else 'x' * 10**8, ONCE.append(1))\n    return items\n"
    ref = project.start(model.says(fenced("def unique(items):\n    raise KeyError\n"), fenced(flood)), problem)
    raising, loud = (rpc.call("step", ref=ref)["candidate"] for _ in range(2))
    assert "raises on every input" in raising["error"]
    assert (loud["valScore"], len(loud["error"]) < 1000) == (None, True)
    assert "def same(item)" in model.prompts[0]


@pytest.mark.parametrize(
    "where",
    [
        "import not_here\ndef unique(items):\n    return not_here.f(items)\n",
        FAST.replace("    return", "    if len(items) > 10**9:\n        import not_here\n    return"),
    ],
)
def test_a_package_that_the_project_lacks_is_refused_even_where_no_input_goes(project, where):
    found = project.check(SLOW, where, "unique")
    assert (found["verdict"], "imports 'not_here', which the project's Python lacks" in found["error"]) == (
        "failed",
        True,
    )


def test_the_prompt_names_the_costly_line(rpc, project, model):
    rpc.call("step", ref=project.start(model.says(fenced(WRONG))))
    assert "over 50%: if item not in kept:" in model.prompts[0]
