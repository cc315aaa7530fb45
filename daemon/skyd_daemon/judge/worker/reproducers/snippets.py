"""The fixed pieces of a reproducer. They name standard modules freely, since the imports are added last."""

PINNED_HASHES = """\
if os.environ.get("PYTHONHASHSEED") != "0":  # the order of a set depends on it
    os.execve(sys.executable, sys.orig_argv, {**os.environ, "PYTHONHASHSEED": "0"})
"""

CLOCK = """\
# A clock that moves only when it is told to, and ids that repeat from run to run.
clock = [{start}]
time.time, time.time_ns = lambda: float(clock[0]), lambda: clock[0] * 10**9
time.monotonic = lambda real=time.monotonic: real() + clock[0]
time.gmtime = lambda seconds=None, real=time.gmtime: real(clock[0] if seconds is None else seconds)
time.localtime = lambda seconds=None, real=time.localtime: real(clock[0] if seconds is None else seconds)
time.strftime = lambda form, when=None, real=time.strftime: real(form, when or time.localtime())
now = classmethod(lambda cls, tz=None: cls.fromtimestamp(clock[0], tz))
utcnow = classmethod(lambda cls: cls.now(datetime.timezone.utc).replace(tzinfo=None))
gc.get_referents(vars(datetime.datetime))[0].update(now=now, utcnow=utcnow)
gc.get_referents(vars(datetime.date))[0].update(today=classmethod(lambda cls: cls.fromtimestamp(clock[0])))
ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.date))
os.urandom = random._urandom = random.Random(0).randbytes
random.Random.seed = lambda self, a=None, real=random.Random.seed: real(self, os.urandom(8) if a is None else a)
"""

STEADY_TIMERS = """\
time.monotonic = time.perf_counter = time.time
time.monotonic_ns = time.perf_counter_ns = time.time_ns
"""

STEADY_UUID1 = """\
uuid.uuid1 = lambda node=1, clock_seq=0, real=uuid.uuid1: real(node, clock_seq)
"""

TEMPORARY_FOLDER = """\
temporary_ = tempfile.TemporaryDirectory()
os.environ["TMPDIR"] = tempfile.tempdir = temporary_.name
"""

INSTANCE = """\
def instance(cls, /, **attributes):
    made = object.__new__(cls)
    for name, value in attributes.items():
        object.__setattr__(made, name, value)
    return made
"""

ALL_LOG_LEVELS = """\
logging.Logger.isEnabledFor = lambda logger, level: True
logging.Logger.getEffectiveLevel = lambda logger: 1
"""

# Within a test.

CATCH_CALL = """\
def is_the_function(frame):
    return {test}


def trace(frame, event, argument):
    if is_the_function(frame):
        {action}
"""

CATCH_LATER_CALL = """\
def is_the_function(frame):
    return {test}


def trace(frame, event, argument, calls=[]):
    if is_the_function(frame) and frame not in calls:
        if not any(is_the_function(caller) for caller, _ in traceback.walk_stack(frame.f_back)):
            calls.append(frame)
            if len(calls) == {number}:
                {action}
"""

FOLLOW_CALL = """\
def follow(frame):
    # The test makes the call itself, and then cleans up on its server.
    checking, error = check(frame), None
    next(checking)

    def on_event(frame, event, argument):
        nonlocal error
        if event == "return":
            with contextlib.suppress(Exception):
                checking.throw(error) if error else checking.send(argument)
        error = argument[1] if event == "exception" else None
        return on_event

    return on_event
"""

RUN_TEST = """\
class Plugin:
    def pytest_runtest_logstart(self):
        sys.settrace(trace)
        threading.settrace(trace)


observed = []
pytest.main({arguments!r}, plugins=[Plugin()])
sys.settrace(None)
"""

RUN_PROGRAM = """\
observed = []
sys.argv = {arguments!r}
sys.settrace(trace)
threading.settrace(trace)
with contextlib.suppress(SystemExit):
    runpy.{run}(sys.argv[0], run_name="__main__")
sys.settrace(None)
"""

# Databases.

CONNECTIONS = """\
def connections():
    found = [each for each in gc.get_objects() if issubclass(type(each), sqlite3.Connection)]
    found += [sqlite3.connect(path) for path in pathlib.Path(temporary_.name).rglob("*") if is_database(path)]
    return [each for each in found if is_open(each)]

def is_database(path):
    return path.is_file() and path.read_bytes().startswith(b"SQLite format 3")

def is_open(connection):
    with contextlib.suppress(Exception):
        return bool(connection.cursor())

def rows(connection, query, *values):
    cursor = connection.cursor()
    cursor.execute(query, *values)
    return [tuple(row) for row in cursor.fetchall()] if cursor.description else []
"""

