"""What is done in a project before the function's module is imported."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Preparation:
    """It is worked out once, for the original, and every rewrite gets the same."""

    setup: str | None = None
    """The user's own code, which runs first."""
    ignored: list[str] = field(default_factory=list)
    """The files and folders that git ignores, by their paths from the project's root."""
