"""`skyd web`: who it lets in, and the page in a real browser."""

import base64
import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.installed import browser_page
from tests.support.model import fenced
from tests.support.programs import EVALUATOR, counting, evaluator_problem, scoring, write
from tests.support.web import served

PROBLEM = ("seed.py", "evaluator.py")
MARKUP = "<img src=x onerror=alert(1)><a href=//example.invalid>text</a>"
GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")

expect.set_options(timeout=60_000)


@pytest.fixture
def problem(script):
    write("seed.py", scoring(0.5, size=5)), write("evaluator.py", EVALUATOR)


def test_only_the_holder_of_the_token_gets_in_and_only_from_the_page(skyd, rpc, problem):
    ref = skyd.json("run", *PROBLEM, "-i", 1)["ref"]
    with served(skyd) as url:
        address = urlsplit(url)

        def answer(path, body=None, **headers):
            connection = http.client.HTTPConnection(address.netloc)
            connection.request("POST" if body else "GET", path, body, headers)
            with connection.getresponse() as response:
                return response.status, ref in response.read().decode()

        token, steer = address.query, json.dumps({"ref": ref, "action": "steer", "text": "no numpy"})
        assert address.hostname == "127.0.0.1"
        assert answer(f"/view?{token}") == (200, True)
        assert {answer(path) for path in ("/", "/view", "/view?token=%C3%A9", f"/?ref={ref}")} == {(401, False)}
        assert answer("/static/../view") == (404, False)
        assert answer(f"/view?{token}", Host="example.invalid") == (403, False)
        assert answer(f"/act?{token}", steer, Origin="http://127.0.0.1:1") == (403, False)
        assert answer("/act", steer) == (401, False)
        assert rpc.call("openSearch", ref=ref)["steering"] == []
        assert [answer(f"/view?{token}&{bad}")[0] for bad in ("page=-1", "tab=x", "ref=none")] == [400, 400, 404]
        assert answer(f"/act?{token}", "{")[0] == 400


@pytest.mark.slow
def test_a_search_is_browsed_by_keyboard_and_its_texts_stay_text(skyd, model, problem):
    artifacts = {MARKUP: MARKUP, "plot": GIF}
    write("evaluator.py", EVALUATOR.replace('["RESULT"]', f'["RESULT"] | {{"artifacts": {artifacts!r}}}'))
    model.says(lambda number, _: MARKUP + "\n" + fenced(f"# {MARKUP}\n" + scoring(number, size=10 - number)))
    write("config.yaml", "search: {type: adaevolve, database: {pareto_objectives: [combined_score, size]}}")
    ref = skyd.json("run", *PROBLEM, "-c", "config.yaml", "--evaluations", 3, "--parallel", 1, *model.flags)["ref"]

    with served(skyd) as url, browser_page() as page:
        asked, errors = [], []
        page.on("request", lambda request: asked.append(urlsplit(request.url).netloc))
        page.on("pageerror", errors.append)
        page.goto(url)
        page.get_by_role("link", name=ref).click()
        detail = page.locator("#detail")
        expect(detail.locator("h2")).to_contain_text("c003: 3")
        expect(page.locator("#chart .point")).to_have_count(4)

        page.get_by_role("link", name="Best", exact=True).press("Enter")
        expect(page.locator("#candidates .row").first).to_contain_text("c003")
        page.keyboard.press("c")
        expect(detail).to_contain_text("Choose another")
        page.keyboard.press("j")
        expect(detail.locator(".removed")).to_contain_text("'combined_score': 3")
        expect(detail.locator(".added")).to_contain_text("'combined_score': 2")

        assert "token" not in page.url
        page.goto(page.url)  # as a bookmark
        expect(detail.locator("h2")).to_contain_text("compared with c003")
        page.keyboard.press("c")
        expect(page.locator("#compare")).to_have_text("Compare")
        for tab in ("Source", "Reply", "Evidence"):
            page.get_by_role("link", name=tab).click()
            expect(detail.locator("[aria-current]")).to_have_text(tab)
            expect(detail).to_contain_text(MARKUP)
        expect(page.locator("img")).to_have_js_property("naturalWidth", 1)

        page.get_by_role("link", name="Islands").click()
        expect(page.locator("#candidates")).to_contain_text("Born on island 1")
        page.get_by_role("link", name="Front").click()
        expect(page.locator("#chart .ytitle")).to_have_text("size")

        page.set_viewport_size({"width": 380, "height": 700})
        page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    assert (set(asked), errors) == ({urlsplit(url).netloc}, [])


@pytest.mark.slow
def test_the_page_steers_a_search_and_outlives_its_daemon(own_skyd, model, tmp_path, monkeypatch):
    skyd = own_skyd
    monkeypatch.chdir(tmp_path)
    write("seed.py", scoring(0.5)), write("evaluator.py", EVALUATOR)
    model.says(counting)
    ref = skyd.json("run", *PROBLEM, "-s", "topk", "--evaluations", 1, "--parallel", 1, *model.flags)["ref"]
    with served(skyd, ref) as url, browser_page() as page:
        page.on("dialog", lambda dialog: dialog.accept("100000"))
        page.goto(url)
        heading = page.locator("#heading")
        page.get_by_role("textbox").fill("no numpy")
        page.keyboard.press("Enter")
        expect(heading).to_contain_text("no numpy")

        skyd.run("daemon", "stop")
        expect(heading).to_contain_text("The daemon has gone")
        skyd.start()
        expect(heading).not_to_contain_text("The daemon has gone")

        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#row-c003")).to_be_visible()
        assert "no numpy" in model.prompts[-1]
        page.get_by_role("button", name="Pause").press("Enter")
        expect(page.get_by_role("button", name="Resume")).to_be_focused()
        page.get_by_role("button", name="Stop").press("Enter")
        expect(heading).to_contain_text("stopped")

        skyd.run("rm", ref, "--yes")
        expect(page.get_by_role("alert")).to_contain_text(ref)


@pytest.mark.slow
def test_a_search_with_no_candidate_can_still_be_stopped(skyd, rpc, problem, tmp_path):
    ref = rpc.call(
        "start", problem=evaluator_problem(tmp_path) | {"seed": None}, stepped=True, budget={"evaluations": 1}
    )["ref"]
    with served(skyd, ref) as url, closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request("GET", f"/view?{urlsplit(url).query}")
        parts = json.load(connection.getresponse())["parts"]
    assert "Stop" in parts["heading"]
    assert "no candidate yet" in parts["candidates"]
