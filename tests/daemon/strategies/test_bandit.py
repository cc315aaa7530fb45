from contextlib import closing

from skyd_protocol.specs import Budget, ModelSpec, SearchSpec
from tests.support.arena import Arena, Terrain
from tests.support.model import fenced
from tests.support.programs import scoring


def calls_to(reply):
    asked = []
    spec = SearchSpec(Budget(60), (ModelSpec("a"), ModelSpec("b")), "topk", bandit=True)
    with closing(
        Arena(Terrain(scoring(1)), spec, lambda name, _: asked.append(name) or reply(name, len(asked)))
    ) as arena:
        arena.finish()
    assert set(asked[:2]) == {"a", "b"}
    return asked.count("b") / len(asked)


def test_the_bandit_favours_the_model_that_gains():
    assert 0.65 < calls_to(lambda name, number: fenced(scoring(1.1**number if name == "b" else -number))) < 0.95


def test_of_models_that_gain_alike_the_bandit_favours_the_cheaper():
    assert 0.65 < calls_to(lambda name, number: (fenced(scoring(-number)), 100 if name == "b" else 5000)) < 0.95
