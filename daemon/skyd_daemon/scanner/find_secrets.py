"""Decides which of a file's values are secrets, by their names and by what they look like.

The test depends on the file. In a secrets file, such as `.env` or `credentials.json`, any long or random-looking value
counts. In any other file the name must suggest a secret, and even then most `keys` are just the keys of a dict.
"""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote

from skyd_daemon.scanner import detect
from skyd_daemon.scanner.settings_files import settings_in
from skyd_daemon.secrets.files import is_code, is_env_file, without_surrogates
from skyd_daemon.secrets.scanner_api import File, FindSecrets, Secret
from skyd_protocol.secrets import suggests_secret

# Patterns for names, which are first put into UPPER_SNAKE_CASE.
_PASSWORD_NAME = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET(?!AR)|(^|_)(DB)?(PASS|PW|PWD)$"
    r"|(API|ACCESS|AUTH|APP|BEARER|BOT|CLIENT|ENCRYPTION|LICENSE|MASTER|PRIVATE|REFRESH|SIGNING)_?(KEY|TOKEN)"
)
_OTHER_SECRET_NAME = re.compile(r"(^|_)(PIN|SALT|AUTHORIZATION)(_|$)")
# Such as PASSWORD_LENGTH or TOKEN_FILE.
_NAME_ABOUT_A_SECRET = re.compile(
    r"_(ALGORITHM|COUNT|DAYS|DIR|ENABLED|ENV|FIELD|FILE|HEADER|HOURS|LABEL|LEN|LENGTH|MESSAGE|METHOD|MINUTES|MODE"
    r"|NAME|PATH|PATTERN|PREFIX|RE|REGEX|ROUNDS|SECONDS|SIZE|TIMEOUT|TTL|TYPE|VARS?|VARIABLE|VERSION)$"
)
_SECRET_URL_NAME = re.compile(r"(SECRET|PASSWORD|WEBHOOK(_URL)?)$")
_HARMLESS_NAME = re.compile(
    r"(^|_)(REGION|ZONE|TZ|TIMEZONE|ENCODING|CHARSET|FORMAT|LEVEL|LOCALE|LANG|MODULE|(APP|SERVICE|PROJECT)_NAME)$"
)

# Patterns for whole values.
# Such as `1`, `443`, `off` or `*****`.
_FLAG = re.compile(
    r".{0,2}|\d{3}|true|false|yes|off|none|null|nil|auto|(en|dis)abled|(?P<mark>\W)(?P=mark)*", re.IGNORECASE
)
_SHELL_VARIABLE = re.compile(r"\$[A-Z_]+")
# Such as `${NAME}`, `{{ name }}`, `$(command)`, `%(name)s` or `<your key>`.
_TEMPLATE = re.compile(r"\$?\{+[\w .|\[\]'\"]*\}+|\$\(.*\)|%\(\w+\)s|<[\w .-]+>")
_URL = re.compile(r"[\w+.-]{1,40}://\S+")
_TOKEN = re.compile(r"[\w+/=.:~-]+")
# Such as `created_at` or `Content-Type`: at least two words, and no digit.
_JOINED_WORDS = re.compile(r"[_.:-]*[A-Za-z]+([_.:-]+[A-Za-z]+)+[_.:-]*")
# Such as `config.TestingConfig`. Tokens have dots too, so each part must read as words.
_SNAKE_CASE = r"[a-z_]{1,30}(\d{1,2}(_[a-z_]{1,30})?)?"
_CAMEL_CASE = r"([A-Z]{1,4}[a-z]{2,20}\d?){1,8}"
_PYTHON_NAME = re.compile(rf"{_SNAKE_CASE}(\.{_SNAKE_CASE})*\.({_SNAKE_CASE}|{_CAMEL_CASE})")
_EXAMPLE_LOGIN = re.compile(r"user(name)?:(pass(wd|word)?|pwd|secret)", re.IGNORECASE)

