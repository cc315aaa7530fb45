"""A search's candidates as `Program`s."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from skyd import client
from skyd._text import wording
from skyd.outcome import SearchOutcome
from skyd_protocol.records import Candidate, Status, program_id


@dataclass
class Program:
    """`prompts` maps the operator to the `system` and `user` prompts and the `responses`, if a model wrote it."""

    id: str
    solution: str
    language: str = "python"
    metrics: dict[str, Any] = field(default_factory=dict)
    iteration_found: int = 0
    parent_id: str | None = None
    other_context_ids: list[str] | None = None
    parent_info: tuple[str, str] | None = None
    context_info: list[tuple[str, str]] | None = None
    timestamp: float = field(default_factory=time.time)
    metadata: dict[str, Any] = field(default_factory=dict)
    artifacts: dict[str, Any] = field(default_factory=dict)
    prompts: dict[str, Any] | None = None
    generation: int = 0

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Keys that are not fields are passed over, and the pairs that JSON made lists are pairs again."""
        known = {each.name: data[each.name] for each in fields(cls) if each.name in data}
        if known.get("parent_info"):
            known["parent_info"] = tuple(known["parent_info"])
        if known.get("context_info"):
            known["context_info"] = list(map(tuple, known["context_info"]))
        return cls(**known)


class ProgramDatabase:
    """The programs of one search, by id. It is empty until `outcome` is set, and keeps up while that runs."""

    def __init__(self, outcome: SearchOutcome | None = None) -> None:
        self.outcome = outcome
        self._client = client.reader()
        self._read: dict[str, tuple[Candidate, Program]] = {}

    @property
    def programs(self) -> dict[str, Program]:
        """Those that have a score."""
        candidates = self._candidates()
        return {
            key: self._program(each, candidates) for key, each in candidates.items() if each.status is Status.PASSING
        }

    def get(self, program_id: str) -> Program | None:
        """Any program, also one that failed."""
        candidates = self._candidates()
        return self._program(candidates[program_id], candidates) if program_id in candidates else None

    def get_best_program(self) -> Program | None:
        selected = self.outcome and self.outcome.selected
        return self.get(self._id(selected.candidate_id)) if selected else None

    def _id(self, candidate_id: str) -> str:
        assert self.outcome
        return program_id(self.outcome.ref, candidate_id)

    def _candidates(self) -> dict[str, Candidate]:
        return (
            {self._id(each.candidate_id): each for each in self.outcome.candidates if each.source}
            if self.outcome
            else {}
        )

    def _program(self, candidate: Candidate, all_: Mapping[str, Candidate]) -> Program:
        key = self._id(candidate.candidate_id)
        if key not in self._read or self._read[key][0] != candidate:
            self._read[key] = candidate, self._fetch(candidate, all_)
        return self._read[key][1]

    def _fetch(self, candidate: Candidate, all_: Mapping[str, Candidate]) -> Program:
        assert self.outcome
        status = self.outcome.status
        texts = self._client.source(status.ref, candidate.candidate_id, diff=False)
        prompts = {"system": status.spec.system_prompt, "user": texts.prompt, "responses": [texts.reply]}

        def described(name: str) -> tuple[str, str]:
            other = all_[self._id(name)]
            return name, f"{other.operator}, {wording.result(other, status.problem)}"

        return Program(
            id=self._id(candidate.candidate_id),
            solution=texts.source or "",
            language=status.problem.language,
            metrics=dict(candidate.metrics),
            iteration_found=candidate.iteration,
            parent_id=self._id(candidate.parent_id) if candidate.parent_id else None,
            other_context_ids=list(map(self._id, candidate.inspiration_ids)) or None,
            parent_info=described(candidate.parent_id) if candidate.parent_id else None,
            context_info=list(map(described, candidate.inspiration_ids)) or None,
            timestamp=candidate.created,
            metadata={
                "ref": status.ref,
                "candidate_id": candidate.candidate_id,
                "operator": candidate.operator.value,
                "status": candidate.status.value,
                "score": candidate.val_score,
                "summary": candidate.summary,
                "model": candidate.model,
                "error": candidate.error,
            },
            artifacts=texts.artifacts,
            prompts={candidate.operator.value: prompts} if texts.prompt else None,
            generation=candidate.generation,
        )
