"""Runs the manual's snippets, a page at a time, in a folder of their own.

A fence that opens with a file's name in a comment is that file. A shell fence is run, and the other Python fences make
one script.
"""

import re
import sys
from pathlib import Path

import pytest

from tests.support.model import fenced

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|<!--) ([\w/]+\.\w+)(?: -->)?\n")
ESTIMATE = "def estimate():\n    # EVOLVE-BLOCK-START\n    return 3.1{}\n    # EVOLVE-BLOCK-END\n"


def fences(page, folder):
    """Yields the language and code of each fence in turn, but saves those that are files into `folder`."""
    for language, code in FENCE.findall((ROOT / "docs" / page).read_text()):
        if named := FILE_NAME.match(code):
            (folder / named[1]).parent.mkdir(exist_ok=True)
            (folder / named[1]).write_text(code)
        else:
            yield language, code


@pytest.mark.slow
def test_the_tutorial_does_what_it_says(own_skyd, tmp_path):
    outputs = {}
    for language, code in fences("tutorial.md", tmp_path):
        if language != "sh":
            continue
        for line in code.splitlines():
            command = line
            if "REF" in line:
                command = line.replace("REF", own_skyd.json("status")["ref"])
            status = 1 if line.endswith("# exits 1") else 0
            outputs[line] = own_skyd.run("-c", command, command=["bash"], cwd=tmp_path, status=status).stdout

    assert "× faster" in outputs["skyd evolve words.py::unique"]
    assert "idea.py: different" in outputs["skyd check words.py::unique --against idea.py  # exits 1"]
    assert "× faster" in outputs["skyd check words.py::unique --against idea.py"]
    words = (tmp_path / "words.py").read_text()
    assert "seen_set" in words
    assert "words.count" not in words
    guess = float(re.search(r"GUESS = (\S+)", outputs["cat results/best/solution.py"])[1])
    assert abs(guess - 2**0.5) < 0.2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "reply", "requests"),
    [
        ("how-to/scripts.md", "GUESS = 1.41{}\n", 3),
        ("how-to/programs.md", ESTIMATE, 3),
        ("how-to/algorithm.md", "", 0),
        ("reference/protocol.md", "", 0),
    ],
    ids=["scripts", "programs", "algorithm", "protocol"],
)
def test_a_pages_snippets_run(skyd, model, tmp_path, page, reply, requests):
    model.says(lambda number, _: fenced(reply.format(number)))
    where = {"cwd": tmp_path, "env": {"SKYD_API_BASE": model.url}}
    script = ""
    for language, code in fences(page, tmp_path):
        if language == "sh":
            assert skyd.run("-ec", code, command=["bash"], **where).stdout
        elif language == "python":
            script += code
    assert skyd.run("-W", "error::UserWarning", "-c", script, command=[sys.executable], **where).stdout
    assert len(model.requests) == requests


@pytest.mark.slow
def test_the_demo_finds_a_faster_program_and_leaves_its_files_alone(skyd):
    folder, command = re.search(r"cd (\S+) && .*--workload '(.*)'", (ROOT / "Makefile").read_text()).groups()

    def contents():
        return {file: file.read_bytes() for file in (ROOT / folder).rglob("*") if file.is_file()}

    before = contents()
    assert skyd.json("evolve", "--workload", command, "--evaluations", 2, cwd=ROOT / folder)["changes"]
    assert contents() == before


def test_links_between_pages_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\(([\w/.-]*)(?:#([\w-]+))?\)", page.read_text()):
            linked = page.parent / file if file else page
            assert linked.exists(), f"{page.name} links to {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
                assert anchor in anchors, f"{page.name} links to {file}#{anchor}"


@pytest.mark.slow
def test_a_research_project_goes_as_the_manual_says(own_skyd, model, tmp_path):
    def reply(number, _):
        factor = 0.35 if model.requests[-1]["model"] == "large" else number + 100 * (1 + (number > 12))
        block = f"def step(x):\n    return x + {factor} * {'(2 - x * x)' if factor < 1 else 'x'}  # {number}\n"
        return fenced(f"# skyd: file steps.py\n# EVOLVE-BLOCK-START\n{block}# EVOLVE-BLOCK-END\n")

    model.says(reply)
    outputs, calls = {}, {}
    for _, code in fences("how-to/research.md", tmp_path):
        for line in code.splitlines():
            command = line.replace("LATEST", own_skyd.json("status")["ref"]) if "LATEST" in line else line
            ran = own_skyd.run("-c", command, command=["bash"], cwd=tmp_path, env={"SKYD_API_BASE": model.url})
            outputs[line.split()[1]], calls[line.split()[1]] = ran.stdout, len(model.requests)

    assert re.search(r"beam_search +3 .* to .*\ntopk +3 .* worse", outputs["compare"])
    assert (tmp_path / "curves.html").read_text().count('class="stairs"') == 2 * 6
    assert (calls["compare"], calls["rescore"], calls["resume"]) == (24, 24, 28)
    assert re.search(r"c004 +1 +5 ", outputs["rescore"])
    assert re.search(r"c000 +5 +1 ", outputs["rescore"])
    assert sorted(path.name for path in (tmp_path / "best").iterdir()) == ["main.py", "start.py", "steps.py"]
    assert "0.35" in (tmp_path / "best/steps.py").read_text()
    assert (tmp_path / outputs["resume"].split()[-1] / "steps.py").exists()
    last = own_skyd.json("status")
    assert (last["candidates"], last["spend"]["evaluations"]) == (11, 2)
