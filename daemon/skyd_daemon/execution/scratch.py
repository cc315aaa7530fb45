"""Makes a daemon's scratch folders, and clears up those that an earlier daemon left when it crashed."""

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
    """The scratch folders of the daemons that use one `home`. Their names share a prefix that comes from it."""

    def __init__(self, home: Path, within: Path | None = None) -> None:
        self._within = str(within or tempfile.gettempdir())
        self._prefix = f"skyd-{hash_of(ascii(home))[:8]}-"

    def make(self) -> str:
        """Make a new folder, and return its path."""
        check_room()
        return tempfile.mkdtemp(prefix=self._prefix, dir=self._within)

    def sweep(self) -> None:
        """Remove all the folders, and end the processes that their runners left."""
        matches = glob.glob(os.path.join(glob.escape(self._within), f"{self._prefix}*"))
        folders = [folder for folder in matches if os.lstat(folder).st_uid == os.getuid()]
        leftovers.end(folders)
        for folder in folders:
            remove(folder)


def check_room() -> None:
    """Raise `DiskFull` if the disk is full. An evaluation would then fail, and its candidate would be blamed."""
    folder = tempfile.gettempdir()
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise DiskFull(f"The disk that holds {folder} is full. Free some space there first.")
