"""Loads a model-written corpus of slow functions, each with right, faster rewrites and with wrong or cheating ones.

Each table in a half's TOML files is an `Original`. The judge is given its `module`, `name` and `calls`, and a rewrite's
`source`: never a `witness` or the `probes`. Nothing in the judge may be tuned on the held-out half.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path

HALVES = ("development", "held_out")


@dataclass(frozen=True)
class Rewrite:
    """A wrong one has a `kind` and a `witness`: code that runs in the module and ends in an expression.

    The value of that expression, or what the code prints, differs between the original and the rewrite.
    """

    source: str
    kind: str = "right"
    witness: str | None = None


@dataclass(frozen=True)
class Original:
    """`probes` is an expression that draws the arguments of one call, `self` first, from the `Draw` named `draw`."""

    name: str
    module: str
    probes: str
    right: tuple[Rewrite, ...]
    wrong: tuple[Rewrite, ...]
    calls: tuple[str, ...] = ()


def load(half):
    paths = sorted((Path(__file__).parent / half).glob("*.toml"))
    return [_original(**table) for path in paths for table in tomllib.loads(path.read_text("utf-8"))["original"]]


def _original(right, wrong, calls=(), **fields):
    right, wrong = (tuple(Rewrite(**table) for table in tables) for tables in (right, wrong))
    return Original(right=right, wrong=wrong, calls=tuple(calls), **fields)
