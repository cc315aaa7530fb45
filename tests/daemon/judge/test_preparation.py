"""What is done before a function's module is imported, and the databases that it must not reach."""

import socket
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from skyd_daemon.judge.corpus.frameworks import find_frameworks
from skyd_daemon.judge.project import Project
from skyd_daemon.runner.messages.preparation import DjangoSetup
from tests.support.applications import MANAGE, MODELS, SETTINGS, WITH_VAT, WRONG_VAT, write_shop
from tests.support.functions import SLOW, WRONG
from tests.support.wire import RpcError

slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = site_.test\nlog_format = %(message)s\n"),
        (".pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = site_.other\naddopts = -q\n  --ds site_.test\n"),
        ("tox.ini", "[tox]\nenvlist = py\n[pytest]\naddopts = --ds=site_.test --reuse-db\n"),
        ("setup.cfg", "[tool:pytest]\nDJANGO_SETTINGS_MODULE: site_.test\n"),
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--ds=site_.test'\n"),
        ("pyproject.toml", "[tool.pytest]\naddopts = ['--ds', 'site_.test']\n"),
        ("pytest.toml", "[pytest]\nDJANGO_SETTINGS_MODULE = 'site_.test'\n"),
        ("backend/pytest.ini", "[pytest]\nDJANGO_SETTINGS_MODULE = site_.test\n"),
    ],
)
def test_djangos_settings_are_found_in_each_form_of_pytests_configuration(project, name, text):
    project.write(name, text)
    project.write("manage.py", "import flask\n")
    project.write("backend/manage.py", MANAGE)
    found = find_frameworks(Project.around(project.write("lib/slow.py", SLOW), False), [])
    assert found.django == DjangoSetup({"DJANGO_SETTINGS_MODULE": "site_.test"}, "backend/manage.py")
    assert found.pytest.config_file == name


@slow
def test_manage_py_sets_django_up_with_the_rewrite_in_place(project):
    """The apps are in a folder without `__init__.py`, and loading them imports the function's module."""
    write_shop(project, "backend", app="apps.shop")
    project.write("backend/apps/shop/models.py", MODELS + "from . import prices\n")
    found = project.check(WITH_VAT, WRONG_VAT, file="backend/apps/shop/prices.py")
    assert found["verdict"] == "different"
    assert not list(project.folder.rglob("*.log"))


@slow
def test_a_library_gets_its_settings_and_its_import_path_from_pytest(project):
    project.write("pytest.ini", "[pytest]\npythonpath = vendor\naddopts = --no-such-option\n")
    project.write("vendor/rates.py", "VAT = 3\n")
    project.write(
        "tests/conftest.py",
        """
        def pytest_configure():
            from django.conf import settings
            from rates import VAT
            settings.configure(VAT=VAT, INSTALLED_APPS=["shop"])
        """,
    )
    project.write("shop/__init__.py", "")
    project.write("shop/models.py", MODELS)
    text = WITH_VAT.replace("    return", "    import rates\n    return")
    found = project.check(text, WRONG_VAT, file="shop/prices.py")
    assert found["verdict"] == "different"
    assert "raises" not in found["counterexample"]["original"]


@slow
def test_broken_settings_stop_only_what_needs_them(project):
    write_shop(project)
    project.write("site_/settings.py", "import os\nSECRET_KEY = os.environ['SHOP_KEY']\n" + SETTINGS)
    unaware = "from django.utils.text import slugify\nfrom django.conf import settings\n" + SLOW
    assert project.check(unaware, WRONG, "unique", file="shop/slow.py")["verdict"] == "different"
    with pytest.raises(RpcError, match="pass this one with --env SHOP_KEY"):
        project.check(WITH_VAT, WRONG_VAT, file="shop/prices.py")
    lazy = WITH_VAT.replace("from . import models\n", "")
    with pytest.raises(RpcError, match="Django, which cannot be set up: KeyError: 'SHOP_KEY'"):
        project.start(problem=project.problem(lazy, "f", file="shop/prices.py"))


