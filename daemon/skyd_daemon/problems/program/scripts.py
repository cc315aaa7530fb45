"""Scores a solution that is a script: runs it in a fresh folder, ends all that it started, then runs the scorer.

Each step gets a sandbox that hides what it may not read, and the two meet only in that folder.
"""

import asyncio
import json
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems import parameters
from skyd_daemon.problems.base import EvaluatorOutput
from skyd_daemon.problems.program import scoring
from skyd_daemon.problems.program.callables import Functions, output_of
from skyd_daemon.problems.program.folders import Layout
from skyd_daemon.problems.program.scoring import ReplicateResult
from skyd_daemon.problems.program.seed_folder import files_of, text_file
from skyd_daemon.runner.messages.programs import (
    ArgumentKind,
    EvaluatorArgument,
    PrepareForCommands,
    ProgramFile,
    RunCommand,
)
from skyd_daemon.runner.sandbox import scratch
from skyd_protocol.specs import ProgramSpec

_PLACEHOLDER = re.compile(r"\{(python|solution|result)\}")


class Script:
    """With `function`, the scorer is the function that it makes from a sandbox, rather than the layout's command."""

    def __init__(
        self,
        spec: ProgramSpec,
        layout: Layout,
        sandbox: Sandbox,
        function: Callable[[Sandbox], Functions] | None = None,
    ) -> None:
        self._spec = spec
        self._layout = layout
        self._shared = Path(sandbox.scratch.make()).resolve()
        self._work = self._shared / "work"
        self._sandbox = sandbox.writing([self._shared])
        self._function = function(self._sandbox) if function else None
        self._runners: dict[tuple[tuple[str, ...], tuple[Path, ...]], RunnerClient] = {}

    async def check(self) -> list[str]:
        return (await self._function.load()).files if self._function else []

    async def measure(self, program: CandidateCode, replicate: int, holdout: bool) -> ReplicateResult:
        layout = self._layout
        declared = parameters.as_file(program.parameters, program.values)
        files = files_of(program, self._spec) + ([text_file("params.json", declared)] if declared else [])
        variables = self._variables(replicate, holdout)
        hidden = () if holdout else layout.holdout_inputs
        printed = ""
        if layout.run:
            ran = await self._run(layout.run, files, variables, (*hidden, *layout.private), layout.time_limit)
            if ran.error:
                return self._crashed("The solution", ran)
            files, printed = [], ran.output
        if self._function:
            folder = EvaluatorArgument(ArgumentKind.FOLDER, str(self._work), declared)
            scored = await self._function.call("evaluate", folder, variables)
        else:
            command = (*layout.score, "--holdout") if holdout else layout.score
            scored = await self._run(command, files, variables, hidden, None if layout.run else layout.time_limit)
        scorer = "The scorer" if layout.run else "The verifier"
        if scored.value is None:
            return self._crashed(scorer, EvaluatorOutput(None, scored.error or "wrote no result", scored.output))
        result = _parsed(scored.value)
        if "score" not in result:
            return scoring.crashed(f"{scorer} gave {scored.value!r:.80}, not a number or an object with `score`.")
        metrics = {
            name: value for name, value in result.items() if scoring.is_number(value) or name in ("score", "error")
        }
        output = self._tidied(printed + scored.output)
        return replace(scoring.measured(metrics, {"output": output} if output else {}, "score"), reads=scored.reads)

    def _variables(self, replicate: int, holdout: bool) -> dict[str, str]:
        values = {
            "PYTHON": self._sandbox.interpreter.executable,
            "SOLUTION": self._work / f"solution{self._spec.suffix}",
            "RESULT": self._work / "eval_result.json",
            "PARAMS": self._work / "params.json",
            "SPLIT": "holdout" if holdout else "validation",
            "CPUS": max(1, (os.cpu_count() or 1) // (self._spec.slots or 1)),
            "REPLICATE_SEED": replicate,
        }
        return {f"HILLCLIMB_{name}": str(value) for name, value in values.items()}

    async def _run(
        self,
        command: tuple[str, ...],
        files: list[ProgramFile],
        variables: dict[str, str],
        hidden: tuple[Path, ...],
        seconds: float | None,
    ) -> EvaluatorOutput:
        step = (command, hidden)
        if step not in self._runners:
            self._runners[step] = RunnerClient(self._sandbox.hiding(hidden))
            self._runners[step].choose(PrepareForCommands())
        job = RunCommand(
            command=[_with_placeholders_filled(word, variables) for word in command],
            folder=str(self._work),
            result_path=variables["HILLCLIMB_RESULT"],
            files=files,
            links=dict(self._layout.links),
            variables=variables,
        )
        return output_of(await self._runners[step].run(job, seconds or self._spec.timeout))

    def _crashed(self, who: str, run: EvaluatorOutput) -> ReplicateResult:
        return scoring.crashed(f"{who} {run.error}.\n{self._tidied(run.output)}".strip())

    def _tidied(self, output: str) -> str:
        """Without this slot's own folder, which would make equal searches write unequal prompts."""
        return output.replace(f"{self._work}/", "").strip()[-scoring.SHOWN_OUTPUT :]

    async def close(self) -> None:
        closing = [runner.close() for runner in self._runners.values()]
        if self._function:
            closing.append(self._function.close())
        await asyncio.gather(*closing)
        await asyncio.to_thread(scratch.remove, self._shared)


def _with_placeholders_filled(word: str, variables: dict[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: variables[f"HILLCLIMB_{match[1].upper()}"], word)


def _parsed(text: str) -> dict[str, Any]:
    try:
        result = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return result if isinstance(result, dict) else {"score": result}
