import pytest

from skyd_protocol.records import Action
from tests.support.programs import advice_for

QUIET = {"use_paradigm_breakthrough": False, "use_dynamic_islands": False, "use_migration": False}
ODD = "import json\nclass Wholly:\n    def other(self):\n        for each in json.loads('[]'):\n            yield each"


def parents_on(search, island):
    return {each.target_id for each in search.choices(300) if each.island == island}


def test_an_island_exploits_while_it_gains_and_explores_as_it_stagnates(staged):
    search = staged("adaevolve", num_islands=1, **QUIET)
    for score in (2, 4, 8):
        search.grow(score)
    assert search.shares("stance", 600)["explore"] == pytest.approx(0.15, abs=0.04)
    for _ in range(45):
        search.grow(None)
    assert search.shares("stance", 600)["explore"] == pytest.approx(0.47, abs=0.05)


def test_exploring_favours_the_novel_and_exploiting_the_best(staged):
    search = staged("adaevolve", num_islands=1, k_neighbors=2, **QUIET)
    for score in (2, 3, 4, 5, 6, 7):
        best = search.grow(score)
    odd = search.grow(0.5, text=ODD)
    choices = search.choices(400)
    exploring = [each.target_id for each in choices if each.stance == "explore"]
    assert max(exploring, key=exploring.count) == odd
    assert {each.target_id for each in choices if each.stance == "refine"} == {best, "c005"}


def test_the_island_that_yields_gets_the_attempts_and_the_other_is_not_forgotten(staged):
    search = staged("adaevolve", **QUIET)
    for score in (2, 4, 8):
        search.grow(score, "c000", island=1)
    assert search.shares("island") == {0: 1}
    for _ in range(3):
        search.grow(None, "c000", island=0)
    assert search.shares("island") == {1: 1}
    for _ in range(6):
        search.grow(None)
    assert search.shares("island") == {0: 1}


def test_islands_stay_apart_until_the_best_migrate(staged):
    search = staged("adaevolve", **QUIET | {"use_migration": True, "migration_interval": 4, "use_ucb_selection": False})
    star = search.grow(9, "c000", island=1)
    search.grow(None)
    assert parents_on(search, 0) == {"c000"}
    search.grow(None), search.grow(None)
    assert parents_on(search, 0) == {"c000", star}


def test_a_barren_search_founds_an_island_with_its_best(staged):
    search = staged("adaevolve", **QUIET | {"use_dynamic_islands": True, "spawn_cooldown_iterations": 8})
    for _ in range(7):
        search.grow(0.5)
    assert 2 not in search.shares("island")
    search.grow(0.5)
    assert search.shares("island") == {2: 1}
    assert len(parents_on(search, 2)) == 5


def test_on_a_full_island_a_newcomer_replaces_its_nearest_rival_only_if_better(staged):
    search = staged("adaevolve", num_islands=1, population_size=3, **QUIET)
    best, odd = search.grow(9), search.grow(2, text=ODD)
    search.grow(1.5, text=ODD)
    assert parents_on(search, 0) == {"c000", best, odd}
    better = search.grow(3, text=ODD)
    assert parents_on(search, 0) == {"c000", best, better}


def test_the_prompt_recalls_the_parents_children(staged):
    search = staged("adaevolve", num_islands=1, **QUIET)
    search.grow(None, "c000", "first_try = 1")
    search.grow(2)
    assert "+first_try = 1" in search.prompts[-1]


def test_when_stuck_it_asks_for_ideas_tries_each_twice_and_remembers_how_they_did(staged):
    search = staged("adaevolve")
    best = search.grow(5)
    for _ in range(9):
        assert search.propose().operator == "improve"
        search.grow(0.5)
    assert search.hear(advice_for("Ideas wanted")).kind == "advised"
    tried = []
    for _ in range(6):
        tried.append(search.propose())
        search.grow(0.5)
    assert [each.instruction.split()[4] for each in tried] == ["0a", "0b", "0c"] * 2
    assert {each.target_id for each in tried} == {best}
    assert "Try this idea: idea 0c" in search.prompts[-1]
    for _ in range(4):
        search.grow(0.5)
    assert "no JSON list of ideas" in search.hear("I have none.").reason
    assert "- idea 0b (did not help)" in search.prompts[-1]
    assert search.propose().operator == "improve"
    assert search.search.summary().spend.iterations == 20


def test_advice_that_is_not_due_is_rejected(staged):
    assert staged("adaevolve").hear("[]", Action("advise", "c000", topic="ideas")).kind == "rejected"


def test_with_objectives_it_exploits_the_pareto_front(staged):
    objectives = {"pareto_objectives": ["accuracy", "latency"], "higher_is_better": {"latency": False}}
    search = staged("adaevolve", num_islands=1, **objectives, **QUIET)
    points = [(9, 0.9, 80), (2, 0.5, 10), (8, 0.8, 90)]
    names = [search.grow(score, accuracy=accuracy, latency=latency) for score, accuracy, latency in points]
    assert {each.target_id for each in search.choices(200) if each.stance == "refine"} == set(names[:2])
