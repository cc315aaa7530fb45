"""topk, independent, best_of_n and beam_search."""

WORDS = "alpha = 'the quick brown fox jumps over the lazy dog, again and again and again'"
OTHER_WORDS = "ZETA = {987654321: [1.25, 2.75, 3.125], 55443322: (7 ** 9) % 11 // 13 - 17 << 19}"


def test_topk_starts_from_the_best_and_shows_the_next_few(staged):
    search = staged("topk", num_context_programs=2)
    names = [search.grow(score) for score in (5, 9, None, 7, 2)]
    action = search.propose()
    assert (action.target_id, action.inspiration_ids) == (names[1], (names[3], names[0]))


def test_independent_sampling_tells_no_attempt_of_another(staged):
    search = staged("independent")
    for score in (5, None, 9):
        search.grow(score)
    search.hear("No code.")
    search.grow(3)
    assert len(set(search.prompts)) == 1


def test_best_of_n_keeps_its_parent_until_n_children_have_a_score(staged):
    search = staged("best_of_n", best_of_n=3)
    names = [search.grow(score) for score in (5, None, 9)]
    assert search.propose().target_id == "c000"
    search.grow(2)
    assert search.propose().target_id == names[2]


def test_best_of_n_draws_its_context_from_the_top_ten(staged):
    search = staged("best_of_n", best_of_n=99)
    names = [search.grow(score) for score in range(2, 16)]
    assert {name for each in search.choices(50) for name in each.inspiration_ids} == set(names[-10:])


def test_the_beam_keeps_a_weaker_program_that_is_unlike_the_rest(staged):
    def beam(weight):
        search = staged("beam_search", beam_width=2, beam_diversity_weight=weight)
        for score, text in ((10, WORDS), (9.9, WORDS), (9.85, OTHER_WORDS)):
            search.grow(score, "c000", text)
        return set(search.shares())

    assert (beam(0), beam(0.7)) == ({"c001", "c002"}, {"c001", "c003"})


def test_the_beam_turns_from_what_it_has_just_expanded(staged):
    search = staged("beam_search", beam_diversity_weight=0.9, beam_temperature=0)
    first, second = search.grow(10, "c000", WORDS), search.grow(9, "c000", OTHER_WORDS)
    for expanded, wanted in ((first, second), (second, first)):
        for _ in range(10):
            search.grow(None, expanded)
        assert search.propose().target_id == wanted


def test_the_beam_has_other_ways_to_pick_and_can_penalise_depth(staged):
    search = staged("beam_search", beam_selection_strategy="round_robin")
    search.grow(2), search.grow(3)
    parents = []
    for _ in range(3):
        parents.append(search.propose().target_id)
        search.grow(None)
    assert sorted(parents) == ["c000", "c001", "c002"]
    for penalty, wanted in ((0, "c002"), (1, "c001")):
        search = staged("beam_search", beam_selection_strategy="best", beam_depth_penalty=penalty)
        search.grow(10, search.grow(9, "c000"))
        assert search.propose().target_id == wanted
