"""The daemon's methods, and the three that it may call on a client: each one's name, parameters and result.

To add a method:

1. Here, add a record for its parameters. Derive it from `RefParams` if the method is about one search, or else from
   `Request`, so that a misspelt field is refused. Results are in `records.py`.
2. Add a `Method` to the group that fits it, below. Set `is_read_only` if it changes nothing.
3. In `skyd_daemon/rpc/handlers.py`, write its handler, and list it in `Session.handlers`. `rpc.discover` then has it.
4. In `skyd/client.py`, add a `_Remote` line for it, and list it in `docs/reference/protocol.md`.
5. Test it in `tests/daemon`, with the `rpc` fixture.

A method that changes a search must do so with an event. Copy `dismiss`, which has all the parts:

6. In `events.py`, add the event's record, and add that to the `Event` union.
7. Commit it with `EventLog.annotate`, as `dismiss` does in `skyd_daemon/search/results/read.py`.
8. Apply it in `Ledger._update`, in `skyd_daemon/search/state/ledger.py`.
9. A new type of event makes a new format of the journal. Add a step to `skyd_daemon/store/schema.py`, and a dump of the
   new format to `tests/daemon/store/formats`.
"""

from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from msgspec import Meta

from skyd_protocol.base import Record, Request
from skyd_protocol.comparisons import Comparison
from skyd_protocol.profiles import Profile
from skyd_protocol.records import (
    Action,
    Candidate,
    Edit,
    Finding,
    Outcome,
    Refusal,
    Rise,
    Score,
    Selection,
    Source,
    Stage,
    Summary,
)
from skyd_protocol.specs import (
    AnyProgramSpec,
    Budget,
    ChangeSpec,
    Cluster,
    FunctionSpec,
    ModelSpec,
    ProblemSpec,
    SearchSpec,
    Seed,
    WorkloadSpec,
)
from skyd_protocol.verdicts import ChangeJudgement, Judgement

P = TypeVar("P", bound=Record)
R = TypeVar("R")

Offset = Annotated[int, Meta(ge=0, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]


class Method(NamedTuple, Generic[P, R]):
    """A method's name on the wire, and the types of its parameters and its result."""

    name: str
    params: type[P]
    result: Any
    summary: str
    """What `rpc.discover` says of it."""
    is_read_only: bool = False
    """Whether a client may safely send it again when the reply was lost."""
    is_long_poll: bool = False
    """Whether it mostly waits for news. Such a request does not keep the daemon from counting as idle."""


class NoParams(Request, frozen=True):
    pass


class InitializeParams(Record, frozen=True):
    version: str | None = None
    token: str | None = None


class DaemonInfo(Record, frozen=True):
    version: str
    protocol: int
    pid: int
    socket: str
    journal: str
    started: float
    running: int
    """How many searches are running."""
    port: int | None = None
    """Set while the daemon also listens on TCP."""
    is_installed: bool = True
    """False if the environment that it runs from has been deleted. It can then start no new work."""


class ShutdownParams(Request, frozen=True):
    """With `if_idle`, a daemon that has a search running or another request in progress refuses."""

    if_idle: bool = False


class ListenParams(Request, frozen=True):
    """Port 0 picks a free one; null stops listening, and forgets the token."""

    port: Annotated[int, Meta(ge=0, le=65535)] | None


class Listening(Record, frozen=True):
    port: int
    token: str


class StartParams(SearchSpec, frozen=True, kw_only=True):
    """Neither `environment` nor `variables` reaches the journal, and the secrets among them stay in memory."""

    problem: ProblemSpec
    environment: dict[str, str] = {}
    """Keys and settings for the model's provider."""
    variables: dict[str, str] = {}
    """The environment of the evaluator, or the values of the variables that are `passed` to a function."""
    tied: bool = False
    """Whether the search stops, resumably, when this connection ends."""
    stepped: bool = False
    """Whether the client may supply programs by `inject`. The search then opens even if its agent has no seed."""


class DiagnoseParams(Request, frozen=True):
    """`python` is absolute. `environment` is as for `start`."""

    python: str
    models: tuple[ModelSpec, ...] = ()
    environment: dict[str, str] = {}


class RefParams(Request, frozen=True):
    """A `ref` is `<run-id>/<search-id>`, a run id or a unique prefix. Without one, the latest search is meant."""

    ref: str | None = None


class RunParams(RefParams, frozen=True, kw_only=True):
    action: Action


class FinishParams(RefParams, frozen=True, kw_only=True):
    wait: bool = True


class ResumeParams(RefParams, frozen=True, kw_only=True, omit_defaults=True):
    """`environment`, `variables` and `tied` are as for `start`. A `cluster` or `models` replace the search's own."""

    add: Budget = Budget()
    """Each limit allows that much more than the search had, or than it has spent if that is more."""
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}
    tied: bool = False
    cluster: Cluster | None = None
    uncontained: bool = False
    """Whether to run without a sandbox until the search next settles."""
    models: tuple[ModelSpec, ...] = ()


