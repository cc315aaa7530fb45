"""Puts reproducers together: the preparation, the calls, and for a call that needs its fixtures the test around it."""

import ast
import itertools
import json
import posixpath
import re
import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from skyd_daemon.judge.reproducer_api import (
    DifferingCalls,
    DraftScripts,
    FailingTest,
    OnImport,
    ScriptDraft,
    ScriptProcess,
    ScriptSetting,
)
from skyd_daemon.judge.sites import Site, site_number
from skyd_daemon.judge.worker import float_scale
from skyd_daemon.judge.worker.inputs.recipes import Recipe
from skyd_daemon.judge.worker.reproducers import effects, results, snippets
from skyd_daemon.judge.worker.reproducers.calls import CallWriter, NoSource, block, read_out, rearrangements
from skyd_daemon.judge.worker.reproducers.watches import Outcomes, Watch
from skyd_daemon.runner.values.formats import Tree
from skyd_daemon.runner.wire import FEWER_ROWS, OTHER_ROWS, REVERSED_ROWS, ROWS, THEN, TWICE, VERBOSE, has_node
from skyd_protocol.specs import Tests

_MOST_WATCHES = 4
_MOST_EXPRESSIONS = 12
_LONG_STEP_SECONDS = 400 * 86_400 + 3661
_SHORT_STEP_SECONDS = 1
_PYTEST = re.compile(r"py\.?test")
_PYTHON = re.compile(r"python[\d.]*")
_NUMPY_RANDOM = re.compile(r"\b(np|numpy)\.random\b")
_TIMER = re.compile(r"monotonic|perf_counter")
_SET_NAMES = ("set", "frozenset", "hash", "keys")


def draft_scripts(request: DraftScripts) -> list[ScriptDraft]:
    finding, setting = request.finding, request.setting
    if isinstance(finding, FailingTest):
        return list(_running_test(finding.tests, finding.test, request))
    if isinstance(finding, OnImport):
        watch = effects.of_import(finding)
        importing = block("with contextlib.suppress(Exception):", [f"importlib.import_module({setting.module!r})"])
        opening = _joined(_preparation(setting), _frameworks(setting), _watched(watch, importing))
        return [ScriptDraft(opening, ScriptProcess.NEW, watch.expressions)]
    drafts = list(_making_calls(finding, request))
    if request.site:
        drafts += _running_test(request.site.tests, request.site.test, request)
    return drafts


# A test that fails.


def _running_test(tests: Tests, test: str, request: DraftScripts) -> Iterator[ScriptDraft]:
    setting = request.setting
    start = _joined(snippets.PINNED_HASHES if _uses_sets(request.code) else "", _preparation(setting, tests.folder))
    if test:
        running = f"import pytest\n\nsys.exit(pytest.main({_pytest_arguments(tests, test, setting)!r}))"
        yield ScriptDraft(_joined(start, running), ScriptProcess.WITH_SERVERS)
    if tests.command:
        command = tests.command.replace(f"{setting.root}/", "")
        paths = 'os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)'
        programs = 'os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ.get("PATH", "")'
        running = f"{paths}\n{programs}\nsubprocess.run({command!r}, shell=True, check=True)"
        yield ScriptDraft(_joined(start, running), ScriptProcess.WITH_SERVERS)


def _pytest_arguments(tests: Tests, test: str, setting: ScriptSetting) -> list[str]:
    """A test's id starts from pytest's own root, which need not be the working folder."""
    file, separator, name = test.partition("::")
    paths = [path.partition("::")[0] for path in tests.paths]
    if full_path := next((path for path in paths if path.endswith(f"/{file}")), None):
        file = posixpath.relpath(full_path, tests.folder or setting.root)
    words = _words_of(tests.command)
    after_program = list(itertools.dropwhile(lambda word: not _PYTEST.fullmatch(posixpath.basename(word)), words))[1:]
    options = [word for word in after_program if not file.startswith(word.partition("::")[0].removeprefix("./"))]
    options = [word for word in options if not word.partition("::")[0].endswith(".py") and word != "."]
    return ["-q", "--disable-warnings", *options, *setting.pytest_flags, file + separator + name]


