"""Judges a tree by what the workload does on it: its exit status, what it prints, and the files that it writes."""

import asyncio
import contextlib
import dataclasses
import os
import re
import time
from typing import Self

from skyd_daemon.judge.corpus.script_setting import project_setting
from skyd_daemon.judge.reproducer import first_that_holds
from skyd_daemon.judge.reproducer_api import ScriptDraft, ScriptProcess
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.judge.speedup import Rounds
from skyd_daemon.problems.change.trees import Trees
from skyd_daemon.problems.function.target import read_source
from skyd_daemon.problems.workload.outputs import FIELD, ExpectedOutputs, Incomparable, Mismatch
from skyd_daemon.problems.workload.runs import Runs, last_words
from skyd_daemon.runner.messages.workloads import FILE_NAMES, STANDARD_ERROR, STANDARD_OUTPUT, WorkloadRun
from skyd_protocol.errors import BadProblem
from skyd_protocol.verdicts import Counterexample, InputOrigin, Judgement, Verdict

_LONGEST_LINE = 200
_MOST_EXCUSES = 6
_SPARE_SECONDS = 10
_SLOWEST_FACTOR = 3
_PLAIN_LOSS = 1.2
_FEWEST_ROUNDS = 5
_FIRST_COMMENTS = re.compile(r"(?:#.*\n)*")
_STREAMS = {STANDARD_OUTPUT: "run.stdout", STANDARD_ERROR: "run.stderr"}