class RescoreParams(RefParams, frozen=True, kw_only=True, omit_defaults=True):
    """`environment` and `variables` are as for `start`."""

    environment: dict[str, str] = {}
    variables: dict[str, str] = {}


class CompareParams(Request, frozen=True):
    """A prefix stands for every search that has it."""

    refs: Annotated[tuple[str, ...], Meta(min_length=1)]


class RefusalsParams(RefParams, frozen=True, kw_only=True):
    offset: Offset = 0
    limit: PageSize = 10


class EventsParams(RefParams, frozen=True, kw_only=True):
    after: Offset = 0


class ListParams(Request, frozen=True):
    offset: Offset = 0
    limit: PageSize = 20


class CandidatesParams(RefParams, frozen=True, kw_only=True):
    """Holdout scores are left out unless `holdout` asks for them."""

    offset: Offset = 0
    limit: PageSize = 1000
    holdout: bool = False


class CandidateParams(RefParams, frozen=True):
    """Without a `candidate_id`, the selected candidate is meant."""

    candidate_id: str | None = None


class SourceParams(CandidateParams, frozen=True, kw_only=True):
    diff: bool = True


class ChangeParams(CandidateParams, frozen=True, kw_only=True):
    """With `original`, or for a candidate that has no parent, the diff is against what the search was given."""

    original: bool = False
    against: str | None = None
    """Another candidate, to take the place of the parent."""


class AcceptParams(CandidateParams, frozen=True, kw_only=True, omit_defaults=True):
    """Here and for `testFile` and `steer`, `variables` has any of the function's that the daemon may have lost."""

    text: str
    variables: dict[str, str] = {}


class TestFileParams(RefParams, frozen=True, kw_only=True, omit_defaults=True):
    variables: dict[str, str] = {}


class DismissParams(RefParams, frozen=True, kw_only=True):
    accepted: str | None = None


class SteerParams(RefParams, frozen=True, kw_only=True, omit_defaults=True):
    text: str | None = None
    calls: tuple[str, ...] = ()
    variables: dict[str, str] = {}


class RemoveParams(Request, frozen=True):
    """Unlike elsewhere, the ref cannot be left out."""

    ref: Annotated[str, Meta(min_length=1)]


class PrefixParams(Request, frozen=True):
    prefix: str = ""
    limit: PageSize = 100


class FileParams(Request, frozen=True):
    """With `known`, the reply waits until it would differ from that."""

    path: str
    known: tuple[str, ...] | None = None


class FunctionParams(Request, frozen=True, omit_defaults=True):
    problem: FunctionSpec
    variables: dict[str, str] = {}


class CheckParams(Request, frozen=True, omit_defaults=True):
    problem: FunctionSpec
    against: str
    seed: Seed = 0
    variables: dict[str, str] = {}


class CheckChangeParams(Request, frozen=True, omit_defaults=True):
    change: ChangeSpec
    seed: Seed = 0
    variables: dict[str, str] = {}


class ProfileParams(Request, frozen=True, omit_defaults=True):
    problem: WorkloadSpec
    variables: dict[str, str] = {}


