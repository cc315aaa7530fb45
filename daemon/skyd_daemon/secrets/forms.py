"""Lists the forms in which a program may write a value out: in another case, escaped, URL-quoted or encoded."""

import base64
import json
from collections.abc import Iterator
from urllib.parse import quote, quote_plus

# Anything shorter would turn up in other text by chance.
_SHORTEST_LINE = 8
_SHORTEST_ENCODED = 6


def forms_of(value: str) -> set[str]:
    """Return the value itself, and the other ways in which it is commonly written."""
    plain = {value, value.upper(), value.lower(), " ".join(value.split())}
    plain |= {line.strip() for line in value.splitlines() if len(line.strip()) >= _SHORTEST_LINE}
    plain.add(value.encode().decode("latin-1"))  # as it reads when its file is opened in the wrong encoding
    escaped = {form for text in plain for form in _escaped(text)}
    escaped_twice = {form for text in escaped for form in _escaped(text)}
    quoted = {quote(value), quote(value, safe=""), quote_plus(value)}
    encoded = {form for form in _encoded(value.encode()) if len(form) >= _SHORTEST_ENCODED}
    return plain | escaped | escaped_twice | quoted | encoded


def _escaped(text: str) -> set[str]:
    """Return the text as it appears between the quotes of a Python or JSON string."""
    literals = [
        repr(text),
        ascii(text),
        repr(text.encode()).removeprefix("b"),
        json.dumps(text),
        json.dumps(text, ensure_ascii=False),
    ]
    forms = {literal[1:-1] for literal in literals}
    # `repr` escapes single quotes only if the string also holds a double quote, as the text around the value may.
    forms.add(repr(f'"{text}')[2:-1])
    return forms


def _encoded(data: bytes) -> Iterator[str]:
    """Yield the data in hex and in base64, both alone and as part of a longer text such as `user:password`."""
    yield data.hex()
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Base64 turns every 3 bytes into 4 characters, so the result depends on how many bytes come before the data.
        # The characters at either end also depend on the neighbouring bytes, and are cut off.
        for bytes_before in range(3):
            start = (bytes_before * 4 + 2) // 3
            end = (bytes_before + len(data)) * 4 // 3
            yield encode(bytes(bytes_before) + data).decode()[start:end]
