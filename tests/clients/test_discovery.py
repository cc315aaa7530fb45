import asyncio
import json
import signal
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from skyd import Config, DiscoveryResult, SkydError, discover_solution, open_search, run_discovery
from skyd.runner import Runner
from skyd.search.base_database import Program
from tests.support.model import Reply, fenced
from tests.support.programs import EVALUATOR, counting, scoring, served_by, write

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]


def evaluate(source):
    names = {}
    exec(source, names)
    return names["RESULT"]


def test_a_result_holds_the_best_program_with_its_lineage(model, capsys):
    model.says(*(fenced(scoring(score, size=1, artifacts={"note": f"saw {score}"})) for score in (0.5, 0.875, 0.1)))
    result = discover_solution(evaluate, scoring(0.42), 3, "topk", system_prompt="Be brief.", **served_by(model))
    assert repr(result) == "DiscoveryResult(best_score=0.8750, initial_score=0.4200)"
    assert (result.metrics, result.output_dir) == ({"combined_score": 0.875, "size": 1}, None)
    best = result.best_program
    assert (best.solution, best.language, best.artifacts) == (result.best_solution, "python", {"note": "saw 0.875"})
    assert (best.iteration_found, best.generation) == (2, 2)
    assert len({*map(uuid.UUID, [best.id, best.parent_id, *best.other_context_ids])}) == 3
    assert (best.parent_info[0], best.context_info[0][0]) == ("c001", "c000")
    assert "saw 0.5" in best.prompts["improve"]["user"]
    assert model.requests[0]["messages"][0] == {"role": "system", "content": "Be brief."}
    assert Program.from_dict(json.loads(json.dumps(best.to_dict()))) == best
    printed = capsys.readouterr()
    assert (printed.out, "0.875" in printed.err) == ("", True)


def test_a_search_starts_from_scratch(model):
    result = discover_solution(evaluate, iterations=1, **served_by(model.says(counting)))
    assert (result.best_score, result.initial_score, result.best_program.parent_id) == (1, None, None)


def test_with_no_valid_program_the_result_is_empty_and_the_reasons_are_told(model, capsys):
    model.says("I would rather not.", fenced("RESULT = 1 / 0\n"))
    discover_solution(evaluate, scoring(1), iterations=1, output_dir="out")
    with pytest.warns(UserWarning, match="has no score.*no numeric metric"):
        result = discover_solution(evaluate, "RESULT = {}\n", iterations=3, output_dir="out", **served_by(model))
    told = capsys.readouterr().err
    assert ("held no code" in told, "ZeroDivisionError" in told, list(Path("out/best").iterdir())) == (True, True, [])
    assert result == DiscoveryResult(None, 0.0, "", {}, None, None)
    assert len(model.requests) == 3


@pytest.mark.parametrize("form", [str, Path, Path.read_text, lambda path: path.read_text().splitlines()])
def test_a_seed_is_a_path_a_text_or_lines(form):
    seed = write("seed.py", "# a seed\n" + scoring(0.25))
    assert run_discovery(write("evaluator.py", EVALUATOR), form(seed), iterations=1).initial_score == 0.25


def test_results_are_kept_where_they_are_asked_for():
    mine = write("out/notes.txt", "mine")
    result = discover_solution(evaluate, scoring(0.25), iterations=3, output_dir="./out", cleanup=False)
    assert Path(result.output_dir) == Path("out").absolute()
    assert Path("out/best/best_program.py").read_text() == result.best_solution
    info = json.loads(Path("out/best/best_program_info.json").read_text())
    assert (info["id"], info["metrics"]) == (result.best_program.id, result.metrics)
    assert discover_solution(evaluate, scoring(0.25), iterations=1, output_dir="out").output_dir is None
    assert mine.read_text() == "mine"
    assert Path(discover_solution(evaluate, scoring(0.25), iterations=1, cleanup=False).output_dir, "best").is_dir()


def test_models_are_listed_with_commas_or_weighted_in_a_config(model):
    model.says(counting)
    discover_solution(evaluate, iterations=10, model="one, two", api_base=model.url)
    assert {each["model"] for each in model.requests} == {"one", "two"}
    model.requests.clear()
    models = [{"name": "much", "weight": 1e6, "temperature": 0.1}, {"name": "little"}, {"name": "none", "weight": 0}]
    config = Config.from_dict({"llm": {"api_base": model.url, "models": models, "max_tokens": 99}})
    discover_solution(evaluate, iterations=10, config=config)
    assert {(each["model"], each["temperature"], each["max_tokens"]) for each in model.requests} == {("much", 0.1, 99)}


def test_a_runner_traces_a_lineage_back_to_its_seed(model):
    config = write("config.yaml", f"llm: {{models: [{{name: scripted}}], api_base: '{model.says(counting).url}'}}")
    runner = Runner(write("evaluator.py", EVALUATOR), write("seed.py", scoring(0.5)), config_path=config)
    lineage = [asyncio.run(runner.run(iterations=3))]
    while lineage[-1].parent_id:
        lineage.append(runner.database.get(lineage[-1].parent_id))
    assert [(each.iteration_found, each.metrics["combined_score"]) for each in lineage] == [
        *((number, number) for number in (3, 2, 1)),
        (0, 0.5),
    ]
    assert runner.database.programs == {each.id: each for each in lineage}
    assert runner.database.get("unknown") is None


