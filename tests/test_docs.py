"""Runs the manual's snippets, a page at a time, in a folder of their own.

A fence that opens with a file's name in a comment is that file. The other Python fences make one script.
"""

import re
import sys
from pathlib import Path

import pytest

from tests.support.model import fenced

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|<!--) ([\w/]+\.\w+)(?: -->)?\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "reply", "requests"),
    [
        ("sdk.md", "GUESS = 1.41{}\n", 3),
        ("problems.md", "def estimate():\n    # EVOLVE-BLOCK-START\n    return 3.1{}\n    # EVOLVE-BLOCK-END\n", 3),
        ("protocol.md", "", 0),
        ("algorithms.md", "", 0),
    ],
    ids=["sdk", "problems", "protocol", "algorithms"],
)
def test_a_pages_snippets_run(skyd, model, tmp_path, page, reply, requests):
    model.says(lambda number, _: fenced(reply.format(number)))
    where = {"cwd": tmp_path, "env": {"SKYD_API_BASE": model.url}}
    script = ""
    for language, code in FENCE.findall((ROOT / "docs" / page).read_text()):
        if named := FILE_NAME.match(code):
            (tmp_path / named[1]).parent.mkdir(exist_ok=True)
            (tmp_path / named[1]).write_text(code)
        elif language == "sh":
            assert skyd.run("-ec", code, command=["bash"], **where).stdout
        elif language == "python":
            script += code
    assert skyd.run("-W", "error::UserWarning", "-c", script, command=[sys.executable], **where).stdout
    assert len(model.requests) == requests


def test_the_demo_finds_a_faster_function_and_leaves_its_file_alone(skyd):
    target = re.search(r"skyd evolve (\S+)", (ROOT / "Makefile").read_text())[1]
    file = ROOT / target.partition("::")[0]
    before = file.read_bytes()
    assert skyd.json("evolve", target, "--evaluations", 1, cwd=ROOT)["best"]["judgement"]["verdict"] == "faster"
    assert file.read_bytes() == before


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w/.]*)(?:#([\w-]+))?\)", page.read_text()):
            linked = page.parent / file if file else page
            assert linked.exists(), f"{page.name} links to {file}"
            headings = re.findall(r"^#+ (.*)", linked.read_text() if anchor else "", re.MULTILINE)
            anchors = [re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings]
            assert anchor in ["", *anchors], f"{page.name} links to {file}#{anchor}"
