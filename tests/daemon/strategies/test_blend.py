from skyd_protocol.records import Action
from tests.support.model import fenced

TUNABLE = '```json\n{"RATE": {"type": "float", "low": 0, "high": 9, "default": 0}}\n```'


def test_a_parent_loses_favour_as_its_children_add_up(staged):
    search = staged("blend")
    best, second = search.grow(5), search.grow(4)
    fresh = search.shares(count=500)[second]
    for _ in range(30):
        search.grow(None, best)
    assert search.shares(count=500)[second] > 0.25 > 0.05 > fresh


def test_a_plateau_brings_a_fresh_start_but_the_end_of_the_budget_goes_to_the_leader(staged):
    search = staged("blend", restart_after=4)
    best = search.grow(5)
    for _ in range(4):
        search.grow(2)
    fresh = set()
    for score in (3, 2):
        assert search.propose().operator == "draft"
        fresh.add(search.grow(score))
    assert set(search.shares()) <= fresh
    assert search.shares(progress=0.8) == {best: 1}


def test_tuning_gets_more_turns_when_it_yields(staged):
    def share(score):
        search = staged("blend")
        search.grow(0.5)
        name = search.hear(fenced(f"RATE = 0\nRESULT = {score}\n") + "\n" + TUNABLE).candidate.candidate_id
        assert search.hear("", Action("tune", name)).kind == "tuned"
        return search.shares("operator", 1000)["tune"]

    assert share("2 + RATE") > 2.5 * share("2 - RATE") > 0
