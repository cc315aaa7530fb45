"""Says how a script can see each kind of difference in a call's effects."""

import re
from collections.abc import Iterator

from skyd_daemon.judge.reproducer_api import OnImport
from skyd_daemon.judge.worker.reproducers import parts, snippets
from skyd_daemon.judge.worker.reproducers.watches import Outcomes, Watch, Watches
from skyd_daemon.runner.effects.audit_events import CHANGED_PATH_ARGUMENTS, PROGRAM_EVENTS, SIGNAL_EVENTS
from skyd_daemon.runner.values.formats import Tree
from skyd_daemon.runner.values.tolerance import FloatTolerance

_DOTTED_NAME = re.compile(r"[^\W\d]\w*(\.\w+)+")
_FILE_IN_LABEL = re.compile(r"(?:the \w+ of )?(?P<path>.+?)(\[.*)?")
_TABLE_IN_LABEL = re.compile(r"(?P<table>[\w.]+)(\[|,|$)")
_POSTGRES_TABLE_IN_LABEL = re.compile(r'(what is (gone from|new in) )?(?P<database>[\w-]+)\.(?P<table>[\w."]+)')
_TABLE_OF_DATABASE = re.compile(r"\.database\['([\w.]+)'")
_STALE_MODEL = re.compile(r"(?P<column>\w+) of the loaded (?P<model>\w+)")
_ALL_SESSIONS = 'sys.modules["sqlalchemy.orm.session"]._sessions.values()'

# For each setting of `runner/effects/interpreter_state.py`, by the words that follow "it tries to".
_SETTINGS = {
    "change the garbage collector": "(gc.isenabled(), gc.get_threshold())",
    "change the recursion limit": "sys.getrecursionlimit()",
    "change how threads switch": "sys.getswitchinterval()",
    "change the trace function": "(sys.gettrace() is None, sys.getprofile() is None)",
    "change the working folder": "os.getcwd() == before['folder']",
    "change standard output": "(sys.stdout, sys.stderr) == before['streams']",
    "change which log levels are disabled": "logging.root.manager.disable",
    "change the level of the root logger": "logging.root.level",
    "change the warning filters": "[entry[0] for entry in warnings.filters if entry not in before['filters']]",
    "change what runs at exit": "atexit._ncallbacks() - before['exits']",
    "change the signal handlers": "[getattr(signal.getsignal(n), '__name__', None) for n in (2, 14, 15)]",
    "change the umask": "before['umask'] is None or oct(os.umask(0))",
    "change the locale": "locale.setlocale(locale.LC_ALL) == before['locale']",
    "change the time-out of sockets": "socket.getdefaulttimeout()",
    "change the most digits of an integer": "sys.get_int_max_str_digits()",
    "change the precision of decimals": "(decimal.getcontext().prec, decimal.getcontext().rounding)",
    "change how NumPy treats errors": 'importlib.import_module("numpy").geterr()',
    "change the import path": "len(sys.path) - before['path']",
    "change the environment variable ": "os.environ.get({0!r})",
    "change the logger ": "[(each.level, each.disabled, each.propagate, len(each.handlers), len(each.filters)) "
    "for each in [logging.getLogger({0!r})]]",
    "leave a thread running": "threading.active_count()",
    "leave a process running": "open(f'/proc/self/task/{{os.getpid()}}/children').read() == ''",
    "patch ": "[name for name, value in before['names'] if vars(sys.modules[{0!r}]).get(name) is not value]",
}
_BEFORE = {
    "folder": "os.getcwd()",
    "streams": "(sys.stdout, sys.stderr)",
    "filters": "list(warnings.filters)",
    "exits": "atexit._ncallbacks()",
    "umask": "os.umask(0o22)",
    "locale": "locale.setlocale(locale.LC_ALL)",
    "path": "len(sys.path)",
    "names": "list(vars(importlib.import_module({0!r})).items())",
}


def _with_any_digits(text: str) -> list[str]:
    """Times, durations and addresses may differ from run to run."""
    return [text, f're.sub(r"0x\\w+|[\\d.]+", "0", str({text}))']


def _stream(name: str, descriptor: int) -> Watches:
    def watches(_outcomes: Outcomes) -> Iterator[Watch]:
        around = f"contextlib.redirect_{name}(io.StringIO()) as output"
        yield Watch(_with_any_digits("output.getvalue()"), around=around, uses_arguments=False)
        before, after = snippets.AT_DESCRIPTOR.format(descriptor), snippets.AFTER_DESCRIPTOR.format(descriptor)
        yield Watch(_with_any_digits("output"), before, after=after, needs_new_process=True)

    return watches


