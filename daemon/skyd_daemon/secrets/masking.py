"""Replaces a secret with its name, as in `<DB_PASSWORD>`, wherever a text shows all or part of its value."""

import dataclasses
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from skyd_daemon.secrets.forms import forms_of
from skyd_daemon.secrets.scanner_api import Secret

T = TypeVar("T")

NAME_IN_BRACKETS = re.compile(r"<[\w.-]+>")

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
# A short word, a short number, or any very short text.
_SHORT_FORM = re.compile(r"[^\W\d]{1,7}|\d{1,7}|.{1,4}")
_ESCAPE_AT_END = re.compile(r"(\\[nrt0]|\\x\w\w|%\w\w)$")
_LONGEST_ESCAPE = len(r"\x00")

# A piece of a secret is masked if it is this long and has both letters and digits,
_MIXED_PIECE_LENGTH = 8
# or if it is this long.
_LONG_PIECE_LENGTH = 12
# Where a text has been cut, an even shorter start or end of a secret is masked.
_TRUNCATED_LENGTHS = range(4, _LONG_PIECE_LENGTH)
_ELLIPSIS = re.compile(r"""['"]?(?:\.\.\.|…)['"]?""")
# A text of this length may have been cut at either end, without an ellipsis to show it.
_LONG_TEXT_LENGTH = 200


class _Match(NamedTuple):
    """A part of a text that shows the secret with this name."""

    start: int
    end: int
    name: str