def _words_of(command: str | None) -> list[str]:
    try:
        return shlex.split(command or "")
    except ValueError:
        return []


# Calls that differ.


@dataclass(frozen=True)
class _Plan:
    request: DraftScripts
    calls: DifferingCalls
    outcomes: Outcomes
    watch: Watch
    clock_step: int
    """How many seconds pass before each call. With none, the script has the real clock."""


def _making_calls(calls: DifferingCalls, request: DraftScripts) -> Iterator[ScriptDraft]:
    assert request.space
    tolerance = float_scale.tolerance_for(request.space, calls.recipes[-1])
    expected, seen = json.loads(calls.expected.seen), json.loads(calls.seen.seen or "{}")
    outcomes = Outcomes(expected, seen, tolerance, request.code, bool(request.site and request.site.is_in_place))
    if calls.seen.answered:
        all_watches = list(itertools.islice(_watches_for(outcomes), _MOST_WATCHES))
    else:
        all_watches = list(effects.of_attempt(calls.seen.error or ""))
    uses_clock = calls.expected.uses_clock or calls.seen.uses_clock
    steps = (_LONG_STEP_SECONDS, _SHORT_STEP_SECONDS, 0) if uses_clock else (0, _SHORT_STEP_SECONDS)
    for step, watch in itertools.product(steps, all_watches):
        try:
            yield _draft(_Plan(request, calls, outcomes, watch.without_clashes(outcomes.expected["arguments"]), step))
        except NoSource:
            return


def _watches_for(outcomes: Outcomes) -> Iterator[Watch]:
    for key, watches in (effects.FORBIDDEN | results.WATCHES | effects.WATCHES).items():
        if outcomes.differ_in(key):
            yield from watches(outcomes)


def _draft(plan: _Plan) -> ScriptDraft:
    request, watch, setting, site = plan.request, plan.watch, plan.request.setting, plan.request.site
    assert request.space
    writer = CallWriter(request.space, setting, is_at_site=site is not None)
    statements = _tests_own_call(plan, writer) if site and site.is_in_place else "\n".join(_all_calls(plan, writer))
    body = _joined("\n".join(writer.imports), *writer.definitions, statements)

    observations = (plan.calls.expected, plan.calls.seen)
    leaves_files = any(observation.leaves_files for observation in observations)
    start = [
        snippets.PINNED_HASHES if _uses_sets(request.code) and (site or _has_texts(plan)) else "",
        _clock(request) if plan.clock_step else "",
        _preparation(setting, site.tests.folder if site else None),
        snippets.TEMPORARY_FOLDER if leaves_files or "temporary_.name" in body else "",
    ]
    expressions = watch.expressions[:_MOST_EXPRESSIONS]
    if site:
        given = [f"{name} = frame.f_locals[{name!r}]" for name in writer.live_names]
        check = "def check(frame):\n" + textwrap.indent(_joined("\n".join(given), body), "    ")
        process = ScriptProcess.WITH_SERVERS if _may_reach_servers(plan, site) else ScriptProcess.NEW
        opening = _joined(*start, "import pytest" if site.test else "") + f"\n\n{check}"
        return ScriptDraft(opening, process, expressions, f"\n\n{_within_test(site, request)}")

    writes_project = "project/" in json.dumps([plan.outcomes.expected.get("files"), plan.outcomes.seen.get("files")])
    start += [_working_folder(setting, is_temporary=leaves_files and not writes_project), _frameworks(setting)]
    is_prepared = setting.setup or setting.django_settings or setting.conftest_folders or setting.data_files
    needs_new_process = watch.needs_new_process or plan.clock_step or leaves_files or is_prepared
    return ScriptDraft(
        _joined(*start, body), ScriptProcess.NEW if needs_new_process else ScriptProcess.FORK, expressions
    )


