import os

import pytest

from skyd_protocol import events
from tests.support.daemon import descendants
from tests.support.model import fenced
from tests.support.programs import advice_for, strategy

WORST = "min(self.programs, key=lambda each: each.score)"


@pytest.fixture
def stuck(staged):
    """Its best is c001 and its worst c002, and a new strategy is due."""
    search = staged("evox", switch_interval=2)
    search.hear(advice_for("Write two short instructions"))
    for score in (5, 0.5, 5.01):
        assert search.propose().operator == "improve"
        search.grow(score)
    assert search.propose().topic == "strategy"
    return search


def test_parents_are_uniform_until_a_models_strategy_takes_over_with_its_instruction(stuck):
    assert len(stuck.shares(count=50)) == 4
    stuck.hear(fenced(strategy(WORST, "diverge")))
    assert "random.choice(self.programs)" in stuck.prompts[-1]
    assert stuck.shares(count=5) == {"c002": 1}
    newest = stuck.grow(0.1)
    assert "Go far." in stuck.prompts[-1]
    assert stuck.propose().target_id == newest


def test_the_strategy_that_gained_most_for_its_time_is_the_one_to_rewrite(stuck):
    for note, scores in (("fruitful", (50, 1, 1)), ("barren", (1, 1))):
        stuck.hear(fenced(strategy(note=note)))
        for score in scores:
            stuck.grow(score)
    stuck.hear("No.")
    others, chosen = stuck.prompts[-1].split("The strategy to rewrite.")
    assert ("fruitful" in chosen, "barren" in others) == (True, True)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (strategy("'c001'"), "not (parent, label, list of programs)"),
        (strategy().replace("[-k:]", ""), "programs as context"),
        (strategy(label="boldly"), "the label 'boldly'"),
        (strategy("self.programs[0]._replace(id='c999')"), "never added"),
        (strategy().replace("self.programs.append(program)", "program.metrics['seen'] = 1"), "TypeError"),
        (strategy("max(self.programs, key=lambda each: each.metrics.get('seconds', 0))"), "on line 8"),
        ("import os\nos._exit(3)\n" + strategy(), "exited with status 3"),
        ("import socket\nsocket.socket()\n" + strategy(), "PermissionError"),
    ],
    ids=["shape", "context", "label", "stranger", "meddling", "text metrics", "exit", "network"],
)
def test_a_strategy_is_validated_in_the_sandbox(stuck, source, reason):
    assert reason in stuck.hear(fenced(source)).reason


def test_after_three_bad_rewrites_the_old_strategy_stays(stuck):
    for _ in range(3):
        assert stuck.propose().topic == "strategy"
        stuck.hear("I would rather not.")
    assert "defines no class Strategy" in stuck.prompts[-1]
    assert stuck.propose().operator == "improve"


def test_the_last_good_strategy_takes_over_from_one_that_fails_later(stuck):
    before = descendants(os.getpid())
    stuck.hear(fenced(strategy(WORST)))
    stuck.grow(1), stuck.grow(1)
    stuck.hear(fenced(strategy("self.programs[-1] if self.programs[-1].score < 100 else 1 / 0")))
    stuck.grow(0.1, "c000")
    stuck.grow(500)
    assert stuck.propose().target_id == "c006"
    stuck.grow(2)
    (withdrawn,) = (each for each in stuck.events if isinstance(each, events.AdviceWithdrawn))
    assert "ZeroDivisionError" in withdrawn.reason
    stuck.restart()
    assert stuck.propose().target_id == "c006"
    stuck.wait(stuck.search.close())
    assert descendants(os.getpid()) == before
