"""A workload as an open problem. An agent is shown one function at a time, and each reply is a step on the leader."""

import asyncio
import contextlib
import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser, Unusable
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.base import Form, Part, PartRequest, PromptContext, ReplyCode, Scored, StartingPoint
from skyd_daemon.problems.files import changed_files, hashes, scoring_changed
from skyd_daemon.problems.function import prompt_context
from skyd_daemon.problems.function.problem import as_failure
from skyd_daemon.problems.function.target import Target
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.workload import profiling
from skyd_daemon.problems.workload.end_to_end import EndToEnd
from skyd_daemon.problems.workload.functions import Functions
from skyd_daemon.problems.workload.judging import Leader, StackJudge
from skyd_daemon.problems.workload.priorities import Priorities, busy_callees
from skyd_daemon.problems.workload.runs import Runs
from skyd_daemon.problems.workload.steps import Step, applied, source_of, steps_in, texts_of
from skyd_daemon.runner.messages.workloads import WorkloadRun
from skyd_protocol import rewrites
from skyd_protocol.errors import BadProblem, InvalidParams, NotFound, Refused
from skyd_protocol.phrases import some_of
from skyd_protocol.profiles import Profile, Remainder
from skyd_protocol.records import Evaluation, Parameter, ProblemInfo, Status, Value, hash_of
from skyd_protocol.specs import WorkloadSpec
from skyd_protocol.verdicts import Verdict

_HOTSPOTS_IN_A_NOTE = 4
_LEAST_SHARE_IN_A_NOTE = 0.05
_LONGEST_REASON = 200
_DEFINED_NAME = re.compile(r"\bdef\s+(\w+)")


