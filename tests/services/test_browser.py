import json
import re
import subprocess

import duckdb
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.lab import sentence
from tests.support.needs import REPOSITORY, program
from tests.web.shop import MARKUP, stock, viewing

pytestmark = pytest.mark.service
expect.set_options(timeout=30_000)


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
    page.keyboard.press("Enter")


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
        expect(page.locator("#failure-modes button").first).to_have_text(re.compile("bereavement1"))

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
