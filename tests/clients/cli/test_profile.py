"""`skyd profile`. How near its shares come to the truth is measured in `tests.benchmarks.profiles`."""

import pytest

from tests.support.workloads import COMMAND, write_job

BUSY = """\
import asyncio, json, multiprocessing, subprocess, sys, threading, time

def tiny(x):
    return (x * x + 7) % 13 + x // 3

def spin():
    began = time.thread_time()
    while time.thread_time() - began < 0.4:
        pass

def in_library():
    began = time.thread_time()
    while time.thread_time() - began < 0.4:
        json.dumps([{"a": 1}] * 100, indent=1)

def in_thread():
    began = time.thread_time()
    while time.thread_time() - began < 0.4:
        pass

def in_pool(_):
    began = time.thread_time()
    while time.thread_time() - began < 0.4:
        pass

def sleeps():
    time.sleep(0.5)

async def awaits():
    await asyncio.sleep(0.5)

async def gathers():
    await asyncio.gather(awaits(), awaits())

if sys.argv[1:]:
    spin()
else:
    for number in range(3_000_000):
        tiny(number)
    in_library()
    thread = threading.Thread(target=in_thread)
    thread.start()
    thread.join()
    with multiprocessing.Pool(2) as pool:
        pool.map(in_pool, range(2))
    subprocess.run([sys.executable, __file__, "child"], check=True)
    sleeps()
    asyncio.run(gathers())
"""


def test_it_names_the_hot_function_draws_it_and_writes_nothing_in_the_project(skyd, project, tmp_path):
    folder, page = write_job(project), tmp_path / "profile.html"
    before = sorted(folder.rglob("*"))
    result = skyd.json("profile", f"{COMMAND} '<script>'", "-o", page, cwd=folder)
    hottest = result["hotspots"][0]
    assert (hottest["target"], hottest["calls"]) == ("slow.py::unique", 1)
    assert "not in" in hottest["lines"][0]["text"]
    assert 'title="slow.py::unique' in page.read_text()
    assert "<script>" not in page.read_text()
    assert sorted(folder.rglob("*")) == before


@pytest.mark.slow
@pytest.mark.sandbox
def test_libraries_threads_processes_and_coroutines_are_charged_to_the_project(skyd, project):
    project.write("busy.py", BUSY)
    calls = {"tiny": 3_000_000, "in_library": 1, "in_thread": 1, "in_pool": 2, "spin": 1, "sleeps": 1, "awaits": 2}
    expected = {name: (count, name in ("sleeps", "awaits")) for name, count in calls.items()}
    for _ in range(4):  # a busy machine can starve a sampler, and then computing looks like waiting
        result = skyd.json("profile", "python busy.py", cwd=project.folder)
        spots = {spot["target"].removeprefix("busy.py::"): spot for spot in result["hotspots"] if spot["share"]}
        found = {
            name: (spot["calls"], spot["waiting"] > 0.8 * spot["share"])
            for name, spot in spots.items()
            if name in calls
        }
        if found == expected:
            break
    assert found == expected
    assert any(stack["library"] == "json.dumps" for stack in result["stacks"])


SLEEPERS = """\
import os, sys, time

def first():
    time.sleep(0.3)

def second():
    time.sleep(0.3)

if sys.argv[1] == "again":
    os.execv(sys.executable, [sys.executable, __file__, "second"])
globals()[sys.argv[1]]()
"""


@pytest.mark.slow
@pytest.mark.sandbox
@pytest.mark.parametrize(
    "command",
    [
        "python job.py first; sleep 0.5; python job.py second",
        "sleep 3; python job.py first | python job.py second",
        "python job.py first && python job.py again",
    ],
)
def test_each_python_that_a_command_starts_is_sampled(skyd, project, command):
    project.write("job.py", SLEEPERS)
    spots = skyd.json("profile", command, cwd=project.folder)["hotspots"]
    assert {spot["target"]: spot["calls"] for spot in spots} == {"job.py::first": 1, "job.py::second": 1}


@pytest.mark.slow
def test_code_that_the_counters_upset_is_profiled_without_them(skyd, project):
    source = "import time\ndef f():\n    time.sleep(0.5)\nassert f.__code__.co_names == ('time', 'sleep')\nf()\n"
    project.write("picky.py", source)
    (spot,) = skyd.json("profile", "python picky.py", cwd=project.folder)["hotspots"]
    assert (spot["target"], spot["calls"]) == ("picky.py::f", None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "command", "message"),
    [
        ("1 / 0", "python a.py", "a.py fails, with exit status 1: ZeroDivisionError"),
        ("import sys; sys.stdin.read()", "python a.py", "reads standard input"),
        ("while True: pass", "python a.py", "has not ended after 3 s"),
        ("", "sleep 0.5", "spends its time outside the project"),
        ("import time; time.sleep(0.5)", "python a.py", "No function of the project takes enough"),
    ],
)
def test_a_command_that_gives_nothing_to_work_on_is_refused_before_any_model_call(
    skyd, project, model, source, command, message
):
    project.write("a.py", source)
    flags = ("--model", "scripted", "--api-base", model.url, "--timeout", 3)
    assert message in skyd.run("evolve", "--workload", command, *flags, cwd=project.folder, status=1).stderr
    assert not model.requests


def test_a_command_that_holds_a_key_is_refused(skyd, project):
    refusal = skyd.run("profile", f"API_TOKEN=k3y8f2h9s0d {COMMAND}", cwd=write_job(project), status=2).stderr
    assert "--env NAME" in refusal
    assert "k3y" not in refusal
