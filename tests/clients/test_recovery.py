"""A daemon that is frozen, or has lost its socket, its folder or its environment, hangs nobody."""

import os
import shutil
import signal
import site
import sys
import venv
from contextlib import closing

import pytest

from tests.support.daemon import wait_for_exit
from tests.support.programs import evaluator_problem

pytestmark = pytest.mark.slow


def test_a_frozen_daemon_is_named_to_new_and_waiting_clients_and_stop_ends_it(own_skyd, tmp_path):
    pid = own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 5})
    with own_skyd.spawn("attach", "--json") as waiting:
        waiting.stdout.readline()
        os.kill(pid, signal.SIGSTOP)
        try:
            assert f"process {pid}, is suspended" in own_skyd.run("list", status=1).stderr
            assert f"process {pid}, is suspended" in waiting.communicate()[1]
        finally:
            own_skyd.run("daemon", "stop")
    wait_for_exit(pid)


def test_a_lost_socket_is_made_again(own_skyd):
    pid = own_skyd.start()
    (own_skyd.home / "daemon.sock").unlink()
    assert own_skyd.start() == pid


def test_a_daemon_whose_folder_is_deleted_ends_and_spares_the_next(own_skyd):
    pid = own_skyd.start()
    shutil.rmtree(own_skyd.home)
    following = own_skyd.start()
    wait_for_exit(pid)
    assert own_skyd.json("daemon", "status")["pid"] == following != pid


def test_a_daemon_whose_environment_is_deleted_gives_way(own_skyd, tmp_path):
    doomed = tmp_path / "doomed"
    venv.create(doomed, symlinks=True)
    lines = "".join(f"import site; site.addsitedir({str(each)!r})\n" for each in site.getsitepackages())
    next(doomed.glob("lib/*/site-packages")).joinpath("ours.pth").write_text(lines)
    pid = own_skyd.json("daemon", "start", command=[doomed / "bin/python", "-m", "skyd"])["pid"]
    shutil.rmtree(doomed)
    own_skyd.run("check", "circle-packing")
    assert own_skyd.start() != pid


def test_off_linux_the_first_command_says_what_is_needed(own_skyd):
    script = "import socket, sys, skyd.cli; del socket.SO_PEERCRED; sys.platform = 'darwin'; skyd.cli.main()"
    said = own_skyd.run("-c", script, "list", command=[sys.executable], status=1).stderr
    assert all(each in said for each in ("needs Linux", "WSL", "container"))