def _logged(outcomes: Outcomes) -> Iterator[Watch]:
    if "syslog" in outcomes.code:
        yield _attempts('event == "syslog.syslog"', is_refused=False)
    if "loguru" in outcomes.code:
        adding = 'sys.modules["loguru"].logger.add(records.append, level=0, format="{level} {message} {extra}")'
        yield Watch(_with_any_digits("list(map(str, records))"), f"records = []\n{adding}\n")
    extra = "{k: v for k, v in vars(record).items() if k not in vars(logging.makeLogRecord({}))}"
    expressions = [
        *_with_any_digits("[(record.name, record.levelname, record.getMessage()) for record in records]"),
        f"[(bool(record.exc_info), bool(record.stack_info), {extra}) for record in records]",
    ]
    before = "records = []\nlogging.Logger.callHandlers = lambda logger, record: records.append(record)\n"
    yield Watch(expressions, before, uses_arguments=False)


def _warned(_outcomes: Outcomes) -> Iterator[Watch]:
    expressions = [
        *_with_any_digits("[(warning.category.__name__, str(warning.message)) for warning in caught]"),
        "[warning.filename == here for warning in caught]",
    ]
    around = "warnings.catch_warnings(record=True) as caught"
    before = 'here = sys._getframe().f_code.co_filename\nwarnings.simplefilter("always")\n'
    yield Watch(expressions, before, around, uses_arguments=False)


def _mocks(outcomes: Outcomes) -> Iterator[Watch]:
    uses = [use for observed in (outcomes.expected, outcomes.seen) for use in observed.get("mocks", ())]
    attributes = dict.fromkeys(use[1].removesuffix(" = ") for use in uses if use[1].endswith(" = "))
    names = "[call[0] for call in mock_calls]"
    yield Watch(["[call[:2] for call in mock_calls]", names, *attributes, "mock_calls"], snippets.MOCK_CALLS)
    # Mocks without names differ only in the variables that hold them.
    called = dict.fromkeys(use[1] for use in uses if not use[1].endswith(" = "))
    yield Watch([f"{mock}.{part}" for mock in called for part in ("call_count", "call_args_list")])


def _live_objects(outcomes: Outcomes) -> Iterator[Watch]:
    for label, expected, seen in outcomes.differing("live")[:2]:
        label = label.removeprefix("what is new in ")
        if label.startswith("mail.outbox"):
            mail = 'sys.modules["django.core.mail"].outbox'
            yield Watch([f"[(each.subject, each.recipients(), each.body, each.from_email) for each in {mail}]"])
        elif label.startswith("on_commit"):
            yield Watch(['len(sys.modules["django.db"].connection.run_on_commit)'])
        elif label.startswith("the cache's"):
            module = 'sys.modules["django.core.cache.backends.locmem"]'
            values = f"[{{key: pickle.loads(each[key]) for key in each}} for each in {module}._caches.values()]"
            lives = f"[round(at - time.time()) for each in {module}._expire_info.values() for at in each.values()]"
            yield Watch([values, lives])
        else:
            roots = [label, *_as_variable(label), *_as_context_variable(label)]
            yield Watch([each for root in roots for each in _around_label(root, expected, seen, outcomes.tolerance)])


def _around_label(label: str, expected: Tree, seen: Tree, tolerance: FloatTolerance) -> list[str]:
    expressions = parts.to_difference(label, expected, seen, tolerance)[:4]
    holder = re.sub(r"(\[[^\[]*\]|\.\w+)$", "", label)
    return [*expressions, holder, f"len({holder})", f"hasattr({holder}, {label.rpartition('.')[2]!r})"]


def _as_variable(label: str) -> list[str]:
    found = _DOTTED_NAME.match(label)
    return [f"pkgutil.resolve_name({found[0]!r}){label[found.end() :]}"] if found else []


def _as_context_variable(label: str) -> list[str]:
    """Its name may have a dot, as in `flask.app_ctx`."""
    variables = "{variable.name: value for variable, value in contextvars.copy_context().items()}"
    names = label.split(".")
    return [f"{variables}[{'.'.join(names[:count])!r}].{'.'.join(names[count:])}" for count in (1, 2) if names[count:]]


