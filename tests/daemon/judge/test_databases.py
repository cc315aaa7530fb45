"""Functions that query their tests' databases: the queries may differ, but not the results or the tables."""

import shutil
import sqlite3
import textwrap
from pathlib import Path

import pytest

from tests.support.functions import AGREES
from tests.support.model import fenced
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

BOOKSHOP = Path(__file__).parents[3] / "examples" / "bookshop"
JOINED = """
from sqlalchemy.orm import joinedload

def large_orders(session, least_cents=0):
    query = select(Order).options(joinedload(Order.customer)).order_by(Order.placed.desc(), Order.id)
    orders = (order for order in session.scalars(query) if order.cents >= least_cents)
    return [(order.customer.name if order.customer else "at the counter", order.cents) for order in orders]
"""


def test_the_examples_query_for_each_order_is_fixed_by_a_search(skyd, model, tmp_path):
    shop = shutil.copytree(BOOKSHOP, tmp_path / "bookshop")
    dropping = JOINED.replace("joinedload(Order.customer)", "joinedload(Order.customer, innerjoin=True)")
    reordering = JOINED.replace(", Order.id)", ", Order.id.desc())")
    model.says(fenced(dropping), fenced(reordering), fenced(JOINED))

    target = "bookshop/reports.py::large_orders"
    shown = skyd.run("evolve", target, *model.flags, "--evaluations", "3", "--accept", cwd=shop)

    assert shown.stderr.count("different") == 2
    assert "200 before, 2 after, in 2 real calls" in shown.stdout
    assert "joinedload" in (shop / "bookshop/reports.py").read_text()


