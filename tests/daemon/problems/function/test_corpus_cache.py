"""A corpus is built once, and again whenever anything that it may depend on has changed."""

import asyncio
import os
import sys
from contextlib import aclosing
from pathlib import Path

import pytest
from msgspec.structs import replace

from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.memory_cache import MemoryCache
from skyd_daemon.execution.standby import Standby
from skyd_daemon.problems.function.footprint import Footprint
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.kind import OpenOptions
from skyd_protocol.specs import FunctionSpec, Isolation
from skyd_protocol.verdicts import Verdict
from tests.support.daemon import command_line, descendants
from tests.support.functions import Project

# The tests' own Python imports from this repository, in which other programs may write meanwhile.
PYTHON = sys._base_executable
ORIGINAL = """\
from pathlib import Path

def f(flag: bool):
    return flag, Path(__file__).with_name("rate.txt").read_text()
"""
AS_IF_CONSTANT = "def f(flag):\n    return flag, '1'\n"
WRONG = "def f(flag):\n    return not flag, '1'\n"


@pytest.fixture
def files(tmp_path):
    project = Project(tmp_path / "project", rpc=None)
    project.write("rate.txt", "1")
    project.write("m.py", ORIGINAL)
    return project


@pytest.fixture
def spec(files):
    return FunctionSpec(str(files.folder / "m.py"), ORIGINAL, PYTHON, "f")


@pytest.fixture
async def machine(tmp_path):
    machine = Machine(tmp_path / "home")
    yield machine
    await machine.close()


async def check(machine, spec, rewrite, seed=0):
    """Returns the judgement and the id of the corpus."""
    async with aclosing(await FunctionProblem.open(spec, OpenOptions(machine, seed))) as problem:
        assert not problem.opened.judge.corpus.revealed
        return await problem.check(await problem.opened.target.extract(rewrite)), problem.opened.corpus_id


def runners():
    return {pid for pid in descendants(os.getpid()) if "skyd_runner" in command_line(pid)}


@pytest.mark.slow
async def test_a_corpus_serves_until_a_file_changes_and_its_runners_end_by_themselves(machine, spec, files):
    others = runners()
    first, built = await check(machine, spec, WRONG)
    assert first.verdict is Verdict.DIFFERENT
    assert built

    files.write("better.py", WRONG)
    files.write("m.py", ORIGINAL)
    assert runners() - others
    assert await check(machine, spec, WRONG) == (first, built)

    await machine.standby.close()
    assert runners() == others
    assert await check(machine, replace(spec, name=None, line=4), WRONG) == (first, built)

    files.write("rate.txt", "2")
    judgement, rebuilt = await check(machine, spec, AS_IF_CONSTANT)
    assert judgement.verdict is Verdict.DIFFERENT
    assert rebuilt not in (built, None)


@pytest.mark.slow
async def test_a_corpus_is_not_shared_between_seeds_and_not_kept_if_its_answers_could_come_from_anywhere(machine, spec):
    assert (await check(machine, spec, WRONG))[1] != (await check(machine, spec, WRONG, seed=1))[1]
    assert (await check(machine, replace(spec, sandbox=Isolation.OFF), WRONG))[1] is None


def footprint_of(files):
    return Footprint.take([str(files.folder)], [str(files.folder.with_name("absent"))], hidden=[])


@pytest.mark.parametrize("name", ["rate.txt", "tests/test_new.py", ".env", "../absent"])
def test_any_file_that_is_written_or_added_is_a_change(files, name):
    footprint = footprint_of(files)
    assert footprint.changed_paths() == set()
    path = files.write(name, "2")
    assert os.path.normpath(path) in footprint.changed_paths()


def test_a_removed_file_is_a_change_and_what_tools_leave_is_none(files):
    footprint = footprint_of(files)
    for name in (".m.py.swp", "m.py~", "__pycache__/m.pyc", ".git/index", ".pytest_cache/v"):
        files.write(name, "")
    (files.folder / "rate.txt").unlink()
    assert footprint.changed_paths() == {str(files.folder / "rate.txt")}


def test_a_file_that_changed_during_the_build_cannot_join_the_footprint(files, tmp_path):
    footprint = footprint_of(files)
    (tmp_path / "library.py").write_text("")
    assert footprint.including([str(tmp_path / "library.py")]) is None
    assert os.__file__ in footprint.including([os.__file__]).stamps


@pytest.mark.parametrize(
    ("name", "text", "is_only_a_rewrite"),
    [
        ("other.py", "# a better way\n", True),
        ("other.py", "def g():\n    import os, better\n", False),
        ("other.py", "from . import (\n    better,\n)\n", False),
        ("other.py", "BACKEND = 'better'\n", False),
        ("setup.cfg", "backend = better\n", False),
        ("conftest.py", "importlib.import_module(name)\n", False),
        ("m.py", "__import__(name)\n", False),
        ("better.py", "RATE = 1\n", False),
    ],
)
def test_the_rewrites_own_file_counts_if_anything_may_load_it(files, name, text, is_only_a_rewrite):
    rewrite = files.write("better.py", WRONG)
    files.write(name, text)
    imported = [str(Path(files.folder, "m.py"))]
    assert footprint_of(files).is_only_a_rewrite(str(rewrite), "f", imported, b"") is is_only_a_rewrite


async def test_the_cache_makes_room_by_dropping_what_was_used_least_recently():
    cache = MemoryCache(most_bytes=10, seconds=60)
    cache.put("a", 1, size=5)
    cache.put("b", 2, size=5)
    cache.get("a")
    cache.put("c", 3, size=5)
    cache.put("too large", 4, size=11)
    assert [cache.get(key) for key in ("a", "b", "c", "too large")] == [1, None, 3, None]


class Resource:
    def __init__(self):
        self.closed = asyncio.Event()

    async def aclose(self):
        self.closed.set()


async def test_what_is_kept_expires():
    cache, standby, resource = MemoryCache(most_bytes=10, seconds=0), Standby(seconds=0.001), Resource()
    cache.put("key", 1, size=1)
    standby.keep("key", resource)
    await resource.closed.wait()
    assert cache.get("key") is standby.take("key") is None


async def test_the_standby_closes_what_it_replaces_but_not_what_is_taken():
    standby, replaced, taken = Standby(seconds=60), Resource(), Resource()
    standby.keep("old", replaced)
    standby.keep("new", taken)
    assert standby.take("old") is None
    assert standby.take("new") is taken
    await standby.close()
    assert (replaced.closed.is_set(), taken.closed.is_set()) == (True, False)