TABLE = """\
def table(name):
    for connection in connections():
        with contextlib.suppress(Exception):
            return sorted(rows(connection, f"select * from {name}"), key=repr)
"""

POSTGRES_TABLE = """\
def table(database, name):
    for each in gc.get_objects():
        is_connection = type(each).__name__.lower() == "connection" and type(each).__module__.startswith("psycopg")
        if is_connection and not each.closed and each.info.dbname == database:
            cursor = each.cursor()
            cursor.execute(f"select * from {name}")
            return sorted(cursor.fetchall(), key=repr)
"""

FLUSH_SESSIONS = """\
for session_ in getattr(sys.modules.get("sqlalchemy.orm.session"), "_sessions", {}).values():
    session_.flush()
"""

REVERSED_ROWS = """\
for connection_ in connections():
    rows(connection_, "pragma reverse_unordered_selects = on")

def connect(*arguments, real=sqlite3.connect, **options):
    connection = real(*arguments, **options)
    connection.execute("pragma reverse_unordered_selects = on")
    return connection

sqlite3.connect = sqlite3.dbapi2.connect = connect
"""

FEWER_ROWS = """\
def change(connection, table, tables):
    keys = [key for other in tables for key in rows(connection, f'pragma foreign_key_list("{other}")')]
    if all(key[2].lower() != table.lower() for key in keys):
        for (number,) in rows(connection, f'select rowid from "{table}" order by rowid')[::2]:
            rows(connection, f'delete from "{table}" where rowid = {number}')
"""

OTHER_ROWS = """\
def change(connection, table, tables):
    fixed = {key[3] for key in rows(connection, f'pragma foreign_key_list("{table}")')}
    for _, index, is_unique, *_ in rows(connection, f'pragma index_list("{table}")'):
        fixed.update(column[2] for column in rows(connection, f'pragma index_info("{index}")') if is_unique)
    for _, column, *_, is_key in rows(connection, f'pragma table_info("{table}")'):
        if not is_key and column not in fixed:
            cells = rows(connection, f'select rowid, +"{column}" from "{table}" order by rowid')
            for (number, _), (_, value) in zip(cells, cells[1:] + cells[:1]):
                rows(connection, f'update "{table}" set "{column}" = ? where rowid = ?', (value, number))
"""

CHANGE_ROWS = """\

changed = set()
for connection_ in connections():
    file_ = rows(connection_, "pragma database_list")[0][2] or connection_
    if file_ not in changed:
        changed.add(file_)
        was_in_transaction = connection_.in_transaction
        tables = [name for (name,) in rows(connection_, "select name from sqlite_master where type = 'table'")]
        for table_ in tables:
            if not table_.startswith(("sqlite_", "django_", "auth_permission", "alembic_")):
                change(connection_, table_, tables)
        if not was_in_transaction:
            connection_.commit()
"""

EXPIRE_SESSIONS = FLUSH_SESSIONS.replace("flush", "expire_all")

# Effects.

MOCK_CALLS = """\
mock_calls = []

def note(mock, *arguments, real=unittest.mock.CallableMixin._increment_mock_call, **options):
    given = [*arguments, *options.values()]
    attributes = [{k: v for k, v in getattr(each, "__dict__", {}).items() if k[0] != "_"} for each in given]
    texts = [re.sub(r" (at 0x\\w+|id='\\d+')", "", repr(each)) for each in ((arguments, options), attributes)]
    mock_calls.append((mock._extract_mock_name(), *texts))
    real(mock, *arguments, **options)

unittest.mock.CallableMixin._increment_mock_call = note
"""

ATTEMPTS = """\
attempts = []

def refuse(event, arguments):
    if is_watching and ({test}):
        attempts.append((event, [each for each in arguments[:2] if type(each) in (str, list, tuple, int)]))
        {refusal}

is_watching = True
sys.addaudithook(refuse)
"""

SENT_TO_PROGRAMS = """\
sent = []

def communicate(process, input=None, *, real=subprocess.Popen.communicate, **options):
    sent.append(input)
    return real(process, input, **options)

subprocess.Popen.communicate = communicate
"""

AT_DESCRIPTOR = """\
output, saved = tempfile.TemporaryFile(), os.dup({0})
os.dup2(output.fileno(), {0})
"""

AFTER_DESCRIPTOR = """\
sys.stdout.flush()
ctypes.CDLL(None).fflush(None)
os.dup2(saved, {0})
output = os.pread(output.fileno(), 10**6, 0).decode()
"""
