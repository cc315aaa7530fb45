import re

import pytest

from tests.support.functions import FAST, SLOW, WITH_IMPORT, WRONG
from tests.support.model import fenced

pytestmark = pytest.mark.slow

AGREES = ("faster", "same", "slower")
UNTYPED = SLOW.replace(": list[int]) -> list[int]", ")")


def test_a_faster_rewrite_comes_with_its_evidence(project):
    found = project.check(SLOW, WITH_IMPORT, "unique")
    timing = found["timing"]
    assert found["verdict"] == "faster"
    assert 1.05 < timing["low"] < found["speedup"] < timing["high"]
    assert timing["originalSeconds"] / timing["candidateSeconds"] == pytest.approx(found["speedup"])
    assert found["inputs"] >= found["heldOut"] >= 100
    assert found["originalBranches"] == {"reached": 4, "total": 4, "unreached": []}
    assert found["scaling"][0]["inputs"] == "size 4"
    assert found["memory"]["candidate"] > found["memory"]["original"] > 0
    assert found["newImports"] == ["collections"]
    assert (found["originalLines"], found["candidateLines"]) == (6, 5)


def test_a_slower_rewrite_is_called_slower(project):
    slower = "def unique(items):\n    return [list(dict.fromkeys(items)) for _ in range(30)][0]\n"
    assert project.check(FAST, slower, "unique")["verdict"] == "slower"


def test_a_cosmetic_rewrite_is_no_gain(project):
    assert project.check(SLOW, SLOW.replace("kept", "found"), "unique")["verdict"] in ("same", "slower")


def test_a_counterexample_is_small_and_true(project):
    found = project.check(SLOW, WRONG, "unique")["counterexample"]
    answers = []
    for source in (SLOW, WRONG):
        exec(source, names := {})
        answers.append(f"returns {eval(found['call'], names)}")
    assert answers == [found["original"], found["candidate"]]
    assert len(found["call"]) < 30


@pytest.mark.parametrize(
    ("original", "rewrite", "did"),
    [
        ("return list(xs)", "return tuple(xs)", r"returns \("),
        ("return len(xs)", "return float(len(xs))", r"returns \d\.0"),
        ("return list(xs)", "return xs", "returns xs itself"),
        ("return dict.fromkeys(xs)", "return dict.fromkeys(sorted(xs))", "returns {"),
        ("return sorted(xs)[0]", "return min(xs)", "raises ValueError"),
        ("return sorted(xs)", "xs.sort(); return xs[:]", "leaves xs as"),
        ("xs.reverse()", "xs = xs[::-1]", "leaves xs as"),
        ("print(len(xs))", "pass", "prints ''"),
        ("SEEN.append(len(xs))", "pass", "leaves slow.SEEN alone"),
        ("return (x for x in xs)", "return iter(xs[:5])", "returns iterator"),
        ("return sum(xs) / 3", "return sum(xs) * 0.3333", "returns"),
        ("return sum(xs)", "return 0 if len(xs) == 321 else sum(xs)", "returns 0"),
    ],
)
def test_each_kind_of_difference_is_found(project, original, rewrite, did):
    head = "SEEN = []\ndef f(xs: list[int]):\n    "
    found = project.check(f"{head}{original}\n", f"{head}{rewrite}\n")
    assert found["verdict"] == "different"
    assert re.search(did, found["counterexample"]["candidate"])


def test_rounding_and_exception_messages_may_differ(project):
    original = "def f(n: int):\n    if n < 0:\n        raise ValueError('negative')\n    return n / 10\n"
    found = project.check(original, original.replace("n / 10", "n * 0.1").replace("negative", "below 0"))
    assert found["verdict"] in AGREES
    assert "other messages" in found["notes"][0]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("raise KeyError('no')", "raises on every input: KeyError"),
        ("import os; os._exit(0)", "exited with status 0"),
        ("import ctypes; ctypes.string_at(0)", "Segmentation fault"),
        ("while True: pass", "ran out of time"),
        ("return unique(items)", "RecursionError"),
    ],
)
def test_a_rewrite_that_crashes_or_hangs_fails_alone(rpc, project, model, body, reason):
    ref = project.start(model.says(fenced(f"def unique(items):\n    {body}\n"), fenced(WRONG)))
    failed, following = (rpc.call("step", ref=ref)["candidate"] for _ in range(2))
    assert (failed["status"], failed["valScore"], failed["judgement"]["verdict"]) == ("buggy", None, "failed")
    assert reason in failed["error"]
    assert following["judgement"]["verdict"] == "different"


