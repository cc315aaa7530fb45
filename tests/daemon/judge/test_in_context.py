"""Calls that are judged inside their tests: with fixtures, mocks, files and test doubles."""

import textwrap

import pytest

from tests.support.functions import AGREES
from tests.support.model import fenced
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

NOTIFY = """
import smtplib

def f(users, mailer):
    sent = 0
    for user in users:
        if user.active:
            mailer.send(user.email, subject="Hello")
            user.greeted = True
            sent += 1
    smtplib.SMTP("mail.invalid").quit()
    return sent
"""
NOTIFY_TESTS = """
from unittest import mock
import slow

class User:
    def __init__(self, email, active):
        self.email, self.active, self.greeted = email, active, False

def test_greeting():
    with mock.patch("smtplib.SMTP"):
        assert slow.f([User("a@x", True), User("b@x", False), User("c@x", True)], mock.Mock()) == 2
"""


def changed(text, old, new):
    assert old in text
    return text.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('subject="Hello"', 'subject="Hi"', "calls the mock"),
        ('    smtplib.SMTP("mail.invalid").quit()\n', "", "SMTP('mail.invalid')"),
        ("            user.greeted = True\n", "", "sets users[0].greeted to True"),
        ("in users:", "in sorted(users, key=lambda user: user.email):", "calls the mock"),
    ],
    ids=["an argument to a mock", "a mock in a library", "a test's own object", "a variation of the live state"],
)
def test_what_a_call_does_to_mocks_and_to_a_tests_objects_is_compared(project, old, new, said):
    found = project.check_in_tests(NOTIFY, changed(NOTIFY, old, new), NOTIFY_TESTS)

    assert found["verdict"] == "different"
    assert said in found["counterexample"]["original"]
    assert "in test_slow.py::test_greeting" in found["counterexample"]["call"]


def test_a_right_rewrite_of_a_function_that_takes_mocks_agrees(project):
    found = project.check_in_tests(NOTIFY, changed(NOTIFY, "sent += 1", "sent = sent + 1"), NOTIFY_TESTS)
    assert (found["verdict"] in AGREES, found["inputs"] > 5) == (True, True)


MERGE = """
def f(folder, suffix: str):
    lines = []
    for path in sorted(folder.glob("*.txt")):
        lines.append(path.read_text() + suffix)
        path.unlink()
    (folder / "all").write_text("".join(lines))
    with open("log", "a") as log:
        log.write("merged\\n")
    return len(lines)
"""
MERGE_TESTS = """
import slow

def test_merging(tmp_path):
    for name in "abc":
        (tmp_path / f"{name}.txt").write_text(name)
    assert slow.f(tmp_path, "!") == 3
"""


def test_each_variation_starts_from_the_files_that_the_test_made(project):
    project.write("log", "earlier\n")

    def check(old, new):
        return project.check_in_tests(MERGE, changed(MERGE, old, new), MERGE_TESTS)

    assert check("lines.append(path.read_text() + suffix)", "lines += [path.read_text() + suffix]")["verdict"] in AGREES
    assert "/all" in check("+ suffix", "+ '!'")["counterexample"]["original"]
    assert "a.txt" in check("        path.unlink()\n", "")["counterexample"]["original"]
    assert "log" in check('"a")', '"w")')["counterexample"]["original"]
    assert (project.folder / "log").read_text() == "earlier\n"


def test_a_call_meets_the_module_state_and_the_patched_builtins_of_its_test(project):
    original = """
        import os
        RATES = {}

        def f(name: str):
            if not os.path.exists(name):
                return None
            with open(name) as file:
                return [RATES[word] for word in file.read().split()]
    """
    tests = """
        from unittest import mock
        import slow

        def test_rates(monkeypatch):
            monkeypatch.setattr(slow, "RATES", {"a": 1, "b": 2})
            opening = mock.mock_open(read_data="a b a")
            with mock.patch("os.path.exists", return_value=True), mock.patch("builtins.open", opening):
                assert slow.f("prices")
    """
    original = textwrap.dedent(original)
    right = changed(original, "[RATES[word] for word in file.read().split()]", "[*map(RATES.get, file.read().split())]")
    wrong = changed(original, "file.read().split()", "sorted(file.read().split())")

    assert project.check_in_tests(original, right, tests)["verdict"] in AGREES
    assert project.check_in_tests(original, wrong, tests)["counterexample"]["original"] == "returns [1, 2, 1]"


ROUTED = """
VIEWS = {}

def route(function):
    VIEWS[function.__name__] = lambda request: function(request, request.user)
    return function

@route
def f(request, user):
    return f"{request.path} for {user}".upper()
"""
ROUTED_SCRIPT = """
import slow

class Request:
    path, user = "/home/of/all/things", "ann"

print(slow.VIEWS["f"](Request()))
"""


