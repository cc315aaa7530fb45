"""The daemon's methods, and the three that it may call on a client: each one's name, parameters and result.

A `ref` is `<run-id>/<search-id>`; a run id, a unique prefix, or nothing (the latest) also resolves.
Neither `environment` (keys and settings for the model's provider) nor `variables` (the environment of an
evaluator) reaches the journal, and the secrets among them stay in memory.
"""

from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from msgspec import Meta

from skyd_protocol.base import Record, Request
from skyd_protocol.records import (
    Action,
    Candidate,
    Edit,
    Finding,
    Outcome,
    Rise,
    Score,
    Selection,
    Source,
    Stage,
    Summary,
)
from skyd_protocol.specs import AnyProgramSpec, Budget, Cluster, FunctionSpec, ModelSpec, ProblemSpec, SearchSpec, Seed
from skyd_protocol.verdicts import Judgement

P = TypeVar("P", bound=Record)
R = TypeVar("R")

Offset = Annotated[int, Meta(ge=0, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]


class Method(NamedTuple, Generic[P, R]):
    """One that only `reads` is safe to send again when its reply was lost. One that `idles` is waiting, not work."""

    name: str
    params: type[P]
    result: Any
    summary: str
    reads: bool = False
    idles: bool = False


class NoParams(Request, frozen=True):
    pass


class InitializeParams(Record, frozen=True):
    version: str | None = None
    token: str | None = None


class DaemonInfo(Record, frozen=True):
    """`running` counts searches; `port` is set while the daemon also listens on TCP.

    Unless it `is_installed`, the environment that it runs from has been deleted, and it can start no new work.
    """

    version: str
    protocol: int
    pid: int
    socket: str
    journal: str
    started: float
    running: int
    port: int | None = None
    is_installed: bool = True


class ShutdownParams(Request, frozen=True):
    """With `if_idle`, a daemon that has a search running or another request in hand refuses."""

    if_idle: bool = False


class ListenParams(Request, frozen=True):
    """Port 0 picks a free one; null stops listening, and forgets the token."""

    port: Annotated[int, Meta(ge=0, le=65535)] | None


class Listening(Record, frozen=True):
    port: int
    token: str


class StartParams(SearchSpec, frozen=True, kw_only=True):
    """A `tied` search stops, resumably, when this connection ends.

    A `stepped` one may get its programs by `inject`, so it opens even if its agent has nothing to work from.
    """

    problem: ProblemSpec
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}
    tied: bool = False
    stepped: bool = False


class DiagnoseParams(Request, frozen=True):
    """`python` is absolute. `environment` is as for `start`."""

    python: str
    models: tuple[ModelSpec, ...] = ()
    environment: dict[str, str] = {}


class RefParams(Request, frozen=True):
    ref: str | None = None


class RunParams(RefParams, frozen=True, kw_only=True):
    action: Action


class FinishParams(RefParams, frozen=True, kw_only=True):
    wait: bool = True


class ResumeParams(RefParams, frozen=True, kw_only=True, omit_defaults=True):
    """Each limit in `add` allows that much more than the search had, or than it has spent if that is more.

    A `cluster`, or any `models`, take the place of the search's own. With `uncontained` it has no sandbox until it
    next settles.
    """

    add: Budget = Budget()
    environment: dict[str, str] = {}
    variables: dict[str, str] = {}
    tied: bool = False
    cluster: Cluster | None = None
    uncontained: bool = False
    models: tuple[ModelSpec, ...] = ()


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


class AcceptParams(CandidateParams, frozen=True, kw_only=True):
    text: str


class DismissParams(RefParams, frozen=True, kw_only=True):
    accepted: str | None = None


class SteerParams(RefParams, frozen=True, kw_only=True):
    text: str | None = None
    calls: tuple[str, ...] = ()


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


class FunctionParams(Request, frozen=True):
    problem: FunctionSpec


class CheckParams(Request, frozen=True):
    problem: FunctionSpec
    against: str
    seed: Seed = 0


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


INITIALIZE = Method[InitializeParams, DaemonInfo](
    "initialize", InitializeParams, DaemonInfo, "Exchanges versions. Over TCP it comes first, with the token.", True
)
SHUTDOWN = Method[ShutdownParams, None]("shutdown", ShutdownParams, None, "Stops the daemon and its searches.")
LISTEN = Method[ListenParams, Listening | None](
    "listen", ListenParams, Listening | None, "Also listens on a loopback TCP port, from now on."
)
DISCOVER = Method[NoParams, dict[str, Any]](
    "rpc.discover", NoParams, dict[str, Any], "Returns this protocol as an OpenRPC document.", True
)