class ScoreParams(Request, frozen=True):
    problem: AnyProgramSpec
    variables: dict[str, str] = {}


class InFlight(Record, frozen=True):
    """`started` is Unix time."""

    attempt: int
    action: Action
    stage: Stage = Stage.WRITING
    started: float = 0.0


class EvaluateParams(Record, frozen=True):
    """`argument` is source text, or for a scorer the folder that the solution ran in."""

    argument: str


class Returned(Record, frozen=True):
    """What an evaluator did. `value` is JSON text, in which NaN and Infinity may stand."""

    value: str | None = None
    error: str | None = None


class ChooseParams(Record, frozen=True):
    ref: str
    selection: Selection | None


# The daemon itself.

INITIALIZE = Method[InitializeParams, DaemonInfo](
    "initialize",
    InitializeParams,
    DaemonInfo,
    "Exchanges versions. Over TCP it comes first, with the token.",
    is_read_only=True,
)
SHUTDOWN = Method[ShutdownParams, None]("shutdown", ShutdownParams, None, "Stops the daemon and its searches.")
LISTEN = Method[ListenParams, Listening | None](
    "listen", ListenParams, Listening | None, "Also listens on a loopback TCP port, from now on."
)
DISCOVER = Method[NoParams, dict[str, Any]](
    "rpc.discover", NoParams, dict[str, Any], "Returns this protocol as an OpenRPC document.", is_read_only=True
)
DIAGNOSE = Method[DiagnoseParams, list[Finding]](
    "diagnose",
    DiagnoseParams,
    list[Finding],
    "Looks at the sandbox, an interpreter and models. Contacts nobody.",
    is_read_only=True,
)

# Running a search.

START = Method[StartParams, Summary](
    "start", StartParams, Summary, "Opens a search and scores its baseline and seed. Runs nothing further."
)
SELECT = Method[RefParams, Selection | None](
    "select", RefParams, Selection | None, "The selector's pick; null means from scratch.", is_read_only=True
)
PROPOSE = Method[RefParams, Action | None](
    "propose",
    RefParams,
    Action | None,
    "The next action; null if the policy waits or the search is closed.",
    is_read_only=True,
)
RUN = Method[RunParams, Outcome]("run", RunParams, Outcome, "Runs one action. A bad one is a rejected outcome.")
STEP = Method[RefParams, Outcome | None]("step", RefParams, Outcome | None, "Runs the policy's next action.")
FINISH = Method[FinishParams, Summary](
    "finish", FinishParams, Summary, "Hands the rest to the daemon's loop, and replies when the search settles."
)
CLOSE = Method[RefParams, Summary]("close", RefParams, Summary, "Settles a search where it is. Idempotent.")
STOP = Method[RefParams, Summary]("stop", RefParams, Summary, "Like close, but does not wait for holdout runs.")
RESUME = Method[ResumeParams, Summary]("resume", ResumeParams, Summary, "Reopens a search, which waits for a step.")
PAUSE = Method[RefParams, Summary](
    "pause", RefParams, Summary, "Takes a search back from the daemon's loop, so that it waits for a step or finish."
)
STEER = Method[SteerParams, Summary](
    "steer", SteerParams, Summary, "Adds text to later prompts, or calls to a function's inputs, and judges again."
)
RESCORE = Method[RescoreParams, Summary](
    "rescore", RescoreParams, Summary, "Opens a search that scores another's candidates again. It waits for a step."
)
REMOVE = Method[RemoveParams, Summary]("remove", RemoveParams, Summary, "Deletes a settled search for good.")

# Reading searches.