SHOP = {
    "manage.py": """
        import os, sys
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
    """,
    "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = settings\naddopts = --disable-plugin-autoload -p django\n",
    "settings.py": """
        from pathlib import Path
        INSTALLED_APPS = ["shop"]
        OWN = Path(__file__).with_name("db.sqlite3")
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": OWN}}
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
        USE_TZ = True
    """,
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models

        class Author(models.Model):
            name = models.TextField()

        class Book(models.Model):
            author = models.ForeignKey(Author, models.CASCADE)
            price = models.IntegerField()
            changed = models.DateTimeField(auto_now=True)
    """,
    "shop/tests.py": """
        from django.test import TestCase
        from shop import reports
        from shop.models import Author, Book

        class Books(TestCase):
            def setUp(self):
                for number in range(30):
                    Book.objects.create(author=Author.objects.create(name=f"a{number}"), price=number % 7)

            def test_it(self):
                assert reports.f(3)
    """,
}
LISTING = """
from shop.models import Book

def f(least: int):
    return [(book, book.author.name) for book in Book.objects.filter(price__gte=least).order_by("id")]
"""
RAISING = """
from django.db.models import F
from django.utils import timezone
from shop.models import Book

def f(least: int):
    books = list(Book.objects.filter(price__gte=least))
    for book in books:
        book.price += 1
        book.save()
    return len(books)
"""


@pytest.fixture
def shop(project):
    for name, text in SHOP.items():
        project.write(name, text)
    with sqlite3.connect(project.folder / "db.sqlite3") as own:
        own.execute("create table shop_book (id, author_id, price, changed)")
    own.close()
    before = (project.folder / "db.sqlite3").read_bytes()
    yield lambda original, rewrite, **more: project.check(original, rewrite, file="shop/reports.py", **more)
    assert (project.folder / "db.sqlite3").read_bytes() == before


@pytest.mark.parametrize("tests", [[], [{"command": "python manage.py test"}]], ids=["pytest", "manage.py"])
def test_a_django_query_for_each_row_can_become_a_join(shop, tests):
    found = shop(LISTING, LISTING.replace(".filter(", '.select_related("author").filter('), tests=tests)
    assert (found["verdict"] in AGREES, found["queries"]) == (True, {"original": 17, "candidate": 1, "calls": 1})


def test_an_order_that_the_database_gives_only_by_chance_is_not_trusted(shop):
    found = shop(LISTING, LISTING.replace('.order_by("id")', ""))
    assert "unordered rows found in reverse" in found["counterexample"]["call"]


def test_rows_that_are_kept_from_an_earlier_call_go_stale(shop):
    rewrite = "import functools\n_rows = functools.cache(lambda least: %s)\ndef f(least):\n    return [*_rows(least)]\n"
    found = shop(LISTING, rewrite % LISTING.partition("return ")[2].strip())
    assert "with every other row deleted since" in found["counterexample"]["call"]


def test_writes_are_compared_by_what_the_tables_hold(shop):
    bulk = "def f(least):\n    return Book.objects.filter(price__gte=least).update(price=F('price') + 1%s)\n"
    assert shop(RAISING, bulk % ", changed=timezone.now()")["verdict"] in AGREES
    assert "leaves the table shop_book[" in shop(RAISING, bulk % "")["counterexample"]["original"]


EAGER = """
from django.db import transaction
from shop.models import Book

def f(least: int):
    transaction.on_commit(print)
    return list(Book.objects.select_related("author").filter(price__gte=least).order_by("id"))
"""


def test_work_may_not_be_left_to_the_caller_nor_dropped_from_the_commit(shop):
    lazy = shop(EAGER, EAGER.replace('.select_related("author")', ""))
    assert "for the caller to query" in lazy["counterexample"]["candidate"]
    assert (
        "on_commit" in shop(EAGER, EAGER.replace("transaction.on_commit(print)", "pass"))["counterexample"]["original"]
    )


def test_a_table_that_is_looked_up_once_goes_stale(shop):
    rewrite = """
        from shop.models import Author
        _NAMES = {}

        def f(least):
            if not _NAMES:
                _NAMES.update(Author.objects.values_list("id", "name"))
            return [(book, _NAMES[book.author_id]) for book in Book.objects.filter(price__gte=least).order_by("id")]
    """
    assert "with the rows' values changed" in shop(LISTING, rewrite)["counterexample"]["call"]


RENAME = """
from sqlalchemy import Column, Integer, Text, select
from sqlalchemy.orm import declarative_base

Base = declarative_base()

class Tag(Base):
    __tablename__ = "tags"
    id = Column(Integer, primary_key=True)
    name = Column(Text)

def f(session):
    for tag in session.scalars(select(Tag)):
        tag.name += "!"
    session.commit()
"""
RENAME_TESTS = """
import sqlalchemy.orm, slow

def test_it():
    with sqlalchemy.create_engine("sqlite://").connect() as connection:
        slow.Base.metadata.create_all(connection)
        session = sqlalchemy.orm.Session(connection)
        session.add_all(slow.Tag(name=name) for name in "abc")
        session.commit()
        slow.f(session)
"""


def test_a_commit_counts_even_inside_the_tests_own_transaction(project):
    found = project.check_in_tests(RENAME, RENAME.replace("session.commit()", "session.flush()"), RENAME_TESTS)
    assert "not committed" in found["counterexample"]["candidate"]


ARCHIVE = """
def f(connection, before: int):
    old = connection.execute("select id from events where day < ?", [before]).fetchall()
    for (number,) in old:
        connection.execute("delete from events where id = ?", [number])
    connection.commit()
    return len(old)
"""
ARCHIVE_TESTS = """
import sqlite3, slow

def test_it(tmp_path):
    connection = sqlite3.connect(tmp_path / "events.db")
    connection.execute("create table events (id integer primary key, day)")
    connection.executemany("insert into events (day) values (?)", [[day] for day in range(20)])
    connection.commit()
    assert slow.f(connection, 5) == 5
    connection.close()
    (tmp_path / "events.db").unlink()
"""


def test_a_database_file_is_restored_for_each_variation_and_a_commit_counts(project):
    rewrite = """
        def f(connection, before):
            count = connection.execute("delete from events where day < ?", [before]).rowcount
            connection.commit()
            return count
    """
    found = project.check_in_tests(ARCHIVE, rewrite, ARCHIVE_TESTS)
    assert (found["verdict"] in AGREES, found["inputs"] > 10, found["queries"]["original"]) == (True, True, 6)
    assert project.check_in_tests(ARCHIVE, rewrite.replace("connection.commit()", ""), ARCHIVE_TESTS)["counterexample"]


ON_SERVER = """
def f(connection, least: int):
    names = []
    rows = connection.execute("select id, name from books where price >= %s order by id", [least]).fetchall()
    for number, name in rows:
        connection.execute("update books set price = price + 1 where id = %s", [number])
        names.append(name)
    return names
"""
ON_SERVER_AT_ONCE = """
def f(connection, least):
    rows = connection.execute("update books set price = price + 1 where price >= %s returning id, name", [least])
    return [name for _, name in sorted(rows)]
"""
SERVER_TESTS = """
import psycopg, slow

def test_it():
    with psycopg.connect({dsn!r}, autocommit=True) as connection:
        connection.execute("create table books as select n id, 'b' || n as name, n price from generate_series(1, 40) n")
        connection.execute("insert into runs values (1)")
        assert len(slow.f(connection, 11)) == 30
        connection.execute("drop table books")
        connection.execute("insert into runs values (-1)")
"""


@pytest.mark.sandbox
def test_a_call_that_needs_a_server_is_made_only_as_its_test_makes_it(project, database):
    database.run("create table runs (step int)")
    tests = SERVER_TESTS.format(dsn=database.dsn())

    def check(rewrite):
        return project.check_in_tests(ON_SERVER, rewrite, tests, allowConnect=[database.address])

    found = check(ON_SERVER_AT_ONCE)
    assert (found["verdict"] in AGREES, found["inputs"]) == (True, 1), found
    assert found["queries"] == {"original": 31, "candidate": 1, "calls": 1}
    assert "books" in check(ON_SERVER_AT_ONCE.replace("price + 1", "price + 2"))["counterexample"]["original"]
    notifying = ON_SERVER_AT_ONCE.replace("    return", "    connection.execute('notify prices')\n    return")
    assert check(notifying)["verdict"] == "unverified"
    assert database.run("select sum(step) from runs") == [(0,)]


def test_without_leave_to_connect_the_refusal_says_how_to_give_it(project, database):
    with pytest.raises(RpcError, match="--allow-connect"):
        project.check_in_tests(ON_SERVER, ON_SERVER_AT_ONCE, textwrap.dedent(SERVER_TESTS.format(dsn=database.dsn())))
