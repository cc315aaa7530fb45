"""What a daemon holds when idle, and after 30 and 300 searches of every kind."""

import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.daemon import Skyd, resident_megabytes
from tests.support.functions import Project
from tests.support.model import ScriptedModel
from tests.support.programs import counting, evaluator_problem

REPORTED = (30, 300)
SETTLING_SECONDS = 1


def report(skyd, pid, searches):
    time.sleep(SETTLING_SECONDS)
    others, descriptors = [each for each in skyd.processes() if each != pid], os.listdir(f"/proc/{pid}/fd")
    print(
        f"After {searches} searches: {resident_megabytes(pid):.0f} MB, {len(descriptors)} descriptors, "
        f"{len(others)} side processes with {sum(map(resident_megabytes, others)):.0f} MB, "
        f"{len(os.listdir(skyd.environment['TMPDIR']))} scratch files",
        flush=True,
    )


def search(rpc, project, model, number):
    """Of each 30, one is on a function and one on a problem folder. Every other one has a model, and a viewer."""
    settings = {"problem": evaluator_problem(project.folder), "budget": {"evaluations": 10}, "search": "beam_search"}
    if number % 30 == 1:
        settings = {"problem": project.problem(), "budget": {"evaluations": 1}}
    elif number % 30 == 3:
        settings = {"problem": {"kind": "folder", "path": "fitness-landscape"}, "budget": {"evaluations": 6}}
    ref = rpc.call("start", parallel=2, seed=number, models=[] if number % 2 else [model.spec()], **settings)["ref"]
    assert rpc.call("finish", ref=ref)["state"] == "done"
    if number % 2 == 0:
        rpc.history(ref)


def main():
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel().says(counting)) as model:
        folder = Path(name)
        (folder / "scratch").mkdir()
        skyd = Skyd(folder, TMPDIR=str(folder / "scratch"))
        try:
            report(skyd, pid := skyd.start(), 0)
            for number in range(1, REPORTED[-1] + 1):
                with closing(skyd.connect()) as rpc:
                    search(rpc, Project(folder / f"project{number}", rpc), model, number)
                if number in REPORTED:
                    report(skyd, pid, number)
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
