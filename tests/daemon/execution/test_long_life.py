import asyncio
import os
from contextlib import closing

import pytest

from skyd_daemon.execution.cores import Cores
from tests.support.daemon import Skyd, command_line, descendants, wait_for_exit
from tests.support.functions import Project
from tests.support.programs import EVALUATOR, counting, evaluator_problem, injected, scoring, write


@pytest.mark.slow
def test_idle_side_processes_exit_and_come_back_when_they_are_needed(tmp_path):
    skyd = Skyd(tmp_path, SKYD_IDLE_MINUTES="0.025")
    try:
        pid = skyd.start()
        with closing(skyd.connect()) as rpc:
            ref = Project(tmp_path / "project", rpc).start()
            others = set(skyd.processes()) - {pid}
            assert any("skyd_runner" in command_line(each) for each in others)
            for each in others:
                wait_for_exit(each)
            assert rpc.call("step", ref=ref)["candidate"]["judgement"]["verdict"] == "faster"
    finally:
        skyd.stop()


def test_a_long_log_is_rotated(own_skyd):
    own_skyd.home.mkdir()
    (own_skyd.home / "daemon.log").write_text("An old line.\n" * 500_000)
    own_skyd.start()
    own_skyd.stop()
    assert (own_skyd.home / "daemon.log.1").read_text().startswith("An old line.")
    assert "An old line." not in (log := own_skyd.run("daemon", "logs").stdout)
    assert "Stopped" in log


@pytest.mark.sandbox
def test_an_evaluator_has_the_priority_that_it_would_have_by_hand(rpc, tmp_path):
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 1})["ref"]
    niceness = injected(rpc, ref, "import os\nRESULT = {'combined_score': os.nice(0)}")["candidate"]["valScore"]
    assert niceness == os.nice(0)


def test_on_busy_cores_a_wide_search_takes_only_its_share_and_on_idle_ones_all_it_wants():
    async def running(load):
        cores, held, done = Cores(4, lambda: load), [], asyncio.Event()

        async def evaluate(search):
            async with cores.turn(search):
                held.append(search)
                await done.wait()

        tasks = [asyncio.create_task(evaluate(each)) for each in ["narrow", *["wide"] * 4, "narrow"]]
        while len(held) < (4 if load else 6):
            await asyncio.wait(tasks, timeout=0.01)
        at_once = sorted(held)
        done.set()
        await asyncio.gather(*tasks)
        return at_once

    assert asyncio.run(running(load=9)) == ["narrow"] * 2 + ["wide"] * 2
    assert asyncio.run(running(load=0)).count("wide") == 4


def test_gateways_share_one_import_of_litellm_and_no_key(own_skyd, tmp_path, model):
    def gateways():
        return {pid for pid in own_skyd.processes() if "agents.gateway" in command_line(pid)}

    model.says(counting)
    problem = [write("seed.py", scoring(0), tmp_path), write("evaluator.py", EVALUATOR, tmp_path), "-i", 1]
    for key in ("first-key", "second-key", None):
        own_skyd.run("run", *problem, *model.flags, env={"OPENAI_API_KEY": key} if key else {})
    assert [each["authorization"] for each in model.requests] == [
        "Bearer first-key",
        "Bearer second-key",
        "Bearer none",
    ]
    (template,) = (pid for pid in gateways() if descendants(pid))
    assert set(descendants(template)) == gateways() - {template}
    running = gateways()
    own_skyd.stop()
    for pid in running:
        wait_for_exit(pid)


def test_an_evaluation_costs_no_more_after_many(rpc, tmp_path):
    counting_reads = (
        "from skyd_runner.program import data_reads\nRESULT = {'combined_score': len(data_reads._opened_paths)}"
    )
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 5})["ref"]
    counts = {injected(rpc, ref, f"{counting_reads}\nx = {number}")["candidate"]["valScore"] for number in range(4)}
    assert len(counts) == 1
