"""Whether the prompt at a real commit's parent holds each of the project's definitions that the commit made use of."""

import argparse
import ast
import re
import shutil
import sys
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path

from tests.benchmarks import commits
from tests.benchmarks.profiles import functions_in
from tests.support.daemon import Skyd
from tests.support.model import ScriptedModel

WINDOW = 200_000
BUILT_IN_ATTRIBUTES = {name for each in (str, list, dict, set, int, re.Pattern, re.Match) for name in dir(each)}


def names_bound(block):
    for node in block:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield from (
                part.id for part in ast.walk(node) if isinstance(part, ast.Name) and type(part.ctx) is ast.Store
            )
        elif isinstance(node, ast.If | ast.Try):
            yield from names_bound([*node.body, *node.orelse])


def defined_in(package):
    """Return the names that its modules define, and those that its classes do."""
    trees = [ast.parse(path.read_bytes()) for path in package.rglob("*.py") if "tests" not in path.parts]
    classes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    return [{name for each in scopes for name in names_bound(each.body)} for scopes in (trees, classes)]


def used_by(target, text, package):
    """Go by names alone, and follow the definitions that the commit has added."""
    in_modules, in_classes = defined_in(package)
    tree, (*owners, name) = ast.parse(text), target.partition("::")[2].split(".")
    scope = tree
    for owner in owners:
        scope = next(node for node in scope.body if getattr(node, "name", "") == owner)
    nodes, used = [node for node in scope.body if getattr(node, "name", "") == name], set()
    for node in nodes:
        parts = list(ast.walk(node))
        local = {part.arg for part in parts if isinstance(part, ast.arg)}
        local |= {part.id for part in parts if isinstance(part, ast.Name) and type(part.ctx) is ast.Store}
        names = {part.id for part in parts if isinstance(part, ast.Name)} - local
        attributes = {
            part.attr
            for part in parts
            if isinstance(part, ast.Attribute) and ast.unparse(part.value) not in sys.stdlib_module_names - local
        } - BUILT_IN_ATTRIBUTES
        used |= (names & in_modules) | (attributes & (in_classes | in_modules))
        added = names - in_modules
        nodes += [new for new in tree.body if added & set(names_bound([new])) and new not in nodes]
    return used - {name}


def prompt_for(skyd, model, root, target, python):
    model.requests.clear()
    (skyd.home / "config.toml").write_text(f"context-window = {WINDOW}\n")
    with skyd.spawn("evolve", target, *model.flags, "--parallel", 1, "--python", python, "--detach", cwd=root) as run:
        ref, complaint = run.communicate()
    if run.returncode:
        print(f"{root.name:<24} has no prompt: {complaint.strip().splitlines()[-1][:200]}", flush=True)
        return None
    while not (prompts := [prompt for prompt in model.prompts if prompt.startswith("Your task")]):
        model.arrivals.get(timeout=120)
    skyd.run("stop", ref.strip())
    return prompts[0]


def run(skyd, model, folder, repositories, only):
    complete = []
    for row in tomllib.loads(commits.LIST.read_text(encoding="utf-8"))["commit"]:
        commit, root = commits.Commit(**row), folder / row["name"]
        if only and commit.name not in only:
            continue
        shutil.copytree(repositories / commit.name, root, ignore=shutil.ignore_patterns(".venv"))
        texts = {file: (root / file).read_text() for file in commit.files}
        commits.git(root, "checkout", "HEAD~1")
        before = {each for file in commit.files for each in functions_in(file, (root / file).read_text())}
        changed = {name for name, _ in before - {each for file in texts for each in functions_in(file, texts[file])}}
        if len(changed) != 1:
            continue
        (target,) = changed
        file = target.partition("::")[0]
        package = root / commit.folder / Path(file).relative_to(commit.folder).parts[0]
        used = used_by(target, texts[file], package)
        if prompt := prompt_for(skyd, model, root, target, repositories / commit.name / ".venv"):
            lacking = [name for name in used if not re.search(rf"(?m)(def|class) {name}\b|^ *{name}\b.*[:=]", prompt)]
            complete.append(not lacking)
            print(f"{commit.name:<24} {len(prompt):>7,} characters, {len(used):>2} used", *lacking, flush=True)
    print(f"The prompt holds all that the change used: {sum(complete)} of {len(complete)}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.prompts", description=__doc__)
    parser.add_argument("folder", type=Path, help="that of `tests.benchmarks.commits`")
    parser.add_argument("names", nargs="*", help="only these commits")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        skyd = Skyd(Path(home))
        try:
            skyd.start()
            with closing(ScriptedModel()) as model:
                run(skyd, model, Path(folder), arguments.folder.resolve(), arguments.names)
        finally:
            skyd.stop()


if __name__ == "__main__":
    main()
