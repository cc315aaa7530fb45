import msgpack
import pytest

from tests.support.model import Reply
from tests.support.wire import RpcError


def request(number, method, **params):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}


def test_the_daemon_answers_in_the_encoding_that_it_was_asked_in(rpc):
    rpc.send_bytes(msgpack.packb(request(1, "initialize")), "application/msgpack")
    packed = rpc.receive()
    assert rpc.headers["Content-Type"] == "application/msgpack"
    assert rpc.call("initialize")["pid"] == packed["result"]["pid"]
    assert "Content-Type" not in rpc.headers


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"{not json", -32700),
        (b"null", -32600),
        (b"[]", -32600),
        (b'{"jsonrpc": "2.0", "id": 1}', -32600),
        (b'{"jsonrpc": "1.0", "id": 1, "method": "initialize"}', -32600),
        (b'{"jsonrpc": "2.0", "id": [], "method": "initialize"}', -32600),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "levitate"}', -32601),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "openSearch", "params": {"ref": 3}}', -32602),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "openSearch", "params": {"fer": "x"}}', -32602),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "openSearch", "params": ["x"]}', -32602),
    ],
)
def test_a_bad_message_gets_its_standard_code_and_the_connection_lives_on(rpc, body, code):
    rpc.send_bytes(body)
    assert rpc.receive()["error"]["code"] == code
    assert rpc.call("initialize")["protocol"] == 2


def test_a_bad_header_is_answered_and_ends_that_connection_alone(skyd, rpc):
    other = skyd.connect()
    other.socket.sendall(b"Content-Length: many\r\n\r\n")
    assert other.receive()["error"]["code"] == -32700
    assert other.receive() is None
    other.close()
    assert rpc.call("initialize")["protocol"] == 2


def test_a_batch_gets_one_reply_for_each_request_and_none_for_notifications(rpc):
    rpc.send([request("a", "initialize"), {"jsonrpc": "2.0", "method": "initialize"}, request("b", "nope"), 7])
    replies = {each["id"]: each.get("error", {}).get("code") for each in rpc.receive()}
    assert replies == {"a": None, "b": -32601, None: -32600}


def test_notifications_get_no_reply_even_when_they_fail(rpc):
    for message in ({"method": "nope"}, {"method": "openSearch", "params": 3}, {"method": "$/cancelRequest"}):
        rpc.send({"jsonrpc": "2.0", **message})
    rpc.send([{"jsonrpc": "2.0", "method": "initialize"}])
    rpc.send(request("last", "listSearches"))
    assert rpc.receive()["id"] == "last"


def test_a_cancelled_request_is_answered_and_its_search_goes_on(rpc, project, model):
    ref = project.start(model.says(Reply(gate=model.gate())))
    waiting = rpc.request("finish", ref=ref)
    model.arrivals.get()
    rpc.send({"jsonrpc": "2.0", "method": "$/cancelRequest", "params": {"id": waiting}})
    with pytest.raises(RpcError) as raised:
        rpc.result(waiting)
    assert raised.value.code == -32800
    assert rpc.call("openSearch", ref=ref)["state"] == "running"
