"""Tells which environment variables hold secrets, and takes their values out of text that is stored or shown."""

import re
from collections.abc import Mapping

_SECRET_NAME = re.compile(
    r"(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|COOKIE)(?![A-Z])"  # at the end of a word
    r"|(^|_)(AUTH|DSN|PASS|PAT)(_|$)"  # as a whole word
    r"|_PWD$",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@")


def suggests_secret(name: str) -> bool:
    """Return whether a variable's name suggests that it holds a secret."""
    return bool(_SECRET_NAME.search(name))


def among(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables whose name suggests a secret, or whose value has a URL with a password."""
    return {
        name: value for name, value in variables.items() if suggests_secret(name) or _URL_WITH_PASSWORD.search(value)
    }


def without_keys(text: str, secrets: Mapping[str, str], shortest: int = 12) -> str:
    """Return the text with `<NAME>` in place of each secret's value.

    A value of fewer than `shortest` characters is left alone, since it may be an ordinary word. Lone surrogates are
    replaced too, since they cannot be sent between processes.
    """
    for name, value in secrets.items():
        if len(value.strip()) >= shortest:
            text = text.replace(value.strip(), f"<{name}>")
    return text.encode("utf-8", "replace").decode()
