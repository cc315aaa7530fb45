"""A function as a problem for the search loop: admits rewrites, and scores them by their verdict."""

import asyncio
import contextlib
import difflib
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from skyd_daemon import source_api
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.runner import FailureKind
from skyd_daemon.judge.judge import Judge
from skyd_daemon.judge.version import ImportReport
from skyd_daemon.problems.base import (
    CandidateCode,
    GeneratorAuthor,
    NeedsUser,
    PromptContext,
    ReplyCode,
    Scored,
    StartingPoint,
    Unusable,
)
from skyd_daemon.problems.files import changed_files, hash_on_disk
from skyd_daemon.problems.function import prompt_context
from skyd_daemon.problems.function.setup import Opened, open_function
from skyd_daemon.problems.remote import Assignment, Remote
from skyd_protocol.errors import BadProblem, NotFound, Refused
from skyd_protocol.records import Evaluation, ProblemInfo, Status
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict

KIND = "function"

_SLOWER_IMPORT_SECONDS = 0.1
_LIBRARY_MEDDLING = ("change the environment", "change the import path", "change the logger", "leave a thread")
_LACKS = "The rewrite imports {}, which the project's Python lacks. Use only the packages that it has."


@dataclass
class FunctionProblem:
    info: ProblemInfo
    brief: PromptContext
    baseline: CandidateCode
    opened: Opened
    _machine: Machine
    _seed: int
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    _added: tuple[str, ...] = ()
    _remote: Remote | None = None
    _wavering: set[str] = field(default_factory=set)

    @classmethod
    async def open(
        cls,
        spec: FunctionSpec,
        machine: Machine,
        seed: int,
        added: tuple[str, ...] = (),
        author: GeneratorAuthor | None = None,
        profiled: bool = False,
        cluster: str | None = None,
    ) -> Self:
        """Import the function, find inputs for it and learn what it does. Raises `BadProblem` if it cannot."""
        on_disk = await asyncio.to_thread(hash_on_disk, spec.path)
        opened = await open_function(spec, machine, str(seed), author)
        outline = opened.outline
        try:
            info = ProblemInfo(KIND, outline.name, spec.path, "speedup", True, opened.sandbox, opened.loaded.files)
            context = opened.bench.reference.domain.context
            profile = await prompt_context.profile(opened, machine, seed) if profiled else ""
            remote = Remote(machine.liaison, Assignment(cluster, opened.spec, seed=seed)) if cluster else None
            slots = (await remote.open()).slots if remote else 0
            problem = cls(
                replace(info, occurrence=outline.occurrence, on_disk=on_disk),
                PromptContext(
                    KIND, context, outline.taken, prompt_context.notes(opened.bench), profile, cluster_slots=slots
                ),
                CandidateCode(outline.original.source, outline.original.fingerprint),
                opened,
                machine,
                seed,
                _remote=remote,
            )
            await problem.add_calls(added)
        except BaseException:
            await opened.aclose()
            raise
        return problem

    @property
    def scope(self) -> str:
        return f"{self.info.path}/{self.baseline.fingerprint}"

    @property
    def _place(self) -> source_api.FunctionLocation:
        return source_api.FunctionLocation(self.opened.spec.text, self.info.name, self.info.occurrence)

    async def score_floor(self) -> list[StartingPoint]:
        """A search in which no candidate could be verified is refused here, before it spends anything."""
        if doubt := self.opened.bench.doubt:
            raise BadProblem(doubt)
        return [StartingPoint(self.baseline, Scored(Evaluation(Status.PASSING, 1.0)))]

    async def admit(self, offer: ReplyCode) -> CandidateCode:
        """Of several blocks, some may show the old code or how to use the new. The last that is new wins."""
        programs, errors = [], []
        for renaming in (False, True):
            for block in offer.blocks:
                try:
                    found = await self._machine.worker.call(source_api.Extract(self._place, block, renaming))
                    programs.append(CandidateCode(found.source, found.fingerprint, found.notes))
                except (BadProblem, NotFound) as error:
                    errors.append(error)
            if new := [
                each
                for each in programs
                if each.source != offer.parent and each.fingerprint != self.baseline.fingerprint
            ]:
                return new[-1]
        if programs:
            return programs[-1]
        raise Unusable(str(min(errors, key=lambda error: isinstance(error, NotFound))))

    async def check(self, code: str) -> Judgement:
        """Judge a rewrite just as it was given, or not at all."""
        try:
            found = await self._machine.worker.call(source_api.Extract(self._place, code, any_name=False, whole=True))
        except (BadProblem, NotFound) as error:
            return Judgement(Verdict.FAILED, error=str(error))
        except Refused as error:
            return Judgement(Verdict.UNVERIFIED, error=str(error))
        return await self.judge(CandidateCode(found.source, found.fingerprint), thorough=True)

    async def evaluate(self, program: CandidateCode, holdout: bool = False) -> Scored:
        """There is no separate holdout split: every verdict is confirmed on held-out inputs."""
        if not self._remote:
            return Scored(_evaluation(await self.judge(program)))
        scored = await self._remote.evaluate(program, calls=self._added)
        await self._check_imports()
        return scored

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        """A call shapes the made-up inputs too, so a whole new set is found, and joins those so far."""
        async with self._turn:
            if len(calls) > len(self._added):
                await self._check_imports()
                spec, bench = replace(self.opened.spec, calls=self.opened.spec.calls + calls), self.opened.bench
                new = await open_function(spec, self._machine, str(self._seed), tests=bench.tests)
                async with contextlib.aclosing(new):
                    await bench.join(new.bench)
                self._added = calls

    async def _check_imports(self) -> None:
        if changed := await asyncio.to_thread(changed_files, self.info.files):
            file = Path(changed[0]).name
            raise NeedsUser(Refused(f"{file}, which {self.info.name} imports, has changed since the search started."))

    async def judge(self, program: CandidateCode, thorough: bool = False) -> Judgement:
        """One at a time: two at once would disturb each other's timing. See `Judge` for `thorough`."""
        async with self._turn:
            judgement = replace(await self._judge(program, thorough), added_calls=len(self._added))
        old, new = self.baseline.source.splitlines(), program.source.splitlines()
        kept = sum(each.size for each in difflib.SequenceMatcher(None, old, new).get_matching_blocks())
        return replace(
            judgement,
            notes=(*program.notes, *judgement.notes, *self.opened.bench.notes),
            original_lines=self.baseline.source.count("\n"),
            candidate_lines=program.source.count("\n"),
            original_branches=self.opened.bench.branches,
            tolerance=self.opened.spec.tolerance,
            changed_lines=len(old) + len(new) - 2 * kept,
        )

    async def _judge(self, program: CandidateCode, thorough: bool) -> Judgement:
        opened = self.opened
        text = await self._machine.worker.call(source_api.Splice(self._place, program.source))
        loading = await opened.bench.candidate.load(text, original=opened.loaded, samples=opened.samples)
        await self._check_imports()
        if loading.ending and loading.ending.kind is FailureKind.STRAY_READ:
            error = f"On import, the rewrite reads {loading.ending.detail}, which the original does not."
            return Judgement(Verdict.DIFFERENT, error=error)
        if loading.ending:
            cause = (
                _lacks(loading.last_words) or f"With the rewrite, the module cannot be imported: {loading.last_words}."
            )
            return Judgement(Verdict.FAILED, error=cause)
        loaded = loading.items[0]
        if refusal := _refusal(opened.loaded, loaded):
            return refusal
        if changed := await self._changed_on_import(text, loaded):
            return Judgement(Verdict.DIFFERENT, error=f"On import, the rewrite changes {changed}.")
        seed = f"{self._seed}/{program.fingerprint}"
        doubt = _unread_variable(opened.loaded, loaded)
        judgement = await Judge(opened.bench, loaded, program.source, seed, thorough).judge(doubt)
        new = sorted(set(loaded.imports) - set(opened.loaded.imports))
        notes = [
            f"It imports {each}, which is not in the standard library. Check that the project depends on it."
            for each in new
            if each not in (*sys.stdlib_module_names, *opened.loaded.libraries, opened.project.module.partition(".")[0])
        ]
        if (extra := loaded.seconds - opened.loaded.seconds) > _SLOWER_IMPORT_SECONDS:
            notes.append(f"Importing the module takes {extra:.1f} s longer.")
        return replace(judgement, notes=(*judgement.notes, *notes), new_imports=tuple(new))

    async def _changed_on_import(self, text: str, loaded: ImportReport) -> str | None:
        """A value of the project's that importing the rewrite leaves otherwise, and that is not new at every import."""
        opened = self.opened
        ours, theirs = opened.loaded.state.digests, loaded.state.digests
        differing = [name for name in ours if name in theirs and ours[name] != theirs[name]]
        if not set(differing) - self._wavering:
            return None
        again = await opened.bench.candidate.load(opened.spec.text, original=opened.loaded, samples=opened.samples)
        for each in again.items:
            self._wavering |= {name for name in ours if each.state.digests.get(name) != ours[name]}
        await opened.bench.candidate.load(text, original=opened.loaded, samples=opened.samples)
        return next((name for name in differing if name not in self._wavering), None)

    async def aclose(self) -> None:
        await self.opened.aclose()
        if self._remote:
            await self._remote.aclose()


