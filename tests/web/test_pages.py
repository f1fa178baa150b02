import html
import re
import threading

import pytest

from regua.analysis import experiments
from regua.analysis.daily import refresh_comparisons
from regua.app.browse import decisions, paging
from regua.app.browse.comparison import text_difference
from regua.web import reading
from regua.web.report import render_report
from tests.support.lab import Lab, day, number_of, numbered, sentence
from tests.web.shop import MARKUP, client_of, stock, words

HOME = "/suites/demo/"
PAGES = ["", "cases", "explain", "compare", "review", "heldout", "datasets", "experiments"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    lab = stock(Lab(tmp_path_factory.mktemp("shop")))
    lab.evaluate("old", day(1))
    lab.runs = {name: lab.evaluate(name) for name in ("old", "new")}
    lab.runs["held"] = lab.evaluate("old", heldout=True)
    refresh_comparisons(lab.store, lab.suite, day())
    experiments.register(lab.store, lab.suite, "bolder", MARKUP, "old", "new")
    cases = lab.sql("SELECT input, case_id FROM latest_cases", heldout=True)
    lab.ids = {number_of(text): case_id for text, case_id in cases}
    lab.get = client_of(lab).get
    return lab


def listed(response):
    return [n for n in range(31) if sentence(n) in response.text]


def test_the_overview_has_the_stored_numbers_and_errors_beside_failures(shop, monkeypatch):
    slow, decide = threading.Event(), decisions._decide
    monkeypatch.setattr(decisions, "_decide", lambda *given: slow.wait(60) and decide(*given))
    monkeypatch.setattr(decisions, "_FRESH_SECONDS", 10**12)
    monkeypatch.setattr(reading, "PATIENCE_SECONDS", 0)
    assert re.search("60.0%.*still being worked out", words(shop.get(HOME)))
    slow.set()
    monkeypatch.setattr(reading, "PATIENCE_SECONDS", None)
    page = shop.get(HOME)
    text, result = words(page), shop.runs["old"]
    interval = f"{result['ci_low'] * 100:.1f}–{result['ci_high'] * 100:.1f}%"
    assert f"Pass rate of old 60.0% {interval} at 95% confidence 10 production dev cases" in text
    assert re.search(r"new Why it fails 60\.0–70\.0% \S+ 6 3 1 0 ≥ \$", text)
    assert "1 × error: ValueError: out of stock" in text
    assert "inconclusive new" in text
    assert re.search(r"Synthetic cases .* old 100\.0%", text)
    assert re.findall(r'class="chart" role="img" aria-label="(.*?)"', page.text) == [
        "Pass rate by day",
        "Pass rate against cost",
    ]


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ({"status": "fail"}, [0, 1, 2, 3, 4, 5]),
        ({"status": "fail", "candidate": "new"}, [3, 4, 5]),
        ({"status": "fail", "check": "brief"}, []),
        ({"status": "error"}, [7]),
        ({"status": "mixed"}, []),
        ({"status": "unresolved"}, [7]),
        ({"status": "never passed"}, [3]),
        ({"metadata": "tier = (missing)"}, [30]),
        ({"mode": MARKUP}, [0, 1]),
        ({"origin": "synthetic"}, [30]),
        ({"q": sentence(6).upper()}, [6]),
        ({"q": "no <img", "candidate": "old"}, [0, 1, 2, 3]),
        ({"q": "%' OR 1=1 --"}, []),
        ({"day": day(1)}, [*range(8), 30]),
    ],
)
def test_cases_are_filtered(shop, query, numbers):
    page = shop.get(f"{HOME}cases", query_string=query)
    assert (page.status_code, listed(page)) == (200, numbers)


def test_pages_hold_each_case_once(shop, monkeypatch):
    monkeypatch.setattr(paging, "PAGE_ROWS", 4)
    pages = [listed(shop.get(f"{HOME}cases?page={n}")) for n in (-1, 2, 10**30)]
    assert [len(page) for page in pages] == [4, 4, 3]
    assert sorted(n for page in pages for n in page) == [*range(10), 30]


def test_a_comparison_opens_on_what_broke_and_marks_the_difference(shop):
    page = shop.get(f"{HOME}compare")
    assert re.findall(r">(broken|fixed)<", page.text) == ["broken"] * 2 + ["fixed"] * 3
    assert "<del>yes</del>" in page.text
    assert listed(shop.get(f"{HOME}compare?change=broken")) == [4, 5]
    assert text_difference("it is red now", "it is blue now")[1] == [
        ("it is ", False),
        ("blue ", True),
        ("now", False),
    ]


def test_a_trace_has_tool_calls_the_outcome_and_each_reason(shop):
    text = words(shop.get(f"{HOME}cases/{shop.ids[4]}?run={shop.runs['new']['run_id']}"))
    for part in ('find_order { "order": 4 }', '"refunded": 1', "pass brief", "Answer from new"):
        assert part in text
    assert re.search(r'fail right \S.*"yes"', text)


def test_without_a_judge_a_trace_offers_a_review_and_the_queue_names_no_check(shop):
    assert "Review this answer" in shop.get(f"{HOME}cases/{shop.ids[4]}").text
    assert "brief" not in shop.get(f"{HOME}review?group=checks").text


def test_every_link_works_and_no_page_has_held_out_text_or_users_markup(shop):
    urls, kinds = [HOME], set()
    for url in urls:
        page = shop.get(url)
        assert page.status_code == 200, url
        assert "SECRET" not in page.text, url
        assert "<img src=x" not in page.text, url
        for link in map(html.unescape, re.findall(r'<a [^>]*href="([/?][^"]+)"', page.text)):
            link = url.split("?")[0] + link if link[0] == "?" else link
            # One link of each shape is enough.
            kind = re.sub(r"(c|ds)_[0-9a-f]+|=(?!production|complaint)[^&]*", "", link)
            urls += [link] * (kind not in kinds)
            kinds.add(kind)
    assert {HOME + page for page in PAGES} < set(urls)


def test_naming_a_held_out_case_or_run_shows_nothing(shop):
    case, run = shop.ids[20], shop.runs["held"]["run_id"]
    for url in (
        f"cases/{case}",
        f"cases/{case}?run={run}",
        f"cases/{case}?run=production",
        f"review?case={case}",
        f"review?case={case}&answer=run:{run}:1",
    ):
        assert shop.get(HOME + url).status_code == 404, url
    assert "is a heldout run" in shop.get(f"{HOME}compare?base={run}&candidate={run}").text
    assert listed(shop.get(f"{HOME}cases?q=SECRET")) == []


def test_the_report_is_one_file_that_loads_nothing(shop):
    report = render_report(shop.store, shop.suite, None)
    assert "new against old" in report
    assert sentence(4) in report
    assert not re.search(r'<(script|link|img|a) |href="[^#]|@import|url\([^#]|SECRET', report)


def test_a_suite_with_no_run_and_bad_addresses_get_a_plain_page(lab):
    get = client_of(lab.configure(numbered(1))).get
    assert {get(HOME + page).status_code for page in PAGES} == {200}
    assert "regua run demo" in lab.regua("report", "demo", expect=3).text
    case_id = lab.cases()[sentence(0)]["case_id"]
    assert listed(get(f"{HOME}cases")) == listed(get(f"{HOME}cases/{case_id}")) == [0]
    assert 'Did you mean "demo"?' in words(get("/suites/dem/"))
    assert '"soon" is not a day' in words(get(f"{HOME}?day=soon"))
    lab.configure(cheks={})
    assert 'unknown key "cheks"' in words(get("/"))
