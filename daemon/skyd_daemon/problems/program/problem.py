"""A program under a user's evaluator, as a problem for the search loop."""

import asyncio
import json
import math
import re
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skyd_daemon.execution.pool import Pool
from skyd_daemon.problems import parameters
from skyd_daemon.problems.base import Brief, Floor, NeedsUser, Offer, Program, Scored, Unusable
from skyd_daemon.problems.files import changed_files, scoring_changed
from skyd_daemon.problems.program import blocks
from skyd_daemon.problems.program.scoring import Measure, Scorer
from skyd_protocol.errors import BadProblem
from skyd_protocol.records import Evaluation, Operator, Parameter, ProblemInfo, Status, hash_of
from skyd_protocol.secrets import masked
from skyd_protocol.specs import Isolation, ProgramSpec

_LONGEST_METRIC = 4000
_LONGEST_ARTIFACT = 200_000
_SHORTEST_SECRET = 8

_DENIED = re.compile(r".*(Read-only file system|Permission denied|Operation not permitted).*")
_DEFINED = re.compile(r"^(?:(?:def|class|fn|func|function) (\w+)|(\w+) ?=)", re.MULTILINE)
_UNSET = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'.*environ")
_MISSING = re.compile(r"No module named ('[^']+')")


@dataclass(frozen=True)
class ProgramProblem:
    """`baseline` is a score or a source; `secrets` holds the variables that were passed by name."""

    info: ProblemInfo
    brief: Brief
    scope: str
    spec: ProgramSpec
    baseline: float | str | None
    scorers: Pool[Scorer]
    secrets: Mapping[str, str]

    async def score_floor(self) -> list[Floor]:
        """Where the problem has no baseline of its own, the seed is the baseline."""
        floor: list[Floor] = []
        for given in (self.baseline, self.spec.seed):
            operator = Operator.SEED if floor else Operator.BASELINE
            if isinstance(given, str):
                try:
                    program = await self.admit(Offer([given]))
                except Unusable as error:
                    raise BadProblem(f"The seed cannot be used. {error}") from error
                floor.append(Floor(program, await self.evaluate(program)))
                if fix := hint(floor[-1].scored.evaluation.error or "", self.spec):
                    raise BadProblem(f"The {operator} cannot be scored: {fix}")
            elif given is not None and math.isfinite(given):
                floor.append(Floor(None, Scored(Evaluation(Status.PASSING, float(given)))))
        return floor

    async def admit(self, offer: Offer) -> Program:
        """Of several blocks, some may show the old code, how to use the new, or the parameters."""
        declarations = {block: found for block in offer.blocks[1:] if (found := _declaration(block))}
        code = [block for block in offer.blocks if block not in declarations]
        new = [block for block in code if block.strip() != offer.parent.strip()] or code
        own = [block for place, block in enumerate(new) if not _only_uses(block, new[:place])]
        chosen = max(own, key=lambda block: (blocks.START in block, len(block)))
        source = blocks.enforced(offer.parent, chosen)
        if len(source) > self.spec.max_length:
            raise Unusable(f"The program has {len(source):,} characters, over the limit of {self.spec.max_length:,}.")
        declared: Mapping[str, Parameter] = offer.parameters
        for found in declarations.values():
            declared = parameters.declared(found)
        declared = parameters.located(declared, source, blocks.editable(source))
        # One that the program no longer mentions has nothing to tune.
        declared = {name: each for name, each in declared.items() if each.span or name in source}
        apart = {name: each for name, each in declared.items() if not each.span}
        return Program(source, hash_of(source + parameters.as_file(apart, {})), parameters=declared)

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        assert not calls, "only a function takes calls"

    async def evaluate(self, program: Program, holdout: bool = False) -> Scored:
        """One failed replicate fails the trial."""
        measures: list[Measure] = []
        async with self.scorers.borrow() as scorer:
            began = time.monotonic()
            while len(measures) < self.info.noise.replicates and all(each.score is not None for each in measures):
                measures.append(await scorer.measure(program, len(measures), holdout))
            seconds = time.monotonic() - began
        if changed := await asyncio.to_thread(changed_files, self.info.files):
            raise NeedsUser(scoring_changed(changed[0]))
        return self._scored(measures, seconds)

    def _scored(self, measures: Sequence[Measure], seconds: float) -> Scored:
        scores = [each.score for each in measures if each.score is not None]
        passed = len(scores) == len(measures)
        shown = measures[scores.index(statistics.median_low(scores))] if passed else measures[-1]
        artifacts = json.dumps(self._storable(shown.artifacts, _LONGEST_ARTIFACT))
        evaluation = Evaluation(
            shown.status,
            statistics.median(scores) if passed else None,
            error=shown.error and self._clean(shown.error[:_LONGEST_METRIC]),
            metrics=self._storable(shown.metrics, _LONGEST_METRIC),
            replicates=tuple(scores),
            artifacts=hash_of(artifacts) if shown.artifacts else None,
            seconds=seconds,
        )
        return Scored(evaluation, (artifacts,) if shown.artifacts else ())

    def _storable(self, values: Mapping[str, Any], longest: int) -> dict[str, Any]:
        """A value too long to keep becomes the start of its text."""
        cleaned = {name: (value, str(value)) for name, value in self._clean(dict(values)).items()}
        return {name: value if len(text) <= longest else text[:longest] for name, (value, text) in cleaned.items()}

    def _clean(self, value: Any) -> Any:
        """Within the wire's value model, and free of secrets."""
        match value:
            case dict():
                return {self._clean(name): self._clean(item) for name, item in value.items()}
            case list():
                return list(map(self._clean, value))
            case str():
                return masked(value, self.secrets, _SHORTEST_SECRET)
            case float() if not math.isfinite(value):
                return str(value)
            case int() if abs(value) >= 2**63:
                return str(value)
        return value

    async def aclose(self) -> None:
        await self.scorers.close()


def hint(error: str, spec: ProgramSpec) -> str | None:
    """The cause and the fix, if an error comes from where the code runs rather than from the code."""
    if missing := _MISSING.search(error):
        python = spec.host.python or "skyd's Python"
        return f"it imports {missing[1]}, which {python} lacks. Install it there, or name another with --python."
    if unset := _UNSET.search(error):
        return f"it reads the variable {unset[1]}. Set it, and if it is a secret, pass it with --env {unset[1]}."
    if spec.host.sandbox is not Isolation.OFF and (denied := _DENIED.search(error)):
        return f"{denied[0].strip().rstrip('.')}. It runs in a sandbox: see --allow-write PATH and --sandbox."
    return None


def _only_uses(block: str, earlier: Sequence[str]) -> bool:
    """Whether it is an example of use: it names what an earlier block defines, and defines none of that itself."""
    theirs = {"".join(groups) for each in earlier for groups in _DEFINED.findall(each)}
    ours = {"".join(groups) for groups in _DEFINED.findall(block)}
    return blocks.START not in block and not theirs & ours and not theirs.isdisjoint(re.findall(r"\w+", block))


def _declaration(block: str) -> dict[str, Any] | None:
    try:
        found = json.loads(block)
    except (ValueError, RecursionError):
        return None
    is_one = isinstance(found, dict) and all(isinstance(each, dict) and "type" in each for each in found.values())
    return found if is_one else None
