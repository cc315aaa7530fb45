"""A program under a user's evaluator, as an open problem for the search loop."""

import asyncio
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from skyd_daemon.candidate import CandidateCode, Overlay
from skyd_daemon.errors import NeedsUser, Unusable
from skyd_daemon.problems import parameters
from skyd_daemon.problems.base import Executor, PromptContext, ReplyCode, Scored, StartingPoint
from skyd_daemon.problems.files import changed_files, scoring_changed
from skyd_daemon.problems.program import blocks, seed_folder
from skyd_daemon.problems.program.hints import hint
from skyd_protocol import folders
from skyd_protocol.errors import BadProblem
from skyd_protocol.records import Evaluation, Operator, Parameter, ProblemInfo, Status, Value, hash_of
from skyd_protocol.specs import AnyProgramSpec, ProgramSpec

_DEFINITION = re.compile(r"^(?:(?:def|class|fn|func|function) (\w+)|(\w+) ?=)", re.MULTILINE)
_LONGEST_QUOTED_LINE = 100


@dataclass(frozen=True)
class ProgramProblem:
    info: ProblemInfo
    prompt_context: PromptContext
    scope: str
    definition: AnyProgramSpec
    baseline: float | str | None
    """A score, or a solution's source."""
    executor: Executor
    parts: None = None

    async def score_starting_points(self) -> list[StartingPoint]:
        """The baseline and then the seed. Where the problem has no baseline of its own, the seed is the baseline."""
        points = []
        if isinstance(self.baseline, str):
            points.append(await self._score_given(self.baseline, Operator.BASELINE))
        elif self.baseline is not None and math.isfinite(self.baseline):
            points.append(StartingPoint(None, Scored(Evaluation(Status.PASSING, float(self.baseline)))))
        if self.definition.seed is not None:
            points.append(await self._score_given(self.definition.seed, Operator.SEED if points else Operator.BASELINE))
        return points

    async def admit(self, reply: ReplyCode) -> CandidateCode:
        """Of several blocks, some may show the old code, how to use the new, or the parameters."""
        declarations = _declarations(reply.blocks[1:])
        code_blocks = [block for block in reply.blocks if block not in declarations]
        if folder := self.definition.seed_folder:
            parents = folders.files_in(reply.parent)
            given = seed_folder.replied(folder, reply.parent, code_blocks)
            kept = {name: self._as_kept(text, parents.get(name, ""), reply.is_edit) for name, text in given.items()}
            source = seed_folder.source_of({name: text for name, (text, _) in kept.items()})
            notes = tuple(note for _, own_notes in kept.values() for note in own_notes)
        else:
            source, notes = self._as_kept(_choose_program(code_blocks, reply.parent), reply.parent, reply.is_edit)

        declared = reply.parameters
        for declaration in declarations.values():
            declared = parameters.declared(declaration)
        tunable = _tunable(declared, source)
        outside_source = {name: parameter for name, parameter in tunable.items() if not parameter.span}
        fingerprint = hash_of(source + parameters.as_file(outside_source, {}))
        return replace(await self.restore(source, tunable), fingerprint=fingerprint, notes=notes)

    def _as_kept(self, text: str, parent: str, is_edit: bool) -> tuple[str, tuple[str, ...]]:
        """Return one file without its changes outside the evolve blocks, and any notes on those."""
        kept, limit = blocks.enforced(parent, text), self.definition.max_length
        notes = () if kept == text else _notes_on_changes_outside_blocks(text, kept, is_edit)
        if len(kept) > limit:
            raise Unusable(f"The program has {len(kept):,} characters, over the limit of {limit:,}.")
        return kept, notes

    async def restore(
        self, source: str, parameters: Mapping[str, Parameter] = {}, values: Mapping[str, Value] = {}
    ) -> CandidateCode:
        return CandidateCode(solution_files(self.definition, source), source, parameters=parameters, values=values)

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        assert not calls, "only a function takes calls"

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        scored = await self.executor.evaluate(code, holdout)
        if changed := await asyncio.to_thread(changed_files, self.info.files):
            raise NeedsUser(scoring_changed(changed[0]))
        return scored

    async def aclose(self) -> None:
        await self.executor.aclose()

    async def _score_given(self, source: str, operator: Operator) -> StartingPoint:
        """It may fail, since a search can mend it, but not for a reason that no candidate could mend."""
        try:
            code = await self.admit(ReplyCode([source]))
        except Unusable as error:
            raise BadProblem(f"The seed cannot be used. {error}") from error
        scored = await self.evaluate(code)
        if found := hint(scored.evaluation.error or "", self.definition):
            raise BadProblem(f"The {operator} cannot be scored: {found.cause}", found.fix)
        return StartingPoint(code, scored)


def solution_files(spec: ProgramSpec, source: str) -> Overlay:
    return folders.files_in(source) if spec.seed_folder else {f"solution{spec.suffix}": source}


def _choose_program(code_blocks: Sequence[str], parent: str) -> str:
    """The block that is the new program: one with evolve markers if any has them, and of those the longest."""
    new_blocks = [block for block in code_blocks if block.strip() != parent.strip()] or code_blocks
    programs = [block for index, block in enumerate(new_blocks) if not _is_usage_example(block, new_blocks[:index])]
    return max(programs, key=lambda block: (blocks.START in block, len(block)))


def _is_usage_example(block: str, earlier_blocks: Sequence[str]) -> bool:
    """Whether it names something that an earlier block defines, and defines none of those things itself."""
    if not earlier_blocks or blocks.START in block:
        return False
    defined_earlier = {name for earlier in earlier_blocks for name in _defined_names(earlier)}
    if defined_earlier & _defined_names(block):
        return False
    return any(word in defined_earlier for word in re.findall(r"\w+", block))


def _defined_names(block: str) -> set[str]:
    return {function or variable for function, variable in _DEFINITION.findall(block)}


def _declarations(code_blocks: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The blocks that declare parameters as a `params.json` does, with their contents."""
    declarations = {}
    for block in code_blocks:
        try:
            contents = json.loads(block)
        except (ValueError, RecursionError):
            continue
        if not contents or not isinstance(contents, dict):
            continue
        if all(isinstance(fields, dict) and "type" in fields for fields in contents.values()):
            declarations[block] = contents
    return declarations


def _tunable(declared: Mapping[str, Parameter], source: str) -> dict[str, Parameter]:
    """The parameters with their places in the source. One that it no longer mentions has nothing to tune."""
    located = parameters.located(declared, source, blocks.editable(source))
    return {name: parameter for name, parameter in located.items() if parameter.span or name in source}


def _notes_on_changes_outside_blocks(reply: str, kept: str, is_edit: bool) -> tuple[str, ...]:
    """What the model must be told of such changes. Edits apply together or not at all, so they raise `Unusable`."""
    added, removed = blocks.left_out(reply, kept)
    if not added and not removed:
        return ()
    line = (added or removed)[0][:_LONGEST_QUOTED_LINE]
    remedy = "Put all that you need, imports too, between the markers."
    if is_edit:
        raise Unusable(f"An edit changes `{line}`, which is outside the evolve blocks, so none was applied. {remedy}")
    outcome = "left out" if added else "kept"
    return (f"`{line}` was {outcome}, as nothing outside the evolve blocks changes. {remedy}",)