def _variables(outcomes: Outcomes) -> Iterator[Watch]:
    for label, expected, seen in outcomes.differing("state")[:2]:
        found = _DOTTED_NAME.search(label)
        if found is None:
            continue
        name, before = found[0], f"import {found[0].partition('.')[0]}\n"
        if label.startswith("the cache of"):
            yield Watch(["cleared"], f"{before}cleared = []\n{name}.cache_clear = lambda: cleared.append(True)\n")
        elif label.startswith("a part of"):
            given = f"({', '.join(['result', *outcomes.expected['arguments']])},)"
            kept = f"[{name}, *gc.get_referents({name}), *gc.get_referents(*gc.get_referents({name}))]"
            yield Watch(
                [f"any(kept is value for kept in {kept} for value in {given} if type(value).__hash__ is None)"], before
            )
        else:
            held = f"({name}.__defaults__, vars({name}), inspect.getclosurevars({name}).nonlocals)"
            expressions = _around_label(label[found.start() :], expected, seen, outcomes.tolerance)
            yield Watch([*expressions, name, held, f"list({name}.iterdump())"], before, uses_arguments=False)
            yield Watch(_of_file_or_connection(name.rpartition(".")[0], label), before, needs_new_process=True)


def _of_file_or_connection(variable: str, label: str) -> list[str]:
    """The label's last name may be no attribute, but one that skyd gives to what such an object holds."""
    tables = [f"{variable}.execute('select * from {name}').fetchall()" for name in _TABLE_OF_DATABASE.findall(label)]
    return [
        *tables,
        f"os.fstat({variable}.fileno()).st_size",
        *(view.format(variable) for view in parts.OF_A_CONNECTION),
    ]


def _tables(outcomes: Outcomes) -> Iterator[Watch]:
    databases = f"{snippets.CONNECTIONS}\n{snippets.TABLE}\n"
    for label, _, _ in outcomes.differing("tables")[:2]:
        if stale := _STALE_MODEL.match(label):
            models = f"(model for each in {_ALL_SESSIONS} for model in each.identity_map.values())"
            before = f"models = [model for model in {models} if type(model).__name__ == {stale['model']!r}]\n"
            yield Watch([f"sorted(repr(model.{stale['column']}) for model in models)"], before)
        elif label == "the session":
            session = 'sys.modules["sqlalchemy.orm"].Session'
            listen = f'sys.modules["sqlalchemy.event"].listen({session}, "after_commit", commits.append)'
            yield Watch(["bool(commits)"], f"commits = []\n{listen}\n", after=snippets.FLUSH_SESSIONS)
        elif outcomes.uses_server and (found := _POSTGRES_TABLE_IN_LABEL.match(label)):
            table = f"table({found['database']!r}, {found['table']!r})"
            expressions = [table, f"len({table})", _with_any_digits(table)[1]]
            yield Watch(expressions, f"{snippets.POSTGRES_TABLE}\n", after=snippets.FLUSH_SESSIONS)
        elif found := _TABLE_IN_LABEL.match(label):
            table = f"table({found['table']!r})"
            after = snippets.FLUSH_SESSIONS
            if "after a rollback" in label:
                after += "for connection_ in connections():\n    connection_.rollback()\n"
            yield Watch([table, f"len({table})", _with_any_digits(table)[1]], databases, after=after)
        else:
            schemas = "[sql for each in connections() for (sql,) in rows(each, 'select sql from sqlite_master')]"
            yield Watch(
                ["any(each.in_transaction for each in connections())", f"sorted(set(map(str, {schemas})))"], databases
            )


def _committed(_outcomes: Outcomes) -> Iterator[Watch]:
    dumps = "[each.rollback() or list(each.iterdump()) for each in connections()]"
    yield Watch([f"sorted({dumps})"], f"{snippets.CONNECTIONS}\n", needs_new_process=True)


