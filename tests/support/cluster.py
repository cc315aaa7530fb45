"""A real `dask scheduler` and `dask worker` processes, on loopback, each worker with a folder of its own."""

import json
import subprocess
import sys
import time
from pathlib import Path

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, workers=2, slots=2):
        self.folder, self.slots, self.workers = folder, slots, []
        self.environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(folder), "ON_A_WORKER": "yes"}
        self._file = folder / "scheduler.json"
        self._spawned = []
        try:
            self.scheduler = self._spawn("scheduler", "--port", "0")
            self.add_workers(workers)
            self.address = json.loads(self._file.read_text())["address"]
        except BaseException:
            self.close()
            raise

    def add_workers(self, count):
        new = [self.folder / f"worker{len(self._spawned) + each}" for each in range(count)]
        for each in new:
            self.workers.append(
                self._spawn("worker", "--no-nanny", "--nthreads", self.slots, "--local-directory", each)
            )
        for each in new:
            while "Registered to" not in each.with_suffix(".log").read_text():
                assert self.workers[-1].poll() is None, each.with_suffix(".log").read_text()
                time.sleep(0.05)

    def kill(self, process):
        process.kill()
        process.wait()
        self.workers = [each for each in self.workers if each is not process]

    def stored(self):
        """Each file that has reached a worker, and when."""
        return {path: path.stat().st_mtime_ns for path in self.folder.glob("worker*/**/store/*")}

    def close(self):
        for each in self._spawned:
            self.kill(each)

    def _spawn(self, role, *options):
        command = [Path(sys.executable).with_name("dask"), role, *_LOOPBACK, "--scheduler-file", self._file, *options]
        with (self.folder / f"{role}{len(self._spawned)}.log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(list(map(str, command)), cwd=self.folder, env=self.environment, **streams)
        self._spawned.append(process)
        return process
