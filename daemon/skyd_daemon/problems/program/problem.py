"""A program under a user's evaluator, as a problem for the search loop."""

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
from skyd_daemon.problems.program import blocks
from skyd_daemon.problems.remote import ASTRAY
from skyd_protocol.errors import BadProblem
from skyd_protocol.records import Evaluation, Operator, Parameter, ProblemInfo, Status, Value, hash_of
from skyd_protocol.specs import AnyProgramSpec, Isolation, ProgramSpec

_DENIED = re.compile(r".*(Read-only file system|Permission denied|Operation not permitted).*")
_DEFINED = re.compile(r"^(?:(?:def|class|fn|func|function) (\w+)|(\w+) ?=)", re.MULTILINE)
_UNSET = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'.*environ")
_MISSING = re.compile(r"No module named ('[^']+')")


@dataclass(frozen=True)
class ProgramProblem:
    """`baseline` is a score or a source."""

    info: ProblemInfo
    prompt_context: PromptContext
    scope: str
    definition: AnyProgramSpec
    baseline: float | str | None
    executor: Executor

    async def score_starting_points(self) -> list[StartingPoint]:
        """Where the problem has no baseline of its own, the seed is the baseline."""
        floor: list[StartingPoint] = []
        for given in (self.baseline, self.definition.seed):
            operator = Operator.SEED if floor else Operator.BASELINE
            if isinstance(given, str):
                try:
                    program = await self.admit(ReplyCode([given]))
                except Unusable as error:
                    raise BadProblem(f"The seed cannot be used. {error}") from error
                floor.append(StartingPoint(program, await self.evaluate(program)))
                if fix := hint(floor[-1].scored.evaluation.error or "", self.definition):
                    raise BadProblem(f"The {operator} cannot be scored: {fix}")
            elif given is not None and math.isfinite(given):
                floor.append(StartingPoint(None, Scored(Evaluation(Status.PASSING, float(given)))))
        return floor

    async def admit(self, reply: ReplyCode) -> CandidateCode:
        """Of several blocks, some may show the old code, how to use the new, or the parameters."""
        declarations = {block: found for block in reply.blocks[1:] if (found := _declaration(block))}
        code = [block for block in reply.blocks if block not in declarations]
        new = [block for block in code if block.strip() != reply.parent.strip()] or code
        own = [block for place, block in enumerate(new) if not _only_uses(block, new[:place])]
        chosen = max(own, key=lambda block: (blocks.START in block, len(block)))
        source = blocks.enforced(reply.parent, chosen)
        notes = () if source == chosen else _outside_blocks(chosen, source, reply.is_edit)
        if len(source) > self.definition.max_length:
            raise Unusable(
                f"The program has {len(source):,} characters, over the limit of {self.definition.max_length:,}."
            )
        declared: Mapping[str, Parameter] = reply.parameters
        for found in declarations.values():
            declared = parameters.declared(found)
        declared = parameters.located(declared, source, blocks.editable(source))
        # One that the program no longer mentions has nothing to tune.
        declared = {name: each for name, each in declared.items() if each.span or name in source}
        apart = {name: each for name, each in declared.items() if not each.span}
        fingerprint = hash_of(source + parameters.as_file(apart, {}))
        return replace(await self.restore(source, declared), fingerprint=fingerprint, notes=notes)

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


def solution_files(spec: ProgramSpec, source: str) -> Overlay:
    return {f"solution{spec.suffix}": source}


def hint(error: str, spec: ProgramSpec) -> str | None:
    """The cause and the fix, if an error comes from where the code runs rather than from the code."""
    if ASTRAY in error:
        return " ".join(error.split())
    if missing := _MISSING.search(error):
        python = spec.host.python or "skyd's Python"
        return f"it imports {missing[1]}, which {python} lacks. Install it there, or name another with --python."
    if unset := _UNSET.search(error):
        return f"it reads the variable {unset[1]}. Set it, and if it is a secret, pass it with --env {unset[1]}."
    if spec.host.sandbox is not Isolation.OFF and (denied := _DENIED.search(error)):
        return f"{denied[0].strip().rstrip('.')}. It runs in a sandbox: see --allow-write PATH and --sandbox."
    return None


def _outside_blocks(offered: str, kept: str, is_edit: bool) -> tuple[str, ...]:
    """What the model must be told of its changes outside the evolve blocks. Edits apply together or not at all."""
    added, removed = blocks.left_out(offered, kept)
    if not (added or removed):
        return ()
    line, remedy = (added or removed)[0][:100], "Put all that you need, imports too, between the markers."
    if is_edit:
        raise Unusable(f"An edit changes `{line}`, which is outside the evolve blocks, so none was applied. {remedy}")
    return (f"`{line}` was {'left out' if added else 'kept'}, as nothing outside the evolve blocks changes. {remedy}",)


def _only_uses(block: str, earlier: Sequence[str]) -> bool:
    """Whether it is an example of use: it names what an earlier block defines, and defines none of that itself."""
    if not earlier:
        return False
    theirs = {"".join(groups) for each in earlier for groups in _DEFINED.findall(each)}
    ours = {"".join(groups) for groups in _DEFINED.findall(block)}
    return blocks.START not in block and not theirs & ours and not theirs.isdisjoint(re.findall(r"\w+", block))


def _declaration(block: str) -> dict[str, Any] | None:
    try:
        found = json.loads(block)
    except (ValueError, RecursionError):
        return None
    is_one = isinstance(found, dict) and all(isinstance(each, dict) and "type" in each for each in found.values())
    return found if is_one else None
