"""How many functions drawn at random from three real libraries are judged with no option beyond `--tests`."""

import argparse
import ast
import collections
import enum
import functools
import json
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
import textwrap
import time
import tomllib
import venv
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.benchmarks.mutants import mutants
from tests.support.daemon import Skyd

LIST = Path(__file__).with_suffix(".toml")
SEED = 0
FEWEST_STATEMENTS = 3
MUTANTS_TRIED = 8
BRANCHES_PERCENT = 80
CHECK_SECONDS = 600
AT_ONCE = 2
NOTHING_COLLECTED = 5
REQUIREMENTS = [
    # PyMeeus's tests rely on a nose-style `setup()`, which pytest 8 no longer calls.
    "pytest==7.4.4",
    "hypothesis==6.178.0",
    "numpy==2.4.6",
    # textdistance's tests compare it with these.
    "Distance==0.1.3",
    "jellyfish==1.3.0",
    "Levenshtein==0.28.0",
    "pylev==1.4.0",
    "pyxDamerauLevenshtein==1.11.0",
    "RapidFuzz==4.0.1",
    # One of textdistance's modules does not import without it.
    "tabulate==0.9.0",
]
# Only in the scratch copy: a failure must come from the mutant, not from chance or a busy machine, and a mutant that
# fills a list for ever must not take the machine's memory.
CONFTEST = """
import resource

from hypothesis import HealthCheck, Phase, settings

resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
settings.register_profile(
    "steady", deadline=None, derandomize=True, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
settings.load_profile("steady")
"""


@dataclass(frozen=True)
class Library:
    name: str
    version: str
    package: str
    draws: int


LIBRARIES = [
    Library("more-itertools", "11.2.1", "more_itertools", 17),
    Library("textdistance", "4.6.3", "textdistance", 17),
    Library("PyMeeus", "0.5.12", "pymeeus", 16),
]


@dataclass(frozen=True)
class Function:
    """A function in a fetched library. `file` is relative to `root`, and `name` is `f` or `Class.method`."""

    root: Path
    file: str
    name: str
    node: ast.FunctionDef | ast.AsyncFunctionDef

    @property
    def python(self):
        return interpreter(self.root.parent)

    @property
    def tests(self):
        """What a user would give to `--tests`: the module's own test file, or else all of them."""
        own = f"test_{Path(self.file).stem}.py".lower()
        return next(
            (f"tests/{path.name}" for path in (self.root / "tests").iterdir() if path.name.lower() == own), "tests"
        )

    def mutants(self):
        """Each holds only the function, or a method inside a bare class."""
        text = ast.unparse(self.node) + "\n"
        for owner in reversed(self.name.split(".")[:-1]):
            text = f"class {owner}:\n{textwrap.indent(text, '    ')}"
        return list(mutants(text))

    def module_with(self, replacement):
        """The text of its file, with the one function in `replacement` in its place."""
        [(_, new)] = definitions(ast.parse(replacement))
        lines = (self.root / self.file).read_text(encoding="utf-8").split("\n")
        first = min(each.lineno for each in [self.node, *self.node.decorator_list])
        lines[first - 1 : self.node.end_lineno] = [textwrap.indent(ast.unparse(new), " " * self.node.col_offset)]
        return "\n".join(lines)


@dataclass(frozen=True)
class Entry:
    """A drawn function and its planted bug, as the list stores them."""

    library: str
    file: str
    name: str
    line: int
    tests: str
    mutant: int
    description: str
    witnessed: bool

    @property
    def title(self):
        return f"{Path(self.file).name}::{self.name}"

    def matches(self, names):
        return not names or any(name in f"{self.library} {self.title}" for name in names)


class Outcome(enum.Enum):
    JUDGED = "judged"
    BY_TESTS = "caught only by the library's tests"
    MISSED = "not judged"


def interpreter(folder):
    return folder / "venv" / "bin" / "python"


def fetch(folder, libraries=LIBRARIES, requirements=REQUIREMENTS):
    venv.create(folder / "venv", with_pip=True, symlinks=True)
    pip = [interpreter(folder), "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", *requirements], check=True)
    for library in libraries:
        with tempfile.TemporaryDirectory() as scratch:
            pinned = f"{library.name}=={library.version}"
            subprocess.run([*pip, "download", "--no-binary", ":all:", "--no-deps", "-d", scratch, pinned], check=True)
            [archive] = Path(scratch).iterdir()
            with tarfile.open(archive) as packed:
                packed.extractall(Path(scratch, "unpacked"), filter="data")
            [unpacked] = Path(scratch, "unpacked").iterdir()
            shutil.copytree(unpacked, folder / library.name, dirs_exist_ok=True)
        print(f"{library.name} {library.version} is in {folder / library.name}")


