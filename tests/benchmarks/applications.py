"""How many tested functions, drawn at random from three real projects with fixture-heavy suites, are judged."""

import argparse
import ast
import collections
import functools
import json
import random
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.benchmarks.libraries import AT_ONCE, SEED, Library, fetch, functions, interpreter, is_eligible
from tests.support.daemon import Skyd
from tests.support.functions import AGREES

LIST = Path(__file__).with_suffix(".toml")
CHECK_SECONDS = 300
MOST_TESTS = 40
PROJECTS = [
    Library("cookiecutter", "2.7.1", "cookiecutter", 20),
    Library("django-treebeard", "7.0.3", "treebeard", 20),
    Library("sqlite-utils", "4.4", "sqlite_utils", 20),
]
# Its suite does not start without this, by hand either.
VARIABLES = {"django-treebeard": {"DJANGO_SETTINGS_MODULE": "tests.settings"}}
REQUIREMENTS = [
    *("pytest>=9,<10", "pytest-cov", "pytest-mock", "pytest-django", "freezegun", "hypothesis", "cogapp"),
    *("django>=5.2,<6", "binaryornot", "jinja2", "click", "pyyaml", "python-slugify", "requests", "arrow", "rich"),
    *("click-default-group", "python-dateutil", "sqlite-fts4", "tabulate"),
]
# A pytest plugin that notes which passing tests call each function.
TRACER = """
import collections, json, os, sys

callers, current = collections.defaultdict(list), set()

def note(frame, event, _):
    current.add(frame.f_code)

def pytest_runtest_logstart():
    current.clear()
    sys.settrace(note)

def pytest_runtest_logreport(report):
    if report.when == "call" and report.passed:
        sys.settrace(None)
        for code in current:
            if code.co_filename.startswith(os.getcwd()):
                callers[f"{os.path.relpath(code.co_filename)}:{code.co_firstlineno}"].append(report.nodeid)

def pytest_sessionfinish():
    with open("callers.json", "w") as file:
        json.dump(callers, file)
"""


@dataclass(frozen=True)
class Entry:
    project: str
    file: str
    name: str
    line: int
    tests: list[str]

    @property
    def title(self):
        return f"{self.project} {Path(self.file).name}::{self.name}"


def fetch_projects(folder):
    fetch(folder, PROJECTS, REQUIREMENTS)
    editable = [option for project in PROJECTS for option in ("--editable", folder / project.name)]
    subprocess.run([interpreter(folder), "-m", "pip", "--quiet", "install", "--no-deps", *editable], check=True)


def callers_in(root):
    """The passing tests that call each function, by its file and first line."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tracer.py").write_text(TRACER)
        command = [interpreter(root.parent), "-m", "pytest", "-q", "-p", "tracer", "--no-cov", "--tb=no", "tests"]
        environment = {"PYTHONPATH": scratch, "HOME": scratch, "PATH": f"{root.parent}/venv/bin:/usr/bin:/bin"}
        environment |= VARIABLES.get(root.name, {})
        subprocess.run(command, cwd=root, env=environment, stdout=subprocess.DEVNULL)
    callers = json.loads((root / "callers.json").read_text())
    (root / "callers.json").unlink()
    return callers


def sample(folder, project):
    root = folder / project.name
    callers = callers_in(root)
    tested = []
    for file in sorted(path.relative_to(root).as_posix() for path in (root / project.package).rglob("*.py")):
        for function in functions(root, file):
            first_line = min(part.lineno for part in [function.node, *function.node.decorator_list])
            tests = callers.get(f"{file}:{first_line}")
            if tests and is_eligible(function.node):
                tested.append(Entry(project.name, file, function.name, function.node.lineno, named_tests(tests)))
    print(f"{project.name}: drawing {project.draws} of {len(tested)} tested functions", flush=True)
    return [tested[index] for index in sorted(random.Random(SEED).sample(range(len(tested)), project.draws))]


def named_tests(tests):
    """What is given to `--tests`: the test functions that call it, or an even spread of them if they are many."""
    names = list(dict.fromkeys(test.partition("[")[0] for test in tests))
    step = len(tests) // MOST_TESTS + 1
    return names[::step]


def draw(folder):
    with ThreadPoolExecutor(AT_ONCE) as pool:
        samples = list(pool.map(functools.partial(sample, folder), PROJECTS))
    lines = [f"# Drawn once, with seed {SEED}, by `python -m tests.benchmarks.applications draw`. Never redraw."]
    for entry in (entry for entries in samples for entry in entries):
        lines += ["", "[[function]]", *(f"{key} = {json.dumps(value)}" for key, value in asdict(entry).items())]
    LIST.write_text("\n".join(lines) + "\n", encoding="utf-8")


def rewrites(folder, entry):
    """The module with a harmless statement at the function's start, and with the function emptied."""
    root = folder / entry.project
    (function,) = [found for found in functions(root, entry.file) if found.node.lineno == entry.line]
    has_docstring = ast.get_docstring(function.node) is not None
    docstring, body = function.node.body[:has_docstring], function.node.body[has_docstring:]
    texts = []
    for statements in ([*ast.parse("_unused = None").body, *body], ast.parse("return None").body):
        function.node.body = [*docstring, *statements]
        texts.append(function.module_with(ast.unparse(function.node)))
    return texts