def _clock(request: DraftScripts) -> str:
    """Code that waits for a timer would never end if that stood still."""
    code = snippets.CLOCK.format(start=request.setting.clock_start)
    if _TIMER.search(request.code) and "while " not in request.code:
        code += snippets.STEADY_TIMERS
    return code + snippets.STEADY_UUID1 if "uuid1" in request.code else code


def _may_reach_servers(plan: _Plan, site: Site) -> bool:
    """The test's fixtures may need them. A made-up call is safe only if it was seen to do without."""
    return plan.calls.seen.answered or plan.calls.recipes == [site.recipe]


def _tests_own_call(plan: _Plan, writer: CallWriter) -> str:
    """`check` is then a generator, which waits while the test makes the call."""
    assignments = writer.assignments(dict(json.loads(plan.calls.recipes[-1])))
    waiting = _attempt("result", "yield", may_raise="raised" in plan.outcomes.expected)
    return "\n".join([*assignments, _watched(plan.watch, waiting).rstrip("\n")])


def _all_calls(plan: _Plan, writer: CallWriter) -> Iterator[str]:
    *earlier, last = plan.calls.recipes
    for recipe in earlier:
        if site_number(recipe) == site_number(last):
            arguments = dict(json.loads(recipe))
            call = _finished_call(plan, writer, arguments, by_variables=THEN in arguments)
            lines = [*(writer.assignments(arguments) if THEN in arguments else ()), f"earlier = result = {call}"]
            yield from _before_each_call(plan)
            lines = [*lines, *writer.steps(arguments)]
            is_sure_to_return = recipe == last and "returned" in plan.outcomes.expected
            yield from lines if is_sure_to_return else block("with contextlib.suppress(Exception):", lines)
    yield from _last_call(plan, writer, dict(json.loads(last)))


def _last_call(plan: _Plan, writer: CallWriter, arguments: dict[str, Recipe]) -> Iterator[str]:
    watch, outcomes = plan.watch, plan.outcomes
    has_pickles = has_node(plan.calls.recipes[-1], "pickle") and not has_node(plan.calls.recipes[-1], "is_source")
    by_variables = watch.uses_arguments or has_pickles or TWICE in arguments or THEN in arguments
    if by_variables:
        yield from writer.assignments(arguments)
    call = _finished_call(plan, writer, arguments, by_variables)
    if TWICE in arguments:
        yield from _before_each_call(plan)
        yield from _attempt("earlier", call, may_raise="raised" in outcomes.expected)
        yield from rearrangements(arguments)
    if ROWS in arguments:
        yield _with_other_rows(arguments[ROWS])
    if VERBOSE in arguments:
        yield snippets.ALL_LOG_LEVELS.rstrip()
    yield from _before_each_call(plan)

    trees = [observed.get("returned") for observed in (outcomes.expected, outcomes.seen)]
    may_raise = "raised" in outcomes.expected or not plan.calls.seen.answered or "stray reads" in outcomes.seen
    if all(map(_is_iterator, trees)) and _ends_with_error(trees[0]) and not plan.request.setting.is_async:
        reading = [f"result.extend({writer.call(arguments, by_variables)})"]
        lines = [
            "result = []",
            *block("try:", reading),
            *block("except Exception as error:", ["result.append(type(error).__name__)"]),
        ]
    else:
        lines = _attempt("result", call, may_raise)
    yield _watched(watch, [*lines, *_steps(plan, writer.steps(arguments))]).rstrip("\n")


def _finished_call(plan: _Plan, writer: CallWriter, arguments: dict[str, Recipe], by_variables: bool) -> str:
    trees = [each["returned"] for each in (plan.outcomes.expected, plan.outcomes.seen) if "returned" in each]
    # An error that comes with the call in one version, and with the first item in the other, must stay so.
    is_early_error = "raised" in plan.outcomes.expected
    return writer.finished(writer.call(arguments, by_variables), *(() if is_early_error else trees))


