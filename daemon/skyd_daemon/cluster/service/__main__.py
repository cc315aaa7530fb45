"""The side process that talks to Dask for the daemon."""

import importlib.util
from typing import NoReturn

from skyd_daemon.execution import service
from skyd_daemon.problems.remote import Assign, Evaluate, Release
from skyd_protocol.errors import ClusterDown


def _load() -> service.Handlers:
    if not importlib.util.find_spec("distributed"):
        return dict.fromkeys((Assign, Evaluate, Release), _refuse)
    from skyd_daemon.cluster.service.dispatch import Dispatcher

    dispatcher = Dispatcher()
    return {Assign: dispatcher.assign, Evaluate: dispatcher.evaluate, Release: dispatcher.release}


def _refuse(_: object) -> NoReturn:
    raise ClusterDown("--cluster needs Dask. Install skyd with its `cluster` extra, then run `skyd daemon stop`.")


if __name__ == "__main__":
    service.serve(_load)
