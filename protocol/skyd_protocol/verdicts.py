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


class InputOrigin(StrEnum):
    REAL = "real"
    """A test, a doctest or a `--call` makes just this call."""
    MADE_UP = "made up"


class Counterexample(Record, frozen=True):
    """A call on which the two differ, and what each did, such as `returns [1, 2]`."""

    call: str
    original: str
    candidate: str
    origin: InputOrigin | None = None
    real_call: str | None = None
    """For a made-up input: a real call on which they differ too, if there is one."""
    assumption: str | None = None
    """If only made-up inputs differ: a condition that all real calls meet, and that rules those out."""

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
    size: str = ""
    """The size of the workload's inputs, such as `size 1,024`, if the speed-up may be another at another size."""


class Branches(Record, frozen=True):
    """How many of a function's branches the inputs reach. `unreached` has a phrase for each of the rest."""

    reached: int
    total: int
    unreached: tuple[str, ...] = ()


class Scaling(Record, frozen=True):
    """The speed-up on inputs other than the timed ones, such as `size 32`. `slower` marks a clear loss there."""

    inputs: str
    speedup: float
    slower: bool = False
    unclear: bool = False
    """Whether the difference is within the noise."""


class BreakEven(Record, frozen=True):
    """About the size, such as `size 12`, at which a gain begins or ends."""

    size: str
    gains_above: bool


class Memory(Record, frozen=True):
    """The most bytes that one call on the workload has allocated at once."""

    original: int
    candidate: int


class Queries(Record, frozen=True):
    """How many statements each version sends to a database, over all the real `calls` that were compared."""

    original: int
    candidate: int
    calls: int


class ChangeRow(Record, frozen=True):
    """The verdict on one changed definition or file. `target` is `FILE::NAME`, from the project's root."""

    target: str
    verdict: Verdict
    speedup: float | None = None
    line: int = 1
    reason: str | None = None
    """Why it is `different`, `failed` or `unverified`."""
    through: tuple[str, ...] = ()
    """The targets of the boundaries at which it was compared."""
    saved_seconds: float | None = None
    """In a search on a workload: its part of what a run saves. Its `speedup` is that of the whole, in its turn."""
    inputs: int = 0
    """In such a search: how many distinct calls of the function were compared."""
    notes: tuple[str, ...] = ()
    """In such a search: those of its own verdict."""


class Judgement(Record, frozen=True):
    """A verdict, with its evidence in the form that the journal stores and clients show.

    To add a field, follow `memory` through these steps. Paths in `judge/` are under `skyd_daemon/`.

    1. Add it here, last and with a default, so that stored judgements still load.
    2. Add it to `Evidence`, in `judge/evidence.py`.
    3. Find it out in a stage, as `Benchmark.memory` does, and store it in the evidence, as `judge/judge.py` does. If
       the runner must measure something new, `skyd_daemon/runner/messages/__init__.py` says how to add a job.
    4. Copy it across in `judge/decide.py`: in `decide` if every verdict has it, or in `_verdict` if only timed ones do.
    5. Word it in `skyd/_text/evidence.py`, for all clients, and list it in `docs/reference/verdicts.md`.
    """

    verdict: Verdict
    speedup: float | None = None
    timing: Timing | None = None
    counterexample: Counterexample | None = None
    error: str | None = None
    """Why it is `failed` or `unverified`, or how it is `different` if there is no counterexample."""
    inputs: int = 0
    """How many distinct calls were compared."""
    held_out: int = 0
    """How many of those no prompt has shown."""
    origins: tuple[str, ...] = ()
    """Where the inputs came from."""
    notes: tuple[str, ...] = ()
    """What else to know before trusting the verdict."""
    original_lines: int = 0
    candidate_lines: int = 0
    added_calls: int = 0
    """How many of the calls from `steer` were among the inputs."""
    original_branches: Branches | None = None
    candidate_branches: Branches | None = None
    scaling: tuple[Scaling, ...] = ()
    """Only a faster rewrite has this, and `memory`."""
    memory: Memory | None = None
    new_imports: tuple[str, ...] = ()
    changed_lines: int = 0
    passed_tests: int = 0
    """In a search, the project's tests are run only for a faster rewrite."""
    failed_tests: tuple[str, ...] = ()
    tolerance: float = FLOAT_TOLERANCE
    queries: Queries | None = None
    """Only if either version uses a database."""
    break_even: BreakEven | None = None
    slight: bool = False
    """Whether a faster rewrite saves only microseconds, and is much longer."""
    reproducer: str | None = None
    """For `different`: a Python script, to run from the project's root, that fails only with the rewrite."""
    assumptions: tuple[str, ...] = ()
    """The user's conditions, which every compared input meets."""
    changes: tuple[ChangeRow, ...] = ()
    """For a rewrite that changes more than its function's body: the verdict on each definition."""
    command: str | None = None
    """In a search on a workload: the name of the command, whose whole runs were timed."""


class Boundary(Record, frozen=True):
    """A function at which the two trees were compared."""

    target: str
    judgement: Judgement


class ChangeJudgement(Record, frozen=True):
    """The verdict on a whole change."""

    verdict: Verdict
    speedup: float | None = None
    changes: tuple[ChangeRow, ...] = ()
    boundaries: tuple[Boundary, ...] = ()
    timing: Timing | None = None
    reason: str | None = None
    reproducer: str | None = None
    """As in a `Judgement`."""
    passed_tests: int = 0
    failed_tests: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    counterexample: Counterexample | None = None
