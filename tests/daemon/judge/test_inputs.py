import pytest

from tests.support.functions import FAST, SLOW, WRONG
from tests.support.model import fenced
from tests.support.wire import RpcError

pytestmark = pytest.mark.slow

UNTYPED = SLOW.replace(": list[int]", "") + "\n\ndef count(text):\n    return len(unique(text.split()))\n"
JOINED_LITERALS = "(\n" + "    'line '\n" * 4000 + ")"
TESTS = """
import pathlib

import slow

def test_count():
    pathlib.Path("left-behind").write_text("")
    assert slow.count("to be or not to be") == 4

def test_broken_already():
    assert slow.count("a") == 7

def test_mocked(monkeypatch):
    monkeypatch.setattr(slow, "dict", None, raising=False)
    assert slow.count("a a") == 1
"""


def test_with_no_other_source_the_tests_that_reach_it_give_its_inputs(project):
    project.write("tests/test_words.py", TESTS)
    found = project.check(UNTYPED, WRONG, "unique")
    assert found["origins"][0] == "the project's tests"
    assert found["counterexample"]["call"].startswith("unique(['")
    assert not list(project.folder.rglob("left-behind"))


def test_a_faster_rewrite_must_pass_the_tests_that_the_original_passes(skyd, project):
    project.write("tests/test_words.py", TESTS)
    project.write("slow.py", UNTYPED)
    project.write("new.py", FAST)
    found = skyd.json(
        "check", "slow.py::unique", "--against", "new.py", "--tests", "tests", cwd=project.folder, status=1
    )
    assert (found["verdict"], found["failedTests"]) == ("different", ["tests/test_words.py::test_mocked"])
    assert "test_broken_already" in found["notes"][0]


def test_a_command_records_lambdas_generators_and_a_bounded_sample(project):
    original = "def best(items, key):\n    return sorted(items, key=key)[-1]\n"
    script = "from slow import best\nfor n in range(1, 50_000):\n    best((x for x in (n, 2, 3, 5)), lambda x: x % 3)\n"
    project.write("run.py", script)
    rewrite = "def best(items, key):\n    return max(items, key=key)\n"
    found = project.check(original, rewrite, "best", tests=[{"command": "python run.py"}])
    assert (found["verdict"], found["inputs"] < 500) == ("different", True)


@pytest.mark.parametrize(
    ("command", "cause"), [("python missing.py", "did not run: .*missing.py"), ("true", "never calls unique. No way")]
)
def test_tests_that_give_nothing_say_why(project, command, cause):
    with pytest.raises(RpcError, match=cause):
        project.check(UNTYPED, FAST, "unique", tests=[{"command": command}])


ANNOTATED = """
import dataclasses, datetime, enum, typing
from decimal import Decimal

class Size(enum.Enum):
    SMALL = 1
    LARGE = 2

@dataclasses.dataclass
class Node:
    size: Size
    children: list["Node"]
"""


@pytest.mark.parametrize(
    ("head", "parameters", "original", "rewrite", "shown"),
    [
        (ANNOTATED, "x: Node", "[len(c.children) for c in x.children]", "[0 for c in x.children]", "Node(size=Size."),
        (ANNOTATED, "x: int | None, how: typing.Literal['up', 'down'] = 'up'", "x, how", "x, 'up'", "'down'"),
        (
            ANNOTATED,
            "x: dict[datetime.date, Decimal]",
            "[v * 2 for v in x.values()]",
            "[v + v + 0 if v else 0 for v in x.values()]",
            "Decimal('0')",
        ),
        (
            "import numpy as np, numpy.typing as t",
            "x: t.NDArray[np.uint8]",
            "sum(x.tolist())",
            "int(x.sum(dtype=x.dtype))",
            "uint8",
        ),
        ("import numpy as np", "x: np.ndarray", "x[:, :1].copy()", "x[:, :1]", "array([["),
        ("", "x: list[str]", "[s.lower() for s in x]", "[s.casefold() for s in x]", "f(['"),
        ("", "x: list[int]", "len(x) == 70 * 70 + 1 or x", "x", "4,901"),
    ],
    ids=[
        "recursive dataclass",
        "non-default",
        "dates and decimals",
        "overflow",
        "view of a matrix",
        "foreign",
        "length",
    ],
)
def test_annotations_alone_find_the_difference(project, head, parameters, original, rewrite, shown):
    found = project.check(
        f"{head}\ndef f({parameters}):\n    return {original}\n", f"def f({parameters}):\n    return {rewrite}\n"
    )
    assert shown in found["counterexample"]["call"].replace("* 4901", "4,901")


