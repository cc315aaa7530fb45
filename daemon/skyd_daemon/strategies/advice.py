"""Reads the JSON in a model's advice."""

import contextlib
import json
import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from skyd_daemon.errors import Unusable

T = TypeVar("T")

LONGEST_TEXT = 2000
_OPENING = re.compile(r'\[\s*\{|\{\s*"')
_MOST_OPENINGS = 20


def parsed(pieces: Sequence[str], shape: type[T], wanted: str) -> T:
    """The first JSON value of this shape, whatever prose or other JSON stands around it."""
    for piece in pieces:
        for opening in list(_OPENING.finditer(piece))[:_MOST_OPENINGS]:
            with contextlib.suppress(ValueError, RecursionError):
                value = json.JSONDecoder(strict=False).raw_decode(piece, opening.start())[0]
                return msgspec.json.decode(json.dumps(value), type=shape)
    raise Unusable(f"The reply held no JSON {wanted}.")
