import pytest

ONE_ISLAND = {"num_islands": 1, "exploration_ratio": 1, "feature_dimensions": ["width"], "archive_size": 10}


def test_a_better_program_takes_its_cell_and_a_weak_one_of_another_kind_lives_on(staged):
    search = staged("openevolve_native", **ONE_ISLAND)
    weak, _ = search.grow(0.1, width=0), search.grow(2, width=100)
    better = search.grow(3, width=99)
    loser = search.grow(2.5, width=98)
    assert set(search.shares()) == {"c000", weak, better, loser}


def test_old_programs_move_to_new_cells_as_the_range_grows(staged):
    search = staged("openevolve_native", **ONE_ISLAND)
    low, _ = search.grow(2, width=0), search.grow(3, width=10)
    far = search.grow(2, width=1000)
    near = search.grow(4, width=20)
    assert set(search.shares()) == {low, far, near}


def test_islands_are_visited_in_turn_and_the_best_migrate_to_both_neighbours(staged):
    search = staged("openevolve_native", exploration_ratio=1, migration_interval=3)
    for island in range(5):
        search.grow(2, "c000", "#" * 50 * island, island)
    star = search.grow(9, "c001", "#" * 900, 0)

    def hosts():
        found = set()
        for _ in range(5):
            found |= {each.island for each in search.choices(40) if each.target_id == star}
            search.grow(None)
        return found

    assert hosts() == {0}
    search.grow(0.5, "c001", island=0)
    assert hosts() == {4, 0, 1}


def test_most_parents_come_from_the_elite_archive_and_the_worst_are_culled(staged):
    search = staged("openevolve_native", num_islands=1, population_size=8, feature_dimensions=["width"])
    names = [search.grow(2 + number, width=number) for number in range(12)]
    shares = search.shares(count=500)
    assert set(shares) == set(names[-8:])
    assert shares[names[-1]] + shares[names[-2]] == pytest.approx(0.7 + 0.3 * 2 / 8, abs=0.05)


def test_context_is_the_islands_best_and_then_the_parents_neighbours(staged):
    search = staged("openevolve_native", **ONE_ISLAND, num_context_programs=2)
    names = [search.grow(2 + number, width=number) for number in range(10)]
    contexts = [each.inspiration_ids for each in search.choices(400) if each.target_id == names[0]]
    assert {each[0] for each in contexts} == {names[-1]}
    assert sum(each[1] in names[1:3] for each in contexts) > 0.6 * len(contexts)
