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
