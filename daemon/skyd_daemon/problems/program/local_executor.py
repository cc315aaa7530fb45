"""Evaluates programs on this machine: measures each replicate, and makes one storable result of them."""

import asyncio
import json
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.execution.pool import Pool
from skyd_daemon.problems.base import Scored
from skyd_daemon.problems.program.data_files import DataFiles
from skyd_daemon.problems.program.scoring import ReplicateResult, Scorer
from skyd_protocol.records import Evaluation, hash_of

_LONGEST_METRIC = 4000
_LONGEST_ARTIFACT = 200_000


@dataclass(frozen=True)
class LocalExecutor:
    scorers: Pool[Scorer]
    replicates: int
    data: DataFiles | None = None

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        """One failed replicate fails the trial."""
        measures: list[ReplicateResult] = []
        async with self.scorers.borrow() as scorer:
            began, began_on_wall = time.monotonic(), time.time()
            while len(measures) < self.replicates and all(each.score is not None for each in measures):
                measures.append(await scorer.measure(code, len(measures), holdout))
            seconds = time.monotonic() - began
        reads = {path for each in measures for path in each.reads}
        files = {}
        if self.data and (reads or self.data.known):
            files = await asyncio.to_thread(self.data.hashes, sorted(reads), began_on_wall)
        return self._scored(measures, seconds, " ".join(code.notes), files)

    async def aclose(self) -> None:
        await self.scorers.close()

    def _scored(self, measures: Sequence[ReplicateResult], seconds: float, note: str, files: dict[str, str]) -> Scored:
        """The `note` goes where the next prompt shows it."""
        scores = [each.score for each in measures if each.score is not None]
        passed = len(scores) == len(measures)
        shown = measures[scores.index(statistics.median_low(scores))] if passed else measures[-1]
        if note:
            shown = replace(
                shown, error=shown.error and f"{note} {shown.error}", artifacts={**shown.artifacts, "note": note}
            )
        artifacts = json.dumps(self._storable(shown.artifacts, _LONGEST_ARTIFACT))
        evaluation = Evaluation(
            shown.status,
            statistics.median(scores) if passed else None,
            error=shown.error and self._clean(shown.error[:_LONGEST_METRIC]),
            metrics=self._storable(shown.metrics, _LONGEST_METRIC),
            replicates=tuple(scores),
            artifacts=hash_of(artifacts) if shown.artifacts else None,
            seconds=seconds,
            mean_of=tuple(map(self._clean, shown.mean_of)),
            files={path: digest for path, digest in files.items() if self._clean(path) == path},
        )
        return Scored(evaluation, (artifacts,) if shown.artifacts else ())

    def _storable(self, values: Mapping[str, Any], longest: int) -> dict[str, Any]:
        """A value too long to keep becomes the start of its text."""
        cleaned = {name: (value, str(value)) for name, value in self._clean(dict(values)).items()}
        return {name: value if len(text) <= longest else text[:longest] for name, (value, text) in cleaned.items()}

    def _clean(self, value: Any) -> Any:
        """Within the wire's value model, which has no lone surrogates."""
        match value:
            case dict():
                return {self._clean(name): self._clean(item) for name, item in value.items()}
            case list():
                return list(map(self._clean, value))
            case str():
                return value.encode("utf-8", "replace").decode()
            case float() if not math.isfinite(value):
                return str(value)
            case int() if abs(value) >= 2**63:
                return str(value)
        return value
