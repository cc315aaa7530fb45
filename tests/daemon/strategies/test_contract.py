"""What holds for every algorithm."""

import functools
import itertools
import math
import random
import re
from contextlib import closing

import pytest

from skyd_daemon.search.attempt.next_action import JournalStore
from skyd_daemon.strategies import strategy
from skyd_protocol import events
from skyd_protocol.algorithms import SELECTORS
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec
from tests.support.arena import Arena, Terrain, result_of
from tests.support.functions import wrong
from tests.support.model import Reply, fenced
from tests.support.programs import EVALUATOR, advice_for, counting, scoring, write

pytestmark = pytest.mark.slow

SEARCHES = [each for each in SELECTORS if each != "gepa"]
every_search = pytest.mark.parametrize("search", SEARCHES)
EAGER = {"switch_interval": 12, "migration_interval": 3, "spawn_productivity_threshold": 1, "restart_after": 8}


def height(source):
    x = result_of(source)
    return 3 + math.sin(5 * x) - abs(x - 1) + (0 if int(x * 1000) % 7 else math.nan)


def wanderer():
    """A model that moves the parent's number, and pays no heed to scores."""
    numbers = itertools.count()

    def reply(_, prompt):
        number, x = next(numbers), float(re.findall(r"^RESULT = (\S+)", prompt + "\nRESULT = 0", re.MULTILINE)[-2:][0])
        rng = random.Random(number)
        return advice_for(prompt, number) or fenced(f"RESULT = {x + rng.gauss(0, 0.4)}\n" + "# ~\n" * rng.randrange(9))

    return reply


@functools.cache
def story(search, seed=1, scale=1, breaks=(), again=False):
    """Each action, and each program that came of it."""
    terrain = Terrain("RESULT = 0.101\n", lambda source: scale * height(source), scale > 0)
    spec = SearchSpec(Budget(45), (ModelSpec("a"), ModelSpec("b")), search, EAGER, seed=seed, bandit=True)
    with closing(Arena(terrain, spec, wanderer())) as arena:
        for steps in breaks:
            for _ in range(steps):
                arena.wait(arena.search.step())
            arena.restart()
        history = arena.finish()
        assert arena.search.summary().spend.evaluations == 45
    actions = [(each.action, each.model) for each in history if isinstance(each, events.AttemptStarted)]
    return actions, [each.source for each in history if isinstance(each, events.CandidateWritten)]


@every_search
def test_the_same_seed_gives_the_same_search_and_another_seed_another(search):
    assert story(search) == story(search, again=True) != story(search, seed=2)


@every_search
def test_a_resumed_search_goes_on_as_an_unbroken_one_would(search):
    assert story(search, breaks=(7, 16, 15)) == story(search)


@every_search
def test_minimising_is_the_mirror_of_maximising(search):
    assert story(search, scale=-1) == story(search)


@every_search
def test_the_unit_of_the_scores_changes_no_choice(search):
    assert story(search, scale=1000) == story(search)


def test_no_algorithm_is_another_under_a_new_name():
    assert len({tuple(story(each)[1]) for each in SEARCHES}) == len(SEARCHES)


def started(rpc, tmp_path, model, **more):
    problem = {"kind": "evaluator", "path": str(write("evaluator.py", EVALUATOR, tmp_path)), "seed": scoring(0)}
    return rpc.call("start", problem=problem, models=[model.spec()], **more)["ref"]


@pytest.mark.parametrize("search", SELECTORS)
def test_it_is_stepped_resumed_and_run_in_parallel_over_the_protocol(rpc, tmp_path, model, search):
    model.says(lambda number, prompt: advice_for(prompt) or counting(number, prompt))
    ref = started(rpc, tmp_path, model, search=search, parallel=3, budget={"evaluations": 6})
    for _ in range(2):
        action = rpc.call("propose", ref=ref)
        assert action == rpc.call("propose", ref=ref)
        assert rpc.call("run", ref=ref, action=action)["kind"] in ("evaluated", "advised")
    rpc.call("stop", ref=ref)
    rpc.call("resume", ref=ref)
    summary = rpc.call("finish", ref=ref)
    assert (summary["state"], summary["spend"]["evaluations"]) == ("done", 6)
    assert summary["best"]["valScore"] == len(model.requests)


def test_an_attempt_that_was_cut_short_leaves_no_trace_on_later_choices(rpc, tmp_path, model):
    ref = started(rpc, tmp_path, model.says(counting), search="openevolve_native", budget={"evaluations": 9})
    for _ in range(3):
        rpc.call("step", ref=ref)
        model.arrivals.get()
    action = rpc.call("propose", ref=ref)
    model.says(Reply(gate=model.gate()))
    rpc.request("step", ref=ref)
    model.arrivals.get()
    rpc.call("stop", ref=ref)
    rpc.call("resume", ref=ref)
    assert rpc.call("propose", ref=ref) == action


@pytest.mark.parametrize("search", ["best_of_n", "beam_search", "evox", "openevolve_native", "gepa"])
def test_a_function_is_searched(rpc, project, model, search):
    model.says(lambda number, prompt: advice_for(prompt) or fenced(f"def f(flag):\n    return {number}\n"))
    problem = project.problem("def f(flag: bool):\n    return None\n", "f")
    summary = rpc.call("finish", ref=project.start(model, problem, {"evaluations": 2}, search=search))
    assert (summary["state"], summary["spend"]["evaluations"]) == ("done", 2)


def test_a_function_is_searched_with_advice_and_recollection(rpc, project, model):
    model.says(lambda number, prompt: advice_for(prompt) or fenced(wrong(number)))
    ref = project.start(model, budget={"evaluations": 3}, search="adaevolve", options={"paradigm_window_size": 2})
    assert rpc.call("finish", ref=ref)["state"] == "done"
    assert "faster version of the Python function `unique`" in model.prompts[2]
    assert "Try this idea: idea 0a" in model.prompts[3]
    assert "+    return [2]" in model.prompts[3]


@pytest.mark.parametrize("search", ["beam_search", "adaevolve", "openevolve_native"])
def test_a_selector_goes_on_from_its_snapshot_as_if_it_had_learned_every_step(search, monkeypatch):
    unbroken = story(search)
    read = []
    texts = JournalStore.texts
    monkeypatch.setattr(
        JournalStore, "texts", lambda store, digests: read.append(len(digests)) or texts(store, digests)
    )
    monkeypatch.setattr(strategy, "_STEPS_BETWEEN_SNAPSHOTS", 4)
    assert story(search, breaks=(9, 14, 7, 8)) == unbroken
    assert max(read) < 25
