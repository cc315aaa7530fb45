import contextlib
import json
import os
import random
import resource
import socket
import sqlite3
import sys
from contextlib import closing

import msgpack
import pytest

from tests.support.programs import evaluator_problem, injected, scoring
from tests.support.wire import RpcError


def starting(**params):
    return {"jsonrpc": "2.0", "id": 1, "method": "start", "params": params}


@pytest.mark.parametrize(
    ("pack", "make", "words"),
    [
        (json.dumps, lambda: starting(options={"a": json.loads("[" * 99 + "]" * 99)}), "nested more than 64 deep"),
        (json.dumps, lambda: starting(problem={"text": "x" * 2_000_001}), "`text` has 2,000,001 characters"),
        (json.dumps, lambda: starting(options={"a": 2**70}), "64-bit integer"),
        (json.dumps, lambda: [starting()] * 1001, "batch holds more than 1,000"),
        (str, lambda: "[" + "[]," * 2_000_000 + "0]", "more than 1,000,000 values"),
        (str, lambda: "[" * 500_000, "not valid JSON"),
        (msgpack.packb, lambda: starting(options={"a": b"bytes"}), "is not text"),
        (msgpack.packb, lambda: starting(options={b"a": 1}), "keys are text"),
        (msgpack.packb, lambda: [[0] * 1000] * 2100, "more than 1,000,000 values"),
        (bytes, lambda: b"\x91" * 500_000, "not valid MSGPACK"),
    ],
)
def test_past_a_limit_comes_a_clear_refusal_and_the_connection_lives_on(rpc, pack, make, words):
    body = pack(make())
    rpc.send_bytes(*((body.encode(),) if isinstance(body, str) else (body, "application/msgpack")))
    assert words in rpc.receive()["error"]["message"]
    assert rpc.call("initialize")["pid"]


def test_a_body_over_the_limit_is_refused_from_its_header(skyd):
    with closing(skyd.connect()) as client:
        client.socket.sendall(b"Content-Length: 200000000\r\n\r\n")
        assert "over the limit" in client.receive()["error"]["message"]


def test_clients_that_stall_garble_or_never_read_harm_nobody(skyd, rpc, tmp_path):
    ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 5}, search="topk")["ref"]
    injected(rpc, ref, scoring(0) + "#" * 50_000)
    with contextlib.ExitStack() as stack:
        half, short, noisy, deaf = (stack.enter_context(closing(skyd.connect())) for _ in range(4))
        half.socket.sendall(b'Content-Length: 99\r\n\r\n{"jsonrpc"')
        short.socket.sendall(b'Content-Length: 5\r\n\r\n{"jsonrpc": "2.0"}\r\n\r\n')
        noisy.socket.sendall(random.Random(0).randbytes(5000))
        deaf.request("subscribe", ref=ref)
        for _ in range(100):
            deaf.request("source", ref=ref, candidateId="c001")
        assert rpc.call("finish", ref=ref)["spend"]["evaluations"] == 5
        assert [each.receive()["error"]["code"] for each in (short, noisy)] == [-32700, -32700]


def test_one_connection_too_many_is_told_so_until_another_closes(own_skyd):
    own_skyd.start()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(closing(own_skyd.connect())) for _ in range(1000)]
        assert crowd[-1].call("initialize")["pid"]
        assert "has 1,000 connections" in own_skyd.run("list", status=1).stderr
        crowd[0].close()
        assert own_skyd.json("list") == {"searches": []}


@pytest.mark.slow
def test_one_subscription_too_many_is_refused(own_skyd, tmp_path):
    own_skyd.start()
    with closing(own_skyd.connect()) as rpc:
        ref = rpc.call("start", problem=evaluator_problem(tmp_path), budget={"evaluations": 1})["ref"]
        rpc.call("close", ref=ref)
        with closing(sqlite3.connect(own_skyd.home / "journal.sqlite")) as journal, journal:
            for number in range(2, 259):
                journal.execute("INSERT INTO searches VALUES (?, ?, 0, 1, NULL)", (number, copy := f"copy/{number}"))
                copying = "INSERT INTO events SELECT ?, seq, replace(body, ?, ?) FROM events WHERE search = 1"
                journal.execute(copying, (number, ref, copy))
        for number in range(2, 258):
            rpc.call("subscribe", ref=f"copy/{number}")
        with pytest.raises(RpcError, match="has 256 subscriptions"):
            rpc.call("subscribe", ref="copy/258")
        rpc.call("unsubscribe", ref="copy/2")
        assert rpc.call("subscribe", ref="copy/258")["state"] == "stopped"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_is_not_served_even_if_the_socket_is_open_to_all(own_skyd):
    own_skyd.start()
    (own_skyd.home / "daemon.sock").chmod(0o777), own_skyd.home.chmod(0o755)
    frame = b'Content-Length: 46\r\n\r\n{"jsonrpc":"2.0","id":1,"method":"initialize"}'
    client = "import os, socket; os.setuid(65534); s = socket.socket(socket.AF_UNIX); s.connect('daemon.sock'); "
    client += f"s.send({frame!r}); print(s.recv(999))"
    assert "serves only the user" in own_skyd.run("-c", client, command=[sys.executable], cwd=own_skyd.home).stdout


def test_a_stranger_on_the_port_may_send_only_a_little(own_skyd):
    port = own_skyd.json("daemon", "start", "--tcp", 0)["port"]
    with socket.create_connection(("127.0.0.1", port)) as stranger:
        stranger.sendall(b"Content-Length: 70000\r\n\r\n")
        assert b"over the limit" in stranger.recv(999)