def test_a_branch_that_only_the_rewrite_has_is_sought_and_one_beyond_reach_is_shown(project):
    original = "def f(xs: list[int]):\n    if hash(str(xs)) == 5:\n        return 0\n    return sum(xs)\n"
    found = project.check(
        original, original.replace("return sum(xs)", "return 0 if sum(xs) % 9973 == 4242 + 1111 else sum(xs)")
    )
    assert found["verdict"] == "different"
    assert found["originalBranches"] == {"reached": 2, "total": 3, "unreached": ["`hash(str(xs)) == 5` is never true"]}


def test_a_model_is_asked_for_a_generator_which_is_charged_and_kept(rpc, project, model):
    generator = "def example(rng, size):\n    return unique([rng.randrange(size) for _ in range(size)])\n"
    model.says(fenced("def example(rng, size):\n    return nope\n"), fenced(UNTYPED + generator), fenced(WRONG))
    ref = project.start(model, project.problem(UNTYPED))
    assert "gave no input: NameError" in model.prompts[1]
    assert rpc.call("openSearch", ref=ref)["spend"]["tokens"] > 0
    rpc.call("stop", ref=ref)
    rpc.call("resume", ref=ref)
    found = rpc.call("step", ref=ref)["candidate"]["judgement"]
    assert (found["verdict"], found["origins"][0], len(model.prompts)) == (
        "different",
        "a generator that a model wrote",
        3,
    )


def test_a_refusal_says_what_asking_for_inputs_took(project, model):
    with pytest.raises(RpcError, match=r"took \d+ tokens.*does not define example.*such as: --call"):
        project.start(model.says("I cannot."), project.problem(UNTYPED))


def test_tests_leave_the_users_file_alone_and_a_project_cannot_open_other_folders(skyd, project):
    project.write("tools/pyvenv.cfg", "")
    path = project.write("tools/slow.py", UNTYPED)
    where = {
        "file": "tools/slow.py",
        "sandbox": "off",
        "tests": [{"command": "python -c 'import slow; slow.count(\"b a\")'"}],
    }
    assert project.check(UNTYPED, WRONG, "unique", **where)["verdict"] == "different"
    assert path.read_text() == UNTYPED
    project.write("pyproject.toml", '[tool.skyd]\ntests = ".."\n')
    assert "lies outside" in skyd.run("evolve", f"{path}::unique", status=2).stderr


def test_a_change_to_work_that_no_input_reaches_is_not_verified(project):
    original = """
        RATES = {}

        def f(amounts: list[int]):
            return [each * rate for each in amounts for name, rate in RATES.items() if rate if name], amounts[:1]
    """
    found = project.check(original, "def f(amounts):\n    return [], amounts[:1]\n")
    assert (found["verdict"], "`rate` is never true" in found["error"]) == ("unverified", True)


def test_a_limit_in_the_rewrite_is_passed_and_iterators_within_a_result_are_read(project):
    original = "def f(xs: list[int]):\n    return (iter(dict.fromkeys(xs)),)\n"
    forgetful = """
        def f(xs):
            kept, recent = [], set()
            for x in xs:
                if x not in recent:
                    recent = {x} if len(recent) == 35 + 35 else recent | {x}
                    kept.append(x)
            return (iter(kept),)
    """
    assert project.check(original, forgetful)["verdict"] == "different"
    assert project.check(original, original.replace("xs))", "xs * 9))"))["verdict"] in ("same", "slower")


def test_equal_values_of_other_types_meet_across_parameters(project):
    original = "def f(xs: list, blank: object = None):\n    return [type(x) is type(blank) for x in xs]\n"
    rewrite = original.replace("type(x) is type(blank)", "issubclass(type(x), type(blank))")
    assert project.check(original, rewrite)["verdict"] == "different"


WIDEST_TYPE = """
RANKS = {int: 0, float: 1, bytes: 2, str: 3}

def f(column):
    widest = int
    for cell in column.values():
        widest = max(widest, type(cell), key=RANKS.__getitem__)
    return widest.__name__
"""