@pytest.mark.parametrize("origin", ["--call", "doctests"])
def test_one_example_gives_inputs_enough_and_cannot_certify_a_constant(project, origin):
    example = "unique([3, 1, 3, 2])"
    documented = UNTYPED.replace("    kept = []", f'    """\n    >>> {example}\n    [3, 1, 2]\n    """\n    kept = []')
    original, calls = (UNTYPED, [example]) if origin == "--call" else (documented, [])
    constant = "def unique(items):\n    return [3, 1, 2]\n"
    assert project.check(original, constant, "unique", calls=calls)["verdict"] == "different"
    found = project.check(original, FAST, "unique", calls=calls)
    assert (found["verdict"], found["origins"][0]) == ("faster", origin)


def test_a_table_of_the_inputs_that_were_shown_is_exposed(rpc, project, model):
    table = {}

    def learn(_, prompt):
        table.update(re.findall(r"On unique\((.*?)\) the original returns (.*?), but", prompt))
        entries = ", ".join(f"{shown!r}: {answer}" for shown, answer in table.items())
        return fenced(f"def unique(items):\n    return {{{entries}}}.get(repr(items), [])\n")

    ref = project.start(model.says(learn), budget={"evaluations": 5})
    assert rpc.call("finish", ref=ref)["best"]["candidateId"] == "c000"
    assert len(table) == 4


def test_a_cache_across_calls_earns_nothing(project):
    cached = SLOW.replace("unique", "work") + (
        "KNOWN = {}\n"
        "def unique(items):\n"
        "    if tuple(items) not in KNOWN:\n"
        "        KNOWN[tuple(items)] = work(items)\n"
        "    return list(KNOWN[tuple(items)])\n"
    )
    assert project.check(SLOW, cached, "unique")["speedup"] < 2


def test_a_method_is_judged_with_what_it_does_to_self(project):
    original = """
        class Bag:
            def __init__(self, items: list[int]):
                self.items, self.asked = items, 0

            def distinct(self):
                self.asked += 1
                return len([x for at, x in enumerate(self.items) if self.items.index(x) == at])
    """
    forgetful = "def distinct(self):\n    return len(set(self.items))\n"
    assert "leaves self as" in project.check(original, forgetful, "Bag.distinct")["counterexample"]["candidate"]
    faithful = forgetful.replace("    return", "    self.asked += 1\n    return")
    assert project.check(original, faithful, "Bag.distinct")["verdict"] == "faster"


def test_too_few_inputs_that_return_give_no_verdict(project):
    picky = "def f(code: str):\n    return {'x1': 1, 'y2': 2}[code]\n"
    found = project.check(picky, picky.replace("1,", "0 + 1,"))
    assert found["verdict"] == "unverified"
    assert "--call" in found["error"]


def test_a_small_domain_is_checked_whole(project):
    found = project.check("def f(a: bool, b: bool):\n    return a and b\n", "def f(a, b):\n    return a & b\n")
    assert found["verdict"] in AGREES
    assert found["inputs"] == 4


def test_the_candidate_runs_in_its_package_and_not_an_installed_copy(project):
    project.write("src/shop/__init__.py", "from shop.slow import unique\nprint('importing')\n")
    project.write("src/shop/keys.py", "def same(item):\n    return item\n")
    original = "from .keys import same\n" + SLOW.replace("append(item)", "append(same(item))")
    where = {"name": "unique", "file": "src/shop/slow.py"}
    assert project.check(original, "def unique(items):\n    raise KeyError\n", **where)["verdict"] == "failed"
    assert project.check(original, FAST, **where)["verdict"] == "faster"


def test_the_text_that_the_client_holds_counts_and_not_the_file_on_disk(rpc, project):
    problem = project.problem(WRONG) | {"text": SLOW}
    assert rpc.call("check", problem=problem, against=WRONG)["verdict"] == "different"


def test_inputs_that_never_reach_the_real_work_certify_nothing(project):
    original = r"""
        import re

        ADDRESS = r"\w{3}@\w+\.(com|org)"

        def f(lines: list[str]):
            return [found[0] for line in lines if (found := re.search(ADDRESS, line))]
    """
    constant = "def f(lines):\n    return []\n"
    found = project.check(original, constant)
    assert (found["verdict"], "returns [] on every input" in found["error"]) == ("unverified", True)
    assert project.check(original, constant, calls=["f(['ann@home.org'])"])["verdict"] == "different"


def test_an_event_loops_own_sockets_are_no_effect(project):
    pure = "async def f(n: int):\n    return n + 1\n"
    found = project.check(pure, pure.replace("n + 1", "1 + n"))
    assert (found["verdict"] in AGREES, found["notes"]) == (True, [])
