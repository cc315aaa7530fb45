"""Takes the secrets out of code that a model is shown, and puts them back into the code that it writes."""

import re
from collections.abc import Iterable

from skyd_daemon.secrets.scanner_api import Secret

# Such a value may just as well be a name or a number in the code.
_PLAIN = re.compile(r"[^\W\d]{1,15}|[^\W\d]*_[^\W\d]*|[\d.]+")


class Placeholders:
    """Only the secrets that `prompt` holds have one, so a model cannot get at any other by writing its name."""

    def __init__(self, secrets: Iterable[Secret], prompt: str) -> None:
        self._values: dict[str, str] = {}
        for secret in sorted(secrets, key=lambda each: -len(each.value)):
            is_new = secret.value in prompt and secret.value not in self._values.values()
            if is_new and re.search(_pattern(secret.value), prompt):
                self._values[self._unused(secret.name)] = secret.value

    def hide(self, text: str) -> str:
        placeholders = {value: placeholder for placeholder, value in self._values.items()}
        if not placeholders:
            return text
        return re.sub("|".join(map(_pattern, placeholders)), lambda found: placeholders[found[0]], text)

    def restore(self, text: str) -> str:
        return re.sub(r"<[\w.-]+>", lambda found: self._values.get(found[0], found[0]), text)

    def _unused(self, name: str) -> str:
        placeholder, number = f"<{name}>", 1
        while placeholder in self._values:
            number += 1
            placeholder = f"<{name}_{number}>"
        return placeholder


def _pattern(value: str) -> str:
    """A plain value counts only as a whole string, or as the password of a URL."""
    if _PLAIN.fullmatch(value):
        return rf"""(?<=["':]){re.escape(value)}(?=["'@])"""
    return re.escape(value)