class WorkloadProblem:
    """It is its own `Parts`."""

    def __init__(
        self, spec: WorkloadSpec, options: OpenOptions, runs: Runs, end_to_end: EndToEnd, profiled: WorkloadRun
    ) -> None:
        assert profiled.samples
        self.definition = spec
        self.parts = self
        self._root = Path(spec.root)
        self._worker = options.machine.worker
        self._runs = runs
        self._functions = Functions(spec, options, self._give_up)
        self._judge = StackJudge(spec, options, runs, end_to_end, self._functions)
        self._priorities = Priorities()
        self._leader = Leader()
        self._profile = profiling.profile_of(profiled)
        self._profiled = self._leader
        self.prompt_context = PromptContext(Form.FUNCTION, notes=(_describe(self._profile, end_to_end, spec),))
        self.info = ProblemInfo(
            kind=str(WorkloadSpec.__struct_config__.tag),
            name=spec.workload.name,
            path=spec.root,
            metric="speedup",
            higher_is_better=True,
            sandbox=runs.trees.sandbox.mechanism,
            files=hashes(self._root / file for file in profiled.samples.imported),
            has_parts=True,
        )

    @classmethod
    async def open(cls, spec: WorkloadSpec, options: OpenOptions) -> Self:
        """Profile the command, and learn what it puts out. Raises `BadProblem` if it gives nothing to work on."""
        if options.added_calls:
            raise InvalidParams("Only a search on one function takes --call. This one takes its calls from a command.")
        async with contextlib.AsyncExitStack() as on_failure:
            runs = await profiling.open_runs(spec, options)
            on_failure.push_async_callback(runs.aclose)
            async with options.machine.stopwatch:
                profiled = await profiling.first_profiled_run(runs)
                end_to_end = await EndToEnd.open(runs, spec.tolerance)
            problem = await asyncio.to_thread(cls, spec, options, runs, end_to_end, profiled)
            on_failure.pop_all()
        return problem

    @property
    def scope(self) -> str:
        return f"{self._root}/{self.definition.workload.command}"

    async def score_starting_points(self) -> list[StartingPoint]:
        if self._priorities.next_target(self._profile) is None:
            raise BadProblem(
                f"No function of the project takes enough of the time of {self.info.name} to be worth rewriting. "
                "`skyd profile` shows where it goes."
            )
        return [StartingPoint(await self.restore(source_of([])), Scored(Evaluation(Status.PASSING, 1.0)))]

    async def admit(self, reply: ReplyCode) -> CandidateCode:
        """Of several blocks, the last one that is a new version of the function wins."""
        assert reply.part
        others = self._other_steps(reply.part.target)
        target = await self._functions.find(reply.part.target, others)
        rewrite = await _rewrite_in(reply, target)
        code = await self.restore(source_of([*others, Step(reply.part.target, reply.part.original, rewrite.source)]))
        return dataclasses.replace(code, fingerprint=rewrite.fingerprint, notes=rewrite.notes)

    async def restore(
        self, source: str, parameters: Mapping[str, Parameter] = {}, values: Mapping[str, Value] = {}
    ) -> CandidateCode:
        steps = steps_in(source)
        files = await applied(steps, await texts_of(steps, self._root), self._worker)
        return CandidateCode(files, source, fingerprint=hash_of(source))

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        """A step that is a gain takes the lead: its score is the leader's, times that gain."""
        steps = steps_in(code.source)
        try:
            judged = await self._judge.judge(steps, code.files, self._leader)
        except BadProblem as error:
            raise NeedsUser(error) from error
        if changed := await asyncio.to_thread(changed_files, self.info.files):
            raise NeedsUser(scoring_changed(changed[0]))

        judgement, score = judged.judgement, self._leader.score * judged.gain
        if judgement.timing is None:
            return Scored(as_failure(judgement))
        if judgement.verdict is Verdict.FASTER:
            self._leader = Leader(steps, code.files, judgement, score, judged.seconds)
        return Scored(Evaluation(Status.PASSING, score, judgement=judgement))

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        """There are none, since `open` refuses them."""

    async def aclose(self) -> None:
        await self._functions.aclose()
        await self._runs.aclose()

    # Its parts.

    async def remains(self) -> tuple[Remainder, ...]:
        await self._profile_leader()
        return self._priorities.remains(self._profile, {step.target for step in self._leader.steps})

    async def choose(self, request: PartRequest) -> Part | None:
        await self._follow(request)
        if request.failed_source:
            failed = steps_in(request.failed_source)[-1]
            if failed.target in self._priorities.given_up:
                return None
            self._priorities.tries[failed.target] += 1
            return dataclasses.replace(await self._part(failed.target, request.is_costly), source=failed.new)
        while target := self._priorities.next_target(self._profile):
            self._priorities.tries[target] += 1
            try:
                return await self._part(target, must_open=request.is_costly)
            except (BadProblem, NotFound, Refused) as error:
                self._give_up(target, error)
        return None

    async def rewritten_by(self, source: str, request: PartRequest) -> Part:
        """A heading that names a file, or a `FILE::NAME`, tells functions of one name apart."""
        await self._follow(request)
        unplaced, sections = rewrites.split(source)
        place, code = (sections[0].file, sections[0].new) if sections else ("", unplaced)
        defined = set(_DEFINED_NAME.findall(code))
        targets = [place] if "::" in place else [spot.target for spot in self._profile.hotspots]
        targets = [each for each in targets if each.startswith(place) and re.split("[:.]", each)[-1] in defined]
        if len(targets) != 1:
            found = (
                f"it has {some_of(targets, _HOTSPOTS_IN_A_NOTE)}" if targets else "it has none that the profile shows"
            )
            raise Unusable(f"The source must define one function of the project, and {found}. Name its target.")
        self._priorities.tries[targets[0]] += 1
        try:
            return await self._part(targets[0], must_open=False)
        except (BadProblem, NotFound, Refused) as error:
            raise Unusable(str(error)) from None

    async def _follow(self, request: PartRequest) -> None:
        steps = steps_in(request.leader_source)
        if steps != list(self._leader.steps):  # the search has been resumed
            files = (await self.restore(request.leader_source)).files
            self._leader = Leader(steps, files, request.leader.judgement, request.leader.val_score or 1)
        await self._profile_leader()

    def give_up(self, part: Part, reason: str) -> None:
        self._priorities.given_up[part.target] = reason

    def _give_up(self, target: str, error: BadProblem | NotFound | Refused) -> None:
        self._priorities.given_up[target] = f"cannot be judged: {error.cause[:_LONGEST_REASON].rstrip('.')}"

    async def _profile_leader(self) -> None:
        if self._profiled is not self._leader:
            run = await self._runs.profile(Snapshot(self._leader.files))
            if run.samples and run.status == 0:
                self._profile = await asyncio.to_thread(profiling.profile_of, run)
            self._profiled = self._leader

    def _other_steps(self, target: str) -> list[Step]:
        return [step for step in self._leader.steps if step.target != target]

    async def _part(self, name: str, must_open: bool) -> Part:
        """Opening the function shows whether it can be judged, and gives what a prompt needs."""
        target = await self._functions.find(name, self._other_steps(name))
        function = target.function
        briefing = None
        if must_open:
            briefing = (await prompt_context.briefing(await self._functions.open(target))).seen_from(self._root)
        source = next((step.new for step in self._leader.steps if step.target == name), function.original.source)
        context = PromptContext(Form.FUNCTION, taken=function.taken, profile=self._costs_of(name), briefing=briefing)
        return Part(name, function.name, function.original.source, source, target.spec.text, context)

    def _costs_of(self, target: str) -> str:
        spots = {spot.target: spot for spot in self._profile.hotspots}
        if target not in spots:
            return ""
        spot = spots[target]
        lines = [f"{line.share / spot.total:.0%}: {line.text}" for line in spot.lines]
        for callee, share in busy_callees(self._profile, target).items():
            name = callee.rpartition("::")[2]
            lines.append(f"{share / spot.total:.0%}: in `{name}`, which is called {spots[callee].calls:,} times")
        if spot.calls:
            lines.append(f"The program calls it {'once' if spot.calls == 1 else f'{spot.calls:,} times'}.")
        return "\n".join(lines)


async def _rewrite_in(reply: ReplyCode, target: Target) -> CandidateCode:
    """Only if no block has the function may the agent have given it another name."""
    assert reply.part
    errors: list[BadProblem | NotFound | Refused] = []
    blocks = [*reply.blocks, *filter(None, [reply.files.get(reply.part.target.rpartition("::")[0])])]
    if not blocks:
        raise Unusable(f"The agent has not changed {reply.part.name}.")
    for any_name in (False, True):
        found = []
        for block in blocks:
            try:
                found.append(await target.extract(rewrites.split(block)[0], any_name))
            except (BadProblem, NotFound, Refused) as error:
                errors.append(error)
        for rewrite in reversed(found):
            if rewrite.source != reply.part.source and rewrite.fingerprint != target.function.original.fingerprint:
                return rewrite
        if found:
            raise Unusable("The reply changes nothing.")
    syntax_errors = [error for error in errors if not isinstance(error, NotFound)]
    raise Unusable(str((syntax_errors or errors)[0]))


def _describe(profile: Profile, end_to_end: EndToEnd, spec: WorkloadSpec) -> str:
    spots = [spot for spot in profile.hotspots[:_HOTSPOTS_IN_A_NOTE] if spot.share >= _LEAST_SHARE_IN_A_NOTE]
    shares = ", ".join(f"{spot.share:.0%} in {spot.target.rpartition('::')[2]}" for spot in spots)
    return f"{spec.workload.name} takes {end_to_end.original_seconds[0]:.3g} s{shares and ': '}{shares}."
