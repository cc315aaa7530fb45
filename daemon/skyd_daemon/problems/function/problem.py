"""A function as a problem for the search loop: opens it, admits rewrites, and scores them by their verdict."""

import asyncio
import contextlib
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.machine import Machine
from skyd_daemon.execution.runner import Reply
from skyd_daemon.problems.base import Brief, Floor, NeedsUser, Offer, Program, Scored, Unusable
from skyd_daemon.problems.files import changed_files, hash_on_disk
from skyd_daemon.problems.function import calls, reference
from skyd_daemon.problems.function.calls import Outline, Place
from skyd_daemon.problems.function.judge import Bench, Trial
from skyd_daemon.problems.function.project import Project
from skyd_daemon.problems.function.reference import ENOUGH_INPUTS, Reference, Suite
from skyd_daemon.problems.function.subject import Loaded, Subject
from skyd_daemon.problems.function.workload import Workload
from skyd_protocol.errors import BadProblem, InvalidParams, NotFound, Refused
from skyd_protocol.records import Evaluation, ProblemInfo, Status
from skyd_protocol.specs import FunctionSpec, Isolation
from skyd_protocol.verdicts import Judgement, Verdict

KIND = "function"

_SLOWER_IMPORT_SECONDS = 0.1


async def outline_of(spec: FunctionSpec, machine: Machine) -> Outline:
    if (spec.name is None) == (spec.line is None):
        raise InvalidParams("Pick the function by its name or by a line, and not by both.")
    if not (Path(spec.path).is_absolute() and Path(spec.python).is_absolute()):
        raise InvalidParams("The path and python must be absolute, as the daemon has a working folder of its own.")
    return await machine.worker.call(calls.Inspect(Path(spec.path).name, spec.text, spec.name, spec.line))


@dataclass
class FunctionProblem:
    info: ProblemInfo
    brief: Brief
    baseline: Program
    _place: Place
    _machine: Machine
    _bench: Bench
    _loaded: Loaded
    _seed: int
    _turn: asyncio.Lock
    _spec: FunctionSpec
    _added: tuple[str, ...] = ()

    @classmethod
    async def open(cls, spec: FunctionSpec, machine: Machine, seed: int, added: tuple[str, ...] = ()) -> Self:
        """Import the function, find inputs for it and learn what it does. Raises `BadProblem` if it cannot."""
        problem = await cls._open(spec, machine, seed)
        try:
            await problem.add_calls(added)
        except BaseException:
            await problem.aclose()
            raise
        return problem

    @classmethod
    async def _open(cls, spec: FunctionSpec, machine: Machine, seed: int) -> Self:
        on_disk = await asyncio.to_thread(hash_on_disk, spec.path)
        outline = await outline_of(spec, machine)
        path = Path(spec.path).resolve()
        project = Project.around(path, outline.relative_imports)
        sandbox = await machine.sandboxes.make(spec.sandbox, await interpreter.probe(spec.python), [project.root])
        original, candidate = (Subject(sandbox, project, path, outline.name) for _ in range(2))
        async with contextlib.AsyncExitStack() as on_failure:
            on_failure.push_async_callback(original.close)
            loading = await original.load(spec.text, outline.line)
            if loading.ending:
                raise BadProblem(_import_failure(spec, loading))
            described = await original.describe(outline.uses)
            if not described.items:
                raise BadProblem(f"Cannot read the signature of {outline.name}: {described.last_words}.")
            examples = await reference.gather_examples(original, outline, spec.calls)
            domain = calls.Domain(outline.name, described.items[0].parameters, examples)
            plan = await machine.worker.call(calls.PlanInputs(domain))
            if plan.lacking:
                raise BadProblem(
                    f"No way to get inputs for {outline.name}: no doctest, and no annotation that skyd can use on "
                    f"{', '.join(plan.lacking)}. {reference.how_to_call(outline)}"
                )
            answers = Reference(original, machine.worker, domain, outline.original.source)
            suite = await answers.first_suite(str(seed))
            doubt = _doubt(outline, suite, answers.dropped, plan.finite)
            if not (doubt or plan.finite) and (always := await original.constant_result(reference.limits(suite))):
                doubt = (
                    f"{outline.name} returns {always} on every input that skyd could make, so a rewrite that does "
                    "nothing else would pass. Give a --call on which it returns something else."
                )
            workload = Workload(machine.worker, domain, suite, str(seed))
            if not doubt:
                await workload.calibrate(original, plan.growths)
            on_failure.pop_all()
        loaded = loading.items[0]
        context = "\n\n".join(filter(None, [outline.context, *described.items[0].helpers]))
        info = ProblemInfo(KIND, outline.name, spec.path, "speedup", True, sandbox.mechanism, loaded.files)
        return cls(
            replace(info, occurrence=outline.occurrence, on_disk=on_disk),
            Brief(KIND, context, outline.taken),
            Program(outline.original.source, outline.original.fingerprint),
            Place(spec.text, outline.name, outline.occurrence),
            machine,
            Bench(original, candidate, answers, workload, machine.stopwatch, [suite], doubt),
            loaded,
            seed,
            asyncio.Lock(),
            spec,
        )

    @property
    def scope(self) -> str:
        return f"{self.info.path}/{self.baseline.fingerprint}"

    async def score_floor(self) -> list[Floor]:
        """A search in which no candidate could be verified is refused here, before it spends anything."""
        if self._bench.doubt:
            raise BadProblem(self._bench.doubt)
        return [Floor(self.baseline, Scored(Evaluation(Status.PASSING, 1.0)))]

    async def admit(self, offer: Offer, any_name: bool = True) -> Program:
        """Of several blocks, some may show the old code or how to use the new. The last that is new wins."""
        programs, errors = [], []
        for renaming in dict.fromkeys((False, any_name)):
            for block in offer.blocks:
                try:
                    found = await self._machine.worker.call(calls.Extract(self._place, block, renaming))
                    programs.append(Program(found.source, found.fingerprint, found.notes))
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

    async def evaluate(self, program: Program, holdout: bool = False) -> Scored:
        """There is no separate holdout split: every verdict is confirmed on held-out inputs."""
        return Scored(_evaluation(await self.judge(program)))

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        """A call shapes the made-up inputs too, so a whole new set is found, and joins those so far."""
        async with self._turn:
            if len(calls) > len(self._added):
                await self._check_imports()
                new = await self._open(replace(self._spec, calls=self._spec.calls + calls), self._machine, self._seed)
                await new.aclose()
                self._bench.join(new._bench)
                self._added = calls

    async def _check_imports(self) -> None:
        if changed := await asyncio.to_thread(changed_files, self._loaded.files):
            file = Path(changed[0]).name
            raise NeedsUser(Refused(f"{file}, which {self.info.name} imports, has changed since the search started."))

    async def judge(self, program: Program) -> Judgement:
        """One at a time: two at once would disturb each other's timing."""
        async with self._turn:
            judgement = replace(await self._judge(program), added_calls=len(self._added))
        return replace(
            judgement,
            notes=program.notes + judgement.notes,
            original_lines=self.baseline.source.count("\n"),
            candidate_lines=program.source.count("\n"),
        )

    async def _judge(self, program: Program) -> Judgement:
        text = await self._machine.worker.call(calls.Splice(self._place, program.source))
        loading = await self._bench.candidate.load(text, original=self._loaded)
        await self._check_imports()
        if loading.ending:
            return Judgement(
                Verdict.FAILED, error=f"With the rewrite, the module cannot be imported: {loading.last_words}."
            )
        judgement = await Trial(self._bench, program.source, f"{self._seed}/{program.fingerprint}").judge()
        if (extra := loading.items[0].seconds - self._loaded.seconds) > _SLOWER_IMPORT_SECONDS:
            return replace(judgement, notes=(*judgement.notes, f"Importing the module takes {extra:.1f} s longer."))
        return judgement

    async def aclose(self) -> None:
        await asyncio.gather(self._bench.original.close(), self._bench.candidate.close())


