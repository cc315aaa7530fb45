"""Code finds its settings in the working folder, as it does when its user runs it."""

import pytest

pytestmark = pytest.mark.slow

AGREES = ("faster", "same", "slower")
INI = "parser = configparser.ConfigParser(); parser.read('config/app.ini')"


@pytest.mark.parametrize(
    ("head", "rate"),
    [
        pytest.param("import dotenv, os\ndotenv.load_dotenv()", "int(os.environ.get('RATE', 0))", id="dotenv"),
        pytest.param(f"import configparser\n{INI}", "parser.getint('shop', 'rate', fallback=0)", id="on import"),
        pytest.param(
            f"import configparser\ndef rate():\n    {INI}\n    return parser.getint('shop', 'rate', fallback=0)",
            "rate()",
            id="in a call",
        ),
        pytest.param("import glob\nRATE = 20 * len(glob.glob('config/*.ini'))", "RATE", id="a listing"),
    ],
)
def test_a_rewrite_is_judged_under_the_projects_settings(project, head, rate):
    project.write(".env", "RATE=20\n")
    project.write("config/app.ini", "[shop]\nrate = 20\n")
    original = f"{head}\ndef f(n: int):\n    return n + {rate}\n"
    assert project.check(original, f"def f(n):\n    return {rate} + n\n")["verdict"] in AGREES
    found = project.check(original, f"def f(n):\n    return n + 0 * {rate}\n")
    assert found["counterexample"]["original"] == "returns 20"


def test_a_file_that_is_read_and_written_is_a_copy(project):
    report = project.write("report.txt", "old\n")
    original = """
        from pathlib import Path

        def f(n: int):
            old = Path("report.txt").read_text()
            Path("report.txt").write_text(f"{n}\\n")
            return old
    """
    assert project.check(original, original.replace("{n}", "{n!r}"))["verdict"] in AGREES
    assert report.read_text() == "old\n"


@pytest.mark.parametrize(
    ("head", "rate", "agrees"),
    [
        pytest.param("", "0", False, id="dropped"),
        pytest.param("_RATE = int(os.getenv('RATE', 0))", "_RATE", False, id="read on import"),
        pytest.param(
            "import functools\n@functools.cache\ndef _rate():\n    return int(os.getenv('RATE', 0))",
            "_rate()",
            False,
            id="cached",
        ),
        pytest.param("", "int(os.getenv('RATE', 0))", True, id="read once in each call"),
    ],
)
def test_an_environment_variable_must_still_be_read_in_each_call(project, head, rate, agrees):
    original = "import os\ndef f(xs: list[int]):\n    return [x + int(os.environ.get('RATE', 0)) for x in xs]\n"
    found = project.check(original, f"{head}\ndef f(xs):\n    rate = {rate}\n    return [x + rate for x in xs]\n")
    assert (found["verdict"] in AGREES) == agrees
    assert ("environment variable RATE" in str(found)) != agrees


@pytest.mark.parametrize(
    "writing",
    [
        "(HERE / 'started').write_text('yes')\ndef f(n: int):\n    return n, (HERE / 'started').read_text()",
        "def f(n: int):\n    (HERE / 'out' / 'last').write_text(str(n))\n    return n",
        "def f(n: int):\n    Path('out/last').write_text(str(n))\n    return n",
    ],
    ids=["on import", "beside the module", "by a relative path"],
)
def test_what_a_module_writes_into_its_project_goes_to_a_copy(project, writing):
    project.write("out/kept", "")
    original = f"from pathlib import Path\nHERE = Path(__file__).parent\n{writing}\n"
    rewrite = original.replace("str(n)", "str(-n)").replace("return n,", "return -n,")

    assert project.check(original, rewrite)["verdict"] == "different"
    assert project.check(original, original.replace("return n", "return +n"))["verdict"] in AGREES
    assert sorted(path.name for path in project.folder.rglob("*")) == ["kept", "out", "pyproject.toml", "slow.py"]
