import csv
import io
import json
import subprocess
import sys

import pytest

from skyd import open_search
from tests.support.functions import FAST, SLOW
from tests.support.installed import browser_page, program
from tests.support.model import fenced
from tests.support.programs import scoring, stepped, write

pytestmark = pytest.mark.usefixtures("script")

HOSTILE = '=HYPERLINK("x"), </title></pre><img src=x onerror="document.title=1"><script>document.title=1</script>'


@pytest.fixture
def searched(rpc, model):
    model.says(f"{HOSTILE}\n" + fenced(f"# {HOSTILE}\n" + scoring(3, **{"@loss": -2})))
    ref = stepped(rpc, (f"raise ValueError({HOSTILE!r})\n", "c000"), models=[model.spec()])
    rpc.call("run", ref=ref, action={"operator": "improve", "targetId": "c000"})
    rpc.call("stop", ref=ref)
    return ref


@pytest.mark.slow
def test_a_functions_patch_applies_to_the_file_as_it_is_saved_and_does_what_accept_does(skyd, rpc, project, model):
    git = [program("git"), "-C", project.folder]
    subprocess.run([*git, "init", "-q"], check=True)
    saved = f"\ufeff# é\n{SLOW.rstrip()}".replace("\n", "\r\n").encode()
    file = project.write("my pkg/slöw.py", saved)
    ref = skyd.json("evolve", f"{file}::unique", *model.says(fenced(FAST)).flags, "--evaluations", 1)["ref"]
    skyd.run("export", ref, "-o", "before.patch")
    skyd.run("accept", ref)
    accepted = file.read_bytes()
    assert "has changed" in skyd.run("export", ref, "-o", "after.patch").stderr
    for patch in ("before.patch", "after.patch"):
        file.write_bytes(saved)
        subprocess.run([*git, "apply", "--whitespace=nowarn", project.folder.parent / patch], check=True)
        assert file.read_bytes() == accepted != saved


def test_a_programs_patch_turns_its_seed_into_the_winner(skyd, searched):
    seed = write("seed.py", scoring(1))
    subprocess.run([program("patch"), seed], input=skyd.run("export", searched).stdout.encode(), check=True)
    assert seed.read_text() == open_search(searched).solution
    assert "nothing to patch" in skyd.run("export", searched, "c000", status=1).stderr
    assert "--format" in skyd.run("export", searched, "-o", "out.xlsx", status=2).stderr


def test_tables_hold_every_candidate_and_no_formula(skyd, searched):
    rows = list(csv.DictReader(io.StringIO(skyd.run("export", searched, "-f", "csv").stdout)))
    assert [(each["candidate_id"], each["val_score"]) for each in rows] == [
        ("c000", "1.0"),
        ("c001", ""),
        ("c002", "3.0"),
    ]
    assert (rows[2]["summary"], float(rows[2]["'@loss"])) == (f"'{HOSTILE}", -2)
    whole = json.loads(skyd.run("export", searched, "-f", "json").stdout)
    assert whole["summary"]["ref"] == searched
    assert [each["source"] for each in whole["candidates"]][::2] == [scoring(1), open_search(searched).solution]
    assert whole["candidates"][2]["reply"].startswith(HOSTILE)


def test_the_report_and_the_notebook_view_need_nothing_else_and_keep_text_as_text(skyd, searched, tmp_path):
    skyd.run("export", searched, "-o", "report.html")
    notebook = write("notebook.html", '<meta charset="utf-8">' + open_search(searched)._repr_html_(), tmp_path)
    with browser_page() as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title().endswith("c002, 3")
        assert page.locator("#result .added").first.inner_text().strip() == f"+# {HOSTILE}"
        assert page.locator("#lineage summary .id").all_inner_texts() == ["● c000", "├─● c001", "★ c002"]
        page.click("#c001 summary")
        assert f"ValueError: {HOSTILE}" in page.locator("#c001 dl").inner_text()
        assert [page.locator(each).count() for each in ("circle", ".stairs", "img, script")] == [3, 1, 0]

        page.goto(notebook.as_uri())
        assert page.locator("td:first-child").all_inner_texts() == ["c002", "c000", "c001"]
        assert [page.locator(each).count() for each in ("circle", ".stairs", "img, script")] == [3, 1, 0]
    assert len(requests) == 2


@pytest.mark.sandbox
@pytest.mark.slow
def test_an_exported_test_passes_on_the_original_and_catches_a_change(skyd, project):
    original = """
        import os

        ASKED = []

        class Bag:
            def __init__(self, items: list[float]):
                self.items = items

            def top(self, /, *extra: float, count: int = 1):
                ASKED.append(count)
                print(count)
                if os.path.isdir(folder := "SPARED"):
                    os.rmdir(folder)
                self.items.extend(extra)
                return sorted(self.items)[-count:], {"a", "b", "c"}.pop() if count == 3 else 1 // count
    """.replace("SPARED", str(spared := project.folder.parent / "spared"))
    ref = project.start(problem=project.problem(original, "Bag.top", file="src/shop/bags.py"), stepped=True)
    skyd.run("export", ref, "-o", "src/shop/bags.py", cwd=project.folder, status=1)
    # A file that any version of skyd exported may be overwritten, and so must start with the same words.
    first_words = '"""Pins what Bag.top does on the inputs that skyd checked.'
    pinned = project.write("tests/test_pinned.py", f'{first_words}"""\n')
    skyd.run("export", ref, "--test", "-o", pinned)
    assert pinned.read_text().startswith(first_words)
    pytest_ = {
        "command": [sys.executable, "-B", "-m", "pytest", "-qx", "-p", "no:cacheprovider"],
        "cwd": project.folder,
    }
    pytest_["env"] = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    spared.mkdir()  # only now, so that no pinned call has tried to remove it
    assert "PermissionError" in skyd.run(**pytest_, status=1).stdout
    spared.rmdir()
    assert int(skyd.run(**pytest_).stdout.splitlines()[-1].split()[0]) > 100
    project.write("src/shop/bags.py", original.replace("ASKED.append(count)", "pass"))
    assert "1 failed" in skyd.run(**pytest_, status=1).stdout
