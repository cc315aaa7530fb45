"""Opens the functions that steps rewrite, and judges a step by itself, as the rewrite of any function is judged."""

import asyncio
import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from skyd_daemon.problems.function.setup import OpenFunction, open_function
from skyd_daemon.problems.function.target import Target, read_source
from skyd_daemon.problems.kind import OpenOptions
from skyd_daemon.problems.workload.steps import Step, applied
from skyd_protocol.errors import BadProblem
from skyd_protocol.records import hash_of
from skyd_protocol.specs import FunctionSpec, WorkloadSpec
from skyd_protocol.verdicts import Judgement, Verdict


class Functions:
    """It keeps the last function open, so it must be closed. `on_refusal` hears of a target that cannot be judged."""

    def __init__(self, spec: WorkloadSpec, options: OpenOptions, on_refusal: Callable[[str, BadProblem], None]) -> None:
        self._on_refusal = on_refusal
        self._spec = spec
        self._options = dataclasses.replace(options, generator_author=None)
        self._opened: OpenFunction | None = None

    async def find(self, target: str, others: Sequence[Step]) -> Target:
        """Its file has the `others` in it, so that a rewrite cannot take over the names that those have added."""
        file, _, name = target.rpartition("::")
        root, worker = Path(self._spec.root), self._options.machine.worker
        text = await asyncio.to_thread(read_source, root, file)
        texts = await applied([step for step in others if step.file == file], {file: text}, worker)
        shared = {field: getattr(self._spec, field) for field in WorkloadSpec.__struct_fields__ if field != "root"}
        return await Target.find(FunctionSpec(path=str(root / file), text=texts[file], name=name, **shared), worker)

    async def open(self, target: Target) -> OpenFunction:
        """Raises `BadProblem` if no rewrite of it could be verified."""
        if self._opened is None or self._opened.spec != target.spec:
            await self.aclose()
            self._opened = await open_function(target.spec, self._options)
        if reason := self._opened.judge.corpus.insufficient_reason:
            raise BadProblem.from_explanation(reason)
        return self._opened

    async def judge(self, step: Step, others: Sequence[Step]) -> Judgement:
        """Its speed is left to the workload as a whole."""
        try:
            opened = await self.open(await self.find(step.target, others))
        except BadProblem as error:
            self._on_refusal(step.target, error)
            return Judgement(Verdict.UNVERIFIED, error=str(error))
        candidate = await opened.target.candidate(step.new, fingerprint=hash_of(step.new))
        return await opened.judge.check_behaviour(candidate)

    async def aclose(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            await opened.aclose()
