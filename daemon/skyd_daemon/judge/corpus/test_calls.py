"""Turns the calls that the project's tests make into inputs.

A call is *lifted* out of its test if its arguments are plain data, and it ends the same way without the test. That is
the quicker way to judge it. Of the other calls, some are chosen to be judged at their sites, inside their tests.
"""

import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import partial

from msgspec.structs import replace

from skyd_daemon.judge.assumptions import require_met
from skyd_daemon.judge.corpus.oracle import PATIENT_SECONDS, Case, Oracle, time_limit
from skyd_daemon.judge.corpus.project_tests import TestCall
from skyd_daemon.judge.sites import Site
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.judge.worker_api import Input, Origin
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus, Observation
from skyd_daemon.runner.wire import FEWER_ROWS, REVERSED_ROWS, ROWS, TWICE

_MOST_CHECKED = 100
_USUAL_SITES = 6
_MOST_SITES = 16
# With so many lifted calls, a site must run code that they do not to be worth the time.
_ENOUGH_LIFTED = 5
_MOST_VARIED_SITES = 6


@dataclass
class TestInputs:
    calls: list[TestCall]
    recipes: dict[TestCall, str]
    """Those of the calls that have become inputs."""
    lifted: list[Input]
    sites: tuple[Site, ...] = ()
    at_sites: list[Input] = field(default_factory=list)
    setbacks: Counter[str] = field(default_factory=Counter)
    """Why sites were of no use, each as words that follow "it", with the number of such sites."""

    @property
    def seconds(self) -> float:
        """A time limit that none of the calls should reach."""
        return max(PATIENT_SECONDS, 3 * max((call.recorded.seconds for call in self.recipes), default=0))

    def counts(self, timed: Collection[str], only_from_workload: bool) -> dict[str, int]:
        """Say how many calls each `timed` recipe stands for. A call that is not timed goes to the nearest in time."""
        calls = dict.fromkeys(call for call in self.calls if call.is_from_workload or not only_from_workload)
        kept = [call for call, recipe in self.recipes.items() if recipe in timed and call in calls]
        counts: Counter[str] = Counter()
        for call in calls:
            if kept and call.recorded.has_returned:
                nearest = call if self.recipes.get(call) in timed else min(kept, key=partial(_distance, call))
                counts[self.recipes[nearest]] += call.recorded.stands_for
        return dict(counts)


def _distance(call: TestCall, other: TestCall) -> float:
    return abs(call.recorded.seconds - other.recorded.seconds)


async def inputs_from_tests(original: FunctionVersion, oracle: Oracle, calls: list[TestCall]) -> TestInputs:
    """This also tells the original its sites."""
    await original.use_sites(())
    await require_met(oracle, [Input(call.recorded.recipe, Origin.TESTS) for call in calls if call.recorded.recipe])
    bound = await _calls_that_need_their_tests(original, calls)
    lifted = [call for call in calls if call not in bound]
    recipes = {call: str(call.recorded.recipe) for call in lifted}
    inputs = TestInputs(calls, recipes, [Input(recipe, Origin.TESTS) for recipe in dict.fromkeys(recipes.values())])
    chosen = _choose([call for call in calls if call in bound and call.has_passed], lifted)
    if chosen:
        await _open_sites(original, oracle, chosen, inputs)
    return inputs


async def _calls_that_need_their_tests(original: FunctionVersion, calls: list[TestCall]) -> set[TestCall]:
    """Try the calls without their tests. One that takes too long there would do so anywhere."""
    seconds = {call.recorded.recipe: call.recorded.seconds for call in calls if call.recorded.recipe}
    first_in_each_block = {block: call for call in reversed(calls) for block in call.recorded.blocks}.values()
    telling = [call.recorded.recipe for call in first_in_each_block if call.recorded.recipe]
    recipes = list(dict.fromkeys([*telling, *seconds]))[:_MOST_CHECKED]
    observations = await original.observe([CallRequest(recipe, time_limit(seconds[recipe])) for recipe in recipes])
    alone = dict(zip(recipes, observations, strict=False))
    globals_alone = observations[0].globals_gist if observations else ""

    def needs_test(call: TestCall) -> bool:
        if call.recorded.recipe is None:
            return True
        # The function itself may fill a cache, so only a test's first call tells of its fixtures.
        if globals_alone and call.recorded.number == 1 and call.recorded.globals_gist != globals_alone:
            return True
        seen = alone.get(call.recorded.recipe)
        return seen is not None and seen.status is not CallStatus.TIMED_OUT and seen.gist != call.recorded.gist

    return set(filter(needs_test, calls))


def _choose(bound: list[TestCall], lifted: list[TestCall]) -> list[TestCall]:
    """First the calls that run the most blocks of code that no other has, and then some that differ in other ways."""
    covered = {block for call in lifted for block in call.recorded.blocks}
    remaining = sorted(bound, key=lambda call: not call.recorded.has_returned)
    chosen: list[TestCall] = []
    while remaining and len(chosen) < _MOST_SITES:
        best = max(remaining, key=lambda call: len(set(call.recorded.blocks) - covered))
        if covered.issuperset(best.recorded.blocks):
            break
        chosen.append(best)
        remaining.remove(best)
        covered.update(best.recorded.blocks)

    # The slowest call says the most about speed.
    slowest = max(remaining, key=lambda call: call.recorded.seconds, default=None)
    if slowest and all(slowest.recorded.seconds > 2 * call.recorded.seconds for call in (*chosen, *lifted)):
        chosen.append(slowest)
        remaining.remove(slowest)
    own = [call for call in remaining if call.is_from_workload]
    if own and not any(call.is_from_workload for call in (*chosen, *lifted)):
        chosen.append(max(own, key=lambda call: call.recorded.seconds))
        remaining.remove(chosen[-1])
    if not chosen and len({call.recorded.recipe for call in lifted}) >= _ENOUGH_LIFTED:
        return []

    while remaining and len(chosen) < _USUAL_SITES:
        best = max(remaining, key=lambda call: _novelty(call, chosen))
        chosen.append(best)
        remaining.remove(best)
    return chosen