def _steps(plan: _Plan, steps: list[str]) -> Iterator[str]:
    expected, seen = (observed.get("then", []) for observed in (plan.outcomes.expected, plan.outcomes.seen))
    for number, (step, *trees) in enumerate(zip(steps, expected, seen or expected, strict=False)):
        raises = isinstance(trees[0], list) and trees[0][1] == "raises"
        if all(map(_is_iterator, trees)):
            step = read_out(step, trees)
        if number == plan.watch.step and _is_assignment(step):
            yield from [
                *block("try:", [step, "outcome = None"]),
                *block("except Exception as error:", ["outcome = error"]),
            ]
        elif number == plan.watch.step:
            yield from _attempt("outcome", step, raises)
        else:
            yield from block("with contextlib.suppress(Exception):", [step]) if raises else [step]
        if number == plan.watch.step:
            return


def _is_assignment(step: str) -> bool:
    return isinstance(ast.parse(step).body[0], ast.Assign)


def _attempt(variable: str, call: str, may_raise: bool) -> list[str]:
    if not may_raise:
        return [f"{variable} = {call}"]
    return [
        *block("try:", [f"{variable} = {call}"]),
        *block("except (Exception, SystemExit) as error:", [f"{variable} = error"]),
    ]


def _watched(watch: Watch, lines: list[str]) -> str:
    lines = block(f"with {watch.around}:", lines) if watch.around else lines
    return watch.before + "\n".join(lines) + "\n" + watch.after


def _before_each_call(plan: _Plan) -> Iterator[str]:
    if plan.clock_step:
        yield f"clock[0] += {plan.clock_step}"
    if _NUMPY_RANDOM.search(plan.request.code):
        yield 'sys.modules["numpy"].random.seed(0)'
    if plan.clock_step or "random" in plan.request.code:
        yield "random.seed(0)"


def _with_other_rows(how: str) -> str:
    changes = {
        REVERSED_ROWS: snippets.REVERSED_ROWS,
        FEWER_ROWS: snippets.FEWER_ROWS + snippets.CHANGE_ROWS,
        OTHER_ROWS: snippets.OTHER_ROWS + snippets.CHANGE_ROWS + snippets.EXPIRE_SESSIONS,
    }
    return f"\n{snippets.CONNECTIONS}\n{changes[how]}"


def _is_iterator(tree: Tree) -> bool:
    return isinstance(tree, list) and tree[1] == "iterator"


def _ends_with_error(tree: Tree) -> bool:
    return isinstance(tree, list) and any(isinstance(item, list) and item[1] == "raises" for item in tree[2][-1:])


def _uses_sets(code: str) -> bool:
    try:
        nodes = list(ast.walk(ast.parse(code)))
    except SyntaxError:
        return True
    callees = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = {getattr(callee, "id", None) or getattr(callee, "attr", None) for callee in callees}
    return any(isinstance(node, ast.Set | ast.SetComp) for node in nodes) or not names.isdisjoint(_SET_NAMES)


def _has_texts(plan: _Plan) -> bool:
    """Only the hashes of texts, and of what holds them, differ from run to run."""

    def holds_text(tree: Tree) -> bool:
        if isinstance(tree, list):
            return tree[0] in ("text", "object") or (isinstance(tree[2], list) and any(map(holds_text, tree[2])))
        return isinstance(tree, str)

    expected = plan.outcomes.expected
    has_effects = expected.keys() - {"arguments", "returned", "held", "reused"}
    return bool(has_effects) or any(map(holds_text, [expected.get("returned"), *expected["arguments"].values()]))


# What is around the calls.