# Patterns for secrets inside a longer text.
# The user and the password of `scheme://user:password@host`.
_URL_LOGIN = re.compile(r"://([^\s/:@]{0,500})(?::(?!\d+/)([^\s'\"]{1,500}))?@")
# The name and the value of `name=value` or `"name": "value"`.
_INNER_SETTING = re.compile(r"""(?<![\w-])([\w-]{1,60})(?:=|"\s*:\s*")([^\s;&"']+)""")
_AUTHORIZATION_HEADER = re.compile(r"\b(?:basic|bearer|token) +([\w.+/=-]{8,})", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.{40,20000}?)-----END", re.DOTALL)

# A value looks like a secret if it is this long and has both letters and digits,
_MIXED_LENGTH = 8
# or if it is this long.
_LONG_LENGTH = 16
_SHORTEST_PART = 4
_LONGEST_NAME = 60
# Masking takes time and memory for every character of a secret.
_LONGEST_VALUE = 8000


def find(request: FindSecrets) -> list[Secret]:
    """Return the secrets of the request's variables, and then those of its files."""
    found = []
    for name, value in request.variables.items():
        found.append(Secret(name, value.strip()))
        found += _parts_of(name, value)
        found += _embedded_in(name, value)
    for file in request.files:
        found += secrets_in(file)
    return _cleaned(found)


@functools.lru_cache(maxsize=1024)
def secrets_in(file: File) -> list[Secret]:
    """Return the secrets of one file."""
    in_secrets_file = is_secrets_file(file.path)
    found = []
    for name, raw_value in dict.fromkeys(settings_in(file)):
        value = raw_value.strip()[:_LONGEST_VALUE]
        if _is_secret(name, value, in_secrets_file):
            found.append(Secret(name, value))
            found += _parts_of(name, value)
        found += _embedded_in(name or "secret", value)
        if in_secrets_file and _URL.fullmatch(value):
            found += _keys_in_url(name, value)
    found += _url_logins("password", file.text)
    found += [Secret("private_key", key.strip()) for key in _PRIVATE_KEY.findall(file.text)]
    # Elsewhere `$NAME` refers to a variable, but most loaders of env files take it as plain text.
    if not in_secrets_file:
        found = [secret for secret in found if not _SHELL_VARIABLE.fullmatch(secret.value)]
    return _cleaned(found)


def is_secrets_file(path: str) -> bool:
    """Return whether a file is there to hold secrets: an env file, or settings with a name such as `secrets.toml`."""
    if is_env_file(path):
        return True
    stem = _upper_snake_case(PurePath(path).stem)
    return not is_code(path) and bool(_PASSWORD_NAME.search(stem) or "CREDENTIAL" in stem)


def _is_secret(name: str, value: str, in_secrets_file: bool) -> bool:
    """Return whether the whole of a setting's value is a secret."""
    upper_name = _upper_snake_case(name)
    if _URL.fullmatch(value):
        return bool(_SECRET_URL_NAME.search(upper_name))
    if _is_path(name, value):
        return False
    if in_secrets_file:
        is_harmless = _HARMLESS_NAME.search(upper_name) or _PYTHON_NAME.fullmatch(value)
        return _is_secret_name(name) or (_is_long_or_mixed(value) and not is_harmless)
    return _is_secret_name(name) and not _is_label(name, value) and _looks_as_its_name_suggests(upper_name, value)


def _is_secret_name(name: str) -> bool:
    upper_name = _upper_snake_case(name)
    if _NAME_ABOUT_A_SECRET.search(upper_name):
        return False
    return suggests_secret(upper_name) or bool(
        _PASSWORD_NAME.search(upper_name) or _OTHER_SECRET_NAME.search(upper_name)
    )


def _looks_as_its_name_suggests(upper_name: str, value: str) -> bool:
    """Return whether a value under a secret's name is one. The vaguer the name, the more is asked of the value."""
    if _PASSWORD_NAME.search(upper_name):
        return True
    if upper_name == "TOKEN" and len(value) >= _MIXED_LENGTH and value.isalnum():
        return True
    if upper_name in ("KEY", "KEYS"):
        digits = sum(character.isdigit() for character in value)
        return _is_long_and_mixed(value) and (value.isalnum() or digits >= _MIXED_LENGTH)
    if _JOINED_WORDS.fullmatch(value) and not upper_name.endswith("TOKEN"):
        return False
    return bool(_TOKEN.fullmatch(value)) and _is_long_or_mixed(value)


