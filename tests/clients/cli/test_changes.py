"""`skyd check --base`, its formats, and the Action and the hook that wrap it."""

import shlex
import sys
from pathlib import Path

import pytest
import yaml

from skyd.reporting import pull_request
from skyd_protocol.verdicts import ChangeJudgement, ChangeRow, Verdict
from tests.support.repositories import change, commit, git

ROOT = Path(__file__).parents[3]
HOSTILE = "`a` | @team <img src=x>\n::stop-commands::x\n```\x1b[2J, 100%"


@pytest.fixture
def unverified(project):
    commit(project, {"ext/fast.c": "int a;"})
    change(project, {"ext/fast.c": "int b;"})
    return project.folder


def test_each_format_has_the_verdict_and_its_rows(skyd, unverified):
    def check(*options):
        return skyd.run("check", "--base", "HEAD", *options, cwd=unverified, status=1).stdout

    assert check().startswith("Against HEAD: unverified\n")
    assert "| `ext/fast.c` | unverified |" in check("--format", "markdown")
    assert "::warning file=ext/fast.c,line=1,title=" in check("--format", "github")
    assert skyd.json("check", "--base", "HEAD", "elsewhere", cwd=unverified)["verdict"] == "same"


def test_a_projects_text_stays_text_in_a_comment_and_in_an_annotation():
    row = ChangeRow(f"a,b.py::{HOSTILE}", Verdict.DIFFERENT, reason=HOSTILE)
    result = ChangeJudgement(Verdict.DIFFERENT, changes=(row,), reason=HOSTILE, reproducer=HOSTILE)

    comment = pull_request.markdown(result)
    assert "\x1b" not in comment
    assert "| ```` a,b.py::`a` \\| @team <img src=x> ::stop" in comment
    assert comment.count("\n````\n") == 2

    whole, of_row = pull_request.annotations(result, str)
    assert "\n" not in whole + of_row
    assert of_row.startswith("::error file=a%2Cb.py,line=1,title=`a` | @team <img src=x>%0A%3A%3Astop")
    assert of_row.endswith("100%25")


def test_the_hook_only_reports_unless_its_arguments_are_emptied(skyd, unverified):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = shlex.split(hook["entry"])
    assert "unverified" in skyd.run(*hook["args"], command=command, cwd=unverified).stdout
    skyd.run(command=command, cwd=unverified, status=1)


def test_the_action_fetches_its_base_reports_and_enforces_only_if_told(skyd, project, unverified, tmp_path):
    commit(project, {})
    clone, temporary, summary = tmp_path / "clone", tmp_path / "temp", tmp_path / "summary.md"
    git(tmp_path, "clone", "--depth=1", unverified.as_uri(), clone)
    (temporary / "bin").mkdir(parents=True)
    (temporary / "skyd").symlink_to(sys.prefix)
    (temporary / "bin/gh").write_text('#!/bin/sh\necho "$1 $2 $3"; cat "$5"\n')
    (temporary / "bin/gh").chmod(0o755)
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    _, judging, commenting = action["runs"]["steps"]

    def run(step, status=0, **inputs):
        values = {name: entry["default"] for name, entry in action["inputs"].items()} | inputs
        variables = {name: values.get(name.lower(), "given") for name in step["env"]}
        variables |= {"RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(summary)}
        variables["PATH"] = f"{temporary}/bin:{skyd.environment['PATH']}"
        shell = ["bash", "-e", "-o", "pipefail", "-c"]
        return skyd.run(step["run"], command=shell, cwd=clone, env=variables, status=status).stdout

    assert "::warning file=ext/fast.c" in run(judging)
    assert run(commenting).startswith("pr comment given\n### skyd: unverified")
    run(judging, status=1, enforce="true")