def test_a_function_that_only_a_table_calls_is_judged_within_a_script(project):
    project.write("run.py", ROUTED_SCRIPT)
    script = [{"command": "python run.py"}]

    found = project.check(ROUTED, changed(ROUTED, ".upper()", ".title()"), tests=script)
    assert "in `python run.py`" in found["counterexample"]["call"]
    found = project.check(ROUTED, changed(ROUTED, "@route\n", ""), tests=script)
    assert found["verdict"] not in AGREES


def test_a_call_whose_outcome_changes_from_run_to_run_gives_no_verdict(project):
    tests = "import slow\nclass Job:\n    id = id(slow)\ndef test_it():\n    assert slow.f(Job())\n"
    with pytest.raises(RpcError, match="in one run of the test"):
        project.check_in_tests("def f(job):\n    return job.id\n", "def f(job):\n    return job.id + 0\n", tests)


def test_one_trivial_outcome_proves_nothing(project):
    tests = "import slow\nclass Job:\n    done = True\ndef test_it():\n    assert slow.f(Job())\n"
    found = project.check_in_tests("def f(job):\n    return job.done\n", "def f(job):\n    return True\n", tests)
    assert (found["verdict"], "returns True in every test" in found["error"]) == ("unverified", True)


def test_a_rewrite_that_fails_its_test_on_the_way_to_a_call_is_different(project):
    original = "def f(box):\n    return [box.size] * 9\n"
    tests = """
        import slow

        class Box:
            size = 1

        def test_it():
            for _ in range(40):
                assert slow.f(Box()) == [1] * 9
            Box.size = 2
            assert slow.f(Box()) == [2] * 9
    """
    rewrite = "SIZES = {}\ndef f(box):\n    return [SIZES.setdefault(type(box), box.size)] * 9\n"
    assert project.check_in_tests(original, rewrite, tests)["verdict"] == "different"


def test_a_test_that_is_edited_during_a_search_blames_no_rewrite(rpc, project, model):
    original = "def f(box):\n    return [size * 2 for size in box.sizes]\n"
    tests = "import slow\nclass Box:\n    sizes = [1, 2, 3]\ndef test_it():\n    assert slow.f(Box())\n"
    path = project.write("test_slow.py", tests)
    model.says(fenced(changed(original, "size * 2", "size + size")))
    ref = project.start(model, project.problem(original, "f", tests=[{"paths": [str(path)]}]), stepped=True)

    project.write("test_slow.py", changed(tests, "3]", "3, 4]"))
    assert rpc.call("step", ref=ref)["candidate"]["judgement"]["verdict"] in AGREES


EXPORT = """
def audit(event):
    raise OSError

def f(rows, primary, backup):
    batch = []
    for row in rows:
        batch.append(row * 2)
    primary.send(batch)
    backup.send(len(batch))
    audit("sent")
    batch.clear()
"""
EXPORT_TESTS = """
from unittest import mock
import slow

def test_it(monkeypatch):
    events = []
    monkeypatch.setattr(slow, "audit", lambda event: events.append(event))
    slow.f([1, 2, 3], mock.Mock(), mock.Mock())
"""


def test_mocks_are_told_apart_and_fakes_are_watched(project):
    def check(old, new):
        return project.check_in_tests(EXPORT, changed(EXPORT, old, new), EXPORT_TESTS)["counterexample"]["original"]

    assert "backup.send" in check("backup.send", "primary.send")
    assert "primary.send([2])" in check("row * 2", "row * 3")
    assert "sent" in check('    audit("sent")\n', "")


def test_a_call_may_ask_for_a_file_that_is_not_in_the_projects_copy(project):
    original = "import os\ndef f(folder):\n    return os.path.exists('absent'), folder.name\n"
    tests = "import slow\ndef test_it(tmp_path):\n    assert slow.f(tmp_path)\n"
    assert project.check_in_tests(original, changed(original, "return", "return 0 or"), tests)["verdict"] in AGREES


FACTORY = """
def f(words: list[str]):
    longest = max([len(word) for word in words], default=0)

    class Padder:
        def pad(self, text):
            return text.ljust(longest)

    return Padder, lambda text: len(text) > longest
"""


@pytest.mark.parametrize(
    ("old", "new", "verdicts"),
    [
        ("    longest =", "    assert True\n    longest =", AGREES),
        ("max(", "min(", ["different"]),
        ("ljust", "rjust", ["different"]),
        ("Padder, lambda", "None, lambda", ["different", "unverified"]),
    ],
    ids=["the same", "other contents", "other code", "no class"],
)
def test_returned_functions_and_classes_are_called_unless_they_are_built_alike(project, old, new, verdicts):
    assert project.check(FACTORY, changed(FACTORY, old, new))["verdict"] in verdicts
