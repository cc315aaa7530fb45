"""A function as an open problem for the search loop: makes candidates of replies, and scores them by their verdict."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser, Unusable
from skyd_daemon.judge.snapshots import Snapshot
from skyd_daemon.problems.base import Form, PromptContext, ReplyCode, Scored, StartingPoint
from skyd_daemon.problems.change.trees import Trees
from skyd_daemon.problems.change.working_tree import TreeChange
from skyd_daemon.problems.files import changed_files, hash_on_disk
from skyd_daemon.problems.function import prompt_context
from skyd_daemon.problems.function.as_change import judge_files
from skyd_daemon.problems.function.helpers import Helpers, candidate_of_files
from skyd_daemon.problems.function.setup import OpenFunction, open_function
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.remote import Assignment, Remote
from skyd_daemon.problems.workload.end_to_end import EndToEnd
from skyd_daemon.problems.workload.runs import Runs
from skyd_protocol import rewrites
from skyd_protocol.errors import BadProblem, InvalidParams, NotFound, Refused
from skyd_protocol.records import Evaluation, Parameter, ProblemInfo, Status, Value, hash_of
from skyd_protocol.specs import FunctionSpec
from skyd_protocol.verdicts import Judgement, Verdict


class FunctionProblem:
    parts = None

    def __init__(
        self,
        opened: OpenFunction,
        info: ProblemInfo,
        context: PromptContext,
        options: OpenOptions,
        remote: Remote | None,
        helpers: Helpers,
    ) -> None:
        self._helpers = helpers
        self.opened = opened
        self.definition = opened.spec
        self.info = info
        self.prompt_context = context
        self._options = options
        self._remote = remote
        self._original = opened.judge.corpus.original
        self._added_calls: tuple[str, ...] = ()
        self._has_checked = False
        self._end_to_end: EndToEnd | None = None
        self._using_judge = asyncio.Lock()

    @classmethod
    async def open(cls, spec: FunctionSpec, options: OpenOptions) -> Self:
        """Import the function, find inputs for it and learn what it does. Raises `BadProblem` if it cannot."""
        if options.cluster and spec.allow_connect:
            raise InvalidParams(
                "A function whose tests may reach a server cannot be judged on a cluster, where an address such as "
                "localhost would mean each worker's own server. Leave the cluster out."
            )
        if options.cluster and spec.workload:
            raise InvalidParams("A workload is timed on this machine. Leave the cluster out.")
        machine = options.machine
        on_disk = await asyncio.to_thread(hash_on_disk, spec.path)
        async with contextlib.AsyncExitStack() as on_failure:
            opened = await open_function(spec, options)
            on_failure.push_async_callback(opened.aclose)
            profile, helpers, briefing = "", Helpers(opened, ()), None
            if options.is_for_prompts:
                profile = await prompt_context.profile(opened, machine)
                helpers = await Helpers.find(opened)
            if options.is_for_prompts and not options.is_offline:
                # A cluster's workers have corpora of their own, which would not know what has been revealed.
                briefing = await prompt_context.briefing(opened, helpers.all, may_reveal=not options.cluster)
            remote, cluster_slots = None, 0
            if options.cluster:
                assignment = Assignment(options.cluster, opened.spec, dict(options.variables), seed=options.seed)
                remote = Remote(machine.cluster_service, assignment)
                cluster_slots = (await remote.open()).slots
                on_failure.push_async_callback(remote.aclose)
            context = PromptContext(
                form=Form.FUNCTION,
                briefing=briefing,
                editable=helpers.names,
                taken=opened.target.function.taken,
                notes=prompt_context.notes(opened),
                profile=profile,
                cluster_slots=cluster_slots,
            )
            problem = cls(opened, _describe(opened, on_disk), context, options, remote, helpers)
            await problem.add_calls(options.added_calls)
            on_failure.pop_all()
        return problem

    @property
    def scope(self) -> str:
        return f"{self.info.path}/{self._original.fingerprint}"

    async def score_starting_points(self) -> list[StartingPoint]:
        """A search in which no candidate could be verified is refused here, before it spends anything."""
        if reason := self.opened.judge.corpus.insufficient_reason:
            raise BadProblem.from_explanation(reason)
        await self._open_workload()
        return [StartingPoint(self._original, Scored(Evaluation(Status.PASSING, 1.0)))]

    async def admit(self, reply: ReplyCode) -> CandidateCode:
        """Of several blocks, some may show the old code or how to use the new. The last one that is new wins.

        Only if none is new may the agent have given the function another name.
        """
        if reply.files:
            return await candidate_of_files(self.opened.target, reply.files, self._options.machine.worker)
        candidates: list[CandidateCode] = []
        errors: list[BadProblem | NotFound | Refused] = []
        parent, inherited = rewrites.split(reply.parent or self._original.source)
        sections = await self._helpers.sections_in(reply.blocks, inherited)
        blocks = [rewrites.split(block)[0] for block in reply.blocks]
        for any_name in (False, True):
            if (
                any_name
                and sections != inherited
                and not candidates
                and all(isinstance(each, NotFound) for each in errors)
            ):
                blocks = [parent]  # the reply changes only helpers
            for block in blocks:
                try:
                    candidates.append(await self.opened.target.extract(block, any_name, sections, self._helpers.names))
                except (BadProblem, NotFound, Refused) as error:
                    errors.append(error)
            for candidate in reversed(candidates):
                if candidate.source != reply.parent and candidate.fingerprint != self._original.fingerprint:
                    return candidate
        if candidates:
            return candidates[-1]
        # A block that does not parse tells the agent more than one that lacks the function.
        syntax_errors = [error for error in errors if not isinstance(error, NotFound)]
        raise Unusable(str((syntax_errors or errors)[0]))

    async def restore(
        self, source: str, parameters: Mapping[str, Parameter] = {}, values: Mapping[str, Value] = {}
    ) -> CandidateCode:
        return await self.opened.target.candidate(source, fingerprint=hash_of(source))

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        """There is no separate holdout split, since every verdict includes inputs that no prompt has shown."""
        if self._remote is None:
            return Scored(_as_evaluation(await self.judge(code)))
        scored = await self._remote.evaluate(code, calls=self._added_calls)
        await self._require_same_imports()
        return scored

    async def check(self, candidate: CandidateCode) -> Judgement:
        judgement = await self.judge(candidate, thorough=True)
        self._has_checked = True
        return judgement

    async def judge(self, candidate: CandidateCode, thorough: bool = False) -> Judgement:
        async with self._using_judge:
            if rewrites.split(candidate.source)[1]:
                spec = replace(self.definition, calls=self.definition.calls + self._added_calls)
                options = dataclasses.replace(self._options, generator_author=None)
                judgement = await judge_files(self.opened.target, spec, candidate.files, options)
            else:
                judgement = await self.opened.judge.judge(candidate, thorough)
                if judgement.verdict is Verdict.FASTER or (thorough and judgement.timing):
                    judgement = await self._with_workload(judgement, candidate)
            await self._require_same_imports()
            return replace(judgement, added_calls=len(self._added_calls))

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        """A call shapes the made-up inputs too, so a whole new corpus is built around it, and joins the one in use."""
        async with self._using_judge:
            if len(calls) <= len(self._added_calls):
                return
            await self._require_same_imports()
            spec = replace(self.definition, calls=self.definition.calls + calls)
            options = dataclasses.replace(self._options, generator_author=None)
            other = await open_function(spec, options, earlier=self.opened)
            await other.aclose()
            self.opened.judge.add_inputs(other.judge.corpus)
            self._added_calls = calls

    async def aclose(self) -> None:
        """After a check the runners stay on standby for a short while, since the next edit is often checked at once."""
        if self._has_checked and self.opened.corpus_id and not self._added_calls:
            self._options.machine.standby.keep(self.opened.corpus_id, self.opened)
        else:
            await self.opened.aclose()
        if self._end_to_end:
            await self._end_to_end.aclose()
        if self._remote:
            await self._remote.aclose()

    async def _with_workload(self, judgement: Judgement, candidate: CandidateCode) -> Judgement:
        """A workload is one more boundary."""
        end_to_end = await self._open_workload()
        if end_to_end is None:
            return judgement
        whole = await end_to_end.judge(Snapshot(candidate.files))
        if whole.verdict is Verdict.SLOWER:
            return replace(
                judgement,
                verdict=whole.verdict,
                speedup=whole.speedup,
                timing=whole.timing,
                scaling=(),
                break_even=None,
                slight=False,
            )
        return replace(judgement, notes=judgement.notes + whole.notes) if whole.verdict is Verdict.SAME else whole

    async def _open_workload(self) -> EndToEnd | None:
        spec, project = self.definition, self.opened.target.project
        if spec.workload and self._end_to_end is None:
            original = Snapshot({project.file: spec.text})
            trees = await Trees.open(TreeChange(project.root, original, original), spec, self._options)
            self._end_to_end = await EndToEnd.open(Runs(spec.workload, trees), spec.tolerance)
        return self._end_to_end

    async def _require_same_imports(self) -> None:
        """Otherwise the original and a rewrite would have been loaded beside different code."""
        if changed := await asyncio.to_thread(changed_files, self.info.files):
            file = Path(changed[0]).name
            cause = f"{file}, which {self.info.name} imports, has changed since the search started."
            raise NeedsUser(Refused(cause, headline="a file that it imports has changed"))


def _describe(opened: OpenFunction, on_disk: str) -> ProblemInfo:
    function = opened.target.function
    return ProblemInfo(
        kind=str(FunctionSpec.__struct_config__.tag),
        name=function.name,
        path=opened.spec.path,
        metric="speedup",
        higher_is_better=True,
        sandbox=opened.sandbox_mechanism,
        files=opened.judge.corpus.imported.files,
        occurrence=function.occurrence,
        on_disk=on_disk,
    )


def as_failure(judgement: Judgement) -> Evaluation:
    """The evaluation of a rewrite to which the judge has objected."""
    status = Status.BUGGY if judgement.verdict is Verdict.FAILED else Status.FAILING
    return Evaluation(status, error=judgement.error or str(judgement.counterexample), judgement=judgement)


def _as_evaluation(judgement: Judgement) -> Evaluation:
    """The score is the speed-up. To take the lead, the low end of its interval must clear the leader."""
    if judgement.timing is None or judgement.speedup is None:
        return as_failure(judgement)
    if judgement.verdict is Verdict.SAME:
        return Evaluation(Status.PASSING, 1.0, judgement=judgement)
    margin = judgement.speedup - judgement.timing.low
    return Evaluation(Status.PASSING, judgement.speedup, margin, judgement=judgement)
