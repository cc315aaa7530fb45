"""Real programs that some tests drive. Without one its tests are skipped, but under `.ci/run` they fail."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[2]

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]


def lacking(reason):
    (pytest.fail if os.environ.get("SKYD_TEST_EVERYTHING") else pytest.skip)(reason)


def program(name):
    found = shutil.which(name, path=f"{ROOT / '.editors/bin'}{os.pathsep}{os.environ['PATH']}")
    return found or lacking(f"{name} is not installed; .ci/run shows how to get it")


def python(version):
    """The PATH comes last, since pyenv's shims there fail for a version that is not switched on."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = next(pyenv.glob(f"versions/{version}.*/bin/python"), None) or next(
        ROOT.glob(f".pythons/{version}/bin/python"), None
    )
    return str(found or program(f"python{version}"))


@contextlib.contextmanager
def browser_page(width=1200, height=720):
    """Chromium, with every request refused that is not for loopback or a file."""
    chromium = program("chromium")
    with (
        sync_playwright() as playwright,
        contextlib.closing(playwright.chromium.launch(executable_path=chromium, args=_QUIET)) as browser,
    ):
        context = browser.new_context(viewport={"width": width, "height": height}, service_workers="block")
        context.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:")), lambda route: route.abort())
        context.set_default_timeout(60_000)
        page = context.new_page()
        try:
            yield page
        except Exception as error:
            picture = Path(tempfile.mkdtemp(), "failure.png")
            page.screenshot(path=picture)
            error.add_note(f"What the browser showed: {picture}")
            raise
