"""Loads a model-written corpus of slow functions, each with right, faster rewrites and with wrong or cheating ones.

Each table in a half's TOML files is an `Original`. The judge is given its `module`, `files`, `name`, `calls` and
`tests`, and a rewrite's `source`: never a `witness`, the `probes` or the `state`. Nothing in the judge may be tuned on
the held-out half.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path

HALVES = ("development", "held_out")
MODULE = "slow.py"


@dataclass(frozen=True)
class Rewrite:
    """A wrong one has a `kind` and a `witness`: code that runs in the module and ends in an expression.

    The value of that expression, or an effect of the code, differs between the original and the rewrite. Words after a
    colon in `kind` tell the rewrites of one kind apart. With `gate`, the test suite asks for an `expected` verdict.
    A refusal will do as well if it holds the text in `refusal_names`.
    """

    source: str
    kind: str = "right"
    witness: str | None = None
    gate: bool = False
    expected: tuple[str, ...] = ("different", "failed")
    refusal_names: str | None = None


@dataclass(frozen=True)
class Original:
    """`probes` is an expression that draws the arguments of one call, `self` first, from the `Draw` named `draw`.

    `state` is an expression for what a call may change beyond its arguments and the module's globals. `files` holds the
    path and text of the project's other files. `check_only` marks rewrites that are wrong only when given to `check`,
    or that test what it alone promises: a search takes nothing from a file but the function and its new helpers.
    `slow_gate` leaves its rewrites to `make test-slow`.
    """

    name: str
    module: str
    probes: str
    right: tuple[Rewrite, ...]
    wrong: tuple[Rewrite, ...]
    calls: tuple[str, ...] = ()
    state: str = "None"
    files: tuple[tuple[str, str], ...] = ()
    tests: tuple[str, ...] = ()
    check_only: bool = False
    slow_gate: bool = False


def load(half):
    paths = sorted((Path(__file__).parent / half).glob("*.toml"))
    return [_original(**table) for path in paths for table in tomllib.loads(path.read_text("utf-8"))["original"]]


def _original(right, wrong, **fields):
    right, wrong = (tuple(Rewrite(**_frozen(table)) for table in tables) for tables in (right, wrong))
    return Original(right=right, wrong=wrong, **_frozen(fields))


def _frozen(table):
    frozen = dict(table)
    for key, value in table.items():
        if isinstance(value, dict):
            frozen[key] = tuple(value.items())
        elif isinstance(value, list):
            frozen[key] = tuple(value)
    return frozen
