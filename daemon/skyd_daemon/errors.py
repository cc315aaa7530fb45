"""Errors that pass between the daemon's parts, and never reach a client in this form."""

from skyd_protocol.errors import SkydError


class Unusable(Exception):
    """An agent's reply holds no code that can be evaluated. The message is written for that agent."""


class NeedsUser(Exception):
    """The search cannot go on until the user fixes `error`, so it parks."""

    def __init__(self, error: SkydError) -> None:
        super().__init__(str(error))
        self.error = error
