"""A small program with one slow function."""

from tests.support.functions import SLOW

JOB = """\
import pathlib, time
from slow import unique

began = time.perf_counter()
kept = unique([number * 7 % 8000 for number in range(8500)])
pathlib.Path("kept.txt").write_text(f"{len(kept)} kept in all\\n{time.perf_counter() - began:.2f} s\\n{kept[-3:]}\\n")
print("done at", time.time())
"""
COMMAND = "python job.py"


def write_job(project):
    project.write("pyproject.toml", "")
    project.write("slow.py", SLOW)
    project.write("job.py", JOB)
    return project.folder
