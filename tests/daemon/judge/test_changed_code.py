import textwrap

import pytest

pytestmark = pytest.mark.slow

AGREES = ("faster", "same", "slower")
LOCKED = textwrap.dedent("""\
    import zlib


    def f(key: str):
        if zlib.crc32(key.encode("utf-8", "replace")) == 123456789:
            return "open"
        return key.upper()
""")
HANDLED = textwrap.dedent("""\
    import json


    def f(xs: list[int]):
        try:
            text = json.dumps(xs)
        except OverflowError:
            return "too much"
        return text
""")


@pytest.mark.parametrize(
    ("rewrite", "version"),
    [
        pytest.param(LOCKED.replace('"open"', '"shut"'), "rewrite", id="changed"),
        pytest.param("def f(key):\n    return key.upper()\n", "original", id="removed"),
    ],
)
def test_a_change_that_no_input_runs_is_unverified_with_its_line(project, rewrite, version):
    found = project.check(LOCKED, rewrite)
    assert found["verdict"] == "unverified"
    assert f"in the {version}" in found["error"]
    assert "(line " in found["error"]
    assert "--call" in found["error"]


def test_unreached_code_that_is_left_alone_costs_nothing(project):
    assert project.check(LOCKED, LOCKED.replace("key.upper()", "str.upper(key)"))["verdict"] in AGREES


def test_a_handler_is_reached_by_raising_what_it_catches(project):
    assert project.check(HANDLED, HANDLED.replace('"too much"', '"too" + " much"'))["verdict"] in AGREES
    assert project.check(HANDLED, HANDLED.replace('"too much"', "None"))["verdict"] == "unverified"


def test_an_iterable_is_also_given_as_one_that_can_be_read_only_once(project):
    head = "from collections.abc import Iterable\ndef f(xs: Iterable[int]):\n    "
    found = project.check(f"{head}xs = list(xs); return sum(xs), max(xs)\n", f"{head}return sum(xs), max(xs)\n")
    assert found["verdict"] == "different"


RARE = "import zlib\ndef rare(key):\n    return zlib.crc32(ascii(key).encode()) == 123456789\n"


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param("def up(key):\n    return '' if rare(key) else key.upper()\nSTEPS = [('up', up)]", id="function"),
        pytest.param(
            "STEPS = [('same', lambda key: key), ('up', lambda key: '' if rare(key) else key.upper())]", id="lambda"
        ),
    ],
)
def test_new_code_in_a_table_must_be_run_too(project, steps):
    rewrite = f"{steps}\ndef f(key):\n    for _, step in STEPS:\n        key = step(key)\n    return key\n"
    found = project.check(f"{RARE}def f(key: str):\n    return key.upper()\n", rewrite)
    assert found["verdict"] == "unverified"
    assert "`rare(key)` is never true" in found["error"]


@pytest.mark.parametrize(
    "use",
    [
        "return size if rare(key) else key",
        "for _ in range(rare(key)):\n        return size\n    return key",
        "match rare(key):\n        case True:\n            return size\n    return key",
    ],
)
def test_a_variable_that_only_unreached_code_reads_cannot_be_dropped(project, use):
    found = project.check(f"{RARE}def f(key: str):\n    size = len(key)\n    {use}\n", f"def f(key):\n    {use}\n")
    assert found["verdict"] == "unverified"
    assert "size` " in found["error"]


@pytest.mark.parametrize(
    ("original", "rewrite"),
    [
        pytest.param(
            "try:\n        return os.stat(hex(len(key))).st_size\n    except OSError:\n        return key",
            "try:\n        return os.stat(hex(len(key))).st_size\n    except FileNotFoundError:\n        return key",
            id="a narrower handler",
        ),
        pytest.param(
            "BUSY.append(1)\n    try:\n        return json.dumps(key)\n    finally:\n        BUSY.pop()",
            "BUSY.append(1)\n    text = json.dumps(key)\n    BUSY.pop()\n    return text",
            id="no finally",
        ),
    ],
)
def test_a_guard_that_the_rewrite_has_lost_is_tried_with_a_fault(project, original, rewrite):
    head = "import json, os\nBUSY = []\ndef f(key: str):\n    "
    found = project.check(f"{head}{original}\n", f"{head}{rewrite}\n")
    assert found["verdict"] == "unverified"
    assert "raising" in found["error"]


def test_inputs_include_what_a_regular_expression_matches(project):
    original = "import re\ndef f(text: str):\n    return re.sub(r'(token|api_key)=\\w+', '', text)\n"
    assert project.check(original, original.replace("|api_key", ""))["verdict"] == "different"


CART = """
class Base:
    def _sum(self): ...

class Cart(Base):
    def __init__(self, prices: list[int]):
        self.prices = prices
    def cost(self, price):
        return price
    def total(self):
        return sum(map(self.cost, self.prices))

class Gift(Cart):
    def cost(self, price):
        return 0
"""


def test_a_method_is_also_called_on_the_subclasses_that_inherit_it(project):
    found = project.check(CART, "class Cart:\n    def total(self):\n        return sum(self.prices)\n", "Cart.total")
    assert found["counterexample"]["call"].startswith("Gift(")


def test_a_new_method_may_not_override_an_inherited_one(project):
    rewrite = """
        class Cart:
            def total(self):
                return self._sum()
            def _sum(self):
                return sum(map(self.cost, self.prices))
    """
    found = project.check(CART, rewrite, "Cart.total")
    assert found["verdict"] == "unverified"
    assert "Base._sum" in found["error"]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("from math import floor\n", "from math import floor, pow\n", "pow"),
        ("from math import floor\n", "", "floor"),
        ("STEP += 1\n", "STEP += 1\nSTEP += 1\n", "STEP"),
    ],
)
def test_a_whole_file_is_judged_with_what_it_changes_for_the_rest(project, old, new, named):
    original = "from math import floor\nSTEP = 1\nSTEP += 1\ndef g(x):\n    return pow(floor(x), STEP)\n"
    original += "def f(n: int):\n    return n\n"
    found = project.check(original, original.replace(old, new))
    assert found["verdict"] == "unverified"
    assert named in found["error"]


def test_a_named_test_counts_even_if_another_one_made_the_call(project):
    tests = project.write(
        "test_slow.py",
        """
        import pytest, slow

        @pytest.fixture(scope="module")
        def answer():
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(slow, "double", abs)
                return slow.f(4)

        def test_kind(answer):
            assert type(answer) is int

        def test_value(answer):
            assert answer == 4
        """,
    )
    original = "def double(n):\n    return 2 * n\ndef f(n: int):\n    return double(n)\n"
    found = project.check(original, "def f(n):\n    return 2 * n\n", tests=[{"paths": [str(tests)]}])
    assert found["verdict"] == "different"
    assert "test_slow.py::test_" in found["reproducer"]
