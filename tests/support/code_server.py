"""VS Code in a browser: code-server on loopback, with the packaged extension and a home of its own."""

import contextlib
import json
import os
import re
import signal
import subprocess
from urllib.parse import quote

import playwright.sync_api

from tests.support.daemon import descendants
from tests.support.installed import ROOT, browser_page, lacking, program

VSIX = ROOT / "clients/vscode/dist/skyd.vsix"

_CALM = {
    "workbench.startupEditor": "none",
    "workbench.colorTheme": "Default Dark Modern",
    "chat.disableAIFeatures": True,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "files.autoSave": "off",
    "editor.minimap.enabled": False,
}


def write_settings(home, settings):
    (home / "data/User").mkdir(parents=True, exist_ok=True)
    (home / "data/User/settings.json").write_text(json.dumps(_CALM | settings))


@contextlib.contextmanager
def vscode(skyd, home, file, **size):
    """A page with the file open in its folder. `home` may hold settings and other extensions."""
    executable = program("code-server")
    if not VSIX.exists():
        lacking("the extension is not built; `make vsix` builds it")
    command = [executable, "--user-data-dir", home / "data", "--extensions-dir", home / "extensions"]
    path = f"{os.path.dirname(executable)}:{skyd.environment['PATH']}"
    where = {"command": command, "env": {"EXTENSIONS_GALLERY": "{}", "PATH": path}}
    skyd.run("--install-extension", VSIX, **where)
    flags = ["--auth", "none", "--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"]
    with skyd.spawn("--bind-addr", "127.0.0.1:0", *flags, stderr=subprocess.DEVNULL, **where) as server:
        try:
            address = next(found[1] for line in server.stdout if (found := re.search(r"on http://([\d.:]+)", line)))
            payload = json.dumps([["openFile", f"vscode-remote://{address}{file}"]])
            with browser_page(**size) as page:
                page.goto(f"http://{address}/?folder={quote(str(file.parent))}&payload={quote(payload)}")
                yield page
        finally:
            for pid in (*descendants(server.pid), server.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


def palette(page, title):
    """An open palette does not learn of the commands of an extension that is still loading, so it is opened again."""
    row = page.locator(".quick-input-list .monaco-list-row", has_text=title).first
    for _ in range(20):
        page.keyboard.press("F1")
        page.keyboard.type(title)
        with contextlib.suppress(playwright.sync_api.TimeoutError):
            row.wait_for(timeout=3000)
            break
        page.keyboard.press("Escape")
    row.click()
