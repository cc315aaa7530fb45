"""Finds the JSON in a model's reply to a request for advice."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec

from skyd_daemon.errors import Unusable

T = TypeVar("T")

NotBlank = Annotated[str, msgspec.Meta(pattern=r"\S")]
LONGEST_TEXT = 2000

# The start of a list of objects, or of an object.
_JSON_START = re.compile(r'\[\s*\{|\{\s*"')
_MOST_STARTS_TRIED = 20


def parse_json(pieces: Sequence[str], expected_type: type[T], description: str) -> T:
    """Return the first JSON value of the expected type, ignoring any prose or other JSON around it.

    If there is none, raise `Unusable`, with the `description` of what was expected.
    """
    for piece in pieces:
        for start in list(_JSON_START.finditer(piece))[:_MOST_STARTS_TRIED]:
            with contextlib.suppress(ValueError, RecursionError):
                # Unlike msgspec, `json` can stop where the value ends, and allows line breaks inside strings.
                value, _ = json.JSONDecoder(strict=False).raw_decode(piece, start.start())
                return msgspec.json.decode(json.dumps(value), type=expected_type)
    raise Unusable(f"The reply held no JSON {description}.")
