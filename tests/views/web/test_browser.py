"""The page's main jobs, in Chromium."""

import json
import shutil

import pytest

import flowsieve as fs
from flowsieve.studies.simulate import FIRST_DAY
from flowsieve.studies.simulated_logs import SimulatedLogs
from flowsieve.studies.simulated_office import timer
from tests.programs import require
from tests.triage_site import serving

MARKUP = "\"'></title></svg><img src=x onerror=alert(1)>{{7*7}}&amp;%2f#?"


@pytest.fixture(scope="module")
def browser():
    require("chromium")
    from playwright.sync_api import sync_playwright

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a site. No page may raise an error, break its policy, or send its token onward."""
    problems, requests, contexts = [], [], []

    def open_site(site, **options):
        contexts.append(context := browser.new_context(**options))
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("console", problems.append)
        page.on("request", lambda sent: requests.append((site, sent.url, sent.headers)))
        page.goto(site.address)
        return page

    yield open_site
    for context in contexts:
        context.close()
    assert problems == []
    for site, url, headers in requests:
        assert url.startswith(f"http://127.0.0.1:{site.port}/")
        assert site.token not in headers.get("referer", "")


def press(page, *keys):
    """The last of them leads to another page."""
    for key in keys[:-1]:
        page.keyboard.press(key)
    with page.expect_navigation():
        page.keyboard.press(keys[-1])


def click(page, selector):
    with page.expect_navigation():
        page.locator(selector).first.click()


def listed(page):
    return [row.get_attribute("data-id") for row in page.locator(".row").all()]


def test_the_queue_is_judged_by_keyboard_with_undo(site, visit, marks):
    page = visit(site)
    first, second, third, *rest = listed(page)
    page.keyboard.press("h")
    assert page.get_attribute(".cursor", "data-id") == first and marks() == []
    press(page, "j", "j", "k", "h")
    assert [(mark.alert, mark.status) for mark in marks()] == [(second, "harmless")]
    assert listed(page) == [first, third, *rest]
    assert page.get_attribute(".cursor", "data-id") == third
    press(page, "u")
    assert marks() == [] and page.inner_text(".notice") == "Undone."

    for key in "xjxn":
        page.keyboard.press(key)
    page.keyboard.type("home jump box")
    press(page, "Enter", "m")
    assert [(mark.alert, mark.status, mark.note) for mark in marks()] == [
        (id, "malicious", "home jump box") for id in (second, third)
    ]
    click(page, ".tabs a:has-text('Malicious')")
    press(page, "a", "o")
    assert "Reopened 2 alerts" in page.inner_text(".notice") and listed(page) == []
    page.keyboard.press("?")
    assert page.is_visible("#help")


def test_a_verdict_on_an_alerts_page_leads_to_the_next_and_undo_leads_back(site, visit, marks):
    page = visit(site)
    first, second, third, *_ = listed(page)
    press(page, "j", "Enter")
    press(page, "j")
    assert second in page.inner_text(".facts >> nth=0") and page.locator("figure").count()
    press(page, "m")
    assert third in page.url and [mark.alert for mark in marks()] == [second]
    press(page, "u")
    assert second in page.url and marks() == []
    press(page, "q")
    assert listed(page)[0] == first


def test_from_a_search_to_a_domain_to_a_host_and_its_peer(site, visit):
    page = visit(site)
    page.keyboard.press("/")
    page.keyboard.type("agent-hub")
    press(page, "Enter")
    assert len(listed(page)) == 2
    click(page, ".row a:text('agent-hub.example')")
    click(page, ".ranking a:text('10.0.1.14')")
    click(page, ".ranking a:text('203.0.113.62')")
    assert page.inner_text("h1") == "Peer 203.0.113.62" and len(listed(page)) == 2
    click(page, "nav a:text('Queue')")
    with page.expect_navigation():
        page.select_option("[name=kind]", "scan")
    assert page.locator(".kind").all_inner_texts() == ["scan"]


def test_every_job_can_be_done_without_javascript(site, visit, marks):
    page = visit(site, java_script_enabled=False)
    page.fill("[name=search]", "agent-hub")
    click(page, "button:text('Search')")
    page.locator("[name=id]").first.check()
    page.fill("[name=until]", "2999-01-31")
    page.check("[name=all_hosts]")
    page.fill("[name=note]", "the inventory agent")
    page.press("[name=note]", "Enter")
    click(page, "button.harmless")
    assert listed(page) == [] and [mark.host for mark in marks()] == [None]
    click(page, "nav a:text('Marks')")
    assert "until 2999-01-31 23:59" in page.inner_text(".row")
    click(page, "button:text('Withdraw')")
    assert page.inner_text("h1") == "0 marks in force"
    click(page, "button:has-text('Undo')")
    assert page.inner_text("blockquote").strip() == "the inventory agent"


def test_no_page_scrolls_sideways_in_a_narrow_dark_window(site, office, visit):
    tunnel = office.alerts["dns-tunnel", "10.0.1.31"]
    site.post("/mark", id=tunnel.id, status="malicious", note="x" * 500)
    page = visit(site, viewport={"width": 340, "height": 700}, color_scheme="dark")
    targets = [site.target(path) for path in ("/", "/marks", f"/alert/{tunnel.id}")]
    for target in (*targets, site.target("/host", name="10.0.1.17")):
        page.goto(f"http://127.0.0.1:{site.port}{target}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, target
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 29)"


def test_text_from_logs_and_notes_stays_text(tmp_path, visit):
    logs, name = SimulatedLogs(FIRST_DAY), MARKUP + "\u202e.example"
    logs.connect(timer(logs.random, 60), "10.0.1.5", "203.0.113.9", 4444, name=name)
    (folder := tmp_path / "<img src=x>").mkdir()
    for log, table in logs.tables().items():
        (folder / f"{log}.log").write_text("".join(json.dumps(r) + "\n" for r in table.to_dicts()))
    fs.hunt(folder, store=tmp_path / "<i>store")

    def assert_text(page):
        text = page.inner_text("main")
        assert MARKUP in text and "\u202e" not in text
        assert page.locator("main img, main script, i").count() == 0

    with serving(tmp_path / "<i>store") as site:
        assert_text(page := visit(site))
        click(page, ".kind")
        assert_text(page)
        assert "<img src=x>" in page.inner_text("#rows")
        page.fill("[name=note]", MARKUP)
        click(page, "button.malicious")
        click(page, "nav a:text('Marks')")
        assert page.inner_text("blockquote").strip() == MARKUP
        click(page, ".pair a >> nth=1")
        assert_text(page)
        assert "Who talks to it" in page.inner_text("main")
        click(page, ".ranking a")
        assert_text(page)
        page.fill("[name=search]", MARKUP)
        press(page, "Enter")
        assert page.input_value("[name=search]") == MARKUP and len(listed(page)) == 1
