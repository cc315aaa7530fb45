import pytest

from skyd_daemon.strategies.objectives import sounds_like_a_cost


@pytest.mark.parametrize("name", ["eval_time", "walltime", "cost_per_query", "msPerToken", "precision_loss", "errors"])
def test_a_name_may_suggest_that_lower_is_better(name):
    assert sounds_like_a_cost(name)


@pytest.mark.parametrize("name", ["accuracy", "memory_efficiency", "cost_savings", "tokens_per_second", "time_score"])
def test_a_word_for_a_cost_does_not_always_suggest_it(name):
    assert not sounds_like_a_cost(name)
