"""Presents a search's candidates as `Program`s, the form that scripts written for SkyDiscover expect."""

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
    """One program of a search, with its metrics and its ancestry.

    Attributes:
        id: Its key in the `ProgramDatabase`.
        solution: Its source.
        metrics: What the evaluator returned for it.
        iteration_found: The iteration in which it was written.
        parent_id: The id of the program that it was made from, if any.
        other_context_ids: The ids of the other programs that its prompt showed.
        parent_info: The parent's candidate id, and a few words on it.
        context_info: The same for each of the other programs.
        timestamp: When it was written, in seconds since the epoch.
        metadata: Its `ref`, `candidate_id`, `operator`, `status`, `score`, `summary`, `model` and `error`.
        artifacts: What the evaluator attached beside the metrics.
        prompts: If a model wrote it, its operator's name mapped to the `system` and `user` prompts and the `responses`.
        generation: How many ancestors it has.
    """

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
        """Return the fields as a dict that JSON can hold."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Rebuild a program from what `to_dict` gave, even after a trip through JSON. Unknown keys are ignored."""
        names = {program_field.name for program_field in fields(cls)}
        known = {name: value for name, value in data.items() if name in names}
        if known.get("parent_info"):
            known["parent_info"] = tuple(known["parent_info"])
        if known.get("context_info"):
            known["context_info"] = [tuple(pair) for pair in known["context_info"]]
        return cls(**known)


class ProgramDatabase:
    """The programs of one search, by id. It is empty until `outcome` is set, and keeps up while that search runs."""

    def __init__(self, outcome: SearchOutcome | None = None) -> None:
        self.outcome = outcome
        self._client = client.shared()
        self._cache: dict[str, tuple[Candidate, Program]] = {}

    @property
    def programs(self) -> dict[str, Program]:
        """The programs that have a score, by id."""
        candidates = self._candidates()
        passing = [key for key, candidate in candidates.items() if candidate.status is Status.PASSING]
        return {key: self._program(key, candidates) for key in passing}

    def get(self, program_id: str) -> Program | None:
        """Return the program with this id, even if it failed, or None if there is none."""
        candidates = self._candidates()
        return self._program(program_id, candidates) if program_id in candidates else None

    def get_best_program(self) -> Program | None:
        """Return the program that the search has selected, or None if no program is valid."""
        selected = self.outcome.selected if self.outcome else None
        return self.get(self._id(selected.candidate_id)) if selected else None

    def _id(self, candidate_id: str) -> str:
        assert self.outcome
        return program_id(self.outcome.ref, candidate_id)

    def _candidates(self) -> dict[str, Candidate]:
        """Return the candidates that have source, by their programs' ids."""
        if not self.outcome:
            return {}
        with_source = [candidate for candidate in self.outcome.candidates if candidate.source]
        return {self._id(candidate.candidate_id): candidate for candidate in with_source}

    def _program(self, key: str, candidates: Mapping[str, Candidate]) -> Program:
        """Return a program from the cache, unless its candidate has changed since, as tuning changes one."""
        candidate = candidates[key]
        cached_candidate, program = self._cache.get(key, (None, None))
        if program is None or cached_candidate != candidate:
            program = self._fetch(candidate, candidates)
            self._cache[key] = candidate, program
        return program

    def _fetch(self, candidate: Candidate, candidates: Mapping[str, Candidate]) -> Program:
        assert self.outcome
        status = self.outcome.status
        texts = self._client.source(status.ref, candidate.candidate_id, diff=False)
        prompts = {"system": status.spec.system_prompt, "user": texts.prompt, "responses": [texts.reply]}

        def describe(candidate_id: str) -> tuple[str, str]:
            other = candidates[self._id(candidate_id)]
            return candidate_id, f"{other.operator}, {wording.result(other, status.problem)}"

        return Program(
            id=self._id(candidate.candidate_id),
            solution=texts.source or "",
            language=status.problem.language,
            metrics=dict(candidate.metrics),
            iteration_found=candidate.iteration,
            parent_id=self._id(candidate.parent_id) if candidate.parent_id else None,
            other_context_ids=list(map(self._id, candidate.inspiration_ids)) or None,
            parent_info=describe(candidate.parent_id) if candidate.parent_id else None,
            context_info=list(map(describe, candidate.inspiration_ids)) or None,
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
