"""Both versions see the same clock and the same ids, and both move on between calls."""

import pytest

from tests.support.functions import AGREES

pytestmark = pytest.mark.slow

HEAD = "import datetime, functools, secrets, time, uuid\nfrom time import time as now\n"
SOURCES = [
    "datetime.datetime.now()",
    "datetime.datetime.now(datetime.timezone.utc).hour",
    "datetime.date.today()",
    "now()",
    "time.strftime('%Y')",
    "time.monotonic()",
    "uuid.uuid4()",
    "uuid.uuid1()",
    "secrets.token_hex(8)",
]


def test_a_function_that_reads_every_clock_and_makes_ids_is_judged(project):
    original = f"{HEAD}def f(names: list[str]):\n    return [(name, {', '.join(SOURCES)}) for name in names[:5]]\n"
    assert project.check(original, original.replace("names[:5]", "names[0:5]"))["verdict"] in AGREES


@pytest.mark.parametrize("source", SOURCES)
def test_a_rewrite_that_keeps_one_from_an_earlier_call_is_different(project, source):
    rewrite = f"@functools.cache\ndef _once():\n    return {source}\ndef f(n):\n    return n, _once()\n"
    assert project.check(f"{HEAD}def f(n: int):\n    return n, {source}\n", rewrite)["verdict"] == "different"


def test_the_clock_may_be_read_once_for_a_whole_call(project):
    original = f"{HEAD}def f(names: list[str]):\n    return [(name, datetime.datetime.now()) for name in names]\n"
    rewrite = "def f(names):\n    at = datetime.datetime.now()\n    return [(name, at) for name in names]\n"
    assert project.check(original, rewrite)["verdict"] in AGREES


def test_code_that_times_itself_or_waits_for_a_deadline_still_works(project):
    original = f"""{HEAD}
def f(n: int):
    began, deadline = time.time(), time.perf_counter() + 0.0001
    while time.perf_counter() < deadline:
        pass
    return n % 7, 1 / (time.time() - began) > 0
"""
    found = project.check(original, original.replace("% 7", "% 8"))
    assert found["counterexample"]["original"].endswith("True)")


def test_a_tests_fixtures_get_the_same_times_and_ids_in_every_run(project):
    original = f"{HEAD}def f(job):\n    return str(job.id), job.made, datetime.datetime.now() > job.made\n"
    tests = """
        import datetime, uuid, slow

        class Job:
            def __init__(self):
                self.id, self.made = uuid.uuid4(), datetime.datetime.now()

        def test_it():
            assert slow.f(Job())[2]
    """
    assert project.check_in_tests(original, original.replace("str(job.id)", "f'{job.id}'"), tests)["verdict"] in AGREES
