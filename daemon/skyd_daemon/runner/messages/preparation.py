"""What is done in a project before the function's module is imported. Paths are relative to the project's root."""

import time
from dataclasses import dataclass, field

# The clock that the function reads must stay behind the real one: see `runner.effects.timestamps`.
_CLOCK_LAG_SECONDS = 120


@dataclass(frozen=True)
class DjangoSetup:
    """Where Django's settings come from, unless the user's own variables or code have named them."""

    variables: dict[str, str] = field(default_factory=dict)
    """`DJANGO_SETTINGS_MODULE` and `DJANGO_CONFIGURATION`, as far as pytest's configuration gives them."""
    manage_script: str | None = None


@dataclass(frozen=True)
class PytestSetup:
    """What pytest needs to configure itself as it does before it runs the project's tests."""

    config_file: str | None
    folders: list[str]
    """It loads the `conftest.py` files that apply to these."""


@dataclass(frozen=True)
class Preparation:
    """It is worked out once, for the original, and every rewrite gets the same."""

    clock_start: int = field(default_factory=lambda: int(time.time()) - _CLOCK_LAG_SECONDS, kw_only=True)
    """The time that the module sees when it is imported, in seconds since the epoch."""
    assumptions: list[str] = field(default_factory=list, kw_only=True)
    """The user's conditions on the arguments. Those that name other parameters than the function's are ignored."""
    setup: str | None = None
    """The user's own code, which runs first."""
    ignored: list[str] = field(default_factory=list)
    """The files and folders that git ignores."""
    checked_in_databases: list[str] = field(default_factory=list)
    """The SQLite files that git tracks, which are the project's data."""
    is_project_read_only: bool = False
    """Whether a sandbox refuses writes to the project, so that a link into it does no harm."""
    pytest: PytestSetup | None = None
    """Given if the module needs what pytest's configuration does."""
    django: DjangoSetup | None = None
    """Given if the module needs Django to be set up."""
    django_failure: str | None = None
    """Why Django cannot be set up, if the module uses it but can be imported without."""
