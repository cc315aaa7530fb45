"""What the user can do about an error, as data that each client puts into its own words.

The same fix is a flag on the command line, a keyword argument in a script and a setting in an editor. So an error
carries its cause and its fix apart. `str(fix)` words a fix for the command line, and that wording ends the error's
message on the wire, so a client that knows nothing of fixes still shows a whole sentence.
"""

import shlex
from collections.abc import Callable
from enum import StrEnum

from skyd_protocol.base import Record


class Setting(Record, frozen=True):
    """A setting that a piece of advice mentions, by its name in a config file. `value` shows the form of its value."""

    name: str
    value: str = ""

    def as_flag(self) -> str:
        return f"--{self.name} {self.value}".rstrip()


class Limit(StrEnum):
    """A limit of a budget that the user can raise."""

    EVALUATIONS = "evaluations"
    TOKENS = "tokens"
    COST = "cost"


class _BaseFix(Record, frozen=True, tag_field="kind"):
    pass


class Advice(_BaseFix, frozen=True, tag="advice"):
    """A sentence that is the same in every client, except for how it names settings.

    If it `refers_to_cause`, as "Install it there" does, then it makes sense only after the cause.
    """

    parts: tuple[str | Setting, ...]
    refers_to_cause: bool = False

    def worded(self, name_setting: Callable[[Setting], str]) -> str:
        return "".join(part if isinstance(part, str) else name_setting(part) for part in self.parts)

    def __str__(self) -> str:
        return self.worded(Setting.as_flag)


def advice(*parts: str | Setting, refers_to_cause: bool = False) -> Advice:
    """Build a sentence from its parts, as in `advice("Set a model with ", Setting("model"), ".")`."""
    return Advice(parts, refers_to_cause)


class AddBudget(_BaseFix, frozen=True, tag="addBudget"):
    """Resume the search `ref` with more of the `limit` that it has reached."""

    ref: str
    limit: Limit

    def as_flag(self) -> str:
        values = {Limit.EVALUATIONS: "10", Limit.TOKENS: "N", Limit.COST: "USD"}
        return Setting(self.limit.value, values[self.limit]).as_flag()

    def __str__(self) -> str:
        return f"Add budget, such as {self.as_flag()}."


class EvolveAgain(_BaseFix, frozen=True, tag="evolveAgain"):
    """Start a new search, because the code has changed too much for this one's candidates."""

    def __str__(self) -> str:
        return "Evolve it again."


class GiveCall(_BaseFix, frozen=True, tag="giveCall"):
    """Show how the function is called. `sample` is such a call if it `is_tried`.

    Otherwise it has placeholders, as in `rows(<session>)`.
    `failed_call` is the user's own call that gave no input, if that is the cause.
    """

    sample: str
    failed_call: str | None = None
    is_tried: bool = False

    def __str__(self) -> str:
        if self.failed_call == self.sample:
            return "Put real arguments in it."
        call = f"--call {shlex.quote(self.sample)}"
        if self.is_tried:
            return f"Give --tests that reach it, or a call that works, such as: {call}"
        return f"Give --tests that call it, or a call with your own values for the <placeholders>: {call}"


class MoveSetting(_BaseFix, frozen=True, tag="moveSetting"):
    """Move a setting that a project may not set into the user's own `config_file`."""

    name: str
    config_file: str

    def __str__(self) -> str:
        return f"Pass --{self.name}, or move it to {self.config_file}."


class SetKey(_BaseFix, frozen=True, tag="setKey"):
    """Put a valid API key in an environment variable."""

    variable: str

    def __str__(self) -> str:
        return f"Set {self.variable} to a valid key."


class TurnSandboxOff(_BaseFix, frozen=True, tag="turnSandboxOff"):
    """Give this machine a sandbox, or agree to run code without one."""

    def __str__(self) -> str:
        return "Install bubblewrap, or pass --sandbox off."


Fix = Advice | AddBudget | EvolveAgain | GiveCall | MoveSetting | SetKey | TurnSandboxOff


class Explanation(Record, frozen=True):
    """What went wrong, and what to do about it.

    `headline` gives the cause in a few words, for a status line. Unlike `cause`, it never quotes a provider, a model or
    the user's code, so it is safe where an editor would render links.
    """

    cause: str
    fix: Fix | None = None
    headline: str = ""

    def after(self, *sentences: str) -> "Explanation":
        """Return the explanation with these sentences put before its cause."""
        return Explanation(" ".join([*sentences, self.cause]), self.fix, self.headline)

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}" if self.fix else self.cause
