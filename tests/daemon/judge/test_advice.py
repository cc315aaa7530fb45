"""A refusal's advice works when it is followed."""

import json
import re
import shlex

import pytest

from tests.support.applications import write_shop
from tests.support.functions import SLOW
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

MANY_KINDS = """
import dataclasses
import enum
import sqlite3
from decimal import Decimal

import numpy

class Size(enum.Enum):
    SMALL = 1
    LARGE = 2

@dataclasses.dataclass
class Line:
    price: Decimal
    size: Size

class Bag:
    def __init__(self, words):
        self._words = words

    @property
    def shouted(self):
        return [word.upper() for word in self._words]

def is_paid(order):
    return order["status"] == "paid"

def paid(orders, *, scale):
    return [order["total"] * scale for order in orders if is_paid(order)]

def cost(lines):
    return sum(line.price * line.size.value for line in lines)

def trace(matrix):
    return numpy.trace(matrix)

def longest(groups):
    return {name.title(): max(len(word.strip()) for word in words) for name, words in groups.items()}

def edges(pairs, weigh):
    return [weigh(left - right) for left, right in pairs]

def rows(db: sqlite3.Connection, limit):
    return db.execute("SELECT 1").fetchall()[:limit]

def view(request):
    return request.GET["q"], request.user.name
"""
FRAMES = """
import pandas

def enrich(df):
    df["gross"] = df["price"] * df.quantity
    df["code"] = df["name"].str.upper()
    return df[df["status"] == "paid"].groupby("region")["gross"].sum()
"""


@pytest.mark.parametrize(
    ("name", "call"),
    [
        (
            "paid",
            'paid([{"status": "paid", "total": 3}, {"status": "a", "total": 1}, {"status": "paid", "total": 3}], ',
        ),
        ("cost", 'cost([Line(price=Decimal("3.50"), size=Size.SMALL), Line(price=Decimal("1.50"), size=Size.LARGE), '),
        ("trace", "trace(numpy.array([[3.0, 1.0], [1.0, 2.0]]))"),
        ("longest", 'longest({"b": ["b", "a", "b"], "a": ["b", "a", "b"]})'),
        ("edges", "edges([(3, 1), (1, 3), (3, 3)], lambda"),
        ("Bag.shouted", 'Bag(words=["b", "a", "b"]).shouted'),
        ("rows", "rows(<db>, <limit>)"),
        ("view", "view(<request>)"),
    ],
)
def test_a_suggested_call_has_returned_or_else_has_placeholders(rpc, project, name, call):
    assert rpc.call("exampleCall", problem=project.problem(MANY_KINDS, name)).startswith(call)


def refusal_of(skyd, project, target, *flags, **options):
    done = skyd.run("evolve", target, *flags, "--json", cwd=project.folder, status=1, **options)
    return json.loads(done.stdout)["error"]["message"]


def assert_starts(skyd, project, target, *flags, **options):
    summary = skyd.json("evolve", target, *flags, "--detach", cwd=project.folder, **options)
    assert summary["problem"]["name"] == target.partition("::")[2]


def test_a_data_frame_gets_the_columns_that_the_code_reads(skyd, project):
    project.write("slow.py", FRAMES)
    flags = shlex.split(refusal_of(skyd, project, "slow.py::enrich").rpartition("such as: ")[2])
    assert set(re.findall(r'"(\w+)":', flags[1])) == {"price", "quantity", "name", "status", "region"}
    assert flags[1].startswith("enrich(pandas.DataFrame(")
    assert_starts(skyd, project, "slow.py::enrich", *flags)


def test_what_needs_a_session_or_a_database_is_sent_to_its_tests(project):
    text = "from sqlalchemy.orm import Session\ndef rows(session: Session):\n    return session.connection().closed\n"
    with pytest.raises(RpcError, match=r"Give --tests that call it.*rows\(<session>\)"):
        project.start(problem=project.problem(text, "rows"))
    write_shop(project)
    text = "from .models import Order\ndef count(least: int = 0):\n    return Order.objects.count() - least\n"
    with pytest.raises(RpcError, match=r"Only a test gets a database\. Give --tests that call it\.$"):
        project.start(problem=project.problem(text, "count", file="shop/slow.py"))
    with pytest.raises(RpcError, match="Move the query from the import into a function"):
        project.start(problem=project.problem(text + "count()\n", "count", file="shop/slow.py"))


def test_each_step_of_advice_leads_on_until_there_is_a_search(skyd, project):
    """The module needs its own code from elsewhere, a file outside the project, and a variable in each call."""
    data = project.write("../elsewhere/rate.txt", "3")
    project.write("../library/rates.py", f"RATE = open({str(data)!r}).read()\n")
    project.write("slow.py", "import os, rates\n" + SLOW.replace("kept = []", "kept = [os.environ['REGION']]"))
    target, shell = "slow.py::unique", {"env": {"REGION": "eu"}}
    assert "give its folder as PYTHONPATH with --env" in refusal_of(skyd, project, target)
    flags = ["--env", "PYTHONPATH=../library"]
    assert "Set --sandbox to standard" in refusal_of(skyd, project, target, *flags)
    flags += ["--sandbox", "standard"]
    assert refusal_of(skyd, project, target, *flags, **shell).endswith("pass this one with --env REGION.")
    assert_starts(skyd, project, target, *flags, "--env", "REGION", **shell)