def _within_test(site: Site, request: DraftScripts) -> str:
    """Return the code that runs the test, and has `check` make the site's call, or watch it if that needs a server."""
    assert request.space
    name, setting = request.space.name, request.setting
    test = (
        f"frame.f_code.co_name == {name.rpartition('.')[2]!r} and frame.f_code.co_filename.endswith({setting.file!r})"
    )
    if "." in name:
        test += f' and getattr(frame.f_code, "co_qualname", {name!r}) == {name!r}'
    if '"role": "setter"' in request.space.parameters:
        test += " and frame.f_code.co_argcount == 2"
    if site.is_in_place:
        catching = snippets.CATCH_LATER_CALL.format(test=test, number=site.call, action="return follow(frame)")
        catching = f"{snippets.FOLLOW_CALL}\n\n{catching}"
    else:
        stop = 'pytest.skip("the call has been checked")' if site.test else "sys.exit()"
        template, depth = (snippets.CATCH_CALL, 2) if site.call == 1 else (snippets.CATCH_LATER_CALL, 4)
        catching = template.format(test=test, number=site.call, action=f"check(frame)\n{'    ' * depth}{stop}")
    if site.test:
        return f"{catching}\n\n{snippets.RUN_TEST.format(arguments=_pytest_arguments(site.tests, site.test, setting))}"

    words = _words_of((site.tests.command or "").replace(f"{setting.root}/", ""))
    if len(words) < 2 or not _PYTHON.fullmatch(posixpath.basename(words[0])):
        raise NoSource
    is_module = words[1] == "-m"
    running = snippets.RUN_PROGRAM.format(
        arguments=words[1 + is_module :], run="run_module" if is_module else "run_path"
    )
    return f"{catching}\n\n{running}"


def _preparation(setting: ScriptSetting, folder: str | None = None) -> str:
    folders = ", ".join(f"os.path.abspath({folder!r})" for folder in setting.import_folders)
    lines = [f"sys.path[:0] = [{folders}]"]
    for name, value in setting.variables.items():
        lines.append(f"os.environ.setdefault({name!r}, {value.replace(setting.root, '.')!r})")
    if "PYTHONPATH" in setting.variables:  # Python has read that one already
        lines.append('sys.path += map(os.path.abspath, os.environ["PYTHONPATH"].split(os.pathsep))')
    for name in setting.secret_variables:
        lines.append(f"assert {name!r} in os.environ, 'Set {name} first. It may be secret, so it is not written here.'")
    if setting.setup:
        lines.append(f'exec({setting.setup.replace(setting.root, ".")!r}, {{"__name__": "__main__"}})')
    if folder and folder != setting.root:
        lines.append(f"os.chdir({posixpath.relpath(folder, setting.root)!r})")
    return "\n".join(lines)


def _working_folder(setting: ScriptSetting, is_temporary: bool) -> str:
    lines = [f"os.chdir({setting.data_folder!r})"] if setting.data_folder != "." else []
    if is_temporary:
        for name in setting.data_files:
            lines.append(f"os.makedirs(os.path.join(temporary_.name, {posixpath.dirname(name)!r}), exist_ok=True)")
            copying = f"shutil.copytree if os.path.isdir({name!r}) else shutil.copyfile"
            lines.append(f"({copying})({name!r}, os.path.join(temporary_.name, {name!r}))")
        lines.append("os.chdir(temporary_.name)")
    return "\n".join(lines)


def _frameworks(setting: ScriptSetting) -> str:
    lines = []
    if setting.django_settings:
        lines.append(f'os.environ.setdefault("DJANGO_SETTINGS_MODULE", {setting.django_settings!r})')
    if setting.conftest_folders:
        arguments = ["--collect-only", "-qq", "--override-ini=addopts=", *setting.conftest_folders]
        lines += ["import pytest", f"pytest.main({arguments!r})  # this loads the project's conftest.py"]
    if setting.django_settings:
        lines += ["import django", "django.setup()"]
    return "\n".join(lines)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(paragraph.strip("\n") for paragraph in paragraphs if paragraph) + "\n"
