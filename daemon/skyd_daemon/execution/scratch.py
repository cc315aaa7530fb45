"""The scratch folders of one daemon. They bear its mark, so that the next daemon can clear up after a crash."""

import glob
import os
import shutil
import tempfile
from pathlib import Path

from skyd_daemon.execution import leftovers
from skyd_daemon.runner.sandbox.scratch import remove
from skyd_protocol.errors import DiskFull
from skyd_protocol.records import hash_of

_LEAST_FREE_BYTES = 1 << 20


class Scratch:
    def __init__(self, home: Path, within: Path | None = None) -> None:
        self._within = str(within or tempfile.gettempdir())
        self._prefix = f"skyd-{hash_of(ascii(home))[:8]}-"

    def make(self) -> str:
        check_room()
        return tempfile.mkdtemp(prefix=self._prefix, dir=self._within)

    def sweep(self) -> None:
        marked = glob.glob(os.path.join(glob.escape(self._within), f"{self._prefix}*"))
        folders = [each for each in marked if os.lstat(each).st_uid == os.getuid()]
        leftovers.end(folders)
        for each in folders:
            remove(each)


def check_room() -> None:
    """On a full disk an evaluation fails through no fault of its candidate's."""
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise DiskFull(f"The disk that holds {folder} is full. Free some space there first.")
