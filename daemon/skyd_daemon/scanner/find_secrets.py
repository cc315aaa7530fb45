"""Decides which of a file's values are secrets, by their names and by their looks."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import PurePath
from urllib.parse import unquote

from skyd_daemon.scanner import detect
from skyd_daemon.scanner.settings_files import settings_in
from skyd_daemon.secrets.files import is_code, is_env_file
from skyd_daemon.secrets.scanner_api import File, FindSecrets, Secret
from skyd_protocol.secrets import among

_PASSWORD = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET(?!AR)|(^|_)(DB)?(PASS|PW|PWD)$"
    r"|(API|ACCESS|AUTH|APP|BEARER|BOT|CLIENT|ENCRYPTION|LICENSE|MASTER|PRIVATE|REFRESH|SIGNING)_?(KEY|TOKEN)"
)
_MAYBE_SECRET = re.compile(r"(^|_)(PIN|SALT|AUTHORIZATION)(_|$)")
_ABOUT_A_SECRET = re.compile(
    r"_(ALGORITHM|COUNT|DAYS|DIR|ENABLED|ENV|FIELD|FILE|HEADER|HOURS|LABEL|LEN|LENGTH|MESSAGE|METHOD|MINUTES|MODE"
    r"|NAME|PATH|PATTERN|PREFIX|RE|REGEX|ROUNDS|SECONDS|SIZE|TIMEOUT|TTL|TYPE|VARS?|VARIABLE|VERSION)$"
)
_SECRET_URL = re.compile(r"(SECRET|PASSWORD|WEBHOOK(_URL)?)$")
_HARMLESS = re.compile(
    r"(^|_)(REGION|ZONE|TZ|TIMEZONE|ENCODING|CHARSET|FORMAT|LEVEL|LOCALE|LANG|MODULE|(APP|SERVICE|PROJECT)_NAME)$"
)
_FLAG = re.compile(
    r".{0,2}|\d{3}|true|false|yes|off|none|null|nil|auto|(en|dis)abled|(?P<mark>\W)(?P=mark)*", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$[A-Z_]+")
_REFERENCE = re.compile(r"\$?\{+[\w .|\[\]'\"]*\}+|\$\(.*\)|%\(\w+\)s|<[\w .-]+>")
_URL = re.compile(r"[\w+.-]{1,40}://\S+")
_LOGIN = re.compile(r"://([^\s/:@]{0,500})(?::(?!\d+/)([^\s'\"]{1,500}))?@")
_EXAMPLE_LOGIN = re.compile(r"user(name)?:(pass(wd|word)?|pwd|secret)", re.IGNORECASE)
_INNER_SETTING = re.compile(r"""(?<![\w-])([\w-]{1,60})(?:=|"\s*:\s*")([^\s;&"']+)""")
_HEADER = re.compile(r"\b(?:basic|bearer|token) +([\w.+/=-]{8,})", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(.{40,20000}?)-----END", re.DOTALL)
_TOKEN = re.compile(r"[\w+/=.:~-]+")
# Such as `created_at` or `Content-Type`: at least two words, and no digit.
_WORDS = re.compile(r"[_.:-]*[A-Za-z]+([_.:-]+[A-Za-z]+)+[_.:-]*")
_MIXED_LENGTH = 8
_LONG = 16
# Masking takes time and memory for every character of a secret.
_LONGEST_VALUE = 8000


def find(call: FindSecrets) -> list[Secret]:
    found = []
    for name, value in call.variables.items():
        found += [Secret(name, value.strip()), *_parts(name, value), *_within(name, value)]
    for file in call.files:
        found += secrets_in(file)
    return _usable(found)


@functools.lru_cache(maxsize=1024)
def secrets_in(file: File) -> list[Secret]:
    found, is_private = [], is_for_secrets(file.path)
    for name, written in dict.fromkeys(settings_in(file)):
        value = written.strip()[:_LONGEST_VALUE]
        if _is_secret(name, value, is_private):
            found += [Secret(name, value), *_parts(name, value)]
        found += _within(name or "secret", value)
        if is_private and _URL.fullmatch(value):
            found += [Secret(name, each) for each in re.split(r"[/?&=:@.]", value) if _is_long_and_mixed(each)]
            found += [Secret(inner, text) for inner, text in _INNER_SETTING.findall(value) if _is_secret_name(inner)]
    found += _logins("password", file.text)
    found += [Secret("private_key", each.strip()) for each in _PRIVATE_KEY.findall(file.text)]
    # To most readers of env files, `$NAME` is plain text.
    return _usable([each for each in found if is_private or not _VARIABLE.fullmatch(each.value)])


def is_for_secrets(path: str) -> bool:
    """Whether it is an env file, or settings that are named as a password would be, such as `secrets.toml`."""
    words = _words(PurePath(path).stem)
    return is_env_file(path) or (not is_code(path) and bool(_PASSWORD.search(words) or "CREDENTIAL" in words))


def _is_secret_name(name: str) -> bool:
    words = _words(name)
    if _ABOUT_A_SECRET.search(words):
        return False
    return bool(_PASSWORD.search(words) or _MAYBE_SECRET.search(words) or among({words: ""}))


def _is_secret(name: str, value: str, is_private: bool) -> bool:
    """In a file that is there to hold secrets, any value may be one. Elsewhere most `keys` belong to a dict."""
    if _URL.fullmatch(value):
        return bool(_SECRET_URL.search(_words(name)))
    if value.startswith(("/", "./", "~/")) and _is_path(name, value):
        return False
    if is_private:
        looks_secret = len(value) >= _LONG or _is_mixed(value)
        return _is_secret_name(name) or (looks_secret and not _HARMLESS.search(_words(name)))
    if not _is_secret_name(name) or _is_wording(name, value):
        return False
    if _PASSWORD.search(_words(name)) or (_words(name) == "TOKEN" and len(value) >= _MIXED_LENGTH and value.isalnum()):
        return True
    if _words(name) in ("KEY", "KEYS"):
        return _is_long_and_mixed(value) and (value.isalnum() or sum(map(str.isdigit, value)) >= _MIXED_LENGTH)
    if not _TOKEN.fullmatch(value) or (_WORDS.fullmatch(value) and not _words(name).endswith("TOKEN")):
        return False
    return len(value) >= _LONG or _is_mixed(value)


def _parts(name: str, value: str) -> list[Secret]:
    """Code takes apart a list of keys, or a user and a password."""
    if re.search(r"\s|://", value) or not _is_secret_name(name):
        return []
    return [Secret(name, each) for each in re.split(r"[,;:]", value) if len(each) > 3]


def _within(name: str, value: str) -> Iterator[Secret]:
    """The secrets inside a URL, a connection string, a header or a piece of JSON."""
    yield from _logins(name, value)
    for inner, text in _INNER_SETTING.findall(value):
        if _is_secret(inner, text, is_private=False) and not re.search(r"[(\[{]", text):
            yield from (Secret(inner, text), Secret(inner, unquote(text)))
    yield from (Secret(name, each) for each in _HEADER.findall(value) if _is_mixed(each) or each.endswith("="))
    yield from (Secret(name, each) for each in detect.tokens_in(value))


def _logins(name: str, text: str) -> Iterator[Secret]:
    """A token may stand in the place of the user."""
    for user, password in _LOGIN.findall(text):
        if not (re.search(r"\{.*\}", password) or _EXAMPLE_LOGIN.fullmatch(f"{user}:{password}")):
            yield from (Secret(name, password), Secret(name, unquote(password)))
        if len(user) >= _LONG and _TOKEN.fullmatch(user):
            yield Secret(name, user)


def _usable(found: list[Secret]) -> list[Secret]:
    """Without flags and references to other settings, and in a form that can be sent and shown."""
    return [
        Secret(re.sub(r"[^\w.-]+", "_", each.name)[-60:], each.value.encode("utf-8", "replace").decode())
        for each in dict.fromkeys(found)
        if not (_FLAG.fullmatch(each.value) or _REFERENCE.fullmatch(each.value))
    ]


def _words(name: str) -> str:
    """`dbPassword` and `db-password` are both `DB_PASSWORD`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").upper()


def _is_wording(name: str, value: str) -> bool:
    """Whether it is a sentence that ends like one or holds its name, or only says its own name again."""
    own = tuple(_words(name).split("_"))
    if re.match(r"[A-Z][a-z]* [a-z]", value) and (value[-1] in ".:?" or set(own) & set(_words(value).split("_"))):
        return True
    return all(each.isalpha() and each.removesuffix("ED") in own for each in _words(value).split("_"))


def _is_path(name: str, value: str) -> bool:
    """Or a list of paths. A key in base64 may begin with a slash too."""
    if os.path.exists(os.path.expanduser(value)) or (name.endswith("PATH") and not _is_secret_name(name)):
        return True
    return not _is_secret_name(name) and bool(re.fullmatch(r"[a-z0-9_./~-]+", value))


def _is_mixed(value: str) -> bool:
    return len(value) >= _MIXED_LENGTH and bool(re.search(r"\d", value) and re.search(r"[^\W\d_]", value))


def _is_long_and_mixed(value: str) -> bool:
    return len(value) >= _LONG and _is_mixed(value)
