"""What may differ between two versions and what may not, beyond the one rewrite of each kind that the corpus gates."""

import textwrap

import pytest

pytestmark = pytest.mark.slow

AGREES = ("faster", "same", "slower")
HEAD = """\
import gzip, logging, os, sqlite3, subprocess, sys, threading, time, uuid, warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import Pool
from pathlib import Path

log = logging.getLogger("shop")
"""
TABLE = "db = sqlite3.connect('shop.db'); db.executescript('PRAGMA synchronous = 0; CREATE TABLE IF NOT EXISTS t (x)')"
ROWS = "db.executemany('INSERT INTO t VALUES (?)', [(str(x),) for x in xs])"


def module(body):
    return f"{HEAD}\n\ndef f(xs: list[int]):\n{textwrap.indent(body, '    ')}\n    return len(xs)\n"


@pytest.mark.parametrize(
    ("original", "rewrite", "named"),
    [
        pytest.param("Path('a').write_text(str(xs))", "Path('b').write_text(str(xs))", "a", id="a file's name"),
        pytest.param("Path('a').touch(); os.chmod('a', 0o600)", "Path('a').touch()", "mode of a", id="a file's mode"),
        pytest.param("Path('a').touch(); os.remove('a')", "Path('a').touch()", "a", id="a file that is left"),
        pytest.param(
            f"{TABLE}; {ROWS}; db.commit(); db.close()", f"{TABLE}; {ROWS}; db.close()", "shop.db", id="no commit"
        ),
        pytest.param("log.warning('got %s', xs)", "log.info('got %s', xs)", "WARNING", id="a level"),
        pytest.param("log.debug('got %s', xs)", "logging.getLogger('b').debug('got %s', xs)", "got", id="a logger"),
        pytest.param("log.info('got', extra={'n': len(xs)})", "log.info('got')", "'n'", id="a record's fields"),
        pytest.param(
            "warnings.warn('old', DeprecationWarning)", "warnings.warn('old')", "UserWarning", id="a category"
        ),
        pytest.param("import syslog; syslog.syslog('late')", "import syslog", "late", id="syslog"),
        pytest.param("os.write(2, b'late')", "pass", "late", id="standard error from C"),
        pytest.param("subprocess.run(['true'])", "pass", "true", id="a program that is run"),
        pytest.param("log.error('at 0x%x', len(xs))", "log.error('at 0x%x', len(xs) + 1)", "0x1", id="a hex number"),
        pytest.param("Path('a').touch(); os.utime('a', (0, 9))", "Path('a').touch(); os.utime('a')", "times", id="age"),
        pytest.param("pass", "warnings.simplefilter('ignore')", "warning filters", id="silenced warnings"),
        pytest.param("pass", "log.propagate = False", "logger shop", id="a silenced logger"),
        pytest.param("import atexit; atexit.register(print)", "pass", "at exit", id="an exit function"),
        pytest.param("warnings.warn('old', stacklevel=2)", "warnings.warn('old')", "caller", id="a warning's place"),
        pytest.param("sys.exit(2) if xs else None", "sys.exit(0) if xs else None", "'code': 2", id="an exit status"),
        pytest.param(
            "subprocess.run(['wc'], input=b'a', stdout=subprocess.DEVNULL)",
            "subprocess.run(['wc'], input=b'b', stdout=subprocess.DEVNULL)",
            "b'a'",
            id="a program's input",
        ),
    ],
)
def test_an_effect_that_differs_is_named(project, original, rewrite, named):
    found = project.check(module(original), module(rewrite))
    assert found["verdict"] == "different", found
    assert named in found["counterexample"]["original"] + found["counterexample"]["candidate"]


