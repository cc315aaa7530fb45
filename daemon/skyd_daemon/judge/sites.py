"""Sites: the calls in the project's tests that are judged where they are made. `runner/context/` explains how."""

import json
import re

from msgspec import Struct

from skyd_daemon.runner.wire import SITE
from skyd_protocol.specs import Tests

_SITE_IN_RECIPE = re.compile(re.escape(f'["{SITE}", {{"site": ') + r"(\d+)")
_LONGEST_PARAMETERS = 30


class Site(Struct, frozen=True, kw_only=True):
    """One call that one test makes."""

    number: int
    """Its index among the function's sites."""
    tests: Tests
    """What runs the test."""
    seconds: float
    """The time allowed for that."""
    test: str
    """The test's pytest id. It is empty for a command that does not run pytest."""
    call: int
    recipe: str = ""
    """The test's own call."""
    is_in_place: bool = False
    """Whether it needs a server. Then only the test's own call is made, and the test runs anew for each job."""
    disturbs: bool = False
    """Whether the original changes what the test has set up, so that one process can time only one call."""

    @property
    def stop(self) -> tuple[object, ...]:
        """All that decides where, and how, the tests are stopped for it."""
        return self.tests, self.test, self.call, self.is_in_place

    @property
    def label(self) -> str:
        name, _, parameters = self.test.partition("[")
        place = f"{name}[{parameters[:_LONGEST_PARAMETERS]}...]" if parameters[_LONGEST_PARAMETERS + 4 :] else self.test
        place = place or f"`{self.tests.command}`"
        return place if self.call == 1 else f"{place} (call {self.call})"

    def recipe_of(self, pairs: list[object]) -> str:
        """Return the recipe for making a call here, given a `[name, recipe]` pair for each argument."""
        return json.dumps([[SITE, {"site": self.number, "shown": self.label}], *pairs])


def site_number(recipe: str) -> int | None:
    """Return the number of the site at which an input is to be made, or None if it needs no test."""
    found = _SITE_IN_RECIPE.search(recipe)
    return int(found[1]) if found else None