def _novelty(call: TestCall, chosen: list[TestCall]) -> tuple[bool, ...]:
    others = [other.recorded for other in chosen]
    return (
        all(call.recorded.blocks != other.blocks for other in others),
        all(call.recorded.gist != other.gist for other in others),
        all(call.recorded.test != other.test for other in others),
    )


async def _open_sites(original: FunctionVersion, oracle: Oracle, calls: list[TestCall], inputs: TestInputs) -> None:
    """Keep the sites at which the original does the same in two runs of the tests, and where all of it can be seen."""
    sites = [call.site(number) for number, call in enumerate(calls)]
    await original.use_sites(sites)
    for site, call in zip(sites, calls, strict=True):
        sites[site.number] = replace(site, recipe=await _recipe_at(original, site, call, inputs.setbacks))
    await original.use_sites(sites)

    usable = [site for site in sites if site.recipe]
    await require_met(oracle, [Input(site.recipe, Origin.TESTS) for site in usable])
    first_run = await _observe_each(original, usable, calls)
    await original.restart_tests()
    second_run = await _observe_each(original, usable, calls)
    for site, first, second in zip(usable, first_run, second_run, strict=True):
        given = Input(site.recipe, Origin.TESTS)
        setback = _why_unusable(first, calls[site.number]) or _why_unusable(second, calls[site.number])
        setback = setback or await _how_it_varies(oracle, Case(given, first), second)
        if setback:
            inputs.setbacks[setback] += 1
        else:
            inputs.at_sites.append(given)
            inputs.recipes[calls[site.number]] = site.recipe
            sites[site.number] = replace(site, disturbs=first.disturbs)
            if first.disturbs:
                oracle.space = replace(oracle.space, has_costly_calls=True)
    inputs.sites = tuple(sites) if inputs.at_sites else ()
    await original.use_sites(inputs.sites)


async def _recipe_at(original: FunctionVersion, site: Site, call: TestCall, setbacks: Counter[str]) -> str:
    """Returns an empty text if the site is of no use."""
    if site.is_in_place:
        return site.recipe_of([[name, {"live": name, "shown": name}] for name in call.recorded.parameters])
    reply = await original.record_site(site)
    if reply.items and reply.items[-1].recipe:
        return site.recipe_of(json.loads(reply.items[-1].recipe))
    setbacks[f"cannot be stopped there: {reply.explain_failure()}"] += 1
    return ""


async def _observe_each(original: FunctionVersion, sites: list[Site], calls: list[TestCall]) -> list[Observation]:
    observations: list[Observation] = []
    while len(observations) < len(sites):
        requests = [
            CallRequest(site.recipe, time_limit(calls[site.number].recorded.seconds))
            for site in sites[len(observations) :]
        ]
        observations += await original.observe(requests)
    return observations


def _why_unusable(seen: Observation, call: TestCall) -> str | None:
    if seen.status is CallStatus.DENIED:
        return f"tries to {seen.error}"
    if not seen.answered:
        return f"has no answer there: {seen.error}"
    if seen.unseen:
        return seen.unseen
    if seen.opaque:
        return f"{seen.opaque}, which skyd cannot compare"
    if call.recorded.has_returned and seen.status is CallStatus.RAISED:
        return f"raises {seen.error} in a copy of the test's process"
    return None


async def _how_it_varies(oracle: Oracle, first: Case, second: Observation) -> str | None:
    if first.expected.writes_text:
        await oracle.learn_volatile_words([first.expected.seen], [second.seen])
    difference = (await oracle.compare([first], [second])).counterexample
    if difference:
        return f"{difference.original} in one run of the test, and {difference.candidate} in the next"
    return None


async def cases_that_vary_sites(oracle: Oracle, cases: list[Case]) -> list[Case]:
    """Make some of the tests' own calls again: a second time, on fewer rows, and with rows found in another order."""
    real = [case for case in cases if case.input.is_example and case.input.is_at_site]
    returning = [case for case in real if case.expected.status is CallStatus.RETURNED][:_MOST_VARIED_SITES]
    inputs = [case.input.under(TWICE) for case in returning]
    in_other_order = {}
    for case in returning:
        if case.expected.queries:
            fewer = case.input.under(ROWS, FEWER_ROWS)
            inputs += [fewer, fewer.under(TWICE)]
            in_other_order[case.input.under(ROWS, REVERSED_ROWS)] = case

    varied = []
    for case in await oracle.answers([*inputs, *in_other_order], PATIENT_SECONDS, misses=2):
        usual = in_other_order.get(case.input)
        # Where the original leaves the order to the database, a rewrite may too.
        relies_on_order = usual is not None and usual.expected.seen != case.expected.seen
        if case.expected.status is CallStatus.RETURNED and not relies_on_order and not case.expected.opaque:
            varied.append(case)
    return varied