def _evaluation(judgement: Judgement) -> Evaluation:
    timing = judgement.timing
    if timing is None or judgement.speedup is None:
        status = Status.BUGGY if judgement.verdict is Verdict.FAILED else Status.FAILING
        return Evaluation(status, error=judgement.error or str(judgement.counterexample), judgement=judgement)
    if judgement.verdict is Verdict.SAME:
        return Evaluation(Status.PASSING, 1.0, judgement=judgement)
    # To take the lead, the low end of its interval must clear the leader.
    return Evaluation(Status.PASSING, judgement.speedup, judgement.speedup - timing.low, judgement=judgement)


def _import_failure(spec: FunctionSpec, loading: Reply[Loaded]) -> str:
    cause, file = loading.last_words, Path(spec.path).name
    if missing := re.match(r"ModuleNotFoundError: No module named ('[^']+')", cause):
        fix = "Install it there, or name the project's Python with --python."
        return f"{file} imports {missing[1]}, which {spec.python} lacks. {fix}"
    fix = "Fix that first."
    if spec.sandbox is not Isolation.OFF and re.match(r"(Permission|FileNotFound|OS|URL)Error", cause):
        fix = "It runs in a sandbox, in an empty folder; if it needs more than that, see --sandbox."
    return f"{file} cannot be imported: {cause}. {fix}"


def _doubt(outline: Outline, suite: Suite, dropped: Counter[str], finite: bool) -> str | None:
    """Why agreeing on these cases would say too little, if it would."""
    if opaque := next((case.expected.opaque for case in suite if case.expected.opaque), None):
        return f"{outline.name} returns a {opaque}, which skyd cannot compare. Evolve a function that uses it instead."
    count = len(reference.returning(suite))
    if count >= ENOUGH_INPUTS or (finite and count and not dropped):
        return None
    failures = dropped + Counter(case.expected.error for case in suite if case.expected.error)
    cause = f"; the commonest failure was: {failures.most_common(1)[0][0]}" if failures else ""
    fix = "Give a --call with other arguments." if any(each.input.is_example for each in suite) else None
    if "FileNotFoundError" in cause:
        fix = "It runs in an empty folder, and paths cannot be made up: evolve the part that works on the contents."
    return (
        f"{outline.name} returns on only {count} of the inputs that skyd could make, and a verdict needs "
        f"{ENOUGH_INPUTS}{cause}. {fix or reference.how_to_call(outline)}"
    )
