"""The job that guesses how a function is called, for a refusal to suggest."""

from dataclasses import dataclass

from .base import Job


@dataclass(frozen=True)
class GuessCalls(Job[str]):
    """Yield calls as a user would give them, the likeliest first. None of them has been tried."""
