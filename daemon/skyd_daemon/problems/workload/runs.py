"""Runs a workload on one tree or another of its project, each time in a new copy, in the sandbox."""

import asyncio
import contextlib
import dataclasses
import importlib.metadata
import re
from pathlib import Path

from skyd_daemon.execution.runner import RunnerClient
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.change.trees import Trees
from skyd_daemon.problems.change.working_tree import python_files
from skyd_daemon.runner.messages.workloads import Profiling, RunWorkload, WorkloadRun
from skyd_daemon.runner.test_paths import belongs_to_tests
from skyd_protocol import secrets
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.specs import Workload

_COPYING_AND_READING_SECONDS = 180
_LONGEST_LINE = 300
_LETTERS_AND_DIGITS = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^$/]{8}")
_SANDBOX_ADVICE = (
    "It runs in a copy of the project, with no network, and can use no file outside the project. "
    "--allow-connect, --env and --sandbox give it more."
)
_SIGNS_OF_THE_SANDBOX = ("Permission", "not permitted", "Read-only", "No such file", "onnect", "resolution", "KeyError")


class Runs:
    """It holds a runner, so it must be closed."""

    def __init__(self, workload: Workload, trees: Trees) -> None:
        if not Path(workload.folder).is_relative_to(trees.root):
            raise InvalidParams(f"The command must run within its project, {trees.root}, and not in {workload.folder}.")
        _refuse_secrets_in(workload)
        self.workload = workload
        self.trees = trees
        self._profiler = _profiler()
        self._imported: list[str] = []
        sandbox = trees.sandbox.connecting_to(trees.servers.addresses)
        self._turn = trees.servers.turn if sandbox.is_supervised else contextlib.nullcontext()
        self._runner = RunnerClient(dataclasses.replace(sandbox, read=(*sandbox.read, self._profiler)))

    async def run(self, tree: Snapshot, seconds: float | None = None, is_slowed: bool = False) -> WorkloadRun:
        return await self._run(tree, seconds or self.workload.timeout, None, is_slowed)

    async def profile(self, tree: Snapshot) -> WorkloadRun:
        """Counters can upset code that reads its own source, as a compiler does. It is then profiled without them."""
        files = await asyncio.to_thread(_own_files, self.trees.root)
        run = await self._run(tree, self.workload.timeout, Profiling(self._profiler, files))
        if run.status and not run.has_read_input:
            run = await self._run(tree, self.workload.timeout, Profiling(self._profiler, files, counts_calls=False))
        if run.samples:
            self._imported = run.samples.imported
        return run

    def require_success(self, run: WorkloadRun) -> None:
        name = self.workload.name
        if run.has_read_input:
            raise BadProblem(f"{name} reads standard input. Give it that within the command, as with `< input.txt`.")
        if run.status is None:
            raise BadProblem(
                f"{name} has not ended after {self.workload.timeout:g} s. Give a command that ends by itself, "
                "with less to do or with a longer --timeout."
            )
        if source := self._refused_source(run):
            raise BadProblem(
                f"{name} runs {source} itself, and not skyd's copy of it, so no change would show. Give paths from "
                "the project's root, and let each Python keep PYTHONPATH: -I, -E and a cleared environment drop it."
            )
        if run.status:
            line = last_words(run)
            advice = _SANDBOX_ADVICE if any(sign in line for sign in _SIGNS_OF_THE_SANDBOX) else ""
            raise BadProblem(f"{name} fails, with exit status {run.status}: {line.rstrip('.')}. {advice}".strip())

    async def aclose(self) -> None:
        await self._runner.close()

    def _refused_source(self, run: WorkloadRun) -> str | None:
        """The file that Python says it could not read, if it is one that `runner/workload/host.py` has hidden."""
        _stdout, stderr, *_ = run.outputs
        source = re.compile(rf"'({re.escape(str(self.trees.root))}/.*\.py)'")
        for line in stderr.text.splitlines():
            if "Permission denied" in line and (found := source.search(line)):
                return found[1]
        return None

    async def _run(
        self, tree: Snapshot, seconds: float, profiling: Profiling | None, is_slowed: bool = False
    ) -> WorkloadRun:
        project = dataclasses.replace(self.trees, head=tree).as_request(tree)
        command, folder = self.workload.command, self.workload.folder
        request = RunWorkload(project, command, folder, seconds, profiling, self._imported, is_slowed)
        async with self._turn:
            reply = await self._runner.load(request, seconds=seconds + _COPYING_AND_READING_SECONDS)
        if not reply.items:
            raise BadProblem(f"{self.workload.name} could not be run: {reply.explain_failure()}.")
        return reply.items[0]


def last_words(run: WorkloadRun) -> str:
    """The last line of its standard error, or else of its standard output."""
    stdout, stderr, *_ = run.outputs
    lines = (stderr.text.strip() or stdout.text.strip() or "it prints nothing").splitlines()
    return lines[-1].strip()[:_LONGEST_LINE]


def _refuse_secrets_in(workload: Workload) -> None:
    """The command is stored, and shown in prompts and reproducers."""
    assigned = dict(word.lstrip("-").partition("=")[::2] for word in workload.words)
    values = {name: value for name, value in assigned.items() if _LETTERS_AND_DIGITS.match(value)}
    if secrets.among(values) or secrets.among({"command": workload.command}):
        raise InvalidParams(
            "The command seems to hold a password or a key. Give that with --env NAME, and write $NAME in the command."
        )


def _own_files(root: Path) -> list[str]:
    return [file for file in python_files(root) if not belongs_to_tests(str(root), file)]


def _profiler() -> str:
    (program,) = [file for file in importlib.metadata.files("py-spy") or () if file.name == "py-spy"]
    return str(Path(program.locate()).resolve())
