"""A child confines itself as a runner would on an older kernel, and then acts on files that the test made."""

import errno
import json
import os
import platform
import subprocess
import sys

import pytest

from skyd_daemon.runner.sandbox import landlock, seccomp

pytestmark = pytest.mark.skipif(not (landlock.version() and seccomp.supported()), reason="there is no Landlock here")

CHILD = """
import json, os, shutil, struct, sys
from skyd_daemon.runner.sandbox import kernel, landlock
from skyd_daemon.runner.sandbox.confinement import Confinement

version, strict, kept, acts = json.loads(sys.argv[1])
landlock.version = lambda: version
Confinement(True, False, ["/"], [], [], strict, 1 << 32, 1 << 30).confine_runner(os.getcwd())
errors = {}
for act in acts:
    try:
        exec(act)
        errors[act] = 0
    except OSError as error:
        errors[act] = error.errno
print(json.dumps(errors))
"""
EMPTYING = [
    *(f"os.open(kept, {mode} | os.O_TRUNC)" for mode in range(4)),
    "os.open(kept, os.O_RDONLY | os.O_TRUNC | os.O_CREAT | os.O_NONBLOCK)",
    "os.open(f'/proc/self/fd/{os.open(kept, os.O_RDONLY)}', os.O_TRUNC)",
    "os.truncate(kept, 0)",
    "os.ftruncate(os.open(kept, os.O_RDONLY), 0)",
    "kernel.syscall(437, -100, kept.encode(), struct.pack('QQQ', os.O_TRUNC, 0, 0), 24)  # openat2",
]
if platform.machine() == "x86_64":
    EMPTYING += [
        "kernel.syscall(2, kept.encode(), os.O_TRUNC)  # open",
        "kernel.syscall(85, kept.encode(), 0)  # creat",
    ]
ORDINARY = [
    "open(kept).read()",
    "open('own', 'w').close()",
    "open('own', 'w+').truncate(0)",
    "os.mkdir('folder'); shutil.move('own', 'folder', shutil.copyfile)",
]


def errors_of(acts, folder, version, strict=True):
    (folder / "scratch").mkdir()
    given = json.dumps([min(version, landlock.version()), strict, str(folder / "kept.py"), acts])
    done = subprocess.run([sys.executable, "-c", CHILD, given], cwd=folder / "scratch", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("strict", [True, False], ids=["strict", "standard"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_no_way_of_opening_a_file_empties_it_and_scratch_still_works(tmp_path, version, strict):
    (tmp_path / "kept.py").write_text("words")
    errors = errors_of(EMPTYING + ORDINARY, tmp_path, version, strict)
    assert [act for act, error in errors.items() if not error] == ORDINARY
    assert (tmp_path / "kept.py").read_text() == "words"


def test_code_can_set_its_own_priority_and_no_other(tmp_path):
    """The other process is the test itself, and is offered the priority that it has."""
    other = f"os.setpriority(os.PRIO_PROCESS, {os.getpid()}, {os.nice(0)})"
    assert errors_of(["os.nice(1)", other], tmp_path, 1) == {"os.nice(1)": 0, other: errno.EPERM}