@pytest.mark.parametrize(
    ("original", "rewrite"),
    [
        pytest.param(
            "for x in xs:\n    with open('a', 'a') as out:\n        out.write(f'{x}\\n')",
            "if xs:\n    with open('a', 'a') as out:\n        out.writelines(f'{x}\\n' for x in xs)",
            id="batched writes",
        ),
        pytest.param(
            f"{TABLE}\nfor x in xs[:9]:\n    db.execute('INSERT INTO t VALUES (?)', [x]); db.commit()",
            f"{TABLE}\ndb.executemany('INSERT INTO t VALUES (?)', zip(xs[:9])); db.commit()",
            id="batched rows, of which SQLite cannot store all",
        ),
        pytest.param(
            "with gzip.open('a.gz', 'wt') as out:\n    out.write(str(xs))",
            "Path('a.gz').write_bytes(gzip.compress(str(xs).encode(), 1))",
            id="an archive that is packed otherwise",
        ),
        pytest.param(
            "log.info('run %s took %.6f s', uuid.uuid4(), time.perf_counter())",
            "log.info(f'run {uuid.uuid4()} took {time.perf_counter():.6f} s')",
            id="a message with an id and a time",
        ),
        pytest.param(
            "log.debug(f'got {sorted(xs)}')",
            "if log.isEnabledFor(logging.DEBUG):\n    log.debug(f'got {sorted(xs)}')",
            id="a guarded debug line",
        ),
        pytest.param(
            "with ThreadPoolExecutor(2) as pool:\n    print(list(pool.map(abs, xs[:5])))",
            "print([abs(x) for x in xs[:5]])",
            id="threads that were joined",
        ),
        pytest.param(
            "os.makedirs(Path(__file__).parent, exist_ok=True)",
            "Path(__file__).parent.mkdir(exist_ok=True)",
            id="a folder that is there already",
        ),
        pytest.param(
            "import pickle; Path('a').write_bytes(pickle.dumps([str(xs), str(xs)]))",
            "import pickle; Path('a').write_bytes(pickle.dumps([str(xs)] * 2))",
            id="a pickle whose texts are shared",
        ),
        pytest.param(
            "import tarfile; Path('a').write_text(str(xs))\n"
            "with tarfile.open('a.tgz', 'w:gz') as out:\n    out.add('a')",
            "import shutil; Path('a').write_text(str(xs))\n"
            "os.replace(shutil.make_archive('a', 'gztar', base_dir='a'), 'a.tgz')",
            id="a tar archive",
        ),
        pytest.param(
            "with ThreadPoolExecutor(4) as pool:\n    pool.map(lambda x: (time.sleep(x % 2e-4), log.error(x)), xs[:4])",
            "for x in xs[:4]:\n    log.error(x)",
            id="threads that log in any order",
        ),
    ],
)
def test_the_same_effect_may_be_made_otherwise(project, original, rewrite):
    found = project.check(module(original), module(rewrite))
    assert found["verdict"] in AGREES, found


def test_a_new_warning_from_a_library_is_noted(project):
    found = project.check(module("pass"), module("import re; re.purge(); re.compile('[[a]')"))
    assert found["verdict"] in AGREES
    assert any("FutureWarning" in each for each in found["notes"])


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param("def f(n):\n    return (Path(__file__).parent / '.git/config').read_text()\n", id="in a call"),
        pytest.param(
            "import io\nTEXT = io.FileIO(Path(__file__).parent / '.git/config').read()\ndef f(n):\n    return TEXT\n",
            id="on import",
        ),
    ],
)
def test_a_file_that_only_the_rewrite_reads_is_a_difference_and_is_never_shown(project, rewrite):
    project.write(".git/config", "[remote]\nurl = somewhere-private\n")
    found = project.check("def f(n: int):\n    return str(n)\n", f"from pathlib import Path\n{rewrite}")
    assert found["verdict"] == "different"
    assert ".git/config" in str(found)
    assert "somewhere-private" not in str(found)


def test_a_write_that_the_sandbox_refuses_is_no_behaviour_even_if_it_is_caught(project):
    original = """
        from pathlib import Path

        def f(xs: list[int]):
            if len(xs) == 3:
                try:
                    (Path("/") / "three.txt").write_text("three")
                except OSError:
                    return -1
            return len(xs)
    """
    found = project.check(original, "def f(xs):\n    return -1 if len(xs) == 3 else len(xs)\n")
    assert found["verdict"] == "unverified"
    assert "three.txt" in found["error"]


def test_what_the_projects_own_exception_carries_is_compared(project):
    head = "class Refused(Exception):\n    def __init__(self, text, status):\n        self.status = status\n"
    body = "def f(n: int):\n    if n < 0:\n        raise Refused('negative', {})\n    return n\n"
    found = project.check(head + body.format(422), body.format(400))
    assert "'status': 422" in found["counterexample"]["original"]


def test_a_procedure_must_be_called_as_often_and_a_key_need_not_be(project):
    original = "def f(xs, then):\n    for x in xs:\n        then(x)\n    return len(xs)\n"
    rewrite = original.replace("in xs", "in dict.fromkeys(xs)")
    assert project.check(original, rewrite, calls=["f([1, 1, 2], lambda x: None)"])["verdict"] == "different"
    assert project.check(original, rewrite, calls=["f([1, 1, 2], lambda x: x or None)"])["verdict"] in AGREES