class EndToEnd:
    """What the workload does on the base of `runs`. Closing it closes those."""

    def __init__(self, runs: Runs, first: WorkloadRun, tolerance: float) -> None:
        self.original_seconds = [first.seconds]
        self._runs = runs
        self._expected = ExpectedOutputs(first.outputs, tolerance)
        self._has_been_slowed = False

    @classmethod
    async def open(cls, runs: Runs, tolerance: float) -> Self:
        """Raises `BadProblem` if the original fails. It takes two runs.

        A profiled run will not do as one, since a command that reads the project's source would see the counters.
        """
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.push_async_callback(runs.aclose)
            first = await runs.run(runs.trees.base)
            runs.require_success(first)
            opened = cls(runs, first, tolerance)
            await opened._learn_from(await opened.run_original())
            on_failure.pop_all()
        return opened

    async def run_original(self) -> WorkloadRun:
        run = await self._runs.run(self._runs.trees.base)
        self._runs.require_success(run)
        self.original_seconds.append(run.seconds)
        return run

    async def run(self, tree: Snapshot) -> WorkloadRun:
        return await self._runs.run(tree, _SPARE_SECONDS + _SLOWEST_FACTOR * max(self.original_seconds))

    @property
    def notes(self) -> tuple[str, ...]:
        excuses = self._expected.excuses
        if len(excuses) > _MOST_EXCUSES:
            excuses[_MOST_EXCUSES:] = [f"{len(excuses) - _MOST_EXCUSES} more"]
        return (f"Excused, since the original varies in it: {'; '.join(excuses)}.",) if excuses else ()

    async def judge(self, tree: Snapshot) -> Judgement:
        """The verdict is `same` if there is no objection. It says nothing of a gain.

        Calls may gain by work that has moved elsewhere, as into an import. So a command that plainly loses is `slower`.
        """
        run = await self.run(tree)
        if objection := await self.objection(tree, run):
            return objection
        if run.seconds > _PLAIN_LOSS * min(self.original_seconds):
            rounds = await self._time(tree)
            if rounds.verdict is Verdict.SLOWER and rounds.speedup < 1 / _PLAIN_LOSS:
                return Judgement(
                    Verdict.SLOWER, rounds.speedup, rounds.timing(f"whole runs of {self._runs.workload.name}")
                )
        note = f"{self._runs.workload.name} has the same exit status, output and written files."
        return Judgement(Verdict.SAME, notes=(note, *self.notes))

    async def aclose(self) -> None:
        await self._runs.aclose()

    async def objection(self, tree: Snapshot, run: WorkloadRun) -> Judgement | None:
        name = self._runs.workload.name
        if run.status is None:
            return Judgement(Verdict.FAILED, error=f"With it, {name} has not ended after {run.seconds:.0f} s.")
        if run.status:
            failure = f"fails with status {run.status}: {last_words(run).rstrip('.')}"
            return await self._proved(tree, "succeeds", failure, ["run.returncode"])

        if await asyncio.to_thread(self._expected.mismatch, run.outputs):
            # It may be the date that differs, a duration that was too coarse to vary, or a line's number in a log.
            shifted = await asyncio.to_thread(_with_lines_shifted, self._runs.trees, tree)
            again = await self._runs.run(shifted, is_slowed=not self._has_been_slowed)
            self._has_been_slowed = True
            if again.status == 0:
                await self._learn_from(again)
        found = await asyncio.to_thread(self._expected.mismatch, run.outputs)
        if found is None:
            return None
        place = f"line {found.line + 1} of {found.name}"
        original, rewrite = (
            f"has no {place}" if line is None else f"has {_excerpt(line, found)!r} in {place}"
            for line in (found.expected, found.seen)
        )
        return await self._proved(tree, original, rewrite, self._expressions_for(found))

    async def _time(self, tree: Snapshot) -> Rounds:
        rounds, began = Rounds(in_new_processes=True), time.monotonic()
        while not rounds.enough(_FEWEST_ROUNDS, time.monotonic() - began):
            rounds.add((await self.run_original()).seconds, (await self.run(tree)).seconds, calls=1)
        return rounds

    async def _learn_from(self, run: WorkloadRun) -> None:
        try:
            await asyncio.to_thread(self._expected.learn, run.outputs)
        except Incomparable as error:
            raise BadProblem(
                f"Two runs of {self._runs.workload.name} differ in more than some fields of {error}, so no change "
                "could be checked. Seed its randomness, or leave that output out."
            ) from None

    def _expressions_for(self, found: Mismatch) -> list[str]:
        if found.name == FILE_NAMES:
            names = [name.removesuffix(" (removed)") for name in (found.expected, found.seen) if name]
            return [f"os.path.exists({name!r})" for name in names] + [
                f"os.path.getmtime({name!r}) > began" for name in names
            ]
        content = _STREAMS.get(found.name, f"pathlib.Path({found.name!r}).read_bytes()")
        lines = f'{content}.decode().split("\\n")'
        fields = [] if found.field is None else [f"re.findall({FIELD!r}, {lines}[{found.line}])[{found.field}]"]
        return [*fields, f"{lines}[{found.line}]", f"len({lines})", f"sorted({lines})", content]

    async def _proved(self, tree: Snapshot, original: str, rewrite: str, expressions: list[str]) -> Judgement:
        workload, trees = self._runs.workload, dataclasses.replace(self._runs.trees, head=tree)
        found = Counterexample(workload.command, original, rewrite, InputOrigin.REAL)
        setting = await asyncio.to_thread(
            project_setting, trees.root, trees.search_path, trees.sandbox.variables, trees.preparation.setup
        )
        lines = [f"os.environ[{name!r}] = {value!r}" for name, value in setting.variables.items()]
        if any("began" in expression for expression in expressions):
            lines.append("began = time.time()")
        command, folder = workload.command.replace(f"{trees.root}/", ""), os.path.relpath(workload.folder, trees.root)
        lines.append(f"run = subprocess.run({command!r}, shell=True, cwd={folder!r}, capture_output=True)\n")
        drafts = [ScriptDraft("\n".join(lines), ScriptProcess.NEW, expressions)]
        if script := await first_that_holds(drafts, trees.run_script):
            return Judgement(Verdict.DIFFERENT, counterexample=found, reproducer=script)
        reason = f"It seems to differ, but skyd could write no script that shows it. {found}"
        return Judgement(Verdict.UNVERIFIED, error=reason)


def _with_lines_shifted(trees: Trees, changed: Snapshot) -> Snapshot:
    """Return the base, with a blank line near the top of each file that has changed."""
    texts = dict(trees.base.sources)
    for file in changed.sources.keys() - trees.base.side.absent:
        text = texts[file] if file in texts else read_source(trees.root, file)
        texts[file] = _FIRST_COMMENTS.sub(lambda comments: f"{comments[0]}\n", text, count=1)
    return dataclasses.replace(trees.base, sources=texts)


def _excerpt(line: str, found: Mismatch) -> str:
    """The part of a long line around the first difference."""
    pairs = zip(found.expected or "", found.seen or "", strict=False)
    alike = next((index for index, (one, other) in enumerate(pairs) if one != other), 0)
    start = max(0, alike - _LONGEST_LINE // 2) if len(line) > _LONGEST_LINE else 0
    return line[start : start + _LONGEST_LINE]
