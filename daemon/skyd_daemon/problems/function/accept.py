"""What is asked about a function outside the search loop: a diff, the accept edit, a test, a verdict on any rewrite."""

import asyncio
import contextlib
from pathlib import Path

from msgspec.structs import replace

from skyd_daemon import source_api
from skyd_daemon.execution.machine import Machine
from skyd_daemon.problems.base import CandidateCode
from skyd_daemon.problems.files import changed_files
from skyd_daemon.problems.function import export_test
from skyd_daemon.problems.function.problem import FunctionProblem
from skyd_daemon.problems.function.setup import outline_of
from skyd_protocol.errors import Refused
from skyd_protocol.records import Candidate, Edit, ProblemInfo
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict


async def check(spec: FunctionSpec, against: str, machine: Machine, seed: int) -> Judgement:
    async with contextlib.aclosing(await FunctionProblem.open(spec, machine, seed)) as problem:
        return await problem.check(against)


async def example_call(spec: FunctionSpec, machine: Machine) -> str:
    return (await outline_of(spec, machine)).sample_call


async def as_test(spec: FunctionSpec, machine: Machine, seed: int, added: tuple[str, ...]) -> str:
    """The same seed gives the inputs that the search had."""
    async with contextlib.aclosing(await FunctionProblem.open(spec, machine, seed, added)) as problem:
        return await export_test.as_test(problem.opened)


async def with_rewrite(spec: FunctionSpec, source: str, machine: Machine) -> str:
    """The file as the search saw it, with a candidate in it."""
    return await machine.worker.call(source_api.Splice(await _place(spec, machine), source))


class Outdated(Refused):
    """Code that the function uses has changed, and a verdict with it. `by_own_file` unless an imported file has."""

    def __init__(self, message: str, by_own_file: bool, lost: tuple[str, ...]) -> None:
        super().__init__(message)
        self.by_own_file = by_own_file
        self.lost = lost


class Acceptance:
    """Computes edits for one search's candidates."""

    def __init__(
        self, spec: FunctionSpec, info: ProblemInfo, machine: Machine, seed: int, added: tuple[str, ...]
    ) -> None:
        self._added = added
        self._spec = spec
        self._info = info
        self._machine = machine
        self._seed = seed

    async def edit(self, candidate: Candidate, source: str, text: str) -> Edit:
        """Put a candidate into the text that the client holds now, judging it again if its footing has moved."""
        name, judgement = candidate.candidate_id, candidate.judgement
        if judgement is None or judgement.verdict is not Verdict.FASTER:
            verdict = f"its verdict is {judgement.verdict}" if judgement else "it has no verdict"
            raise Refused(f"{name} cannot be accepted: {verdict}, and only a faster candidate can be.")
        worker, place = self._machine.worker, await _place(self._spec, self._machine)
        found = await worker.call(source_api.Relocate(Path(self._spec.path).name, place, text, source))
        changed_imports = await asyncio.to_thread(changed_files, self._info.files)
        rejudge = found.context_changed or bool(changed_imports)
        if rejudge or judgement.added_calls < len(self._added):
            spec = replace(self._spec, text=text, name=None, line=found.line)
            async with contextlib.aclosing(
                await FunctionProblem.open(spec, self._machine, self._seed, self._added)
            ) as problem:
                judgement = await problem.judge(CandidateCode(source, fingerprint=name))
            if judgement.verdict is not Verdict.FASTER:
                why = judgement.counterexample or judgement.error or ""
                cause = f"Code that {place.name} uses has changed" if rejudge else "A call has been added"
                told = f"{cause}, and the verdict on {name} is now {judgement.verdict}. "
                told += f"{why} Evolve it again.".lstrip()
                raise Outdated(told, not changed_imports, await self._lost(text)) if rejudge else Refused(told)
        edited = await worker.call(
            source_api.Splice(source_api.FunctionLocation(text, place.name, found.occurrence), source)
        )
        return Edit(name, edited, judgement, rejudge)

    async def _lost(self, text: str) -> tuple[str, ...]:
        """The paragraphs of the code that the function used, in its own file, that this text lacks."""
        used = (each.strip() for each in (await outline_of(self._spec, self._machine)).context.split("\n\n"))
        return tuple(each for each in used if each in self._spec.text and each not in text)


async def _place(spec: FunctionSpec, machine: Machine) -> source_api.FunctionLocation:
    outline = await outline_of(spec, machine)
    return source_api.FunctionLocation(spec.text, outline.name, outline.occurrence)