class Mask:
    """Masks a set of secrets, in upper or lower case. Masking a text for a second time does not change it.

    A short word or number is masked only where it stands alone, so the password `red` leaves `stored` as it is. Any
    other value is masked wherever it is, and so is any piece of it that is unlikely to be there by chance.
    """

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets = tuple(dict.fromkeys(secrets))
        self._names_in_brackets = {f"<{secret.name}>" for secret in self.secrets}

        # Each of these tables maps a text in lower case to the name of its secret.
        self._short_forms: dict[str, str] = {}
        self._long_forms: dict[str, str] = {}
        self._pieces: dict[str, str] = {}
        self._prefixes: dict[str, str] = {}
        self._suffixes: dict[str, str] = {}
        for secret in reversed(self.secrets):  # so that a value with several names is left with the first
            for form in forms_of(secret.value):
                if _SHORT_FORM.fullmatch(form):
                    self._short_forms[_lower(form)] = secret.name
                else:
                    self._long_forms[_lower(form)] = secret.name
                    self._pieces.update(dict.fromkeys(_distinctive_pieces(form), secret.name))
        for form, name in (self._short_forms | self._long_forms).items():
            for length in _TRUNCATED_LENGTHS:
                self._prefixes[form[:length]] = name
                self._suffixes[form[-length:]] = name

    def text(self, text: str) -> str:
        """Return the text with every secret masked."""
        if not self.secrets:
            return text
        lowered = _lower(text)
        matches = [
            *self._find_long_forms(lowered),
            *self._find_short_forms(lowered),
            *self._find_pieces(lowered),
            *self._find_truncated(lowered),
        ]
        return self._replace(text, matches)

    def record(self, value: T) -> T:
        """Return a copy of a record or a collection in which every string is masked, at any depth."""
        if not self.secrets:
            return value
        return cast(T, self._masked_copy(value))

    def _masked_copy(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.replace(value, **self._masked_fields(value, value.__struct_fields__))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            field_names = [field.name for field in dataclasses.fields(value)]
            return dataclasses.replace(value, **self._masked_fields(value, field_names))
        if isinstance(value, Mapping):
            return {self._masked_key(key): self._masked_copy(item) for key, item in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_make"):  # a named tuple
            return value._make(map(self._masked_copy, value))
        if isinstance(value, list | tuple | set | frozenset):
            return type(value)(map(self._masked_copy, value))
        return value

    def _masked_fields(self, record: Any, field_names: Iterable[str]) -> dict[str, Any]:
        return {name: self._masked_copy(getattr(record, name)) for name in field_names}

    def _masked_key(self, key: Any) -> Any:
        # A metric is looked up by its name, which must stay as it is even if there is a password such as `score`.
        if isinstance(key, str) and key.isidentifier():
            return self._replace(key, self._find_long_forms(_lower(key)))
        return self._masked_copy(key)

    def _find_long_forms(self, text: str) -> Iterator[_Match]:
        for form, name in self._long_forms.items():
            for start in _occurrences(form, text):
                yield _Match(start, start + len(form), name)

    def _find_short_forms(self, text: str) -> Iterator[_Match]:
        for form, name in self._short_forms.items():
            for start in _occurrences(form, text):
                if _stands_alone(text, start, start + len(form)):
                    yield _Match(start, start + len(form), name)

    def _find_pieces(self, text: str) -> Iterator[_Match]:
        if not self._pieces:
            return
        for length in (_MIXED_PIECE_LENGTH, _LONG_PIECE_LENGTH):
            for start in range(len(text) - length + 1):
                if name := self._pieces.get(text[start : start + length]):
                    yield _Match(start, start + length, name)

    def _find_truncated(self, text: str) -> Iterator[_Match]:
        """Find the start of a secret just before a place where the text was cut, and its end just after one."""
        cuts = [ellipsis.span() for ellipsis in _ELLIPSIS.finditer(text)]
        if len(text) >= _LONG_TEXT_LENGTH:
            cuts += [(0, 0), (len(text), len(text))]
        for cut_start, cut_end in cuts:
            for length in _TRUNCATED_LENGTHS:
                start, end = cut_start - length, cut_end + length
                if start >= 0 and (name := self._prefixes.get(text[start:cut_start])):
                    yield _Match(start, cut_start, name)
                if end <= len(text) and (name := self._suffixes.get(text[cut_end:end])):
                    yield _Match(cut_end, end, name)

    def _replace(self, text: str, matches: Iterable[_Match]) -> str:
        """Return the text with a name in place of each match. Matches that overlap become a single name."""
        already_masked: set[int] = set()
        for bracketed in NAME_IN_BRACKETS.finditer(text):
            if bracketed[0] in self._names_in_brackets:
                already_masked.update(range(bracketed.start(), bracketed.end()))

        parts = []
        position = 0
        for match in sorted(matches, key=lambda match: (match.start, -match.end)):
            if match.start in already_masked and match.end - 1 in already_masked:
                continue
            if match.start >= position:
                parts += [text[position : match.start], f"<{match.name}>"]
            position = max(position, match.end)
        return "".join(parts) + text[position:]


def _lower(text: str) -> str:
    """Lower the ASCII letters. Unlike `str.lower`, this never changes the length, so indexes stay valid."""
    return text.translate(_ASCII_LOWER)


def _distinctive_pieces(form: str) -> Iterator[str]:
    for start in range(len(form) - _MIXED_PIECE_LENGTH + 1):
        piece = form[start : start + _MIXED_PIECE_LENGTH]
        if re.search(r"\d", piece) and re.search(r"[A-Za-z]", piece):
            yield _lower(piece)
    for start in range(len(form) - _LONG_PIECE_LENGTH + 1):
        piece = form[start : start + _LONG_PIECE_LENGTH]
        if len(set(piece)) > 2:  # a run of spaces or dashes could be anywhere
            yield _lower(piece)


def _occurrences(wanted: str, text: str) -> Iterator[int]:
    """Yield every index at which `wanted` starts, including where it overlaps itself."""
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + 1)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` is not part of a longer word or number."""
    # An escape counts as a space, so that the `n` of an escaped newline is not taken for a letter.
    before = _ESCAPE_AT_END.sub(" ", text[max(0, start - _LONGEST_ESCAPE) : start])
    continues_left = _are_same_kind(before[-1:], text[start])
    continues_right = _are_same_kind(text[end - 1], text[end : end + 1])
    return not (continues_left or continues_right)


def _are_same_kind(left: str, right: str) -> bool:
    return (left.isalpha() and right.isalpha()) or (left.isdigit() and right.isdigit())
