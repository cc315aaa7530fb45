"""Takes the secrets out of code that a model is shown, and puts them back into the code that it writes."""

import re
from collections.abc import Iterable

from skyd_daemon.secrets.masking import NAME_IN_BRACKETS
from skyd_daemon.secrets.scanner_api import Secret

# A value that could just as well be a name or a number in the code.
_NAME_OR_NUMBER = re.compile(r"[^\W\d]{1,15}|[^\W\d]*_[^\W\d]*|[\d.]+")


class Placeholders:
    """A placeholder, such as `<DB_PASSWORD>`, for each secret that one prompt holds.

    The other secrets have none, so that a model cannot get their values into its code by writing their names.
    """

    def __init__(self, secrets: Iterable[Secret], prompt: str) -> None:
        self._values: dict[str, str] = {}
        """The value behind each placeholder. The longest come first, since one value may be part of another."""
        for secret in sorted(secrets, key=lambda secret: -len(secret.value)):
            if secret.value not in prompt or secret.value in self._values.values():
                continue
            if re.search(_pattern_for(secret.value), prompt):
                self._values[self._unused_placeholder(secret.name)] = secret.value

    def hide(self, text: str) -> str:
        """Return the text with placeholders instead of the values."""
        if not self._values:
            return text
        placeholders = {value: placeholder for placeholder, value in self._values.items()}
        any_value = "|".join(map(_pattern_for, placeholders))
        return re.sub(any_value, lambda match: placeholders[match[0]], text)

    def restore(self, text: str) -> str:
        """Return the text with the values instead of their placeholders."""
        return NAME_IN_BRACKETS.sub(lambda match: self._values.get(match[0], match[0]), text)

    def _unused_placeholder(self, name: str) -> str:
        placeholder, number = f"<{name}>", 1
        while placeholder in self._values:
            number += 1
            placeholder = f"<{name}_{number}>"
        return placeholder


def _pattern_for(value: str) -> str:
    """Return a regex that finds a value in code. A name or a number counts only as a whole string or URL password."""
    if _NAME_OR_NUMBER.fullmatch(value):
        return rf"""(?<=["':]){re.escape(value)}(?=["'@])"""
    return re.escape(value)
