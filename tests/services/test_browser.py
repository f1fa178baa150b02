import json
import subprocess

import duckdb
import pytest
from playwright.sync_api import expect, sync_playwright

from regua.web.access import TOKEN
from tests.support.lab import sentence
from tests.support.needs import REPOSITORY, free_port, program
from tests.web.shop import MARKUP, stock, viewing

pytestmark = pytest.mark.service
expect.set_options(timeout=30_000)

# The least contrast of any key hint, by WCAG's formula, against all that is painted behind it.
CONTRAST = """() => {
  const paint = document.createElement("canvas").getContext("2d");
  const light = (colour, alpha = 1) => {
    Object.assign(paint, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...paint.getImageData(0, 0, 1, 1).data].map((v) => v / 255)
      .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (at) =>
    at && (behind(at.parentElement), light(getComputedStyle(at).backgroundColor));
  return Math.min(...[...document.querySelectorAll("kbd")].map((key) => {
    const style = getComputedStyle(key);
    const pair = [behind(key), light(style.color, style.opacity)];
    return Math.max(...pair) / Math.min(...pair);
  }));
}"""


@pytest.fixture
def page():
    """It fails the test on a script's error, a blocked resource, or a request to anywhere else."""
    faults = []

    def only_ours(route):
        if route.request.url.startswith(("http://127.0.0.1:", "file:")):
            route.continue_()
        else:
            faults.append(route.request.url)
            route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page()
        page.route("**/*", only_ours)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        yield page
        browser.close()
    assert faults == []


def run_pipeline(lab):
    """In its own process, since Playwright holds this one's event loop. Returns the version."""
    with lab.start("run", "--json", stdout=subprocess.PIPE) as run:
        outcome = json.load(run.stdout)
    assert outcome["errors"] == []
    return outcome["datasets"][0]["dataset_version"]


