import contextlib
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.daemon import descendants
from tests.support.programs import evaluator_problem
from tests.support.wire import RpcError, Wire


def started(rpc, folder):
    ref = rpc.call("start", problem=evaluator_problem(folder), budget={"evaluations": 20}, search="topk")["ref"]
    rpc.call("step", ref=ref)
    return ref


def check_it_parks_and_goes_on(rpc, ref, free):
    parked = rpc.call("finish", ref=ref)
    assert (parked["state"], "is full" in parked["reason"]) == ("parked", True)
    assert parked["stopReason"] == "error"
    with pytest.raises(RpcError, match="Free some space"):
        rpc.call("resume", ref=ref)
    free()
    rpc.call("resume", ref=ref)
    assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == 20
    history = rpc.history(ref)
    assert [each["seq"] for each in history] == list(range(1, len(history) + 1))
    assert [each["state"] for each in history if each.get("state", "running") != "running"] == ["parked", "done"]


@pytest.mark.sandbox
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_a_full_disk_parks_the_search_on_the_record(own_skyd, tmp_path):
    """The daemon's folder is a small disk of its own, which the test reaches through the daemon's view of it."""
    home = str(own_skyd.home)
    own_skyd.home.mkdir()
    wrapper = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", home]
    with own_skyd.spawn("-m", "skyd_daemon", home, command=[*wrapper, sys.executable]) as daemon:
        if "bwrap:" in daemon.stderr.readline():
            pytest.skip("bubblewrap does not work on this machine")
        pid = descendants(daemon.pid)[0]
        try:
            while not (socket := Path(f"/proc/{pid}/cwd/daemon.sock")).exists():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    daemon.wait(0.01)
            with closing(Wire(str(socket))) as rpc:
                ref, filler = started(rpc, tmp_path), socket.with_name("filler")
                with pytest.raises(OSError, match="No space"):
                    filler.write_bytes(bytes(8 << 20))
                check_it_parks_and_goes_on(rpc, ref, filler.unlink)
        finally:
            os.kill(pid, signal.SIGTERM)


def test_a_search_parks_even_if_nothing_at_all_can_be_written(own_skyd, tmp_path):
    pid = own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref, limits = started(rpc, tmp_path), resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, limits[1]))
        check_it_parks_and_goes_on(rpc, ref, lambda: resource.prlimit(pid, resource.RLIMIT_FSIZE, limits))


@pytest.mark.sandbox
@pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
def test_the_daemon_starts_on_a_full_disk_to_list_and_remove(own_skyd):
    home = str(own_skyd.home)
    own_skyd.home.mkdir()
    script = """
        trap 'skyd daemon stop' EXIT
        ref=$(skyd run fitness-landscape -i 1 --sandbox off --detach); skyd stop $ref; skyd daemon stop
        cat /dev/zero > $SKYD_HOME/filler
        skyd list | grep -q $ref && echo listed
        skyd doctor | grep -o 'is full'
        skyd rm --yes $ref && skyd list
    """
    wrapper = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", home]
    with own_skyd.spawn("-c", script, command=[*wrapper, "bash"]) as shell:
        said, errors = shell.communicate()
    if "bwrap:" in errors:
        pytest.skip("bubblewrap does not work on this machine")
    assert all(each in said for each in ("listed", "is full", "no searches yet")), errors
