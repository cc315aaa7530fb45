import asyncio
import itertools
import resource
import socket
import sys
from contextlib import closing

import pytest

import skyd_protocol
from skyd import AsyncClient, Client
from skyd._transport.connection import DaemonConnection
from skyd_protocol import errors, events, framing, methods
from skyd_protocol.specs import Budget, FolderSpec
from tests.support.daemon import wait_for_exit
from tests.support.wire import RpcError, Wire

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("script")]

SEARCH = {"problem": FolderSpec("fitness-landscape"), "budget": Budget(evaluations=2)}


@pytest.fixture
def own(own_skyd, script, monkeypatch):
    monkeypatch.setenv("SKYD_HOME", str(own_skyd.home))
    return own_skyd


def test_candidates_come_in_pages_and_errors_as_their_classes():
    with Client() as client:
        ref = client.finish(client.start(**SEARCH).ref).ref
        pages = [client.candidates(ref, offset=offset, limit=2) for offset in (0, 2, 4)]
        assert [[each.candidate_id for each in page] for page in pages] == [["c000", "c001"], ["c002"], []]
        with pytest.raises(errors.NotFound):
            client.source(ref, "c042")
        with pytest.raises(errors.InvalidParams, match="limit"):
            client.candidates(ref, limit=0)
    with pytest.raises(ConnectionError, match="closed"):
        client.open_search(ref)


def test_an_async_client_follows_a_search_to_its_end():
    async def follow():
        async with AsyncClient() as client:
            ref = (await client.start(**SEARCH)).ref
            await client.finish(ref, wait=False)
            return [each.seq async for each in client.events(ref, after=2)], await client.open_search(ref)

    seen, summary = asyncio.run(follow())
    assert (seen, summary.state) == (list(range(3, summary.seq + 1)), "done")


def test_events_carry_on_from_their_last_seq_when_the_daemon_dies(own):
    async def rest(stream):
        return [each async for each in stream]

    with Client() as client, asyncio.Runner() as loop:
        summary = client.start(**SEARCH)
        stream, async_stream = client.events(summary.ref), AsyncClient().events(summary.ref)
        seen, first = (
            list(itertools.islice(stream, summary.seq)),
            loop.get_loop().run_until_complete(anext(async_stream)),
        )
        own.kill()
        seen.append(next(stream))
        client.finish(summary.ref, wait=False)
        seen += stream
        assert [first, *loop.run(rest(async_stream))] == seen
        assert [each.seq for each in seen] == list(range(1, client.open_search(summary.ref).seq + 1))
    assert (type(seen[-1]), seen[-1].state) == (events.StateChanged, "done")


def test_a_newer_client_replaces_an_older_daemon_only_when_it_is_idle(own):
    code = "import skyd_protocol as p, skyd; p.__version__ = '999.0'; print(skyd.Client().initialize().pid)"
    with Client() as client:
        old, ref = client.initialize().pid, client.start(**SEARCH).ref
        assert int(own.run("-c", code, command=[sys.executable]).stdout) == old
        client.stop(ref)
        new = int(own.run("-c", code, command=[sys.executable]).stdout)
        wait_for_exit(old)
        assert (client.initialize().pid, client.open_search(ref).state) == (new, "stopped")


def test_what_a_newer_daemon_adds_does_not_break_this_client():
    ours, theirs = socket.socketpair()
    resumed = {"type": "resumed", "seq": 1, "budget": {"evaluations": 3, "joules": 5}, "mood": "good"}
    with theirs, closing(DaemonConnection(ours)) as connection:
        for event in (resumed, {"type": "migrated", "seq": 2}):
            theirs.sendall(framing.encode({"method": "event", "params": event}, framing.Encoding.JSON))
        seen = [connection.next_event().result() for _ in range(2)]
    assert seen == [events.Resumed(Budget(evaluations=3), seq=1), events.Unknown(seq=2)]


def test_a_method_that_the_daemon_lacks_says_that_it_is_too_old():
    ours, theirs = socket.socketpair()
    with theirs, closing(DaemonConnection(ours)) as connection:
        answer = connection.request(methods.DISCOVER, methods.NoParams())
        refusal = {"id": 1, "error": errors.MethodNotFound("There is no such method.").to_wire()}
        theirs.sendall(framing.encode(refusal, framing.Encoding.JSON))
        with pytest.raises(errors.MethodNotFound, match=r"too old for this client.*`skyd daemon stop`"):
            answer.result()


def test_a_search_that_cannot_be_recorded_for_a_while_parks_rather_than_hangs(own):
    with Client() as client:
        ref, pid = client.start(**SEARCH).ref, client.initialize().pid
        limits = resource.prlimit(pid, resource.RLIMIT_FSIZE)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, limits[1]))
        with pytest.raises(errors.SkydError):
            client.step(ref)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
        assert client.finish(ref).cause == errors.DiskFull.code


def test_tcp_takes_the_token_and_lasts_until_it_is_turned_off(own):
    info = own.json("daemon", "start", "--tcp", 0)
    port, token = info["port"], info["token"]
    with closing(Wire(("127.0.0.1", port))) as stranger:
        for method, params in [("listSearches", {}), ("initialize", {"token": "wrong"}), ("shutdown", {})]:
            with pytest.raises(RpcError) as refusal:
                stranger.call(method, **params)
            assert refusal.value.code == errors.Unauthorised.code
    with Client(port, token) as client:
        ref = client.start(**SEARCH).ref
        own.stop()
        own.start()
        assert client.open_search().ref == ref
    forwarded = {"SKYD_PORT": str(port), "SKYD_TOKEN": token, "SKYD_HOME": "elsewhere"}
    assert own.json("status", env=forwarded)["ref"] == ref
    own.run("daemon", "start", "--no-tcp")
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_the_openrpc_document_describes_every_method_and_resolves():
    with Client() as client:
        document = client.discover()
    served = {each.name for each in vars(methods).values() if isinstance(each, methods.Method)}
    described = {each["name"]: each for each in document["methods"]}
    assert described.keys() | {"rpc.discover", "evaluate", "pick", "choose"} == served
    assert document["info"]["version"] == skyd_protocol.__version__
    assert {each["name"]: each["required"] for each in described["run"]["params"]} == {"ref": False, "action": True}
    assert set(references(document)) <= {f"#/components/schemas/{name}" for name in document["components"]["schemas"]}


def references(value):
    if isinstance(value, dict) and "$ref" in value:
        yield value["$ref"]
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from references(each)


def test_a_request_that_the_daemon_will_not_read_is_refused_rather_than_left_waiting():
    with Client() as client, pytest.raises(errors.OverLimit):
        client.start(**SEARCH, options={"a": [[0] * 900_000] * 3})
