"""A runner applies every file of a candidate's overlay, and leaves the project on disk alone."""

import asyncio
import json
import sys

from skyd_daemon.execution import interpreter
from skyd_daemon.execution.sandbox import Sandboxes
from skyd_daemon.judge.project import Project
from skyd_daemon.judge.version import FunctionVersion
from skyd_daemon.runner.messages.calls import CallRequest, CallStatus
from skyd_protocol import specs

ON_DISK = {
    "pyproject.toml": "",
    "shop/__init__.py": "",
    "shop/prices.py": (
        "from pathlib import Path\n"
        "from shop.rates import RATE\n"
        "def total(n):\n"
        "    return n * RATE if n else Path(__file__).with_name('note.txt').read_text()\n"
    ),
    "shop/rates.py": "RATE = 2\n",
    "shop/note.txt": "old",
    "check.py": "from shop.prices import total\nprint(total(5), total(0))\n",
}
OVERLAY = {
    "shop/prices.py": ON_DISK["shop/prices.py"].replace("n * RATE", "n * RATE + 1"),
    "shop/rates.py": "from .tables.vat import RATE\n",
    "shop/tables/vat.py": "RATE = 3\n",
    "shop/note.txt": "new",
}


def test_calls_and_project_tests_see_changed_and_added_files(tmp_path):
    root = tmp_path / "project"
    for name, text in ON_DISK.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    async def try_overlay():
        python = await interpreter.probe(sys.executable)
        sandbox = await Sandboxes(tmp_path / "home").make(specs.Isolation.STRICT, python, [root])
        version = FunctionVersion(sandbox, Project.around(root / "shop/prices.py", relative_imports=False), "total")
        try:
            assert (await version.load(OVERLAY)).failure is None
            calls = await version.observe([CallRequest(json.dumps([["n", n]]), seconds=5) for n in (5, 0)])
            return calls, await version.test(specs.Tests(command="python check.py"), seconds=30)
        finally:
            await version.close()

    (computing, reading), run = asyncio.run(try_overlay())
    assert json.loads(computing.seen)["returned"] == 16
    assert reading.status is CallStatus.DENIED, "a call must not be judged on a data file's old contents"
    assert run.output.strip() == "16 new"
    assert {str(path.relative_to(root)): path.read_text() for path in root.rglob("*.*")} == ON_DISK
