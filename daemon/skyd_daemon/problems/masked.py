"""The boundary at which a project's secrets are masked: whatever a problem tells of the user's code passes here.

Inside it, values are compared as they are. Sources pass unchanged, since they are run and may be accepted.
"""

import asyncio
import contextlib
import dataclasses
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Self

from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser, Unusable
from skyd_daemon.judge.corpus.build import GeneratorAuthor, GeneratorRequest
from skyd_daemon.problems.base import (
    Form,
    OpenProblem,
    Part,
    PartRequest,
    Parts,
    PromptContext,
    ReplyCode,
    Scored,
    StartingPoint,
)
from skyd_daemon.secrets.masking import Mask
from skyd_daemon.secrets.project import ProjectSecrets
from skyd_protocol import rewrites
from skyd_protocol.errors import Refused, SkydError
from skyd_protocol.profiles import Remainder
from skyd_protocol.records import Parameter, ProblemInfo, Value, hash_of
from skyd_protocol.specs import ProblemSpec

_CASE = "    (lambda: "


@dataclass(frozen=True)
class MaskedProblem:
    """An `OpenProblem` that wraps another, and masks all that comes out of it."""

    inner: OpenProblem
    prompt_context: PromptContext
    secrets: ProjectSecrets

    @classmethod
    async def open(cls, opening: Callable[[], Awaitable[OpenProblem]], secrets: ProjectSecrets) -> Self:
        async with contextlib.AsyncExitStack() as on_failure:
            async with opening_masked(secrets):
                inner = await opening()
                on_failure.push_async_callback(inner.aclose)
            prompt_context = await secrets.masked(inner.prompt_context)
            on_failure.pop_all()
        return cls(
            inner,
            dataclasses.replace(prompt_context, form=inner.prompt_context.form, taken=inner.prompt_context.taken),
            secrets,
        )

    @property
    def definition(self) -> ProblemSpec:
        return self.inner.definition

    @property
    def info(self) -> ProblemInfo:
        return self.inner.info

    @property
    def parts(self) -> Parts | None:
        return _MaskedParts(self.inner.parts, self.secrets) if self.inner.parts else None

    @property
    def scope(self) -> str:
        return self.inner.scope

    async def score_starting_points(self) -> list[StartingPoint]:
        async with _errors_masked(self.secrets):
            points = await self.inner.score_starting_points()
        return [StartingPoint(point.code, await self._masked(point.scored)) for point in points]

    async def admit(self, reply: ReplyCode) -> CandidateCode:
        async with _errors_masked(self.secrets):
            code = await self.inner.admit(reply)
        if self.prompt_context.form is Form.FUNCTION and not self.info.has_parts:
            mask = await self.secrets.mask()
            if any(mask.text(section.old) != section.old for section in rewrites.split(code.source)[1]):
                raise Unusable("The reply changes a definition that holds a secret. Leave that as it is.")
        return code

    async def restore(
        self, source: str, parameters: Mapping[str, Parameter] = {}, values: Mapping[str, Value] = {}
    ) -> CandidateCode:
        async with _errors_masked(self.secrets):
            return await self.inner.restore(source, parameters, values)

    async def evaluate(self, code: CandidateCode, holdout: bool = False) -> Scored:
        async with _errors_masked(self.secrets):
            scored = await self.inner.evaluate(code, holdout)
        return await self._masked(scored)

    async def add_calls(self, calls: tuple[str, ...]) -> None:
        async with _errors_masked(self.secrets):
            await self.inner.add_calls(calls)

    async def aclose(self) -> None:
        await self.inner.aclose()

    async def _masked(self, scored: Scored) -> Scored:
        mask = await self.secrets.mask()
        return await asyncio.to_thread(_masked_result, scored, mask) if mask.secrets else scored


@dataclass(frozen=True)
class _MaskedParts:
    inner: Parts
    secrets: ProjectSecrets

    async def choose(self, request: PartRequest) -> Part | None:
        """The user has not named the function, so one that holds a secret is passed over."""
        async with _errors_masked(self.secrets):
            while part := await self.inner.choose(request):
                if masked := await self._masked(part):
                    return masked
                self.inner.give_up(part, "it holds a secret")
        return None

    async def rewritten_by(self, source: str, request: PartRequest) -> Part:
        async with _errors_masked(self.secrets):
            part = await self.inner.rewritten_by(source, request)
        if masked := await self._masked(part):
            return masked
        raise Unusable(f"{part.target} holds a secret, so a search on a workload leaves it as it is.")

    async def _masked(self, part: Part) -> Part | None:
        self.secrets.add_module(part.module)
        mask, context = await self.secrets.mask(), part.prompt_context
        if mask.text(part.original) != part.original:
            return None
        return dataclasses.replace(part, prompt_context=dataclasses.replace(mask.record(context), taken=context.taken))

    def give_up(self, part: Part, reason: str) -> None:
        self.inner.give_up(part, reason)

    async def remains(self) -> tuple[Remainder, ...]:
        return await self.secrets.masked(await self.inner.remains())


@contextlib.asynccontextmanager
async def opening_masked(secrets: ProjectSecrets) -> AsyncIterator[None]:
    """Mask the errors of a block that opens a problem, and read the secrets meanwhile, as both can take seconds."""
    task = asyncio.create_task(secrets.mask())
    try:
        async with _errors_masked(secrets):
            yield
        await task
    finally:
        task.cancel()


@contextlib.asynccontextmanager
async def _errors_masked(secrets: ProjectSecrets) -> AsyncIterator[None]:
    try:
        yield
    except (SkydError, NeedsUser, Unusable) as error:
        _mask_error(error, await secrets.mask())
        raise


def masked_author(author: GeneratorAuthor, secrets: ProjectSecrets) -> GeneratorAuthor:
    """An author who is shown no secrets."""

    async def ask(request: GeneratorRequest) -> str | None:
        masked = await secrets.masked(request)
        return await author(dataclasses.replace(masked, name=request.name, source=request.source))

    return ask


def without_secret_cases(test: str, mask: Mask) -> str:
    """An exported test has a case on each line. One that was masked would fail, so it is left out."""
    lines = test.split("\n")
    kept = [each for each in lines if not each.startswith(_CASE) or mask.text(each) == each]
    if not any(each.startswith(_CASE) for each in kept):
        raise Refused("Every case of the test would hold one of the project's secrets, so none can be exported.")
    return "\n".join(kept)


def _mask_error(error: Exception, mask: Mask) -> None:
    error.args = mask.record(error.args)
    if isinstance(error, NeedsUser):
        _mask_error(error.error, mask)


def _masked_result(scored: Scored, mask: Mask) -> Scored:
    """The evaluation names its artifacts by their hash, which changes when they are masked."""
    texts = []
    artifacts_hash = scored.evaluation.artifacts
    for text in scored.texts:
        if hash_of(text) == scored.evaluation.artifacts:
            masked_text = json.dumps(mask.record(json.loads(text)))
            artifacts_hash = hash_of(masked_text)
        else:
            masked_text = mask.text(text)
        texts.append(masked_text)
    evaluation = replace(mask.record(scored.evaluation), artifacts=artifacts_hash, files=scored.evaluation.files)
    return Scored(evaluation, tuple(texts))
