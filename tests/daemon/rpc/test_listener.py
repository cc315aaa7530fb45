import json
import os
import stat
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.daemon import Skyd, descendants, wait_for_exit
from tests.support.functions import Project

pytestmark = pytest.mark.slow


def test_ten_clients_starting_at_once_get_one_daemon(own_skyd):
    clients = [own_skyd.spawn("daemon", "start", "--json") for _ in range(10)]
    assert len({json.loads(each.communicate()[0])["pid"] for each in clients}) == 1
    assert own_skyd.run("daemon", "logs").stdout.count("started as process") == 1


def test_a_stale_socket_is_no_obstacle(own_skyd):
    first = own_skyd.start()
    own_skyd.kill()
    assert (own_skyd.home / "daemon.sock").is_socket()
    assert own_skyd.json("daemon", "status", status=1)["pid"] is None
    assert own_skyd.json("list") == {"searches": []}
    assert own_skyd.json("daemon", "status")["pid"] not in (first, None)


def test_only_its_user_can_reach_the_daemons_files(skyd):
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (skyd.home, *skyd.home.iterdir())}
    assert {"daemon.sock", "journal.sqlite", "daemon.log"} <= modes.keys()
    assert not any(mode & 0o077 for mode in modes.values()), modes


def test_a_folder_too_deep_for_a_socket_address_works(tmp_path):
    deep = Skyd(tmp_path / ("deep" * 40))
    try:
        assert deep.json("list") == {"searches": []}
    finally:
        deep.stop()


def test_the_daemon_inherits_no_key(own_skyd):
    pid = own_skyd.json("daemon", "start", env={"OPENAI_API_KEY": "sk-not-for-the-daemon"})["pid"]
    environment = Path(f"/proc/{pid}/environ").read_bytes()
    assert b"HOME=" in environment
    assert b"sk-not" not in environment


def test_stopping_settles_searches_and_leaves_no_process(own_skyd, tmp_path):
    pid = own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref = Project(tmp_path / "project", rpc).start()
    family = descendants(pid)
    assert family
    assert "skyd resume" in own_skyd.run("daemon", "stop").stdout
    for each in (pid, *family):
        wait_for_exit(each)
    assert not os.path.exists(own_skyd.home / "daemon.sock")
    assert own_skyd.json("status", ref)["state"] == "stopped"
