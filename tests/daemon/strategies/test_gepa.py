import pytest

NO_MERGE = {"use_merge": False}


def test_the_gate_turns_away_a_child_that_does_not_beat_its_parent(staged):
    for gating, wanted in ((True, {"c000", "c001"}), (False, {"c000", "c001", "c002"})):
        search = staged("gepa", epsilon=1, acceptance_gating=gating, **NO_MERGE)
        search.grow(3, search.grow(5, "c000"))
        assert set(search.shares()) == wanted


def test_the_prompt_reflects_on_what_was_turned_away(staged):
    search = staged("gepa", **NO_MERGE)
    search.grow(0.25, text="bad_idea = 1", artifacts={"why": "It overshoots."})
    search.grow(2)
    for shown in ("scored 0.25, where its parent scored 1", "+bad_idea = 1", "It overshoots."):
        assert shown in search.prompts[-1]


def test_pareto_selection_favours_whoever_leads_most_metrics_and_less_time_is_better(staged):
    search = staged(
        "gepa_native", candidate_selection_strategy="pareto", higher_is_better={"eval_time": False}, **NO_MERGE
    )
    leader = search.grow(9, "c000", recall=0.9, eval_time=5)
    quick = search.grow(2, "c000", recall=0.1, eval_time=1)
    search.grow(8, "c000", recall=0.9, eval_time=9)
    assert search.shares(count=400) == pytest.approx({leader: 2 / 3, quick: 1 / 3}, abs=0.06)


def test_leaders_are_merged_once_after_a_gain_and_a_weaker_merge_is_dropped(staged):
    search = staged("gepa", epsilon=1, higher_is_better={"seconds": False})
    leader, quick = search.grow(9, "c000", seconds=5), search.grow(2, "c000", seconds=1, artifacts={"log": "x" * 900})
    merge = search.propose()
    assert (merge.operator, merge.target_id, merge.inspiration_ids) == ("ensemble", leader, (quick,))
    merged = search.grow(8, seconds=3)
    assert f"{leader} is better at combined_score. {quick} is better at seconds." in search.prompts[-1]
    assert "x" * 500 + " [cut short]" in search.prompts[-1]
    assert merged not in search.shares()
    search.grow(1.5, "c000", seconds=4)
    assert quick not in {name for each in search.choices(50) for name in each.inspiration_ids}


def test_stagnation_brings_a_merge_until_the_limit_of_merges(staged):
    search = staged("gepa", merge_after_stagnation=3, max_merge_attempts=2)
    for score in (2, 3, 4):
        search.grow(score, "c000")
    operators = []
    for _ in range(9):
        operators.append(search.propose().operator)
        search.grow(0.5)
    assert [place for place, each in enumerate(operators) if each == "ensemble"] == [0, 3]
