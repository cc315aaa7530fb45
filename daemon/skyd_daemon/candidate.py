"""A candidate as code: the set of files that it changes."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from skyd_protocol.records import Parameter, Value

Overlay = Mapping[str, str]
"""The whole new text of each changed file, by its path from the project's root."""


@dataclass(frozen=True)
class FunctionRef:
    """A function in a project. `occurrence` counts from 0 among the definitions of that name in the file."""

    path: str
    name: str
    occurrence: int = 0


@dataclass(frozen=True)
class CandidateCode:
    """The code of one candidate."""

    files: Overlay
    """What is run, judged, shown as a diff, and written on accept."""
    source: str
    """The part of those files that agents read and write, such as one function with its helpers.

    The journal stores only this. `OpenProblem.restore` rebuilds the files from it.
    """
    changed: tuple[FunctionRef, ...] = ()
    fingerprint: str = ""
    """Candidates with the same fingerprint are not worth evaluating twice."""
    notes: tuple[str, ...] = ()
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    values: Mapping[str, Value] = field(default_factory=dict)
    """The values of the parameters that are not at their defaults."""
    affected_names: frozenset[str] = frozenset()
    """The last names of the project's values that it may change, because they are judged through their users."""
