"""Scores a program under an evaluator that returns metrics: a file, with its cascade, or a callable."""

import json
from dataclasses import replace
from typing import Any

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser
from skyd_daemon.problems import parameters
from skyd_daemon.problems.program import scoring
from skyd_daemon.problems.program.callables import Functions
from skyd_daemon.problems.program.scoring import COMBINED, ReplicateResult
from skyd_daemon.problems.program.seed_folder import files_of
from skyd_daemon.runner.messages.programs import STAGES, ArgumentKind, EvaluatorArgument
from skyd_protocol.errors import BadProblem, NoMetrics
from skyd_protocol.specs import CallableSpec, EvaluatorSpec


class EvaluatorScorer:
    def __init__(self, spec: EvaluatorSpec | CallableSpec, functions: Functions, label: str) -> None:
        self._spec = spec
        self._functions = functions
        self._label = label
        self._thresholds = spec.cascade if isinstance(spec, EvaluatorSpec) else None

    async def check(self) -> list[str]:
        await self._stages()
        return (await self._functions.load()).files

    async def _stages(self) -> list[str]:
        names = (await self._functions.load()).functions
        if self._thresholds is not None and STAGES[0] in names:
            return [stage for stage in STAGES[: len(self._thresholds) + 1] if stage in names]
        if "evaluate" not in names:
            raise BadProblem(f"{self._label} has no function `evaluate(program_path)`. Give the evaluator's file.")
        return ["evaluate"]

    async def measure(self, program: CandidateCode, replicate: int, holdout: bool) -> ReplicateResult:
        is_file = isinstance(self._spec, EvaluatorSpec)
        argument = EvaluatorArgument(
            kind=ArgumentKind.FILE if is_file else ArgumentKind.TEXT,
            value=program.source,
            parameters=parameters.as_file(program.parameters, program.values),
            suffix=self._spec.suffix,
        )
        if self._spec.seed_folder:
            argument = replace(argument, kind=ArgumentKind.FILES, value="", files=files_of(program, self._spec))
        metrics: dict[str, Any] = {}
        artifacts: dict[str, Any] = {}
        reads: list[str] = []
        for stage, threshold in zip(await self._stages(), [*(self._thresholds or ()), None], strict=False):
            run = await self._functions.call(stage, argument, {"HILLCLIMB_REPLICATE_SEED": str(replicate)})
            if run.value is None:
                return scoring.crashed(
                    f"The evaluation {run.error}.\n{run.output.strip()[-scoring.SHOWN_OUTPUT :]}".strip()
                )
            returned = json.loads(run.value)
            if not isinstance(returned, dict):
                complaint = f"{self._label} returned {returned!r:.60}, not a dict such as {{'combined_score': 0.5}}."
                if is_file:
                    return scoring.crashed(complaint)
                raise NeedsUser(NoMetrics(complaint))
            attached = returned.pop("artifacts", None) or {}
            artifacts |= attached if isinstance(attached, dict) else {"artifacts": attached}
            metrics |= returned
            if returned.get("error") and COMBINED not in returned and COMBINED in metrics:
                metrics[COMBINED] = 0  # or a stage that failed would keep the score of the one before
            found = scoring.measured(metrics, artifacts, COMBINED, self._spec.features)
            reads += run.reads
            if found.score is None or threshold is None or found.score < threshold:
                break
        return replace(found, reads=reads)

    async def close(self) -> None:
        await self._functions.close()