def test_a_closure_runs_apart_on_a_main_thread_of_the_callers_interpreter():
    calls, offset = [], 100

    def closure(source):
        calls.append(source)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        signal.alarm(10)
        return {"combined_score": offset + len(calls), "prefix": sys.prefix, "source": source}

    result = discover_solution(closure, "x = 1.5", iterations=2)
    assert (result.metrics, calls) == ({"combined_score": 101, "prefix": sys.prefix, "source": "x = 1.5"}, [])


def test_a_function_that_cannot_be_pickled_is_called_back_with_a_warning(skyd):
    lock, threads = threading.Lock(), []

    def locked(source):
        with lock:
            threads.append(threading.current_thread())
        return {"combined_score": len(threads)} if len(threads) != 2 else 1 / 0

    with pytest.warns(UserWarning, match="locked cannot be pickled") as caught:
        assert discover_solution(locked, "x = 1.5", iterations=2).best_score == 3
    assert (threads, caught[0].filename) == ([threading.current_thread()] * 3, __file__)
    assert "lived in its script" in skyd.run("resume", open_search().ref, "-i", 1, status=1).stderr


@pytest.mark.filterwarnings("ignore:.*cannot be pickled")
def test_a_late_answer_from_a_called_back_function_fails_only_its_own_candidate():
    never, calls = threading.Event(), []

    def slow_once(source):
        calls.append(source)
        never.wait(2.5 if len(calls) == 2 else 0)
        return {"combined_score": len(calls)}

    discover_solution(slow_once, "x = 1.5", iterations=2, config={"evaluator": {"timeout": 1}})
    assert [each.val_score for each in open_search().candidates] == [1, None, 3]


def test_a_function_that_holds_a_key_is_not_stored(monkeypatch):
    key = "sk-0123456789abcdef"
    monkeypatch.setenv("JUDGE_API_KEY", key)
    with pytest.warns(UserWarning, match="holds the value of JUDGE_API_KEY"):
        assert discover_solution(lambda _: {"length": len(key)}, "x = 1.5", iterations=1).best_score == len(key)
    assert open_search().status.problem.called_back


@pytest.mark.parametrize("seed", ["x = 1", None])
def test_a_function_that_returns_no_dict_raises_in_the_caller(model, seed):
    with pytest.raises(TypeError, match=r"returned 0\.5, not a dict"):
        discover_solution(lambda _: 0.5, seed, **served_by(model.says(counting)))
    assert len(model.requests) == (seed is None)


def test_a_refused_key_raises_at_the_start_and_warns_later(model):
    with pytest.raises(SkydError, match=model.url):
        discover_solution(evaluate, **served_by(model.says(Reply(status=401))))
    with pytest.warns(UserWarning, match="parked.*skyd resume"):
        assert discover_solution(evaluate, **served_by(model.says(counting, Reply(status=401)))).best_score == 2


def test_calls_work_in_threads_and_in_a_running_loop_and_set_no_signal_handlers():
    def call(score):
        return discover_solution(evaluate, scoring(score), iterations=1).initial_score

    async def in_a_loop():
        return call(3)

    handlers = list(map(signal.getsignal, signal.valid_signals()))
    with ThreadPoolExecutor() as threads:
        assert [*threads.map(call, [1, 2]), asyncio.run(in_a_loop()), call(4)] == [1, 2, 3, 4]
    assert list(map(signal.getsignal, signal.valid_signals())) == handlers


def test_an_interrupt_stops_the_search_while_the_script_lives_on(skyd, model):
    model.says(Reply(gate=model.gate()))
    code = f"""
import signal, skyd
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    skyd.discover_solution(lambda source: {{"score": 1}}, **{served_by(model)})
except KeyboardInterrupt:
    print("interrupted", flush=True)
    input()
"""
    with skyd.spawn("-c", code, command=[sys.executable], stdin=subprocess.PIPE) as process:
        model.arrivals.get()
        process.send_signal(signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        status = open_search().status
    assert (status.state, status.in_flight, len(model.requests)) == ("stopped", 0, 1)


@pytest.mark.filterwarnings("ignore:The search is stopped")
def test_cancelling_a_runner_stops_its_search(model):
    async def cancelled():
        config = Config.from_dict({"llm": {"primary_model": "scripted", "api_base": model.url}})
        task = asyncio.create_task(Runner(write("evaluator.py", EVALUATOR), config=config).run())
        await asyncio.to_thread(model.arrivals.get)
        task.cancel()
        await task

    model.says(Reply(gate=model.gate()))
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancelled())
    assert open_search().state == "stopped"


def test_importing_the_sdk_loads_no_heavy_library(skyd):
    code = "import sys; from skyd import *; print(*sys.modules)"
    loaded = set(skyd.run("-c", code, command=[sys.executable]).stdout.split())
    assert "skyd.climber" in loaded
    assert not loaded & {"litellm", "pygls", "textual", "pandas", "rich", "skyd_daemon"}
