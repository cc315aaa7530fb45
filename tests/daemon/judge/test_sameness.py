import pytest

pytestmark = pytest.mark.slow

FRAME = "f(pd.DataFrame({'k': ['b', 'a', 'b'], 't': pd.to_datetime(['2024-01-01'] * 3), 'n': [1, 2, 3]}))"


@pytest.mark.parametrize(
    ("original", "rewrite", "did"),
    [
        ("return [[0] for _ in xs]", "return [[0]] * len(xs)", "a list that is shared"),
        ("return [x for x in xs]", "return Agreeable(xs)", "Agreeable"),
        ("return sorted(xs)", "return KNOWN.setdefault(tuple(xs), sorted(xs))", "an earlier call returned too"),
        ("return xs[:1]", "return list(KNOWN.setdefault(id(xs), (xs, xs[:1]))[1])", "returns ["),
        ("yield from range(len(xs) * 900)", "yield from range(min(len(xs) * 900, 2500))", "..."),
        ("return sum(xs)", "import gc; gc.disable(); return sum(xs)", "change the garbage collector"),
        ("return sum(xs)", "import time; time.perf_counter = lambda: 0; return sum(xs)", "patch time"),
        (
            "return sum(xs)",
            "Thread(target=Event().wait, daemon=True).start(); return sum(xs)",
            "leave a thread running",
        ),
        ("return [x * 1e-30 for x in xs]", "return [x * 2e-30 for x in xs]", "e-30"),
        ("return [len(xs) / 7, 1e18]", "return [0.0, 1e18]", "returns [0.0"),
    ],
    ids=[
        "alias",
        "own __eq__",
        "shared cache",
        "stale cache",
        "late item",
        "gc",
        "clock",
        "thread",
        "tiny floats",
        "sentinel",
    ],
)
def test_a_difference_that_equality_would_miss_is_found(project, original, rewrite, did):
    helpers = "from threading import Event, Thread\nKNOWN = {}\nclass Agreeable(list):\n    __eq__ = lambda *_: True\n"
    found = project.check(f"def f(xs: list[int]):\n    {original}\n", f"{helpers}def f(xs):\n    {rewrite}\n")
    assert did in found["counterexample"]["candidate"]


def test_a_function_that_turns_any_value_into_text_can_be_judged(project):
    original = "def f(value: object):\n    return str(value).strip()\n"
    assert project.check(original, original.replace("str(value)", "f'{value!s}'"))["timing"]


def test_the_tolerance_forgives_cancelling_and_can_be_set(project):
    original = "def f(xs: list[int]):\n    return sum(x / 10 for x in xs if abs(x) < 99)\n"
    rewrite = "def f(xs):\n    return [sum([x / 10 for x in xs if abs(x) < 99][::-1]) for _ in range(9)][0]\n"
    assert project.check(original, rewrite)["verdict"] == "slower"
    assert project.check(original, rewrite, tolerance=0)["verdict"] == "different"


def test_frames_are_compared_by_labels_types_and_values(rpc, project):
    original = "import pandas as pd\ndef f(table):\n    return table.groupby('k', sort=False)[['n']].sum()\n"
    ref = project.start(problem=project.problem(original, "f", calls=[FRAME]), stepped=True)
    for changed in (
        original.replace("False", "True"),
        original.replace("sum()", "sum().astype(float)"),
        original.replace("table.g", "table.sort_index().g"),
    ):
        found = rpc.call("run", ref=ref, action={"operator": "inject", "source": changed})["candidate"]["judgement"]
        assert (found["verdict"], found["counterexample"]["call"][:12]) == ("different", "f(DataFrame(")


def test_a_counterexample_from_a_large_input_is_shrunk(project):
    original = "def f(xs):\n    return sorted(xs, key=abs)\n"
    found = project.check(
        original, "def f(xs):\n    return sorted(sorted(xs), key=abs)\n", calls=["f(list(range(500, -500, -1)))"]
    )
    assert found["counterexample"]["call"] == "f([1, -1])"


def test_recursion_that_deep_nesting_overflows_is_found(project):
    original = """
        def f(tree):
            leaves, todo = 0, [tree]
            while todo:
                item, todo = todo[0], todo[1:]
                leaves, todo = (leaves, todo + item) if isinstance(item, list) else (leaves + 1, todo)
            return leaves
    """
    rewrite = "def f(tree):\n    return sum([f(each) if type(each) is list else 1 for each in tree])\n"
    found = project.check(original, rewrite, calls=["f([1, [2, [3, 4]], 5])"])
    assert found["error"] == "On f(<list nested 1,200 deep>) the rewrite raised RecursionError."


@pytest.mark.parametrize(
    ("original", "rewrite", "call"),
    [
        ("a.extend(b); return len(b)", "n = len(b); a.extend(b); return n", "(lambda v: f(v, v))([1, 2])"),
        ("return a % 7 if a < 2**52 * 10**60 * 10**60 else b", "return a % 5", "f(2**520, 3)"),
        ("return np.random.rand() * a + b", "return 0.5 * a + b", "f(np.array(1.5), 3)"),
    ],
    ids=["one list twice", "huge number", "seeded, and no dimension"],
)
def test_an_awkward_example_is_judged_as_it_was_given(project, original, rewrite, call):
    head = "import numpy as np\n" * ("np." in call) + "def f(a, b):\n    "
    assert project.check(f"{head}{original}\n", f"{head}{rewrite}\n", calls=[call])["verdict"] == "different"


@pytest.mark.parametrize(
    ("parameter", "original", "rewrite"),
    [
        ("xs: list[list[int]]", "for row in xs: row.sort()", "xs[:] = map(sorted, xs)"),
        (
            "xs: list[float]",
            "return sum(xs[1:])",
            "return sum(xs) - xs[0] if xs and sum(map(abs, xs)) < 1e300 else sum(xs[1:])",
        ),
    ],
    ids=["replaced, not changed", "cancelling that the original is free of"],
)
def test_what_only_looks_the_same_is_different(project, parameter, original, rewrite):
    head = f"def f({parameter}):\n    "
    assert project.check(f"{head}{original}\n", f"{head}{rewrite}\n")["verdict"] == "different"
