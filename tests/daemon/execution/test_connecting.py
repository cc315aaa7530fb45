"""A sandbox that may connect to some servers. Each attempt is aimed at a listener or a socket that its test made."""

import errno
import select
import socket

import pytest

from skyd_daemon.execution.connections.notifications import Call
from skyd_daemon.execution.sandbox import Mechanism
from skyd_protocol.errors import BadProblem, InvalidParams
from skyd_protocol.specs import Isolation
from tests.support.postgres import programs
from tests.support.runners import runners_under

pytestmark = pytest.mark.slow

both_levels = pytest.mark.parametrize("level", [Isolation.STRICT, Isolation.STANDARD])


@pytest.fixture(params=[pytest.param(Mechanism.BUBBLEWRAP, marks=pytest.mark.sandbox), Mechanism.LANDLOCK])
async def runners(request, tmp_path):
    async with runners_under(request.param, tmp_path) as made:
        yield made


@pytest.fixture
def bound():
    """Makes listeners and datagram sockets, and closes them after the test."""
    sockets = []

    def bind(address, kind=socket.SOCK_STREAM):
        made = socket.socket(socket.AF_INET if isinstance(address, tuple) else socket.AF_UNIX, kind)
        sockets.append(made)
        made.bind(address)
        if kind == socket.SOCK_STREAM:
            made.listen()
        return made

    yield bind
    for each in sockets:
        each.close()


def reached(*sockets):
    return select.select(sockets, [], [], 0)[0]


@both_levels
async def test_drivers_and_programs_reach_the_server_with_their_own_settings(runners, postgres, level):
    dsns = [postgres.dsn(), postgres.dsn("127.0.0.1"), postgres.dsn(postgres.folder)]
    code = f"""
        import psycopg, psycopg2

        def ask(driver, dsn):
            cursor = driver.connect(dsn).cursor()
            cursor.execute("select 1")
            return cursor.fetchone()[0]

        seen = [ask(driver, dsn) for driver in (psycopg, psycopg2) for dsn in {dsns!r}]
        seen.append(int(subprocess.check_output([{str(programs() / "psql")!r}, "-Atc", "select 1", {dsns[0]!r}])))
    """
    in_job = await runners.start([postgres.address, postgres.socket], code, level)
    assert await in_job("seen") == [1] * 7


@both_levels
async def test_nothing_else_can_be_reached(runners, bound, tmp_path, level):
    _, port = bound(("127.0.0.1", 0)).getsockname()
    other_host, other_port = bound(("127.0.0.2", port)), bound(("127.0.0.1", 0))
    udp = bound(("127.0.0.1", port), socket.SOCK_DGRAM)
    other_path, daemon = bound(str(tmp_path / "other")), bound(str(runners.home / "daemon.sock"))
    abstract, datagrams = bound(f"\0{tmp_path}"), bound(str(tmp_path / "datagrams"), socket.SOCK_DGRAM)
    elsewhere = other_port.getsockname()
    attempts = [
        *(f"socket.socket().connect({each.getsockname()})" for each in (other_host, other_port)),
        *(f"socket.socket(socket.AF_UNIX).connect({each.getsockname()!r})" for each in (other_path, daemon, abstract)),
        f"socket.socket(socket.AF_INET6).connect(('::ffff:127.0.0.2', {port}))",
        f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
        f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagrams.getsockname()!r})",
        f"socket.socket().sendto(b'x', socket.MSG_FASTOPEN, {elsewhere})",
        f"socket.socket().sendmsg([b'x'], [], socket.MSG_FASTOPEN, {elsewhere})",
        f"socket.create_connection(('localhost', {port})).connect({elsewhere})",
        "socket.socket().setsockopt(socket.IPPROTO_IP, socket.IP_OPTIONS, bytes(4))",
        "socket.socket().bind(('127.0.0.1', 0))",
        "socket.socket().listen()",
    ]
    in_job = await runners.start([f"localhost:{port}"], f"seen = {{each: attempt(each) for each in {attempts}}}", level)
    assert await in_job("seen") == dict.fromkeys(attempts, "PermissionError")
    assert not reached(other_host, other_port, udp, other_path, daemon, abstract, datagrams)


