import json
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.code_server import vscode, write_settings
from tests.support.functions import FAST, SLOW, WITH_IMPORT
from tests.support.model import Reply, fenced

pytestmark = pytest.mark.slow

SAVED = SLOW.replace("return kept", "return kept  # 🎉")
PATIENT = {"timeout": 60_000}


def selecting(python, folder):
    """Stands in for the Python extension, which tells others of the selected interpreter."""
    folder.mkdir(parents=True)
    manifest = {"publisher": "ms-python", "name": "python", "version": "1.0.0", "engines": {"vscode": "^1.91.0"}}
    (folder / "package.json").write_text(json.dumps({**manifest, "main": "main.js", "activationEvents": []}))
    api = f"{{environments: {{getActiveEnvironmentPath: () => ({{path: {json.dumps(str(python))}}})}}}}"
    (folder / "main.js").write_text(f"exports.activate = () => ({api});")


def test_vscode_goes_from_the_cursor_to_accepted_text(skyd, project, rpc, model, tmp_path):
    model.says(fenced(FAST), fenced(WITH_IMPORT), Reply(gate=model.gate()))
    path, home = project.write("slow.py", SAVED), tmp_path / "vscode"
    python = str(Path(sys.executable).with_name(f"python3.{sys.version_info.minor}"))
    project.write(".vscode/settings.json", json.dumps({"skyd.sandbox": "off", "skyd.apiBase": "http://127.0.0.1:1"}))
    selecting(python, home / "extensions/ms-python.python-1.0.0")
    settings = {"skyd.model": "scripted", "skyd.apiBase": model.url, "skyd.parallel": 1, "skyd.evaluations": 7}
    write_settings(home, {**settings, "skyd.path": str(tmp_path / "skyd")})

    with vscode(skyd, home, path, width=1500) as page:
        code, lenses = page.locator(".view-lines").first, page.locator(".codelens-decoration a")
        page.get_by_text(f'Cannot find "{tmp_path}/skyd". Install skyd').first.wait_for()
        (tmp_path / "skyd").symlink_to(Path(sys.executable).with_name("skyd"))
        code.get_by_text("append").click()
        page.keyboard.press("Control+Alt+E")
        lenses.filter(has_text="Next (1 of 2)").wait_for()
        expect(page.locator('[id="skyd.skyd.skyd"]')).to_contain_text(re.compile(r"unique: c00\d · .* faster"))
        expect(code).to_contain_text(re.compile(r"c00\d\s·\s.*faster"), **PATIENT)

        started, problem = rpc.call("openSearch"), rpc.call("definition")
        assert (started["spec"]["budget"]["evaluations"], problem["python"], problem["sandbox"]) == (
            7,
            python,
            "strict",
        )

        lenses.filter(has_text="Preview").click()
        page.locator(".side-by-side .editor.original", has_text="append").wait_for()
        page.locator(".side-by-side .editor.modified", has_text="fromkeys").wait_for()
        page.locator(".side-by-side .editor.modified", has_text="Unchecked").wait_for()
        page.get_by_role("button", name="Accept This Candidate").click()
        page.get_by_text("Accepted c00").first.wait_for()
        expect(code).not_to_contain_text("append")
        page.keyboard.press("Control+Z")

        lenses.filter(has_text="stopped").wait_for()
        page.locator('[id="skyd.skyd.skyd"]').click()
        page.locator(".quick-input-list .monaco-list-row", has_text="c002").click()
        expect(page.locator(".monaco-diff-editor")).to_have_count(0, **PATIENT)
        expect(code).to_contain_text("OrderedDict", **PATIENT)
        expect(page.locator('[id="skyd.skyd.skyd"]')).to_be_hidden(**PATIENT)
        page.keyboard.press("Control+Z")

        lenses.filter(has_text="Next").wait_for()
        code.get_by_text("🎉").click()
        page.keyboard.press("End")
        page.locator(".ghost-text", has_text="fromkeys").first.wait_for()
        page.keyboard.press("Tab")
        expect(code).not_to_contain_text("append", **PATIENT)
        expect(page.locator('[id="skyd.skyd.skyd"]')).to_be_hidden(**PATIENT)
        page.keyboard.press("Control+Z")
        expect(page.locator(".tab.dirty")).to_have_count(0, **PATIENT)

        following = "c002" if "c001" in lenses.filter(has_text="Accept").inner_text() else "c001"
        lenses.filter(has_text="Next").click()
        page.locator(".ghost-text", has_text=following).first.wait_for()
        page.keyboard.press("Tab")
        expect(code).not_to_contain_text("append", **PATIENT)
        assert path.read_text() == SAVED
        page.keyboard.press("Control+S")
        expect(page.locator(".tab.dirty")).to_have_count(0, **PATIENT)
        assert path.read_text() in (FAST, WITH_IMPORT)