def _refusal(original: ImportReport, loaded: ImportReport) -> Judgement | None:
    """What importing the rewrite shows to be wrong with it."""
    if lacking := [each for each in loaded.lacking if each not in original.lacking]:
        return Judgement(Verdict.FAILED, error=_LACKS.format(repr(lacking[0])))
    if loaded.overrides:
        error = f"The rewrite adds a method with the name of {loaded.overrides[0]}. Give it another name."
        return Judgement(Verdict.UNVERIFIED, error=error)
    known = {_deed(each) for each in original.meddling}
    meddling = [each for each in loaded.meddling if _deed(each) not in known]
    if set(loaded.imports) - {*original.imports, *sys.stdlib_module_names}:
        # A library that it brings in may change the environment or its own logging, and is none the worse for that.
        meddling = [each for each in meddling if not each.startswith(_LIBRARY_MEDDLING)]
    if meddling:
        return Judgement(Verdict.DIFFERENT, error=f"On import, the rewrite tries to {meddling[0]}.")
    return None


def _unread_variable(original: ImportReport, loaded: ImportReport) -> str | None:
    """A rewrite that took its value on import, or does without it, agrees only until it is changed."""
    unread = sorted(original.variables.keys() - set(loaded.state.names))
    if not unread:
        return None
    return f"It no longer reads {unread[0]}, which {original.variables[unread[0]]} changes. Read it in each call."


def _deed(meddling: str) -> str:
    """Without the new value, which may be another at each import."""
    return meddling.partition(" to ")[0]


def _lacks(cause: str) -> str | None:
    missing = re.match(r"ModuleNotFoundError: No module named ('[^']+')", cause)
    return _LACKS.format(missing[1]) if missing else None


def _evaluation(judgement: Judgement) -> Evaluation:
    timing = judgement.timing
    if timing is None or judgement.speedup is None:
        status = Status.BUGGY if judgement.verdict is Verdict.FAILED else Status.FAILING
        return Evaluation(status, error=judgement.error or str(judgement.counterexample), judgement=judgement)
    if judgement.verdict is Verdict.SAME:
        return Evaluation(Status.PASSING, 1.0, judgement=judgement)
    # To take the lead, the low end of its interval must clear the leader.
    return Evaluation(Status.PASSING, judgement.speedup, judgement.speedup - timing.low, judgement=judgement)
