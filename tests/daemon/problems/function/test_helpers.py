"""Rewrites that change more than their function."""

import pytest

from skyd_protocol import rewrites
from skyd_protocol.rewrites import Section
from tests.support.functions import AGREES
from tests.support.model import fenced
from tests.support.repositories import COUNT, HELPERS, QUICK_HELPER, QUICK_UNIQUE, UNIQUE, rows_of
from tests.support.wire import RpcError

slow = pytest.mark.slow

FIRST = "from helpers import _unique\n\ndef first(items: list[int]):\n    return _unique(items)[:1]\n"
UNORDERED = "def _unique(items):\n    return sorted(set(items))\n"


@pytest.fixture
def search(rpc, project, model):
    """Return the ref and the judgement of a search on `count` with one reply."""

    def search(reply, text=COUNT, **more):
        ref = project.start(model.says(fenced(reply)), project.problem(text, "count", **more))
        rpc.call("step", ref=ref)
        return ref, rpc.call("candidates", ref=ref)[-1]

    return search


def test_a_source_gives_back_its_sections():
    sections = [Section("a b/c.py", "X = 1\n\n#| Y\n", "X = 2\n"), Section("d.py", "", "def _g():\n    pass\n")]
    assert rewrites.split(rewrites.joined(COUNT, sections)) == (COUNT, sections)


@slow
def test_a_reply_may_change_a_helper_in_another_file_and_accept_has_every_file(rpc, project, model, search):
    path = project.write("helpers.py", HELPERS)
    ref, candidate = search(f"{QUICK_HELPER}\n{COUNT.replace('len(', 'len( ')}")
    assert (candidate["judgement"]["verdict"], rows_of(candidate["judgement"])) == ("faster", {"_unique": "faster"})

    edit = rpc.call("acceptEdit", ref=ref, text=COUNT)
    assert {file["path"]: file["text"] for file in edit["files"]}[str(path)] == f'"""Helpers."""\n\n\n{QUICK_HELPER}'

    project.write("helpers.py", HELPERS.replace("kept = []", "kept = list()"))
    with pytest.raises(RpcError, match=r"helpers\.py has been edited"):
        rpc.call("acceptEdit", ref=ref, text=COUNT)


@slow
def test_every_other_caller_of_the_helper_is_judged(project, search):
    project.write("helpers.py", HELPERS)
    project.write("report.py", FIRST)
    judgement = search(UNORDERED)[1]["judgement"]
    assert (judgement["verdict"], judgement["counterexample"]["call"][:6]) == ("different", "first(")


@slow
def test_a_public_definition_changes_only_if_it_is_named(rpc, project, search):
    path = project.write("helpers.py", HELPERS.replace("_unique", "unique"))
    text, reply = COUNT.replace("_unique", "unique"), (QUICK_HELPER + COUNT).replace("_unique", "unique")
    ref, candidate = search(reply, text, also=[f"{path}::unique"])
    assert candidate["judgement"]["verdict"] == "faster"
    assert [file["path"] for file in rpc.call("acceptEdit", ref=ref, text=text)["files"]] == [str(path)]

    with pytest.raises(RpcError, match="is no function, class or constant"):
        search(reply, text, also=[f"{path}::missing"])


@slow
def test_check_takes_a_whole_file(project):
    judgement = project.check(UNIQUE, QUICK_UNIQUE, "count")
    assert (judgement["verdict"], len(judgement["changes"])) == ("faster", 3)
    assert project.check(UNIQUE, QUICK_UNIQUE.replace("{0}", "{1}"), "count")["verdict"] == "different"


@slow
def test_check_takes_the_changed_definitions_alone(project):
    text = f"{UNIQUE}\ndef other(n: int):\n    return n\n"
    assert project.check(text, QUICK_UNIQUE, "count")["verdict"] in AGREES
