"""Which variables hold secrets, and how their values are kept out of text that is stored or shown."""

import re
from collections.abc import Mapping

_NAME = re.compile(
    r"(KEYS?|TOKEN|SECRETS?|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|COOKIE)(?![A-Z])|(^|_)(AUTH|DSN|PASS|PAT)(_|$)|_PWD$",
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s]*:[^/@\s]+@")


def among(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: each for name, each in variables.items() if _NAME.search(name) or _URL_WITH_PASSWORD.search(each)}


def without_keys(text: str, secrets: Mapping[str, str], shortest: int = 12) -> str:
    """A short value may be an ordinary word. Lone surrogates go too, since no encoding on the wire carries them."""
    for name, value in secrets.items():
        if len(value.strip()) >= shortest:
            text = text.replace(value.strip(), f"<{name}>")
    return text.encode("utf-8", "replace").decode()