REFS = Method[PrefixParams, list[str]](
    "refs", PrefixParams, list[str], "The refs with a prefix, the most recently active first.", is_read_only=True
)
OPEN_SEARCH = Method[RefParams, Summary]("openSearch", RefParams, Summary, "A search's summary.", is_read_only=True)
LIST_SEARCHES = Method[ListParams, list[Summary]](
    "listSearches", ListParams, list[Summary], "A page of searches, the most recently active first.", is_read_only=True
)
SEARCHES_ON = Method[FileParams, tuple[str, ...]](
    "searchesOn",
    FileParams,
    tuple[str, ...],
    "The ref of the latest search on each function in a file.",
    is_read_only=True,
    is_long_poll=True,
)
DEFINITION = Method[RefParams, ProblemSpec](
    "definition", RefParams, ProblemSpec, "The problem that a search was started with.", is_read_only=True
)
CANDIDATES = Method[CandidatesParams, list[Candidate]](
    "candidates",
    CandidatesParams,
    list[Candidate],
    "A page of candidates, in the order of their creation.",
    is_read_only=True,
)
IN_FLIGHT = Method[RefParams, list[InFlight]](
    "inFlight", RefParams, list[InFlight], "The attempts under way.", is_read_only=True
)
HISTORY = Method[RefParams, list[Rise]](
    "history", RefParams, list[Rise], "Each time the best score got better.", is_read_only=True
)
SOURCE = Method[SourceParams, Source](
    "source", SourceParams, Source, "A candidate's source, diff, prompt, reply and artifacts.", is_read_only=True
)
CHANGE = Method[ChangeParams, str](
    "change", ChangeParams, str, "A candidate's diff against its parent.", is_read_only=True
)
REFUSALS = Method[RefusalsParams, list[Refusal]](
    "refusals", RefusalsParams, list[Refusal], "A page of the refused replies, the newest first.", is_read_only=True
)
COMPARE = Method[CompareParams, Comparison](
    "compare", CompareParams, Comparison, "Best score against spend, for groups of searches.", is_read_only=True
)
SUBSCRIBE = Method[EventsParams, Summary](
    "subscribe", EventsParams, Summary, "Sends `event` notifications: a replay, then live, with no gap or repeat."
)
UNSUBSCRIBE = Method[RefParams, None]("unsubscribe", RefParams, None, "Ends a subscription.")

# Functions and problems.

ACCEPT_EDIT = Method[AcceptParams, Edit](
    "acceptEdit",
    AcceptParams,
    Edit,
    "The client's text with a faster candidate in it. Writes no file.",
    is_read_only=True,
)
TEST_FILE = Method[TestFileParams, str](
    "testFile",
    TestFileParams,
    str,
    "A pytest file that pins what a function does on the inputs that were checked.",
    is_read_only=True,
)
DISMISS = Method[DismissParams, Summary](
    "dismiss", DismissParams, Summary, "Notes that the user has finished with a search, so that editors hide it."
)
EXAMPLE_CALL = Method[FunctionParams, str](
    "exampleCall",
    FunctionParams,
    str,
    "A call on which a function returns, or else one with placeholders, for its user to correct.",
    is_read_only=True,
)
CHECK_CHANGE = Method[CheckChangeParams, ChangeJudgement](
    "checkChange", CheckChangeParams, ChangeJudgement, "Judges a project's working tree against a git ref."
)
CHECK = Method[CheckParams, Judgement]("check", CheckParams, Judgement, "Judges one rewrite of a function.")
PROFILE = Method[ProfileParams, Profile](
    "profile", ProfileParams, Profile, "Runs a command once, and says where in the project its time goes."
)
SCORE = Method[ScoreParams, Score]("score", ScoreParams, Score, "Scores a problem's seed, or else its baseline.")

# Notifications to a client.

EVENT_NOTIFICATION = "event"
NOTICE_NOTIFICATION = "notice"
"""Its `text` tells a client what its `start` or `checkChange` is waiting for, where no search has events."""

# What the daemon asks of a client.

EVALUATE = Method[EvaluateParams, Returned](
    "evaluate", EvaluateParams, Returned, "Asked of a client whose evaluator came without a pickle."
)
PICK = Method[RefParams, Selection | None](
    "pick", RefParams, Selection | None, "Asked of a client that is a search's selector."
)
CHOOSE = Method[ChooseParams, Action | None](
    "choose", ChooseParams, Action | None, "Asked of a client that is a search's operator policy."
)