@slow
def test_the_first_error_stands_if_pytests_configuration_does_not_help(project):
    project.write("conftest.py", "raise ValueError('from conftest')\n")
    with pytest.raises(RpcError, match="cannot be imported: ZeroDivisionError"):
        project.check("1 / 0\n" + SLOW, WRONG, "unique")


def make_database(path):
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript("CREATE TABLE shop_order (id INTEGER PRIMARY KEY); INSERT INTO shop_order VALUES (7)")
    return path.read_bytes()


OWN_FILE = "import pathlib\nPATH = pathlib.Path(__file__).parent.parent / 'db.sqlite3'\n"
WRITES = {
    "django": ("from .models import Order", "Order.objects.create()"),
    "sqlite3": ("from sqlite3 import connect", "connect(PATH, isolation_level=None).execute('DELETE FROM shop_order')"),
    "cursor from the import": (
        "import sqlite3\n_cursor = sqlite3.connect(PATH, isolation_level=None).cursor()\n"
        "_cursor.execute('CREATE TABLE IF NOT EXISTS shop_order (id)')\nrun = _cursor.execute",
        "run('DELETE FROM shop_order')",
    ),
    "sqlalchemy": (
        "import sqlalchemy as sa\nengine = sa.create_engine(f'sqlite:///{PATH}', isolation_level='AUTOCOMMIT')\n"
        "sa.Table('more', sa.MetaData(), sa.Column('id', sa.Integer)).create(engine)",
        "engine.connect().exec_driver_sql('DELETE FROM shop_order')",
    ),
}


def swallowing(head, statement):
    return f"{head}\ndef f(n: int):\n    try:\n        {statement}\n    except Exception:\n        pass\n    return n\n"


@slow
@pytest.mark.parametrize("way", WRITES)
def test_a_call_never_reaches_the_developers_database_even_without_a_sandbox(project, way):
    write_shop(project)
    before = make_database(project.folder / "db.sqlite3")
    text = OWN_FILE + swallowing(*WRITES[way])
    with pytest.raises(RpcError, match="use your own database"):
        project.start(problem=project.problem(text, "f", file="shop/slow.py", sandbox="off"))
    assert (project.folder / "db.sqlite3").read_bytes() == before


@slow
@pytest.mark.parametrize("driver", ["psycopg", "psycopg2", "pg8000"])
def test_a_call_never_reaches_a_database_server_even_without_a_sandbox(project, driver):
    """The third stands in for the drivers that use Python's own sockets."""
    project.write("pg8000.py", "import socket\ndef connect(host, port):\n    socket.create_connection((host, port))\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        text = swallowing(f"import {driver}", f"{driver}.connect(host='127.0.0.1', port={server.getsockname()[1]})")
        with pytest.raises(RpcError, match=rf"use your own database \(through {driver}\)|needs the network"):
            project.start(problem=project.problem(text, "f", sandbox="off"))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@slow
def test_a_database_that_is_checked_in_is_data_to_read(project):
    text = """
        import pathlib, sqlite3
        DATA = pathlib.Path(__file__).with_name("rates.bin")
        (RATE,) = sqlite3.connect(DATA).execute("SELECT id FROM shop_order").fetchone()

        def f(n: int):
            return n * RATE + sqlite3.connect(DATA).execute("SELECT id FROM shop_order").fetchone()[0]
    """
    make_database(Path(project.folder, "rates.bin"))
    with pytest.raises(RpcError, match=r"an empty database in place of rates\.bin.*add that file to git"):
        project.check(text, "def f(n):\n    return n * 7\n")
    for arguments in (["init", "--quiet"], ["add", "rates.bin"]):
        subprocess.run(["git", *arguments], cwd=project.folder, check=True)
    found = project.check(text, "def f(n):\n    return n * 7\n")
    assert (found["verdict"], found["counterexample"]["original"]) == ("different", "returns 7")
