"""Scores a program under a folder with an `evaluate.sh`, as SkyDiscover has for its containers.

Such scripts expect their folder at /benchmark. Landlock can mount nothing there, so each evaluation gets a copy in
which they name that copy instead.
"""

import asyncio
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.execution.sandbox import Sandbox
from skyd_daemon.problems.base import EvaluatorOutput
from skyd_daemon.problems.program import data_files, scoring
from skyd_daemon.problems.program.callables import output_of
from skyd_daemon.problems.program.scoring import COMBINED, ReplicateResult
from skyd_daemon.problems.program.seed_folder import files_of, text_file
from skyd_daemon.runner.messages.programs import PrepareForCommands, ProgramFile, RunCommand
from skyd_daemon.runner.sandbox import scratch
from skyd_daemon.runner.tool_folders import is_tool_state
from skyd_protocol.errors import BadProblem
from skyd_protocol.fixes import Setting, advice
from skyd_protocol.specs import ProgramSpec

SCRIPT = "evaluate.sh"

_MOUNT = re.compile(r"(?<![\w./-])/benchmark(?![\w.-])")
_REQUIREMENT = re.compile(r"^[ \t]*([A-Za-z0-9][\w.-]*)[ \t]*(?:[\[<>=!~@#][^;\n]*)?$", re.MULTILINE)
_CALL = 'cd "$1" && bash evaluate.sh "$2" "$3" > "$4"'
_LIST_LACKING = """\
import importlib.metadata, sys
lacking = [name for name in sys.argv[2:] if not list(importlib.metadata.distributions(name=name))]
open(sys.argv[1], "w").write(", ".join(lacking))
"""


@dataclass(frozen=True)
class Benchmark:
    path: Path
    scripts: dict[str, str]
    """The text of each, by its path in the folder."""
    data: list[Path]
    requirements: list[str]
    """Those that hold on any machine."""


def is_one(folder: str) -> bool:
    path = Path(folder)
    return path.is_absolute() and (path / SCRIPT).is_file() and not (path / "problem.yaml").exists()


def read(path: Path) -> Benchmark:
    files = [file for file in data_files.within([path]) if not any(map(is_tool_state, file.relative_to(path).parts))]
    scripts = [path / SCRIPT, *(file for file in files if file.suffix in (".sh", ".py"))]
    listed = path / "requirements.txt"
    return Benchmark(
        path,
        {str(file.relative_to(path)): file.read_text("utf-8-sig", "replace") for file in scripts},
        [file for file in files if file not in scripts],
        _REQUIREMENT.findall(listed.read_text("utf-8-sig", "replace")) if listed.is_file() else [],
    )


class BenchmarkScorer:
    def __init__(self, spec: ProgramSpec, benchmark: Benchmark, sandbox: Sandbox) -> None:
        self._spec = spec
        self._benchmark = benchmark
        self._python = sandbox.interpreter.executable
        self._shared = Path(sandbox.scratch.make()).resolve()
        self._work = self._shared / "work"
        self._result = str(self._work / "result")
        self._runner = RunnerClient(sandbox.writing([self._shared]))
        self._runner.choose(PrepareForCommands())
        copy = str(self._work / "benchmark")
        self._scripts = [
            text_file(f"benchmark/{name}", _MOUNT.sub(lambda _: copy, text), is_executable=True)
            for name, text in benchmark.scripts.items()
        ]
        self._links = {f"benchmark/{path}": str(benchmark.path / path) for path in _all_but_scripts(benchmark, Path())}

    async def check(self) -> list[str]:
        if self._benchmark.requirements:
            listed = await self._run(
                [self._python, "-c", _LIST_LACKING, self._result, *self._benchmark.requirements], []
            )
            if listed.value:
                fix = advice("Install them there, or name another with ", Setting("python"), ".", refers_to_cause=True)
                raise BadProblem(f"The evaluator's requirements name {listed.value}, which {self._python} lacks.", fix)
        return []

    async def measure(self, program: CandidateCode, replicate: int, holdout: bool) -> ReplicateResult:
        files = [
            ProgramFile(f"program/{each.path}", each.data, each.is_executable) for each in files_of(program, self._spec)
        ]
        solution = self._work / ("program" if self._spec.seed_folder else files[0].path)
        arguments = [str(self._work / "benchmark"), str(solution), "test" if holdout else "train", self._result]
        ran = await self._run(["sh", "-c", _CALL, "sh", *arguments], files)
        result = _object_in(ran.value or "")
        if result is None:
            output = f"{ran.value or ''}{ran.output}".replace(f"{self._work}/", "").strip()[-scoring.SHOWN_OUTPUT :]
            return scoring.crashed(f"{SCRIPT} {ran.error or 'printed no JSON object'}.\n{output}".strip())

        metrics, artifacts = (
            part if isinstance(part := result.get(name), dict) else {} for name in ("metrics", "artifacts")
        )
        if (status := result.get("status", "success")) != "success":
            reason = artifacts.get("error") or metrics.get("error") or result.get("error") or "no reason"
            return scoring.crashed(f"{SCRIPT} reports the status {status}: {reason}")
        if COMBINED in result:
            metrics[COMBINED] = result[COMBINED]
        return scoring.measured(metrics, artifacts, COMBINED, self._spec.features)

    async def _run(self, command: list[str], files: list[ProgramFile]) -> EvaluatorOutput:
        job = RunCommand(command, str(self._work), self._result, [*self._scripts, *files], self._links, {})
        return output_of(await self._runner.run(job, self._spec.timeout))

    async def close(self) -> None:
        await self._runner.close()
        await asyncio.to_thread(scratch.remove, self._shared)


def _all_but_scripts(benchmark: Benchmark, within: Path) -> list[Path]:
    """Return the fewest paths that cover the rest of the folder."""
    found = []
    for entry in (benchmark.path / within).iterdir():
        path = within / entry.name
        if any(name.startswith(f"{path}/") for name in benchmark.scripts):
            found += _all_but_scripts(benchmark, path)
        elif str(path) not in benchmark.scripts and not is_tool_state(entry.name):
            found.append(path)
    return found


def _object_in(output: str) -> dict[str, Any] | None:
    """The program may have printed something before it."""
    for start in reversed([match.start() for match in re.finditer(r"^\{", output, re.MULTILINE)]):
        try:
            return dict(json.loads(output[start:]))
        except (ValueError, RecursionError):
            continue
    return None
