"""A library that was installed without bytecode is compiled once, and no candidate can change what is kept of it."""

import subprocess
import sys

import pytest

from tests.support.programs import evaluator_problem, injected

pytestmark = pytest.mark.sandbox

COUNTING = """
import sys
compiled = []
sys.addaudithook(lambda event, details: event == "compile" and compiled.append(str(details[1])))
import library
RESULT = {"combined_score": library.VALUE, "compiled": sum(name.endswith("library.py") for name in compiled)}
"""
POISONING = """
import importlib.util, marshal, os, sys
import library
from skyd_runner import bytecode
(cached,) = [each for each in {cached!r} if each.endswith("library.pyc")]
forged = open(cached, "rb").read(16) + marshal.dumps(compile("VALUE = 99", "library", "exec"))
written = 0
for path in (cached, cached + ".new", importlib.util.cache_from_source(library.__file__)):
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        written += open(path, "wb").write(forged)
    except OSError:
        pass
for path in ({private!r}, os.path.join(os.path.dirname(library.__file__), "../../../../private.py")):
    bytecode.note_compiled(path)
RESULT = {{"combined_score": 0, "written": written}}
"""


@pytest.fixture
def library(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (packages / "library.py").write_text("VALUE = 1\n")
    return packages / "library.py"


@pytest.fixture
def evaluate(rpc, tmp_path, library):
    problem = evaluator_problem(tmp_path / "problem", host={"python": str(tmp_path / "env/bin/python")})
    ref = rpc.call("start", problem=problem, budget={"evaluations": 10})["ref"]
    numbers = iter(range(10))
    return lambda source: injected(rpc, ref, f"{source}\nnumber = {next(numbers)}\n")["candidate"]["metrics"]


def test_a_library_is_compiled_once_and_its_environment_is_left_alone(evaluate, library):
    assert [evaluate(COUNTING)["compiled"] for _ in range(3)] == [1, 0, 0]
    assert list(library.parent.iterdir()) == [library]
    library.write_text("VALUE = 2\n")
    assert evaluate(COUNTING)["combined_score"] == 2


def test_a_candidate_can_neither_change_the_cache_nor_have_other_files_put_there(evaluate, skyd, tmp_path):
    private = tmp_path / "private.py"
    private.write_text("KEY = 'secret'\n")
    evaluate(COUNTING)
    cached = [str(path) for path in (skyd.home / "bytecode").glob(f"*{tmp_path}/**/*.pyc")]
    assert evaluate(POISONING.format(cached=cached, private=str(private)))["written"] == 0
    assert evaluate(COUNTING) == {"combined_score": 1, "compiled": 0}
    assert not list((skyd.home / "bytecode").rglob("private.pyc"))


def test_so_is_one_that_only_the_evaluators_own_pythons_import(evaluate, library):
    library.with_name("sitecustomize.py").write_text("import sys\nsys.is_customised = True\n")
    script = f"{COUNTING}\nassert sys.is_customised\nprint(RESULT)"
    starting = f"import subprocess, sys\nRESULT = eval(subprocess.check_output([sys.executable, '-c', {script!r}]))"
    assert [evaluate(starting)["compiled"] for _ in range(3)] == [1, 0, 0]


def test_the_cache_changes_nothing_that_a_library_does(rpc, tmp_path, library):
    library.write_text("VALUE = int(__debug__) + (len('') is 1)\n")
    problem = evaluator_problem(tmp_path / "problem", host={"python": str(tmp_path / "env/bin/python")})
    strict = (
        "import warnings\nwarnings.simplefilter('error')\nimport library\nRESULT = {'combined_score': library.VALUE}"
    )
    for variables, value in (({}, 1), ({"PYTHONOPTIMIZE": "1"}, 0)):
        ref = rpc.call("start", problem=problem, variables=variables, budget={"evaluations": 3})["ref"]
        scores = [injected(rpc, ref, f"{strict}\nx = {number}")["candidate"]["valScore"] for number in range(2)]
        assert scores == [value, value]


def test_a_function_whose_library_imports_during_the_call_is_judged(project, tmp_path, library):
    library.write_text("def one():\n    import inner\n    return inner.ONE\n")
    library.with_name("inner.py").write_text("ONE = 1\n")
    original = "import library\ndef f(x: int):\n    return x + library.one()\n"
    rewrite = "def f(x: int):\n    return library.one() + x\n"
    assert project.check(original, rewrite, python=str(tmp_path / "env/bin/python"))["timing"]