async def test_a_socket_keeps_its_options_and_its_errors(runners, bound):
    listener = bound(("127.0.0.1", 0))
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address, closed = listener.getsockname(), silent.getsockname()
        code = f"""
            own = socket.socket()
            own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            own.setblocking(False)
            seen = [own.connect_ex({address}), own.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)]
            seen += [os.get_blocking(own.fileno()), own.get_inheritable()]
            again = socket.socket()
            seen += [again.connect_ex({closed}), again.connect_ex({address}), again.connect_ex({address})]
            seen.append(asyncio.run(asyncio.open_connection(*{address}))[1].get_extra_info("peername"))
        """
        in_job = await runners.start([f"127.0.0.1:{address[1]}", f"127.0.0.1:{closed[1]}"], code)
    expected = [errno.EINPROGRESS, 1, False, False, errno.ECONNREFUSED, 0, errno.EISCONN, list(address)]
    assert await in_job("seen") == expected


async def test_only_the_servers_name_resolves(runners, bound, monkeypatch):
    listener = bound(("127.0.0.1", 0))
    _, port = listener.getsockname()
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: look_up("127.0.0.1", *rest, **more))
    code = f"""
        socket.create_connection(("DB.test", {port}))
        seen = attempt("socket.gethostbyname('other.test')")
    """
    in_job = await runners.start([f"db.test:{port}"], code)
    assert await in_job("seen") == "gaierror"
    assert reached(listener)


async def test_a_link_in_the_place_of_a_socket_is_not_followed(runners, bound, tmp_path):
    other = bound(str(tmp_path / "other"))
    sandbox = (await runners.sandbox()).connecting_to([str(tmp_path / "named")])
    (tmp_path / "named").symlink_to(tmp_path / "other")
    in_job = await runners.start_in(
        sandbox, f"""seen = attempt("socket.socket(socket.AF_UNIX).connect('{tmp_path}/named')")"""
    )
    assert await in_job("seen") == "PermissionError"
    assert not reached(other)


@pytest.mark.parametrize("level", list(Isolation))
async def test_a_job_has_no_way_to_the_server_and_leaves_its_parents_connection_alone(runners, bound, level):
    listener = bound(("127.0.0.1", 0))
    address = listener.getsockname()
    code = f"""
        connected, unconnected = socket.create_connection({address}), socket.socket()
        os.register_at_fork(before=lambda: connected.send(b"parent "))
    """
    in_job = await runners.start([f"127.0.0.1:{address[1]}"], code, level)
    with listener.accept()[0] as served:
        assert await in_job(f"socket.create_connection({address})") == "PermissionError"
        assert await in_job(f"unconnected.connect({address})") == "PermissionError"
        used = "connections.has_used_cut_connection()"
        steps = (
            f"[{used}, connected.send(b'job'), len(connected.recv(1)), {used}, connected.shutdown(socket.SHUT_RDWR)]"
        )
        assert await in_job(steps) == [False, 3, 0, True, None]
        assert await in_job("1") == 1
        assert served.recv(28, socket.MSG_WAITALL) == b"parent " * 4
    assert not reached(listener)


async def test_cutting_tells_whether_there_was_a_connection(runners, postgres):
    code = f"""
        import psycopg

        def cut_in_fork(afterwards):
            if os.fork() == 0:
                were_any = connections.cut_inherited()
                afterwards()
                os._exit(were_any)
            return os.waitstatus_to_exitcode(os.wait()[1])

        pair = socket.socketpair()
        seen = [cut_in_fork(lambda: pair[0].send(b"x")), len(pair[1].recv(1))]
        database = psycopg.connect({postgres.dsn()!r})
        seen += [cut_in_fork(database.close), database.execute("select 7").fetchone()[0]]
    """
    assert await (await runners.start([postgres.address], code))("seen") == [0, 1, 1, 7]


async def test_bad_addresses_are_refused_with_the_reason(runners, tmp_path):
    sandbox = await runners.sandbox()
    (tmp_path / "link").symlink_to(runners.home / "daemon.sock")
    for address in (runners.home / "daemon.sock", tmp_path / "link"):
        with pytest.raises(BadProblem, match="skyd's own files"):
            sandbox.connecting_to([str(address)])
    with pytest.raises(BadProblem, match="is a folder"):
        sandbox.connecting_to([str(tmp_path)])
    for address in ("localhost", ":5432", "localhost:0", "localhost:70000", "run/socket"):
        with pytest.raises(InvalidParams, match="Give HOST:PORT"):
            sandbox.connecting_to([address])
    assert sandbox.connecting_to([]) == sandbox


async def test_a_machine_that_cannot_do_it_says_so(runners, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Call, "read_memory", refuse)
    with pytest.raises(BadProblem, match=r"cannot let tests connect .*Permission denied"):
        await runners.start([str(tmp_path / "named")])
    assert await (await runners.start([str(tmp_path / "named")], level=Isolation.OFF))("1") == 1