def require_fetched(folder):
    if not all((folder / library.name).is_dir() for library in LIBRARIES):
        sys.exit(f"The libraries are not in {folder}. Run: python -m tests.benchmarks.libraries fetch {folder}")


def definitions(node, prefix=""):
    """The functions and methods that are not inside another function, with their names."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from definitions(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, prefix)


def functions(root, file):
    tree = ast.parse((root / file).read_bytes())
    return [Function(root, file, name, node) for name, node in definitions(tree)]


def is_eligible(node):
    dunder = node.name.startswith("__") and node.name.endswith("__")
    stub = any(ast.unparse(each).split(".")[-1] in ("abstractmethod", "overload") for each in node.decorator_list)
    body = node.body if ast.get_docstring(node) is None else node.body[1:]
    statements = sum(isinstance(each, ast.stmt) for statement in body for each in ast.walk(statement))
    return not dunder and not stub and statements >= FEWEST_STATEMENTS


def sample(folder, library):
    root = folder / library.name
    files = sorted(path.relative_to(root).as_posix() for path in (root / library.package).rglob("*.py"))
    eligible = [each for file in files for each in functions(root, file) if is_eligible(each.node)]
    print(f"{library.name}: drawing {library.draws} of {len(eligible)} functions", flush=True)
    return [eligible[index] for index in sorted(random.Random(SEED).sample(range(len(eligible)), library.draws))]


def passes(root, file, tests, seconds, text=None):
    """Whether a module's doctests and tests pass in time, in a copy of the library where the module reads `text`."""
    command = [interpreter(root.parent), "-B", "-m", "pytest", "-x", "--tb=no"]
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(root, Path(scratch, root.name), ignore=shutil.ignore_patterns("__pycache__", ".*"))
        (copy / "conftest.py").write_text(CONFTEST)
        if text is not None:
            (copy / file).write_text(text, encoding="utf-8")
        silent = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        try:
            # Two runs, since `--doctest-modules` would also take the tests' own docstrings for doctests.
            return all(
                subprocess.run([*command, *chosen], cwd=copy, timeout=seconds, **silent).returncode in allowed
                for chosen, allowed in [(["--doctest-modules", file], (0, NOTHING_COLLECTED)), ([tests], (0,))]
            )
        except subprocess.TimeoutExpired:
            return False


@functools.cache
def time_limit(root, file, tests):
    began = time.perf_counter()
    if not passes(root, file, tests, CHECK_SECONDS):
        sys.exit(f"In {root}, {tests} or the doctests of {file} fail with no bug planted. Fetch into a new folder.")
    return 3 * (time.perf_counter() - began) + 20


def plant(function):
    seconds = time_limit(function.root, function.file, function.tests)

    def is_noticed(replacement):
        return not passes(function.root, function.file, function.tests, seconds, function.module_with(replacement))

    shuffled = list(enumerate(function.mutants()))
    random.Random(SEED).shuffle(shuffled)
    # One run can show that nothing calls it, which saves a run for each mutant. The docstring stays for its doctests.
    docstring = ast.get_docstring(function.node)
    called = is_noticed(f"def {function.node.name}(*_, **__): {docstring!r}; __import__('os')._exit(1)")
    shown = next((each for each in shuffled[:MUTANTS_TRIED] if called and is_noticed(each[1].source)), None)
    index, mutant = shown or shuffled[0]
    place = (function.root.name, function.file, function.name, function.node.lineno, function.tests)
    entry = Entry(*place, index, mutant.description, witnessed=shown is not None)
    print(f"{entry.title}: {entry.description}{'' if entry.witnessed else ' (no witness)'}", flush=True)
    return entry


def draw(folder):
    chosen = [function for library in LIBRARIES for function in sample(folder, library)]
    with ThreadPoolExecutor(AT_ONCE) as pool:
        entries = list(pool.map(plant, chosen))
    lines = [
        f"# Drawn once, with seed {SEED}, by `python -m tests.benchmarks.libraries draw`. Never redraw.",
        "# `mutant` is an index into the function's mutants. `witnessed` says that the library's own tests or doctests",
        "# fail or hang with it; a mutant with no witness may be equivalent.",
    ]
    for entry in entries:
        lines += ["", "[[function]]"]
        lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in asdict(entry).items()]
    LIST.write_text("\n".join(lines) + "\n", encoding="utf-8")


def drawn():
    return [Entry(**row) for row in tomllib.loads(LIST.read_text(encoding="utf-8"))["function"]]


def planted(folder, entry):
    for function in functions(folder / entry.library, entry.file):
        if (function.name, function.node.lineno) == (entry.name, entry.line):
            for index, mutant in enumerate(function.mutants()):
                if (index, mutant.description) == (entry.mutant, entry.description):
                    return mutant.source
    sys.exit(f"{entry.title} has no mutant {entry.mutant}, {entry.description}. The library or mutants.py changed.")


