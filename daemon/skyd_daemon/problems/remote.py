"""Evaluates candidates on a cluster: the requests to the cluster service, and the executor that makes them."""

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


class Assignment(Struct, frozen=True):
    """All that a worker needs to open a problem, except its files."""

    cluster: str
    spec: ProblemSpec
    variables: dict[str, str] = {}
    seed: int = 0


class Ready(Struct, frozen=True):
    """What loading a problem's scoring code showed."""

    sandbox: str
    files: list[str]
    """The user's files that it imports."""
    notes: tuple[str, ...]
    slots: int = 0
    """How many evaluations the cluster can run at once."""


class Assign(ServiceRequest[Ready], frozen=True):
    """Take a copy of the problem's files, and open it on one worker. Later requests name it by `key`."""

    key: str
    assignment: Assignment


class Evaluate(ServiceRequest[Scored | None], frozen=True):
    """Score a candidate. The reply is None if the service has restarted, and so no longer knows the key."""

    key: str
    code: CandidateCode
    holdout: bool
    added_calls: tuple[str, ...]


class Release(ServiceRequest[None], frozen=True):
    """Close the problem on every worker."""

    key: str


class Remote:
    """The `Executor` for a cluster."""

    def __init__(self, cluster_service: Service, assignment: Assignment) -> None:
        self._service = cluster_service
        self._assignment = assignment
        self._key = uuid.uuid4().hex

    async def open(self) -> Ready:
        try:
            return await self._service.call(Assign(self._key, self._assignment))
        except BaseException:
            await self.aclose()
            raise

    async def evaluate(self, code: CandidateCode, holdout: bool = False, calls: tuple[str, ...] = ()) -> Scored:
        try:
            while True:
                key = self._key
                scored = await self._service.call(Evaluate(key, code, holdout, calls))
                if scored:
                    # The worker has read its own copies of the data, under paths that mean nothing here.
                    return Scored(replace(scored.evaluation, files={}), scored.texts)
                await self._assign_again(key)
        except SkydError as error:
            raise NeedsUser(error) from error

    async def aclose(self) -> None:
        with contextlib.suppress(SkydError, TimeoutError):
            await asyncio.wait_for(self._service.call(Release(self._key)), _RELEASE_SECONDS)

    async def _assign_again(self, lost_key: str) -> None:
        """The files are read afresh, so they get a new key, and no worker goes on with the old ones."""
        if self._key == lost_key:  # or another evaluation has seen to it
            self._key = uuid.uuid4().hex
        await self._service.call(Assign(self._key, self._assignment))
