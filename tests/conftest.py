import os
import signal
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.daemon import Skyd
from tests.support.functions import Project
from tests.support.model import ScriptedModel
from tests.support.postgres import running_postgres

# A run in the background starts with interrupts ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def skyd(tmp_path_factory):
    """The daemon that most tests share."""
    shared = Skyd(tmp_path_factory.mktemp("shared"))
    shared.start()
    yield shared
    shared.stop()


@pytest.fixture
def own_skyd(tmp_path_factory):
    """A daemon, not yet started, for a test that stops, kills or counts it."""
    own = Skyd(tmp_path_factory.mktemp("own"), TMPDIR=str(tmp_path_factory.mktemp("scratch")))
    yield own
    own.stop()


@pytest.fixture
def rpc(skyd):
    with closing(skyd.connect()) as wire:
        yield wire
        for search in wire.call("listSearches", limit=5):
            wire.call("stop", ref=search["ref"])


@pytest.fixture
def model():
    with closing(ScriptedModel()) as server:
        yield server


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def database(postgres):
    """An empty PostgreSQL database of the test's own."""
    postgres.run("create database shop")
    yield replace(postgres, name="shop")
    postgres.run("drop database shop with (force)")


@pytest.fixture
def project(tmp_path, rpc):
    return Project(tmp_path / "project", rpc)


@pytest.fixture
def script(skyd, rpc, tmp_path, monkeypatch):
    """Makes the test a user's script: in an empty folder, with the shared daemon and nothing of the developer's."""
    for name in os.environ.keys() - {"PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in skyd.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
