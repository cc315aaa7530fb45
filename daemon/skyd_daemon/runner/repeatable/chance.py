"""Seeds the sources of chance: random generators, and the system's random bytes, from which ids are made."""

import functools
import os
import random
import sys
import tempfile
import uuid
from typing import Any

from . import stand_in

_real_urandom = os.urandom
_real_seed = random.Random.seed
_SEED_BYTES = 16
_NETWORK_ADDRESS = 0x010203040506
# In these, `uuid` keeps the time of its last id, to make the next one later.
_UUID_MEMORY = ("_last_timestamp", "_last_timestamp_v6", "_last_timestamp_v7")


class _Ids:
    """One stream of bytes, in place of the system's."""

    def __init__(self) -> None:
        self.was_read = False
        self._seed_of_each_call: str | None = None
        self._bytes: random.Random | None = None
        self._seeds: random.Random | None = None
        """For generators that are made without a seed. A library may make one, which must not shift the ids."""

    def stay(self, seed: str) -> None:
        self._seed_of_each_call = seed

    def begin_call(self) -> None:
        self.was_read = False
        if self._seed_of_each_call is not None:
            self._restart(self._seed_of_each_call)

    def start(self, seed: str) -> None:
        self._seed_of_each_call = None
        self._restart(seed)

    def stop(self) -> None:
        self._bytes = self._seeds = None

    def _restart(self, seed: str) -> None:
        self._bytes = random.Random(f"bytes/{seed}")
        self._seeds = random.Random(f"seeds/{seed}")
        for name in _UUID_MEMORY:
            if hasattr(uuid, name):
                setattr(uuid, name, None)

    def urandom(self, size: int, /) -> bytes:
        if self._bytes is None:
            return _real_urandom(size)
        self.was_read = True
        return self._bytes.randbytes(size)

    def next_seed(self) -> bytes | None:
        if self._seeds is None:
            return None
        self.was_read = True
        return self._seeds.randbytes(_SEED_BYTES)


IDS = _Ids()


@functools.cache
def install() -> None:
    stand_in.replace(os, "urandom", IDS.urandom)
    vars(random)["_urandom"] = os.urandom  # `secrets` reads from this
    random.Random.seed = _seed  # type: ignore[method-assign]
    # With these given, it makes the id itself from the clock, and does not ask the system.
    stand_in.replace(uuid, "uuid1", functools.partial(_uuid1, uuid.uuid1))


def _seed(self: random.Random, a: Any = None, version: int = 2) -> None:
    _real_seed(self, IDS.next_seed() if a is None else a, version)


def _uuid1(real: Any, node: int | None = None, clock_seq: int | None = None) -> Any:
    if clock_seq is None:
        clock_seq = int.from_bytes(os.urandom(2), "big")
    return real(_NETWORK_ADDRESS if node is None else node, clock_seq)


def seed_generators(seed: int = 0) -> None:
    """Seed `random`, NumPy, and the names of temporary files, which a call may leave behind or return."""
    random.seed(seed)
    tempfile._get_candidate_names().rng.seed(seed)  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)
