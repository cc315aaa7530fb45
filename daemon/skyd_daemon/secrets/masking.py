"""Puts a secret's name wherever a text shows its value: as it is, escaped, encoded or cut short."""

import base64
import dataclasses
import json
import re
import string
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple, TypeVar, cast
from urllib.parse import quote, quote_plus

import msgspec

from skyd_daemon.secrets.scanner_api import Secret

T = TypeVar("T")

# Unlike `str.lower`, this never changes a text's length, so a place in the one is the same place in the other.
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_WORD_OR_NUMBER = re.compile(r"[^\W\d]{1,7}|\d{1,7}|.{1,4}")
_ESCAPE_AT_END = re.compile(r"(\\[nrt0]|\\x\w\w|%\w\w)$")
_CUT = re.compile(r"""['"]?(?:\.\.\.|…)['"]?""")
_SHORTEST_ENCODED = 6
_SHORTEST_CUT_TEXT = 200
_RANDOM_PIECE = 8
_ANY_PIECE = 12
_STUMP_SIZES = range(4, _ANY_PIECE)


class _Span(NamedTuple):
    start: int
    end: int
    name: str


class Mask:
    """Case makes no difference to it. A text that has been masked stays as it is when it is masked again.

    A short word or number is masked only where it stands alone, so that the password `red` spares `stored`. Any other
    value is masked wherever it is, and so is a piece of it that is too long or too odd to be there by chance.
    """

    def __init__(self, secrets: Iterable[Secret] = ()) -> None:
        self.secrets = tuple(dict.fromkeys(secrets))
        self._words: dict[str, str] = {}
        self._forms: dict[str, str] = {}
        self._pieces: dict[str, str] = {}
        for secret in reversed(self.secrets):  # a value that has several names goes by the first
            for form in _forms(secret.value):
                if _WORD_OR_NUMBER.fullmatch(form):
                    self._words[form.translate(_LOWER)] = secret.name
                else:
                    self._forms[form.translate(_LOWER)] = secret.name
                    self._pieces.update(dict.fromkeys(_pieces(form), secret.name))
        self._shown = {f"<{each.name}>" for each in self.secrets}
        every = (self._words | self._forms).items()
        self._heads = {form[:size]: name for form, name in every for size in _STUMP_SIZES}
        self._tails = {form[-size:]: name for form, name in every for size in _STUMP_SIZES}

    def text(self, text: str) -> str:
        return self._replaced(text, self._spans(text.translate(_LOWER))) if self.secrets else text

    def record(self, value: T) -> T:
        """A copy in which every string is masked, however deep it lies."""
        return cast(T, self._copy(value)) if self.secrets else value

    def _copy(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, msgspec.Struct):
            fields = {name: self._copy(getattr(value, name)) for name in value.__struct_fields__}
            return msgspec.structs.replace(value, **fields)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {each.name: self._copy(getattr(value, each.name)) for each in dataclasses.fields(value)}
            return dataclasses.replace(value, **fields)
        if isinstance(value, Mapping):
            return {self._key(key): self._copy(item) for key, item in value.items()}
        if isinstance(value, tuple) and hasattr(value, "_make"):
            return value._make(map(self._copy, value))
        if isinstance(value, list | tuple | set | frozenset):
            return type(value)(map(self._copy, value))
        return value

    def _key(self, key: Any) -> Any:
        """A metric is looked up by its name, which must survive a password such as `score`."""
        if isinstance(key, str) and key.isidentifier():
            return self._replaced(key, self._whole_forms(key.translate(_LOWER)))
        return self._copy(key)

    def _spans(self, text: str) -> Iterator[_Span]:
        yield from self._whole_forms(text)
        for word, name in self._words.items():
            for start in _places(word, text):
                if _stands_alone(text, start, start + len(word)):
                    yield _Span(start, start + len(word), name)
        for size in (_RANDOM_PIECE, _ANY_PIECE) if self._pieces else ():
            for start in range(len(text) - size + 1):
                if found := self._pieces.get(text[start : start + size]):
                    yield _Span(start, start + size, found)
        yield from self._stumps(text)

    def _whole_forms(self, text: str) -> Iterator[_Span]:
        for form, name in self._forms.items():
            for start in _places(form, text):
                yield _Span(start, start + len(form), name)

    def _stumps(self, text: str) -> Iterator[_Span]:
        """The start of a value just before a cut, and its end just after one. A long text may be cut with no mark."""
        cuts = [each.span() for each in _CUT.finditer(text)]
        if len(text) >= _SHORTEST_CUT_TEXT:
            cuts += [(0, 0), (len(text), len(text))]
        for before, after in cuts:
            for size in _STUMP_SIZES:
                if before >= size and (name := self._heads.get(text[before - size : before])):
                    yield _Span(before - size, before, name)
                if after + size <= len(text) and (name := self._tails.get(text[after : after + size])):
                    yield _Span(after, after + size, name)

    def _replaced(self, text: str, spans: Iterable[_Span]) -> str:
        """Spans that overlap become one name."""
        names = [each.span() for each in re.finditer(r"<[\w.-]+>", text) if each[0] in self._shown]
        in_a_name = {place for start, end in names for place in range(start, end)}
        parts, done = [], 0
        for span in sorted(spans, key=lambda each: (each.start, -each.end)):
            if span.start in in_a_name and span.end - 1 in in_a_name:
                continue
            if span.start >= done:
                parts += [text[done : span.start], f"<{span.name}>"]
            done = max(done, span.end)
        return "".join(parts) + text[done:]