def _files(outcomes: Outcomes) -> Iterator[Watch]:
    for label, _, _ in outcomes.differing("files")[:2]:
        found = _FILE_IN_LABEL.fullmatch(label)
        assert found
        *folders, name = found["path"].split("/")
        place = '"."' if folders[:1] == ["project"] else "temporary_.name"
        after = f'paths = sorted(pathlib.Path({place}).rglob("*"))\n'
        after += f"files = [path for path in paths if path.name == {name!r}]\n"
        expressions = [
            "[list(sqlite3.connect(file).iterdump()) for file in files]",
            "[gzip.decompress(file.read_bytes()) for file in files]",
            "[{name: zipfile.ZipFile(file).read(name) for name in zipfile.ZipFile(file).namelist()} for file in files]",
            *_with_any_digits("[file.read_bytes() for file in files]"),
            "[(file.is_symlink(), file.is_dir(), file.stat().st_nlink) for file in files]",
            "sorted(path.read_bytes() for path in paths if path.is_file())",
        ]
        if label.startswith(("the mode of", "the times of")):
            yield _attempts('event in ("os.chmod", "os.utime")', is_refused=False)
            expressions = ["[oct(file.stat().st_mode) for file in files]"]
        yield Watch(expressions, after=after, uses_arguments=False, needs_new_process=True)


def _acts(outcomes: Outcomes) -> Iterator[Watch]:
    expected, seen = outcomes.expected.get("acts", []), outcomes.seen.get("acts", [])
    for act in [act for act in (*seen, *expected) if (act in seen) != (act in expected)][:1] or seen[:1]:
        yield _act(act, runs_programs=any(each.startswith("run ") for each in expected))


def _act(act: str, runs_programs: bool = False) -> Watch:
    for words, expression in _SETTINGS.items():
        if act.startswith(words):
            subject = act.removeprefix(words).partition(" ")[0]
            saved = [f"{key!r}: {value}" for key, value in _BEFORE.items() if f"before[{key!r}]" in expression]
            before = f"before = {{{saved[0].format(subject)}}}\n" if saved else ""
            return Watch([expression.format(subject)], before, uses_arguments=False, needs_new_process=True)
    if act.startswith("send it"):
        return Watch(["sent"], snippets.SENT_TO_PROGRAMS, needs_new_process=True)
    return _attempts(f"event in {tuple(sorted(PROGRAM_EVENTS))}", is_refused=not runs_programs)


def _stray_reads(outcomes: Outcomes) -> Iterator[Watch]:
    yield _reading(outcomes.seen["stray reads"][0])


def _reading(path: str) -> Watch:
    name = path.rpartition("/")[2]
    return _attempts(
        f'event in ("open", "sqlite3.connect", "os.listdir", "os.scandir") and {name!r} in str(arguments[0])'
    )


def of_attempt(attempt: str) -> Iterator[Watch]:
    """For what the sandbox has denied the rewrite. The script refuses it too, so running that does no harm."""
    if attempt.startswith("read "):
        yield _reading(attempt.removeprefix("read "))
        name = attempt.rpartition("/")[2]
        noting = "lambda path, *, real=os.stat, **named: paths.append(str(path)) or real(path, **named)"
        yield Watch(
            [f"any({name!r} in path for path in paths)"], f"paths = []\nos.stat = {noting}\n", needs_new_process=True
        )
    elif attempt.startswith("write to "):
        name = attempt.rpartition("/")[2]
        yield _attempts(f"event in {('open', *sorted(CHANGED_PATH_ARGUMENTS))} and {name!r} in str(arguments[:2])")
    else:
        events = ("socket.", "sqlite3.connect", *sorted(PROGRAM_EVENTS | SIGNAL_EVENTS))
        yield _attempts(f"event.startswith({events})")


def of_import(finding: OnImport) -> Watch:
    if finding.reads:
        return _reading(finding.reads)
    if finding.act:
        return _act(finding.act)
    return Watch([f"pkgutil.resolve_name({finding.changes!r})"], needs_new_process=True)


def _attempts(test: str, is_refused: bool = True) -> Watch:
    before = snippets.ATTEMPTS.format(test=test, refusal="raise PermissionError(event)" if is_refused else "")
    expressions = ["bool(attempts)", "attempts", "[arguments[1:] for _, arguments in attempts]"]
    after = "is_watching = False\n"
    return Watch(
        expressions, before.replace("\n        \n", "\n"), after=after, uses_arguments=False, needs_new_process=True
    )


FORBIDDEN: dict[str, Watches] = {"stray reads": _stray_reads, "acts": _acts}
"""These are tried before the result, which may differ only because of them."""
WATCHES: dict[str, Watches] = {
    "printed": _stream("stdout", 1),
    "errors": _stream("stderr", 2),
    "logged": _logged,
    "warned": _warned,
    "mocks": _mocks,
    "live": _live_objects,
    "state": _variables,
    "tables": _tables,
    "files": _files,
    "committed": _committed,
}
