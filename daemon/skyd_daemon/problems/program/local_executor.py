"""Evaluates programs on this machine: runs each replicate, and makes one storable result of them."""

import asyncio
import json
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.execution.pool import Pool
from skyd_daemon.problems.base import Scored
from skyd_daemon.problems.program.data_files import DataFiles
from skyd_daemon.problems.program.scoring import ReplicateResult, Scorer
from skyd_protocol.records import Evaluation, hash_of, is_picture

_LONGEST_METRIC = 4000
_LONGEST_ARTIFACT = 200_000
_LONGEST_PICTURE = 1_400_000


@dataclass(frozen=True)
class LocalExecutor:
    scorers: Pool[Scorer]
    replicates: int
    data: DataFiles | None = None

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        """One failed replicate fails the evaluation."""
        results: list[ReplicateResult] = []
        async with self.scorers.borrow() as scorer:
            began, began_unix_time = time.monotonic(), time.time()
            for replicate in range(self.replicates):
                results.append(await scorer.measure(code, replicate, holdout))
                if results[-1].score is None:
                    break
            seconds = time.monotonic() - began
        reads = sorted({path for result in results for path in result.reads})
        data_hashes = {}
        if self.data and (reads or self.data.known):
            data_hashes = await asyncio.to_thread(self.data.hashes, reads, began_unix_time)
        return _combine(results, seconds, " ".join(code.notes), data_hashes)

    async def aclose(self) -> None:
        await self.scorers.close()


def _combine(results: Sequence[ReplicateResult], seconds: float, note: str, data_hashes: dict[str, str]) -> Scored:
    """The score is the median. The metrics and artifacts are those of the median replicate, or of the failed one."""
    scores = [result.score for result in results if result.score is not None]
    if len(scores) == len(results):
        score, shown = statistics.median(scores), results[scores.index(statistics.median_low(scores))]
    else:
        score, shown = None, results[-1]

    error, artifacts = shown.error, dict(shown.artifacts)
    if note:  # the next prompt shows both
        artifacts["note"] = note
        if error:
            error = f"{note} {error}"
    artifacts_text = json.dumps(_clipped(artifacts, _LONGEST_ARTIFACT))
    evaluation = Evaluation(
        shown.status,
        score,
        error=_storable(error[:_LONGEST_METRIC]) if error else error,
        metrics=_clipped(shown.metrics, _LONGEST_METRIC),
        replicates=tuple(scores),
        artifacts=hash_of(artifacts_text) if artifacts else None,
        seconds=seconds,
        mean_of=tuple(map(_storable, shown.mean_of)),
        files={path: digest for path, digest in data_hashes.items() if _storable(path) == path},
    )
    return Scored(evaluation, (artifacts_text,) if artifacts else ())


def _clipped(values: Mapping[str, Any], longest: int) -> dict[str, Any]:
    """The values in storable form. One that is too long to keep becomes the start of its text."""
    clipped = {}
    for name, value in _storable(dict(values)).items():
        text = str(value)
        if is_picture(value) and longest == _LONGEST_ARTIFACT:
            clipped[name] = value if len(text) <= _LONGEST_PICTURE else "[a picture of over 1 MB, which was not kept]"
        else:
            clipped[name] = value if len(text) <= longest else text[:longest]
    return clipped


def _storable(value: Any) -> Any:
    """The value without what the wire cannot carry: lone surrogates, infinite floats and huge integers."""
    match value:
        case dict():
            return {_storable(name): _storable(item) for name, item in value.items()}
        case list():
            return [_storable(item) for item in value]
        case str():
            return value.encode("utf-8", "replace").decode()
        case float() if not math.isfinite(value):
            return str(value)
        case int() if abs(value) >= 2**63:
            return str(value)
    return value