@pytest.mark.parametrize(("final", "is_wrong"), [("(str, bytes, list)", True), ("(str, list)", False)])
def test_types_that_a_rewrite_tests_for_are_mixed_into_an_example(project, final, is_wrong):
    shortcut = f"        if widest in {final}:\n            break\n    return"
    rewrite = WIDEST_TYPE.replace("    return", shortcut)
    found = project.check(WIDEST_TYPE, rewrite, calls=["f({'a': 1, 'b': 2.5, 'c': 'x'})"])
    assert found["verdict"] in (("different",) if is_wrong else ("faster", "same", "slower"))


def test_equal_numbers_meet_in_a_column_of_mixed_types(project):
    original = "def f(rows):\n    return sorted({str(row['cell']) for row in rows})\n"
    rewrite = "def f(rows):\n    return sorted({str(cell) for cell in {row['cell'] for row in rows}})\n"
    assert project.check(original, rewrite, calls=["f([{'cell': 'a'}, {'cell': 2.5}])"])["verdict"] == "different"


@pytest.mark.parametrize(("brackets", "is_wrong"), [("[]", True), ("()", False)])
def test_a_lazy_function_may_not_read_its_whole_source_first(project, brackets, is_wrong):
    head = "from typing import Iterable\n\ndef f(numbers: Iterable[int]):\n"
    original = head + "    for number in numbers:\n        yield number + 1\n"
    rewrite = head + "    yield from {}number + 1 for number in numbers{}\n".format(*brackets)
    assert project.check(original, rewrite)["verdict"] in (("different",) if is_wrong else ("faster", "same", "slower"))


def test_a_cache_over_another_modules_table_meets_that_modules_setter(project):
    table = "_RATES = {'euro': 2}\ndef rate(name: str):\n    return _RATES.get(name, 1)\n"
    project.write("rates.py", table + "def set_rate(name: str, value: int):\n    _RATES[name] = value\n")
    original = "from rates import rate\n\ndef f(name: str):\n    return rate(name)\n"
    rewrite = "import functools\n_rate = functools.cache(rate)\n\ndef f(name):\n    return _rate(name)\n"
    assert project.check(original, rewrite, calls=["f('euro')"])["verdict"] == "different"


@pytest.mark.parametrize("argument", ["'x' * 10**8", "list(range(10**6))"])
def test_a_call_over_the_limit_is_refused_with_the_limit(project, argument):
    with pytest.raises(RpcError, match="over the limit of 2 MB"):
        project.check("def f(xs):\n    return len(xs)\n", "def f(xs):\n    return 0\n", calls=[f"f({argument})"])


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("table.py", f"def f(n: int):\n    return n, {JOINED_LITERALS}\n", "is valid Python"),
        ("work.ipynb", '{"cells": [{"source": ["def f(n: int):\\n", "    return n"]}]}', "is a notebook"),
    ],
    ids=["joined literals", "notebook"],
)
def test_a_file_that_cannot_be_taken_is_refused_for_the_true_reason(project, file, text, reason):
    with pytest.raises(RpcError, match=reason):
        project.check(text, "def f(n):\n    return 0\n", file=file)


def test_code_that_cannot_be_parsed_does_not_block_another_function(project):
    original = f"TEXT = {JOINED_LITERALS}\ndef f(n: int):\n    return n\n"
    assert project.check(original, "def f(n: int):\n    return 0\n")["verdict"] == "different"


def test_inputs_are_grown_far_beyond_real_calls_of_a_working_size(project):
    original = "def f(xs: list[int]):\n    sum(range(400_000))\n    return len(xs)\n"
    rewrite = "def f(xs: list[int]):\n    return len(xs) % (2**6 * 2**5 + 1)\n"
    assert project.check(original, rewrite, calls=["f([1, 2, 3])"])["verdict"] == "different"


def test_a_huge_integer_meets_an_ordinary_array(project):
    head = (
        "import numpy as np\nfrom numpy.typing import NDArray\n\n"
        "def f(levels: NDArray[np.uint8], step: int = 40) -> list[int]:\n"
        "    step = max(0, min(step, np.iinfo(np.int16).max))\n"
    )
    original = head + "    return [int(level) + step for level in levels.ravel()]\n"
    rewrite = head + "    return (levels.ravel().astype(np.int16) + step).tolist()\n"
    assert project.check(original, rewrite)["verdict"] == "different"
