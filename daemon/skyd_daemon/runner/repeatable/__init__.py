"""Gives both versions the same time, the same ids and the same random numbers, so that their answers can be compared.

    clock.py     the clocks of `time` and `datetime`
    chance.py    `random`, NumPy's generator, `uuid`, `secrets` and `os.urandom`
    stand_in.py  what takes the place of a function in one of those modules

Time and ids move on from each call to the next, so a rewrite that keeps either from an earlier call gives itself away.
"""

import os
import zlib

from . import chance, clock


def install() -> None:
    """Put the stand-ins in place, before any code can import the real functions by name. They rest until `start`."""
    clock.install()
    chance.install()


def start(seconds_since_epoch: int, root: str) -> None:
    """Set the clock, for the project in the folder `root`."""
    install()
    move_to(root)
    clock.CLOCK.start(seconds_since_epoch)
    chance.IDS.start("import")


def stop() -> None:
    clock.CLOCK.stop()
    chance.IDS.stop()
    chance.seed_generators(int.from_bytes(os.urandom(4), "big"))


def move_to(root: str) -> None:
    """Tell the clock that the project is now in this folder."""
    clock.CLOCK.root = root


def begin_test(test: str) -> None:
    """Let a test's fixtures make the same data in every run, and other data than another test's."""
    clock.CLOCK.tick()
    chance.IDS.start(test)
    chance.seed_generators(zlib.crc32(test.encode("utf-8", "replace")))


def begin_call() -> None:
    """Get ready for the next call, or for the next batch of calls that are timed together."""
    clock.CLOCK.begin_call()
    chance.IDS.begin_call()
    chance.seed_generators()


def begin_later_call() -> None:
    """Get ready for a call that must see another time and other ids than the last one did, even at a site."""
    clock.CLOCK.skip_ahead()
    chance.seed_generators()


def stay_at(site: str) -> None:
    """Give every call from now on the test's present time, and the same ids. What its fixtures have made may expire."""
    clock.CLOCK.stay()
    chance.IDS.stay(site)


def was_used() -> bool:
    """Whether the call has read a clock or drawn an id, and so depends on how many calls came before it."""
    return clock.CLOCK.was_read or chance.IDS.was_read