def turn(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def write(page, key, text):
    page.keyboard.press(key)
    page.keyboard.type(text)
    page.keyboard.press("Escape")


def test_a_thumbs_down_reviewed_by_keyboard_is_scored_in_the_next_version(lab, page):
    lab.adopt(REPOSITORY / "datasets" / "triage")
    ticket = "Somebody took the subscription fee from my late aunt"
    row = {"message": ticket, "routed_to": "question", "thumbs": "down"}
    lab.write("new.jsonl", [row | {"ticket_id": n} for n in range(9)])
    fields = {"id": "ticket_id", "input": "message", "output": "routed_to", "rating": "thumbs"}
    source = {"file": "new.jsonl", "fields": fields, "split": "dev", "origin": "synthetic"}
    lab.configure(sources=[*lab.settings["sources"], source])
    before = run_pipeline(lab)
    scored = f"""SELECT DISTINCT dataset_version, expected, failure_mode, status
                 FROM latest_cases JOIN scores USING (dataset_version, case_id)
                 WHERE input = '{ticket}' AND candidate = 'keywords'"""
    assert lab.sql(scored) == []

    with viewing(lab) as url:
        page.goto(url)
        turn(page, "r")
        case = page.locator("#case")
        expect(case).to_contain_text(ticket)
        for key in "sp":
            turn(page, key)
            expect(case).not_to_contain_text(ticket)
            turn(page, "u")
            expect(case).to_contain_text(ticket)
        page.get_by_label("Expected behaviour").clear()
        page.keyboard.press("Escape")
        turn(page, "f")
        expect(page.get_by_role("alert")).to_contain_text("Write what was expected")
        page.keyboard.press("1")
        expect(page.locator("[name=failure_mode]")).to_have_value("money_words")
        page.locator("[name=failure_mode]").clear()
        page.keyboard.press("Escape")
        write(page, "e", "billing")
        write(page, "m", "bereavement")
        write(page, "n", "p, f, s and u are only letters here")
        turn(page, "f")
        expect(page.locator("#failure-modes")).to_contain_text("bereavement1")

        after = run_pipeline(lab)
        assert after != before
        assert lab.sql(scored) == [(after, "billing", "bereavement", "pass")]
        page.get_by_role("link", name="Cases", exact=True).click()
        page.wait_for_load_state()
        page.keyboard.press("/")
        page.keyboard.type("late aunt")
        turn(page, "Enter")
        page.get_by_role("link", name=ticket).click()
        expect(page.locator("aside")).to_contain_text("passright_queue")
        expect(page.locator("aside")).to_contain_text(after)


def test_markup_stays_text_and_analysts_see_the_last_review(lab, page):
    run_pipeline(stock(lab))
    with viewing(lab) as url:
        for path in ("", "cases", "compare", "review"):
            page.goto(f"{url}suites/demo/{path}")
            expect(page.locator("main")).to_contain_text(MARKUP)
            assert page.locator("main img").count() == 0
        expect(page.locator("#case")).to_contain_text(sentence(10))
        turn(page, "p")
    with duckdb.connect(lab.warehouse / "evals.duckdb", read_only=True) as catalog:
        assert catalog.sql("SELECT verdict, output FROM reviews").fetchall() == [("pass", "logged")]

    lab.regua("report", "demo", "-o", report := lab.root / "report.html")
    page.goto(report.as_uri())
    expect(page.locator(".figure")).to_have_text("60.0%")
    expect(page.get_by_role("img", name="Pass rate against cost")).to_be_visible()


def test_a_verdict_outlives_a_restart_and_a_sign_out(lab, page, monkeypatch):
    def sign_in(token):
        page.get_by_label("Your name").fill("Ana")
        page.get_by_label("Token").fill(token)
        turn(page, "Enter")

    run_pipeline(stock(lab))
    monkeypatch.setenv(TOKEN, first := "a-token-of-good-length")
    port = ["--port", free_port()]
    with viewing(lab, *port) as url:
        page.goto(f"{url}suites/demo/review")
        sign_in(first)
        write(page, "e", "before a restart")
    with viewing(lab, *port):
        turn(page, "f")
        expect(page.get_by_role("status")).to_contain_text("fail")
        write(page, "e", "before a new token")
    monkeypatch.setenv(TOKEN, second := "another-token-as-long")
    with viewing(lab, *port):
        turn(page, "f")
        sign_in(first)
        expect(page.locator("main")).to_contain_text("before a new token")
        sign_in(second)
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading")).to_have_text("Sign in")
    assert lab.sql("SELECT decided_by, expected FROM labels ORDER BY decided_at") == [
        ("Ana", "before a restart"),
        ("Ana", "before a new token"),
    ]


def test_typing_on_after_enter_gives_no_verdict_and_the_buttons_are_in_view(lab, page):
    long = "\n".join(f"Line {n} of a long complaint." for n in range(80))
    run_pipeline(lab.configure([{"input": long, "output": long, "rating": "down"}]))
    page.set_viewport_size({"width": 1280, "height": 800})
    with viewing(lab) as url:
        page.goto(f"{url}suites/demo/review")
        for name in ("Pass", "Fail"):
            expect(page.get_by_role("button", name=name)).to_be_in_viewport(ratio=1)
        assert page.evaluate(CONTRAST) >= 4.5
        write(page, "e", "Say sorry.\nOffer a refund, please.")
        write(page, "n", "first\nsuperb stuff")
        turn(page, "f")
    assert lab.sql("SELECT verdict, expected, note FROM reviews") == [
        ("fail", "Say sorry.\nOffer a refund, please.", "firstsuperb stuff")
    ]


def test_an_open_overview_follows_an_edit_and_a_run(lab, page):
    run_pipeline(stock(lab))
    with viewing(lab) as url:
        page.goto(url)
        table = page.locator("#candidates")
        expect(table).to_contain_text("Against old")
        expect(table).to_contain_text("0.0 to +10.0")
        lab.configure(baseline="new")
        page.reload()
        expect(table).to_contain_text("Against new")
        expect(table).to_contain_text("−10.0 to 0.0")
        [case] = lab.column("SELECT case_id FROM latest_cases WHERE input LIKE '9 %'")
        lab.regua("dataset", "label", "demo", case, "--expected", "no")
        with lab.start("run", "--candidate", "old", stdout=subprocess.DEVNULL) as run:
            assert run.wait() == 0
        page.get_by_role("link", name="Cases", exact=True).click()
        expect(page.locator("tr", has_text=sentence(9))).to_contain_text("case differs")