def check(skyd, folder, entry, source):
    """The reply of `skyd check`, or one with only an `error` if it gave none."""
    with tempfile.TemporaryDirectory() as scratch:
        against = Path(scratch, "rewrite.py")
        against.write_text(source, encoding="utf-8")
        options = ["--against", against, "--tests", entry.tests, "--python", interpreter(folder), "--json"]
        with skyd.spawn("check", f"{entry.file}:{entry.line}", *options, cwd=folder / entry.library) as process:
            try:
                stdout, stderr = process.communicate(timeout=CHECK_SECONDS)
            except subprocess.TimeoutExpired:
                return {"error": f"No answer in {CHECK_SECONDS} s."}
            finally:
                process.kill()
    try:
        return json.loads(stdout)
    except json.JSONDecodeError:
        return {"error": stderr.strip() or f"No output, and exit status {process.returncode}."}


def assess(entry, reply):
    """The outcome, and the remarks that explain it."""
    verdict, branches, error = reply.get("verdict"), reply.get("originalBranches"), reply.get("error")
    caught = verdict in ("different", "failed")
    covered = bool(branches) and 100 * branches["reached"] >= BRANCHES_PERCENT * branches["total"]
    remarks = [error["message"] if isinstance(error, dict) else error] if error else []
    if verdict and not caught:
        remarks.append(f"missed {entry.description}{'' if entry.witnessed else ', which has no witness'}")
    if verdict and not covered:
        remarks.append(f"unreached: {'; '.join(branches['unreached'])}" if branches else "no branches measured")
    if not (caught and covered):
        return Outcome.MISSED, remarks
    return Outcome.BY_TESTS if reply.get("failedTests") else Outcome.JUDGED, remarks


def judge(skyd, folder, entry, source):
    began = time.perf_counter()
    reply = check(skyd, folder, entry, source)
    seconds = time.perf_counter() - began
    outcome, remarks = assess(entry, reply)
    if outcome is not Outcome.MISSED:
        # Catching the bug says nothing unless the function as it is would pass.
        control = check(skyd, folder, entry, (folder / entry.library / entry.file).read_text(encoding="utf-8"))
        if control.get("verdict") not in ("same", "slower", "faster"):
            cause = control.get("counterexample") or control.get("error")
            outcome, remarks = (
                Outcome.MISSED,
                [f"the unchanged function is {control.get('verdict', 'refused')}: {cause}"],
            )
    branches = "{reached}/{total}".format_map(reply["originalBranches"]) if reply.get("originalBranches") else "-"
    verdict = reply.get("verdict") or "refused"
    reason = " | ".join(" ".join(each.split()) for each in [outcome.value, *remarks])
    return outcome, f"{entry.title:<60} {seconds:5.1f} s {branches:>7}  {verdict:<10}  {reason}"


def summary(name, outcomes):
    counts, total = collections.Counter(outcomes), len(outcomes)
    judged = counts[Outcome.JUDGED]
    return (
        f"{name}: {judged} of {total} judged ({judged / total:.0%}), "
        f"{counts[Outcome.BY_TESTS]} more {Outcome.BY_TESTS.value}"
    )


def run(folder, names):
    entries = [entry for entry in drawn() if entry.matches(names)]
    if not entries:
        sys.exit(f"No function in {LIST.name} matches {' or '.join(names)}.")
    sources = [planted(folder, entry) for entry in entries]
    outcomes = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        skyd = Skyd(Path(home))
        try:
            skyd.start()
            with ThreadPoolExecutor(AT_ONCE) as pool:
                results = pool.map(functools.partial(judge, skyd, folder), entries, sources)
                for entry, (outcome, line) in zip(entries, results, strict=True):
                    outcomes[entry.library].append(outcome)
                    print(line, flush=True)
        finally:
            skyd.stop()
    print()
    for library, own in outcomes.items():
        print(summary(library, own))
    print(summary("In all", [outcome for own in outcomes.values() for outcome in own]))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.libraries", description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    for step, job in [
        ("fetch", "download the libraries, and make a virtual environment for their tests"),
        ("draw", f"draw the functions and plant their bugs, into {LIST.name}"),
        ("run", "check each planted bug against its function"),
    ]:
        steps.add_parser(step, help=job).add_argument("folder", type=Path)
    steps.choices["run"].add_argument("names", nargs="*", help="keep to functions whose library, file or name has one")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    if arguments.step == "fetch":
        fetch(folder)
        return
    require_fetched(folder)
    if arguments.step == "draw":
        draw(folder)
    else:
        run(folder, arguments.names)


if __name__ == "__main__":
    main()
