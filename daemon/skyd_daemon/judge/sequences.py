"""Judges private state by what public calls return afterwards.

A new cache, or another layout, is no difference in itself. So a call that leaves such state is made again, and followed
by steps that mix all the public methods and attribute writes of the objects that it touched, and the call itself.
"""

import json
import random
import re
from collections.abc import Sequence

from skyd_daemon.judge.comparer import Comparer, Unrepeatable
from skyd_daemon.judge.corpus.oracle import Case
from skyd_daemon.judge.worker_api import DrawSteps, Input, Origin, Step
from skyd_daemon.runner.messages.calls import FindSteps, Reader
from skyd_daemon.runner.wire import AGAIN, RETURNED_CODE, THEN
from skyd_protocol.phrases import some_of

_MOST_STARTS = 8
_MOST_STARTS_AT_SITES = 3
_MOST_SEQUENCES = 300
_MOST_SEQUENCES_AT_SITES = 40
_MIXES_FOR_A_START = 8
_LONGEST_MIX = 6
_MOST_READS = 30
_LONGEST_START = 4000
_SEQUENCE_SECONDS = 0.25
_MOST_UNREPEATABLE = 3
_STARTS_WITH_LIKE_STATE = 2
_SHOWN_READERS = 3
_CLASS_NAME = re.compile(r'"(?:new|object|blank)": "([^"]+)"')
_AGAIN = Step(json.dumps([AGAIN, []]), only_reads=False)


class Sequences:
    """One is made for each rewrite."""

    def __init__(self, comparer: Comparer, seed: str) -> None:
        self._comparer = comparer
        self._oracle = comparer.oracle
        self._rng = random.Random(seed)
        self._again = [] if comparer.oracle.space.name.endswith(".__init__") else [_AGAIN]
        self._followed: set[Input] = set()
        self._steps: dict[Input, list[Step]] = {}
        """For each start, the steps that make sense after it."""
        self._readers: set[Reader] = set()
        self._ran: set[str] = set()
        self._has_called_result = False

    async def run(self) -> None:
        """Follow the calls that have been compared since the last run. Raises `Objected` if a sequence differs."""
        left = self._comparer.private_state
        inputs = [given for given in left if given not in self._followed and len(given.recipe) < _LONGEST_START]
        self._followed.update(inputs)
        known = {left[start] for start in self._steps}
        new_starts = _starts_among([given for given in inputs if left[given] not in known], left)
        if not self._comparer.keeps_state:
            # Where both leave the same state, steps only lead to further inputs, and those at sites are slow.
            alike = [given for given in new_starts if not left[given] and not given.is_at_site]
            new_starts = [given for given in new_starts if left[given]] + alike[:_STARTS_WITH_LIKE_STATE]
        await self._try_each_step(new_starts)

        # Few inputs may leave the wrong state, so each of those that leave another is read at least once.
        starts = {left[start]: start for start in sorted(self._steps, key=lambda start: len(self._steps[start]))}
        others = [given for given in inputs if left[given] and left[given] in starts]
        await self._compare([(given, self._mix(self._steps[starts[left[given]]])) for given in others])

    def why_unseen(self) -> str | None:
        """Return a reason if private state differs, and no sequence could have shown what comes of that."""
        differing = {name for names in self._comparer.private_state.values() for name in names}
        if RETURNED_CODE in differing and not self._has_called_result:
            return (
                "It returns a function or a class with other code or contents than the original's, and skyd could not "
                "call that. Annotate its parameters, or leave it as it is."
            )
        if differing and not self._steps:
            return (
                f"It leaves {min(differing)} otherwise, and skyd could make no further call to see what comes of that."
            )
        unrun = sorted((reader.state, reader.name) for reader in self._readers if reader.place not in self._ran)
        if unrun:
            state = unrun[0][0]
            names = some_of([name for other, name in unrun if other == state], _SHOWN_READERS)
            return f"It leaves {state.rpartition(':')[2]} otherwise, and no later call runs what reads that: {names}."
        return None

    async def _try_each_step(self, starts: Sequence[Input]) -> None:
        descriptions = await self._describe(starts)
        if not descriptions:
            return
        recipes = [start.recipe for start in descriptions]
        request = DrawSteps(self._oracle.space, recipes, list(descriptions.values()), str(self._rng.random()))
        drawn = dict(zip(descriptions, await self._oracle.worker.call(request), strict=True))

        alone = [(start, [step]) for start, steps in drawn.items() for step in steps]
        self._steps |= {start: [] for start in drawn}
        for start, (step,) in await self._compare(_each_kind_first(alone)):
            self._steps[start].append(step)

        sequences = []
        for start in drawn:
            steps = self._steps[start]
            reads = _reads_among(steps)
            after = [*reads, *self._again, *reads] if self._again else reads
            sequences += [(start, [*reads, step, *after]) for step in steps if not step.only_reads]
            sequences += [(start, self._mix(steps)) for _ in range(_MIXES_FOR_A_START)]
        self._rng.shuffle(sequences)
        await self._compare(sequences)

    async def _describe(self, starts: Sequence[Input]) -> dict[Input, str]:
        descriptions = {}
        for start in starts:
            states = sorted(self._comparer.private_state[start])
            with_module = (
                self._comparer.keeps_state or self._comparer.has_setters or any(":" not in state for state in states)
            )
            if possible := await self._oracle.original.find_steps(FindSteps(start.recipe, states, with_module)):
                descriptions[start] = possible.description
                self._readers.update(possible.readers)
        return descriptions

    def _mix(self, steps: list[Step]) -> list[Step]:
        choices = [step for step in steps if not step.only_reads]
        mixed = self._rng.sample(choices, min(len(choices), self._rng.randint(1, _LONGEST_MIX)))
        place = self._rng.randint(0, len(mixed))
        mixed[place:place] = self._again
        reads = _reads_among(steps)
        return [*reads, *mixed, *reads, *self._again]

    async def _compare(self, sequences: list[tuple[Input, list[Step]]]) -> list[tuple[Input, list[Step]]]:
        """Return those that make sense to the original."""
        by_input = {_followed_by(start, steps): (start, steps) for start, steps in sequences if steps}
        at_sites = [given for given in by_input if given.is_at_site][:_MOST_SEQUENCES_AT_SITES]
        inputs = [given for given in by_input if not given.is_at_site][:_MOST_SEQUENCES] + at_sites
        suite = await self._oracle.answers(inputs, _SEQUENCE_SECONDS, misses=3)
        suite = [case for case in suite if _can_be_compared(case)]
        suite = await self._check_repeatable(suite)
        for case in suite:
            start, steps = by_input[case.input]
            if self._comparer.private_state[start]:
                self._ran.update(case.expected.ran)
            self._has_called_result |= any(step.text.startswith('["result') and "(" in step.text for step in steps)
        return [by_input[case.input] for case in suite]

    async def _check_repeatable(self, suite: list[Case]) -> list[Case]:
        """A step may return something that is new in each run, such as an address. Those sequences are left out."""
        for _ in range(_MOST_UNREPEATABLE):
            try:
                await self._comparer.check_new(await self._oracle.as_suite(suite))
            except Unrepeatable as error:
                suite = [case for case in suite if _steps_in(case.input) != _steps_in(error.input)]
            else:
                return suite
        await self._comparer.check_new(await self._oracle.as_suite(suite))
        return suite


