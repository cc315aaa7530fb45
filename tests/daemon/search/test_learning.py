import pytest

from skyd import Budget, Climber, run_discovery
from tests.support.model import fenced
from tests.support.programs import EVALUATOR, scoring, served_by, write

pytestmark = pytest.mark.usefixtures("script")


@pytest.fixture
def taught(model):
    """Tells whether the next search, however it is started, hears of an earlier one."""

    def taught(search):
        model.says(fenced(scoring(1)))
        search()
        return "Use a sieve" in model.prompts[-1] and scoring(4321) in model.prompts[-1]

    write("pyproject.toml", "")
    write("evaluator.py", EVALUATOR)
    model.says("Use a sieve.\n" + fenced(scoring(4321)))
    return taught


def climb(model, **options):
    return lambda: Climber().search("evaluator.py", budget=Budget(evaluations=1), **served_by(model), **options)


def test_only_a_climber_in_the_same_project_with_the_same_evaluator_learns(skyd, model, taught, tmp_path, monkeypatch):
    climb(model)()
    assert not taught(climb(model, learning=False))
    assert not taught(lambda: run_discovery("evaluator.py", iterations=1, **served_by(model)))
    assert not taught(lambda: skyd.run("run", "evaluator.py", "-i", 1, *model.flags, cwd=tmp_path))
    write("evaluator.py", EVALUATOR + "# edited\n")
    assert not taught(climb(model))
    write("other/pyproject.toml", "")
    write("other/evaluator.py", EVALUATOR)
    monkeypatch.chdir("other")
    assert not taught(climb(model))
    monkeypatch.chdir(tmp_path)
    write("evaluator.py", EVALUATOR)
    assert taught(climb(model))


def test_a_search_that_is_closed_early_leaves_no_lessons(model, taught):
    with Climber().start("evaluator.py", **served_by(model)) as search:
        search.step()
    assert not taught(climb(model))


def test_a_result_shows_what_it_was_given(model, taught):
    first, second = climb(model)().result, climb(model)().result
    assert (first.lessons, [each.ref for each in second.lessons]) == ([], [first.ref])
    assert "Use a sieve" in second.lessons[0].card
    assert "given 1 lesson" in repr(second)