def check(skyd, folder, entry, source):
    """The reply of `skyd check`, or one with only an `error` if it gave none."""
    with tempfile.TemporaryDirectory() as scratch:
        against = Path(scratch, "rewrite.py")
        against.write_text(source, encoding="utf-8")
        tests = [option for test in entry.tests for option in ("--tests", test)]
        variables = [f"--env={name}={value}" for name, value in VARIABLES.get(entry.project, {}).items()]
        options = ["--against", against, *tests, *variables, "--python", interpreter(folder), "--json"]
        with skyd.spawn("check", f"{entry.file}:{entry.line}", *options, cwd=folder / entry.project) as process:
            try:
                return json.loads(process.communicate(timeout=CHECK_SECONDS)[0])
            except (subprocess.TimeoutExpired, json.JSONDecodeError) as error:
                return {"error": type(error).__name__}
            finally:
                process.kill()


def judge(skyd, folder, entry):
    """A function is judged if the harmless rewrite agrees with it, and the emptied one does not."""
    harmless, emptied = rewrites(folder, entry)
    began = time.perf_counter()
    reply = check(skyd, folder, entry, harmless)
    seconds = time.perf_counter() - began
    verdict = reply.get("verdict") or "refused"
    is_judged = verdict in AGREES and check(skyd, folder, entry, emptied).get("verdict") in ("different", "failed")

    remark = reply.get("counterexample") or reply.get("error") or ("" if is_judged else "the emptied one is not caught")
    branches = "{reached}/{total}".format_map(reply["originalBranches"]) if reply.get("originalBranches") else "-"
    return is_judged, f"{entry.title:<70} {seconds:4.0f} s {branches:>7}  {verdict:<10}  {remark}"


def run(folder, names):
    entries = [Entry(**row) for row in tomllib.loads(LIST.read_text(encoding="utf-8"))["function"]]
    entries = [entry for entry in entries if not names or any(name in entry.title for name in names)]
    if not entries:
        sys.exit(f"No function in {LIST.name} matches {' or '.join(names)}.")
    outcomes = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        skyd = Skyd(Path(home))
        try:
            skyd.start()
            with ThreadPoolExecutor(AT_ONCE) as pool:
                results = pool.map(functools.partial(judge, skyd, folder), entries)
                for entry, (is_judged, line) in zip(entries, results, strict=True):
                    outcomes[entry.project].append(is_judged)
                    outcomes["In all"].append(is_judged)
                    print(line, flush=True)
        finally:
            skyd.stop()
    for name, own in sorted(outcomes.items(), key=lambda pair: pair[0] == "In all"):
        print(f"{name}: {sum(own)} of {len(own)} judged")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.applications", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    for step, job in [
        ("fetch", "download the projects, and make a virtual environment for their tests"),
        ("draw", f"run their tests, and draw the functions into {LIST.name}"),
        ("run", "check two rewrites of each function"),
    ]:
        steps.add_parser(step, help=job).add_argument("folder", type=Path)
    steps.choices["run"].add_argument("names", nargs="*", help="keep to functions whose project, file or name has one")
    arguments = parser.parse_args()

    folder = arguments.folder.resolve()
    if arguments.step == "fetch":
        fetch_projects(folder)
    elif arguments.step == "draw":
        draw(folder)
    else:
        run(folder, arguments.names)


if __name__ == "__main__":
    main()
