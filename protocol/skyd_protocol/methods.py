"""The daemon's methods: each one's name, parameters and result.

A `ref` is `<run-id>/<search-id>`; a run id, a unique prefix, or nothing (the latest) also resolves.
`environment` holds the client's keys and provider settings, which the daemon keeps in memory only.
"""

from typing import Annotated, Any, Generic, NamedTuple, TypeVar

from msgspec import Meta

from skyd_protocol.base import Record, Request
from skyd_protocol.records import Action, Candidate, Edit, Outcome, Selection, Source, Summary
from skyd_protocol.specs import Budget, FunctionSpec, SearchSpec, Seed
from skyd_protocol.verdicts import Judgement

P = TypeVar("P", bound=Record)
R = TypeVar("R")

Offset = Annotated[int, Meta(ge=0, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]


class Method(NamedTuple, Generic[P, R]):
    name: str
    params: type[P]
    result: Any


class NoParams(Request, frozen=True):
    pass


class InitializeParams(Record, frozen=True):
    version: str | None = None


class DaemonInfo(Record, frozen=True):
    version: str
    protocol: int
    pid: int
    socket: str
    journal: str
    started: float
    running: int


class StartParams(SearchSpec, frozen=True, kw_only=True):
    problem: FunctionSpec
    environment: dict[str, str] = {}


class RefParams(Request, frozen=True, kw_only=True):
    ref: str | None = None


class RunParams(RefParams, frozen=True):
    action: Action


class FinishParams(RefParams, frozen=True):
    wait: bool = True


class ResumeParams(RefParams, frozen=True):
    """Each limit in `add` allows that much more than the search had, or than it has spent if that is more."""

    add: Budget = Budget()
    environment: dict[str, str] = {}


class SubscribeParams(RefParams, frozen=True):
    after: Offset = 0


class ListParams(Request, frozen=True):
    offset: Offset = 0
    limit: PageSize = 20


class CandidatesParams(RefParams, frozen=True):
    offset: Offset = 0
    limit: PageSize = 1000


class CandidateParams(RefParams, frozen=True):
    """Without a `candidate_id`, the selected candidate is meant."""

    candidate_id: str | None = None


class AcceptParams(CandidateParams, frozen=True, kw_only=True):
    text: str


class CheckParams(Request, frozen=True):
    problem: FunctionSpec
    against: str
    seed: Seed = 0


INITIALIZE = Method[InitializeParams, DaemonInfo]("initialize", InitializeParams, DaemonInfo)
SHUTDOWN = Method[NoParams, None]("shutdown", NoParams, None)

START = Method[StartParams, Summary]("start", StartParams, Summary)
SELECT = Method[RefParams, Selection | None]("select", RefParams, Selection | None)
PROPOSE = Method[RefParams, Action | None]("propose", RefParams, Action | None)
RUN = Method[RunParams, Outcome]("run", RunParams, Outcome)
STEP = Method[RefParams, Outcome | None]("step", RefParams, Outcome | None)
FINISH = Method[FinishParams, Summary]("finish", FinishParams, Summary)
CLOSE = Method[RefParams, Summary]("close", RefParams, Summary)
STOP = Method[RefParams, Summary]("stop", RefParams, Summary)
RESUME = Method[ResumeParams, Summary]("resume", ResumeParams, Summary)

OPEN_SEARCH = Method[RefParams, Summary]("openSearch", RefParams, Summary)
LIST_SEARCHES = Method[ListParams, list[Summary]]("listSearches", ListParams, list[Summary])
CANDIDATES = Method[CandidatesParams, list[Candidate]]("candidates", CandidatesParams, list[Candidate])
SOURCE = Method[CandidateParams, Source]("source", CandidateParams, Source)
SUBSCRIBE = Method[SubscribeParams, Summary]("subscribe", SubscribeParams, Summary)
UNSUBSCRIBE = Method[RefParams, None]("unsubscribe", RefParams, None)

ACCEPT_EDIT = Method[AcceptParams, Edit]("acceptEdit", AcceptParams, Edit)
CHECK = Method[CheckParams, Judgement]("check", CheckParams, Judgement)

EVENT_NOTIFICATION = "event"
