"""The interface between the search loop and what it scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from skyd_protocol.errors import SkydError
from skyd_protocol.records import Evaluation, ProblemInfo


class Unusable(Exception):
    """A reply holds no program that can be evaluated. The message is written for whoever replied."""


class NeedsUser(SkydError):
    """The search cannot go on until the user does something, which the message names."""


@dataclass(frozen=True)
class Program:
    """Source in the problem's own form. Programs with one `fingerprint` are not worth evaluating twice."""

    source: str
    fingerprint: str
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Brief:
    """What an agent is told of a problem. `taken` holds names that a rewrite should not shadow."""

    kind: str
    name: str
    context: str
    language: str = "python"
    taken: tuple[str, ...] = ()


class Problem(Protocol):
    """An open problem, ready to score programs."""

    @property
    def info(self) -> ProblemInfo: ...

    @property
    def brief(self) -> Brief: ...

    @property
    def baseline(self) -> Program: ...

    async def score_baseline(self) -> Evaluation: ...

    async def admit(self, blocks: Sequence[str], parent: str) -> Program:
        """Pick the program out of a reply's code blocks, keeping what may not change. Raises `Unusable`."""

    async def evaluate(self, program: Program) -> Evaluation:
        """Score a program. One that crashes or hangs gives a failed evaluation, never an exception."""

    async def aclose(self) -> None: ...