def _steps_in(given: Input) -> list[str]:
    return [template for template, _ in dict(json.loads(given.recipe))[THEN]]


def _starts_among(inputs: list[Input], left: dict[Input, frozenset[str]]) -> list[Input]:
    """Take real ones and others, for each kind of difference and each class. The smallest show too little."""
    by_kind: dict[object, list[Input]] = {}
    for given in inputs:
        first_class = _CLASS_NAME.findall(given.recipe)[:1]
        by_kind.setdefault((left[given], given.is_real, *first_class), []).append(given)
    share = max(1, _MOST_STARTS // max(1, len(by_kind)))
    starts = []
    for alike in by_kind.values():
        larger = sorted(alike, key=lambda given: len(given.recipe))[len(alike) // 3 :]
        starts += larger[:: len(larger) // share + 1]
    starts.sort(key=lambda given: not left[given])
    at_sites = [given for given in starts if given.is_at_site]
    return [given for given in starts if given not in at_sites[_MOST_STARTS_AT_SITES:]][: 2 * _MOST_STARTS]


def _each_kind_first(alone: list[tuple[Input, list[Step]]]) -> list[tuple[Input, list[Step]]]:
    """There may be no room for all. The reads come first, and then the first try of each other step."""
    tries: dict[tuple[Input, str], int] = {}
    ranks = []
    for start, (step,) in alone:
        kind = start, json.loads(step.text)[0]
        tries[kind] = tries.get(kind, 0) + 1
        ranks.append(0 if step.only_reads else tries[kind])
    return [alone[index] for index in sorted(range(len(alone)), key=ranks.__getitem__)]


def _reads_among(steps: list[Step]) -> list[Step]:
    return [step for step in steps if step.only_reads][:_MOST_READS]


def _followed_by(start: Input, steps: list[Step]) -> Input:
    return Input(start.recipe, Origin.SEQUENCE).under(THEN, [json.loads(step.text) for step in steps])


def _can_be_compared(case: Case) -> bool:
    return not (case.expected.opaque or case.expected.unseen or case.expected.acts or case.expected.has_workers)
