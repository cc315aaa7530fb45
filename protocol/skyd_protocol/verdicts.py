"""What the judge says of a rewritten function, and the evidence for it."""

from enum import StrEnum

from skyd_protocol.base import Record

FLOAT_TOLERANCE = 1e-9
"""Two floats are the same if they differ by no more than this share of the larger, unless the problem sets another."""


class Verdict(StrEnum):
    FASTER = "faster"
    SAME = "same"
    SLOWER = "slower"
    DIFFERENT = "different"
    FAILED = "failed"
    UNVERIFIED = "unverified"


class Counterexample(Record, frozen=True):
    """A call on which the two differ, and what each did, such as `returns [1, 2]`."""

    call: str
    original: str
    candidate: str

    def __str__(self) -> str:
        return f"On {self.call} the original {self.original}, but the rewrite {self.candidate}."


class Timing(Record, frozen=True):
    """The 95% interval of the speed-up, and the typical seconds that one call takes on the workload."""

    low: float
    high: float
    original_seconds: float
    candidate_seconds: float
    rounds: int
    workload: str


class Branches(Record, frozen=True):
    """How many of a function's branches the inputs reach. `unreached` has a phrase for each of the rest."""

    reached: int
    total: int
    unreached: tuple[str, ...] = ()


class Scaling(Record, frozen=True):
    """The speed-up on some other inputs than the workload, such as `size 32`. `slower` means clearly so."""

    inputs: str
    speedup: float
    slower: bool = False


class Memory(Record, frozen=True):
    """The most bytes that one call on the workload has allocated at once."""

    original: int
    candidate: int


class Judgement(Record, frozen=True):
    """`inputs` counts the distinct calls compared, and `held_out` those that no prompt has shown.

    `origins` says where they came from; `notes`, what else to know before trusting the verdict. `added_calls` counts
    those from `steer` that were among them. Only a faster rewrite has `scaling` and `memory`. In a search, only a
    faster one meets the tests.
    """

    verdict: Verdict
    speedup: float | None = None
    timing: Timing | None = None
    counterexample: Counterexample | None = None
    error: str | None = None
    inputs: int = 0
    held_out: int = 0
    origins: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    original_lines: int = 0
    candidate_lines: int = 0
    added_calls: int = 0
    original_branches: Branches | None = None
    candidate_branches: Branches | None = None
    scaling: tuple[Scaling, ...] = ()
    memory: Memory | None = None
    new_imports: tuple[str, ...] = ()
    changed_lines: int = 0
    passed_tests: int = 0
    failed_tests: tuple[str, ...] = ()
    tolerance: float = FLOAT_TOLERANCE