def _is_label(name: str, value: str) -> bool:
    """Return whether a value is text about its setting, such as `Enter your password:`, or only repeats the name."""
    name_words = set(_upper_snake_case(name).split("_"))
    value_words = _upper_snake_case(value).split("_")
    starts_like_a_sentence = re.match(r"[A-Z][a-z]* [a-z]", value)
    if starts_like_a_sentence and (value[-1] in ".:?" or name_words.intersection(value_words)):
        return True
    return all(word.isalpha() and word.removesuffix("ED") in name_words for word in value_words)


def _is_path(name: str, value: str) -> bool:
    """Return whether a value is a path or a list of paths. A slash is not enough, as a base64 key may start so."""
    if not value.startswith(("/", "./", "~/")):
        return False
    if os.path.exists(os.path.expanduser(value)):
        return True
    if _is_secret_name(name):
        return False
    return name.endswith("PATH") or bool(re.fullmatch(r"[a-z0-9_./~-]+", value))


def _parts_of(name: str, value: str) -> list[Secret]:
    """Return the parts of a list of keys or of `user:password`, since code is likely to split such a value."""
    if re.search(r"\s|://", value) or not _is_secret_name(name):
        return []
    return [Secret(name, part) for part in re.split(r"[,;:]", value) if len(part) >= _SHORTEST_PART]


def _embedded_in(name: str, value: str) -> Iterator[Secret]:
    """Yield the secrets inside a URL, a connection string, a header or a piece of JSON."""
    yield from _url_logins(name, value)
    for inner_name, inner_value in _INNER_SETTING.findall(value):
        is_expression = re.search(r"[(\[{]", inner_value)
        if not is_expression and _is_secret(inner_name, inner_value, in_secrets_file=False):
            yield Secret(inner_name, inner_value)
            yield Secret(inner_name, unquote(inner_value))
    for credentials in _AUTHORIZATION_HEADER.findall(value):
        if _is_mixed(credentials) or credentials.endswith("="):
            yield Secret(name, credentials)
    for token in detect.tokens_in(value):
        yield Secret(name, token)


def _url_logins(name: str, text: str) -> Iterator[Secret]:
    """Yield the password of each URL in a text, and its user too if that looks like a token."""
    for user, password in _URL_LOGIN.findall(text):
        is_template = re.search(r"\{.*\}", password)
        if not is_template and not _EXAMPLE_LOGIN.fullmatch(f"{user}:{password}"):
            yield Secret(name, password)
            yield Secret(name, unquote(password))
        if len(user) >= _LONG_LENGTH and _TOKEN.fullmatch(user):
            yield Secret(name, user)


def _keys_in_url(name: str, url: str) -> Iterator[Secret]:
    """Yield the random-looking parts of a URL, and the parameters whose names suggest a secret."""
    for part in re.split(r"[/?&=:@.]", url):
        if _is_long_and_mixed(part):
            yield Secret(name, part)
    for parameter, value in _INNER_SETTING.findall(url):
        if _is_secret_name(parameter):
            yield Secret(parameter, value)


def _cleaned(found: list[Secret]) -> list[Secret]:
    """Drop repeats, flags and templates, and give the rest names that can be shown and values that can be sent."""
    cleaned = []
    for secret in dict.fromkeys(found):
        if _FLAG.fullmatch(secret.value) or _TEMPLATE.fullmatch(secret.value):
            continue
        name = re.sub(r"[^\w.-]+", "_", secret.name)[-_LONGEST_NAME:]
        cleaned.append(Secret(name, without_surrogates(secret.value)))
    return cleaned


def _upper_snake_case(name: str) -> str:
    """Return `DB_PASSWORD` for `dbPassword` or `db-password`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").upper()


def _is_mixed(value: str) -> bool:
    has_digit, has_letter = re.search(r"\d", value), re.search(r"[^\W\d_]", value)
    return len(value) >= _MIXED_LENGTH and bool(has_digit and has_letter)


def _is_long_or_mixed(value: str) -> bool:
    return len(value) >= _LONG_LENGTH or _is_mixed(value)


def _is_long_and_mixed(value: str) -> bool:
    return len(value) >= _LONG_LENGTH and _is_mixed(value)
