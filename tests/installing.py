"""Installs skyd as a user would, on the oldest and newest Python, and uses it outside the checkout.

It fetches packages, so it is no part of `make test`. Name `wheel` or `git` to try only that; git gives the last commit.
"""

import asyncio
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import skyd_protocol
from tests.support import installed
from tests.support.daemon import Skyd
from tests.support.editor import editing
from tests.support.functions import FAST, SLOW
from tests.support.model import ScriptedModel, fenced
from tests.support.workloads import COMMAND, JOB

SCRIPT = """
import importlib.metadata, importlib.resources, sys
import skyd

assert skyd.__file__.startswith(sys.prefix)
for package in ("skyd", "skyd_daemon", "skyd_protocol"):
    assert (importlib.resources.files(package) / "py.typed").is_file()
assert "Apache License" in importlib.metadata.distribution("skyd").read_text("licenses/LICENSE")
print(skyd.Climber().search("circle-packing", budget=skyd.Budget(evaluations=2)).result.state)
"""


def requirement(source, folder):
    if source == "git":
        return f"git+{installed.ROOT.as_uri()}"
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, installed.ROOT], check=True)
    return next(folder.glob("*.whl"))


def install(wanted, version, folder):
    subprocess.run([installed.python(version), "-m", "venv", folder / "venv"], check=True)
    subprocess.run([folder / "venv/bin/pip", "install", "--quiet", wanted], check=True)
    return folder


def use(skyd, folder, model):
    where = {"cwd": folder, "command": ["skyd"]}
    (folder / "slow.py").write_text(SLOW)
    assert skyd.run("--version", **where).stdout == f"skyd {skyd_protocol.__version__}\n"
    assert skyd.json("evolve", "slow.py::unique", "--evaluations", 1, *model.flags, **where)["best"]["valScore"] > 1
    (folder / "job.py").write_text(JOB)
    assert skyd.json("profile", COMMAND, "-o", "profile.html", **where)["hotspots"][0]["target"] == "slow.py::unique"
    assert skyd.json("run", "fitness-landscape", "-i", 5, **where)["spend"]["evaluations"] == 5
    skyd.run("export", skyd.json("status", **where)["ref"], "-o", "report.html", **where)
    assert "fitness-landscape" in (folder / "report.html").read_text()
    assert "`cluster` extra" in skyd.run("run", "curve-fit", "--cluster", "127.0.0.1:1", status=1, **where).stderr
    assert skyd.run("-c", SCRIPT, cwd=folder, command=["python"]).stdout == "done\n"
    asyncio.run(_edit(skyd, folder))


async def _edit(skyd, folder):
    async with editing(skyd) as editor:
        buffer = editor.open(folder / "edited.py", SLOW)
        await buffer.evolve(0)
        await buffer.click("Accept")
        assert buffer.text != SLOW


def main():
    with tempfile.TemporaryDirectory() as name, closing(ScriptedModel().says(fenced(FAST))) as model:
        for source in sys.argv[1:] or ("wheel", "git"):
            wanted = requirement(source, Path(name))
            with ThreadPoolExecutor() as pool:
                jobs = {each: pool.submit(install, wanted, each, Path(name, source, each)) for each in ("3.11", "3.13")}
            for version, job in jobs.items():
                skyd = Skyd(job.result(), job.result() / "venv/bin/python")
                try:
                    use(skyd, job.result(), model)
                finally:
                    skyd.stop()
                print(f"From {source}, on Python {version}: the command, the SDK and the language server work.")


if __name__ == "__main__":
    main()