def _forms(value: str) -> set[str]:
    """The ways in which a value is commonly written out."""
    plain = {value, value.upper(), value.lower(), " ".join(value.split())}
    plain |= {line.strip() for line in value.splitlines() if len(line.strip()) >= _RANDOM_PIECE}
    plain.add(value.encode().decode("latin-1"))  # as it reads when its file is opened in the wrong encoding
    escaped = {form for each in plain for form in _escaped(each)}
    twice = {form for each in escaped for form in _escaped(each)}
    quoted = {quote(value), quote(value, safe=""), quote_plus(value)}
    encoded = {each for each in _encoded(value.encode()) if len(each) >= _SHORTEST_ENCODED}
    return plain | escaped | twice | quoted | encoded


def _escaped(text: str) -> set[str]:
    """`repr` escapes a quote only in a string that holds both kinds, which the one around the value may."""
    written = [repr(text), ascii(text), repr(text.encode())[1:], json.dumps(text), json.dumps(text, ensure_ascii=False)]
    return {each[1:-1] for each in written} | {repr(f'"{text}')[2:-1]}


def _encoded(data: bytes) -> Iterator[str]:
    """Base64 writes three bytes at a time, so within a longer text, as in `user:password`, a value has three forms."""
    yield data.hex()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        for shift in range(3):
            first, last = (shift * 4 + 2) // 3, (shift + len(data)) * 4 // 3
            yield encode(bytes(shift) + data).decode()[first:last]


def _pieces(form: str) -> Iterator[str]:
    for start in range(len(form) - _RANDOM_PIECE + 1):
        piece = form[start : start + _RANDOM_PIECE]
        if re.search(r"\d", piece) and re.search(r"[A-Za-z]", piece):
            yield piece.translate(_LOWER)
    for start in range(len(form) - _ANY_PIECE + 1):
        piece = form[start : start + _ANY_PIECE]
        if len(set(piece)) > 2:  # indentation and rules are no part of a secret
            yield piece.translate(_LOWER)


def _places(wanted: str, text: str) -> Iterator[int]:
    start = text.find(wanted)
    while start >= 0:
        yield start
        start = text.find(wanted, start + 1)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """Whether no letter carries on a word there, and no digit a number. The `n` of an escaped newline is no letter."""
    before = _ESCAPE_AT_END.sub(" ", text[max(0, start - 4) : start])
    return not (_are_alike(before[-1:], text[start]) or _are_alike(text[end - 1], text[end : end + 1]))


def _are_alike(left: str, right: str) -> bool:
    return (left.isalpha() and right.isalpha()) or (left.isdigit() and right.isdigit())