START = Method[StartParams, Summary](
    "start", StartParams, Summary, "Opens a search and scores its baseline and seed. Runs nothing further."
)
SELECT = Method[RefParams, Selection | None](
    "select", RefParams, Selection | None, "The selector's pick; null means from scratch.", True
)
PROPOSE = Method[RefParams, Action | None](
    "propose", RefParams, Action | None, "The next action; null if the policy waits or the search is closed.", True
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
REMOVE = Method[RemoveParams, Summary]("remove", RemoveParams, Summary, "Deletes a settled search for good.")

REFS = Method[PrefixParams, list[str]](
    "refs", PrefixParams, list[str], "The refs that start so, the most recently active first.", True
)
OPEN_SEARCH = Method[RefParams, Summary]("openSearch", RefParams, Summary, "A search's summary.", True)
LIST_SEARCHES = Method[ListParams, list[Summary]](
    "listSearches", ListParams, list[Summary], "A page of searches, the most recently active first.", True
)
SEARCHES_ON = Method[FileParams, tuple[str, ...]](
    "searchesOn", FileParams, tuple[str, ...], "The ref of the latest search on each function in a file.", True, True
)
DEFINITION = Method[RefParams, ProblemSpec](
    "definition", RefParams, ProblemSpec, "The problem that a search was started with.", True
)
CANDIDATES = Method[CandidatesParams, list[Candidate]](
    "candidates", CandidatesParams, list[Candidate], "A page of candidates, in the order of their creation.", True
)
IN_FLIGHT = Method[RefParams, list[InFlight]]("inFlight", RefParams, list[InFlight], "The attempts under way.", True)
HISTORY = Method[RefParams, list[Rise]]("history", RefParams, list[Rise], "Each time the best score got better.", True)
SOURCE = Method[SourceParams, Source](
    "source", SourceParams, Source, "A candidate's source, diff, prompt, reply and artifacts.", True
)
SUBSCRIBE = Method[EventsParams, Summary](
    "subscribe", EventsParams, Summary, "Sends `event` notifications: a replay, then live, with no gap or repeat."
)
UNSUBSCRIBE = Method[RefParams, None]("unsubscribe", RefParams, None, "Ends a subscription.")

CHANGE = Method[ChangeParams, str]("change", ChangeParams, str, "A candidate's diff against its parent.", True)
ACCEPT_EDIT = Method[AcceptParams, Edit](
    "acceptEdit", AcceptParams, Edit, "The client's text with a faster candidate in it. Writes no file.", True
)
TEST_FILE = Method[RefParams, str](
    "testFile", RefParams, str, "A pytest file that pins what a function does on the inputs that were checked.", True
)
DISMISS = Method[DismissParams, Summary](
    "dismiss", DismissParams, Summary, "Notes that the user has finished with a search, so that editors hide it."
)
EXAMPLE_CALL = Method[FunctionParams, str](
    "exampleCall", FunctionParams, str, "A guess at a call of a function, for its user to correct. Runs nothing.", True
)
CHECK = Method[CheckParams, Judgement]("check", CheckParams, Judgement, "Judges one rewrite of a function.")
SCORE = Method[ScoreParams, Score]("score", ScoreParams, Score, "Scores a problem's seed, or else its baseline.")

DIAGNOSE = Method[DiagnoseParams, list[Finding]](
    "diagnose", DiagnoseParams, list[Finding], "Looks at the sandbox, an interpreter and models. Contacts nobody.", True
)
EVENT_NOTIFICATION = "event"
NOTICE_NOTIFICATION = "notice"
"""Its `text` tells a client what its `start` is waiting for, while there is no search yet to have events."""

EVALUATE = Method[EvaluateParams, Returned](
    "evaluate", EvaluateParams, Returned, "Asked of a client whose evaluator came without a pickle."
)
PICK = Method[RefParams, Selection | None](
    "pick", RefParams, Selection | None, "Asked of a client that is a search's selector."
)
CHOOSE = Method[ChooseParams, Action | None](
    "choose", ChooseParams, Action | None, "Asked of a client that is a search's operator policy."
)
