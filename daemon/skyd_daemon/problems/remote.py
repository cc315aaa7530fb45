"""Evaluates programs on a cluster: what the daemon asks of its liaison, and the executor that asks it."""

import asyncio
import contextlib
import uuid

from msgspec import Struct
from msgspec.structs import replace

from skyd_daemon.candidate import CandidateCode
from skyd_daemon.errors import NeedsUser
from skyd_daemon.execution.service import Service, ServiceRequest
from skyd_daemon.problems.base import Scored
from skyd_protocol.errors import SkydError
from skyd_protocol.specs import ProblemSpec

# A stop must not wait for a cluster that has frozen.
_RELEASE_SECONDS = 1

ASTRAY = "A worker has the project under another path. Name its files from the working folder, or from `__file__`."


class Assignment(Struct, frozen=True):
    """All that a worker needs to open a problem, but for its files."""

    cluster: str
    spec: ProblemSpec
    variables: dict[str, str] = {}
    seed: int = 0


class Ready(Struct, frozen=True):
    """What loading a problem's scoring code showed: what contains it, and the user's files that it rests on."""

    sandbox: str
    files: list[str]
    notes: tuple[str, ...]
    slots: int = 0


class Assign(ServiceRequest[Ready], frozen=True):
    """Take a copy of the problem's files, and open it on one worker. Later calls name it by `key`."""

    key: str
    assignment: Assignment


class Evaluate(ServiceRequest[Scored | None], frozen=True):
    """None means that the key is unknown, since the liaison has been started afresh. `calls` are steering's."""

    key: str
    program: CandidateCode
    holdout: bool
    calls: tuple[str, ...]


class Release(ServiceRequest[None], frozen=True):
    key: str


class Remote:
    def __init__(self, cluster_service: Service, assignment: Assignment) -> None:
        self._cluster_service = cluster_service
        self._assign = Assign(uuid.uuid4().hex, assignment)

    async def open(self) -> Ready:
        try:
            return await self._cluster_service.call(self._assign)
        except BaseException:
            await self.aclose()
            raise

    async def evaluate(self, code: CandidateCode, holdout: bool = False, calls: tuple[str, ...] = ()) -> Scored:
        try:
            while True:
                key = self._assign.key
                if scored := await self._cluster_service.call(Evaluate(key, code, holdout, calls)):
                    # The worker has read its own copies of the data, under paths of its own.
                    return Scored(replace(scored.evaluation, files={}), scored.texts)
                if key == self._assign.key:  # the files are read afresh, so no worker may go on with the old ones
                    self._assign = Assign(uuid.uuid4().hex, self._assign.assignment)
                await self._cluster_service.call(self._assign)
        except SkydError as error:
            raise NeedsUser(error) from error

    async def aclose(self) -> None:
        with contextlib.suppress(SkydError, TimeoutError):
            await asyncio.wait_for(self._cluster_service.call(Release(self._assign.key)), _RELEASE_SECONDS)
