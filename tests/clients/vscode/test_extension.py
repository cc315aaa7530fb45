import json
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.code_server import palette, vscode, write_settings
from tests.support.functions import FAST, SLOW, WITH_IMPORT
from tests.support.model import Reply, ScriptedModel, fenced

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


def test_vscode_leads_out_of_its_dead_ends(skyd, project, rpc, model, tmp_path):
    model.says("No inputs.", "No inputs.", Reply("Bad key", status=401))
    path, home = project.write("slow.py", SLOW.replace(": list[int]", "")), tmp_path / "vscode"
    command = str(Path(sys.executable).with_name("skyd"))
    settings = {"skyd.path": command, "skyd.model": "scripted", "skyd.parallel": 1, "skyd.evaluations": 1}
    write_settings(home, {**settings, "skyd.apiBase": model.url})

    with closing(ScriptedModel().says(fenced(FAST))) as right, vscode(skyd, home, path, width=1280) as page:
        code, lenses = page.locator(".view-lines").first, page.locator(".codelens-decoration a")
        asked = page.locator(".quick-input-box input")
        code.get_by_text("append").click()
        palette(page, "skyd: Evolve Function")
        expect(asked).to_have_value("unique([3, 1, 3])", **PATIENT)
        asked.fill("uniqe([2, 1, 2])")
        page.keyboard.press("Enter")
        page.locator(".quick-input-message", has_text="NameError").wait_for()
        expect(asked).to_have_value("uniqe([2, 1, 2])")
        asked.fill("unique([2, 1, 2])")
        page.keyboard.press("Enter")

        lenses.filter(has_text="parked: no key").wait_for()
        page.locator(".notification-list-item-message", has_text=re.compile("^Set OPENAI_API_KEY")).wait_for()
        page.locator(".notification-list-item").get_by_role("button", name="Open Settings").click()
        page.locator(".settings-editor").get_by_label("skyd.apiBase").fill(right.url)
        while right.url not in (home / "data/User/settings.json").read_text():
            page.wait_for_timeout(100)
        page.mouse.click(90, 400)  # beside the settings, which closes them
        lenses.filter(has_text="Resume").click()
        for _ in range(3):  # a click is lost if the lens is being drawn again
            page.wait_for_timeout(3000)
            if rpc.call("openSearch")["state"] == "parked":
                lenses.filter(has_text="Resume").click()

        lenses.filter(has_text="Preview").click()
        page.locator(".monaco-diff-editor .editor.modified", has_text="Speed-up").wait_for()
        expect(page.locator(".monaco-diff-editor .editor.original")).not_to_contain_text("Speed-up")
        first = rpc.call("openSearch")["ref"]
        page.keyboard.press("Control+Alt+E")
        page.get_by_text("The earlier candidates for unique").first.wait_for()
        assert rpc.call("openSearch")["ref"] != first

        lenses.filter(has_text="Accept").wait_for()
        code.get_by_text("return").click()
        page.keyboard.press("End")
        page.locator(".ghost-text", has_text="fromkeys").first.wait_for()
        page.keyboard.press("Control+ArrowRight")
        expect(page.locator(".ghost-text")).to_have_count(0, **PATIENT)
        expect(page.locator(".tab.dirty")).to_have_count(0)
        lenses.filter(has_text="Accept").dblclick()
        page.get_by_text("Accepted c001").first.wait_for()
        expect(page.locator(".notification-list-item-icon.codicon-error")).to_have_count(0)


def test_vscode_profiles_a_script_and_offers_skyd_to_its_agent(skyd, project, tmp_path):
    project.write("pyproject.toml", "")
    path, home = project.write("job.py", f"{SLOW}\n\nunique(list(range(9000)))\n"), tmp_path / "vscode"
    write_settings(home, {"skyd.path": str(Path(sys.executable).with_name("skyd")), "chat.disableAIFeatures": False})

    with vscode(skyd, home, path, width=1280) as page:
        page.locator(".view-lines").first.get_by_text("append").click()
        palette(page, "skyd: Profile")
        page.locator(".codelens-decoration a", has_text=re.compile(r"\d+%\sof\sjob.py\s·\sEvolve")).wait_for()
        palette(page, "MCP: List Servers")
        page.locator(".quick-input-list .monaco-list-row", has_text="skyd").first.wait_for()
