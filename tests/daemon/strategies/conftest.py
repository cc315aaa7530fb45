from collections import Counter

import pytest

from skyd_protocol.records import Action
from skyd_protocol.specs import Budget, ModelSpec, SearchSpec
from tests.support.arena import Arena, Terrain
from tests.support.model import fenced
from tests.support.programs import scoring


class Staged(Arena):
    """A search whose model says what the test has lined up. The seed scores 1."""

    def __init__(self, search, options):
        self.prompts, self._reply = [], None
        spec = SearchSpec(Budget(1000), (ModelSpec("staged"),), search, options)
        super().__init__(Terrain(scoring(1)), spec, self._answer)

    def _answer(self, _, prompt):
        self.prompts.append(prompt)
        return self._reply

    def propose(self):
        return self.wait(self.search.propose())

    def hear(self, reply, action=None):
        self._reply = reply
        return self.wait(self.search.run(action or self.propose()))

    def grow(self, score, parent=None, text="", island=None, **metrics):
        """A child of this parent, or else of whatever is proposed. A score of None fails."""
        action = Action("improve", parent, island=island) if parent else None
        source = f"{text}\n{scoring(score, **metrics)}# {len(self.prompts):04}\n"
        return self.hear(fenced(source), action).candidate.candidate_id

    def shares(self, field="target_id", count=200, **more):
        found = Counter(getattr(each, field) for each in self.choices(count, **more))
        return Counter({key: number / count for key, number in found.items()})


@pytest.fixture
def staged():
    opened = []

    def stage(search, **options):
        opened.append(Staged(search, options))
        return opened[-1]

    yield stage
    for each in opened:
        each.close()
