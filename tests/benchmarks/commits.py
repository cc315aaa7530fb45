"""What `skyd check --base HEAD~1` says of real performance commits, and whether that holds without skyd."""

import argparse
import json
import shutil
import statistics
import subprocess
import tempfile
import time
import tomllib
import venv
from dataclasses import dataclass
from pathlib import Path

from tests.support.daemon import Skyd

LIST = Path(__file__).with_suffix(".toml")
CHECK_SECONDS = 400
CLEAR_GAIN = 1.2
TIMING_ROUNDS = 3
DEFINITE = ("faster", "same", "slower", "different")
TIMING = """
import sys, timeit
timer = timeit.Timer(sys.argv[2], sys.argv[1])
timer.timeit(1)
number = int(0.02 / timer.timeit(1)) + 1
print(min(timer.repeat(5, number)) / number)
"""


@dataclass(frozen=True)
class Commit:
    name: str
    url: str
    hash: str
    files: list[str]
    folder: str
    """The one from which it is imported."""
    requirements: list[str]
    setup: str
    statement: str
    is_broken: bool = False
    """Whether it is known to have changed behaviour."""
    version_file: str | None = None
    """One that its build would write."""


@dataclass(frozen=True)
class Result:
    commit: Commit
    verdict: str
    seconds: float
    gain: float
    """By `timeit`."""
    is_reproduced: bool


def git(root, *arguments):
    author = ["-c", "user.name=skyd", "-c", "user.email=skyd@localhost"]
    subprocess.run(["git", *author, *arguments], cwd=root, check=True, capture_output=True)


def fetch(root, commit):
    """Make a repository whose last commit has this one's code, but not its new tests."""
    root.mkdir(parents=True)
    git(root, "init")
    git(root, "fetch", "--depth=2", commit.url, commit.hash)
    git(root, "checkout", f"{commit.hash}~1")
    git(root, "checkout", commit.hash, "--", *commit.files)
    git(root, "commit", "--message", commit.name)

    library = commit.name.rpartition("-")[0]
    venv.create(root / ".venv", with_pip=True, symlinks=True)
    (root / ".git/info/exclude").write_text(".venv\n")
    pip = [root / ".venv/bin/python", "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", *commit.requirements], check=True)
    subprocess.run([*pip, "uninstall", "--yes", library], check=True)  # pytest may depend on it
    (packages,) = root.glob(".venv/lib/*/site-packages")
    (packages / "project.pth").write_text(str(root / commit.folder))
    metadata = packages / f"{library}-0.dist-info" / "METADATA"
    metadata.parent.mkdir()
    metadata.write_text(f"Name: {library}\nVersion: 0\n")
    if commit.version_file:
        (root / commit.version_file).write_text('__version__ = "0"\n')


def run_in(tree, root, commit, *arguments):
    environment = {"PYTHONPATH": str(tree / commit.folder), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [root / ".venv/bin/python", *arguments]
    return subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True, timeout=CHECK_SECONDS)


def gain_by_timeit(trees, root, commit):
    before, after = (run_in(tree, root, commit, "-c", TIMING, commit.setup, commit.statement).stdout for tree in trees)
    return float(before) / float(after)


def check(skyd, root):
    with skyd.spawn("check", "--base", "HEAD~1", "--json", cwd=root) as process:
        try:
            return json.loads(process.communicate(timeout=CHECK_SECONDS)[0])
        except (subprocess.TimeoutExpired, json.JSONDecodeError) as error:
            return {"error": type(error).__name__}
        finally:
            process.kill()


def judge(skyd, root, commit):
    began = time.perf_counter()
    reply = check(skyd, root)
    seconds = time.perf_counter() - began
    with tempfile.TemporaryDirectory() as scratch:
        trees = [Path(scratch, side) for side in ("base", "head")]
        for tree in trees:
            shutil.copytree(root, tree, ignore=shutil.ignore_patterns(".venv", "__pycache__"))
        git(trees[0], "checkout", "HEAD~1")
        gain = statistics.median(gain_by_timeit(trees, root, commit) for _ in range(TIMING_ROUNDS))
        is_reproduced = False
        if reply.get("reproducer"):
            for tree in trees:
                (tree / "reproducer.py").write_text(reply["reproducer"], encoding="utf-8")
            on_base, on_head = (run_in(tree, root, commit, "reproducer.py").returncode for tree in trees)
            is_reproduced = on_base == 0 and on_head != 0

    result = Result(commit, reply.get("verdict", "refused"), seconds, gain, is_reproduced)
    speedup = f"{reply['speedup']:.2f}" if reply.get("speedup") else "-"
    remark = ("(reproduced) " if is_reproduced else "") + str(reply.get("reason") or reply.get("error") or "")
    print(
        f"{commit.name:<24} {seconds:4.0f} s  {result.verdict:<10} {speedup:>7} {result.gain:7.2f}  {remark}",
        flush=True,
    )
    return result


def print_totals(results):
    def share(what, among, test):
        print(f"{what}: {sum(map(test, among))} of {len(among)}")

    broken = [result for result in results if result.commit.is_broken]
    different = [result for result in results if result.verdict == "different"]
    gains = [result for result in results if result.gain >= CLEAR_GAIN and result not in (*broken, *different)]
    share("A definite verdict", results, lambda result: result.verdict in DEFINITE)
    share("Known to be broken, and different", broken, lambda result: result.verdict == "different")
    share("Different, with a reproducer that holds", different, lambda result: result.is_reproduced)
    share(f"{CLEAR_GAIN}× or more by timeit, and faster", gains, lambda result: result.verdict == "faster")
    times = [result.seconds for result in results]
    print(f"Seconds: median {statistics.median(times):.0f}, worst {max(times):.0f}")


def run(folder, commits):
    print(f"{'':<24} {'':>6}  {'verdict':<10} {'skyd':>7} {'timeit':>7}")
    with tempfile.TemporaryDirectory() as home:
        skyd = Skyd(Path(home))
        try:
            skyd.start()
            print_totals([judge(skyd, folder / commit.name, commit) for commit in commits])
        finally:
            skyd.stop()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.commits", description=__doc__)
    parser.add_argument("folder", type=Path, help="has a repository with a .venv for each commit; any other is cloned")
    parser.add_argument("names", nargs="*", help="keep to the commits whose name has one of these")
    arguments = parser.parse_args()

    folder = arguments.folder.resolve()
    commits = [Commit(**row) for row in tomllib.loads(LIST.read_text(encoding="utf-8"))["commit"]]
    commits = [commit for commit in commits if any(name in commit.name for name in arguments.names or [""])]
    if not commits:
        parser.error(f"No commit in {LIST.name} has such a name.")
    for commit in commits:
        if not (folder / commit.name).exists():
            fetch(folder / commit.name, commit)
    run(folder, commits)


if __name__ == "__main__":
    main()
