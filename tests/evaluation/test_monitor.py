import pytest

from regua.app.monitor import monitor_day
from regua.common.guard import Guard
from regua.web.report import render_report
from tests.review.steps import queue_of
from tests.support.judges import judge, material, verdict
from tests.support.lab import EQUALS, day, sentence
from tests.web.shop import client_of

POLITE = {"polite": {"type": "contains", "value": "rude", "not": True, "failure_mode": "tone"}}
COUNTS = "n, passed, failed, errored, skipped"


def rows_of(days_ago, n, bad=0, **columns):
    return [
        {"id": f"{days_ago}-{i}", "time": f"{day(days_ago)}T00:00:01", "input": sentence(i)}
        | {"output": f"{'rude' if i < bad else 'kind'} {days_ago} {i}"}
        | columns
        for i in range(n)
    ]


def monitor(lab, *days_ago, backfill=False):
    lab.build()
    for ago in days_ago or [0]:
        monitor_day(lab.store, lab.suite, day(ago), guard := Guard(), lab.notes, backfill=backfill)
    return guard.warnings


def whole(lab, columns=COUNTS):
    return lab.sql(f"SELECT {columns} FROM production WHERE dimension = 'all' ORDER BY day")


def test_nine_wrong_answers_and_a_right_one_are_one_in_ten(lab):
    rows = rows_of(0, 10, 9, input="Where is it?", expected="x", rating="down")
    rows[-1] |= {"time": f"{day()}T00:00:02", "rating": "up"}
    others = [{"input": "No time", "output": "rude"}, *rows_of(40, 3, 3)]
    lab.write("chosen.jsonl", rows_of(0, 5, 5))
    sources = [{"file": "rows.jsonl", "where": "input"}, {"file": "chosen.jsonl", "curated": True}]
    metrics = {
        "length": {"type": "expr", "value": "output | length"},
        "c": {"type": "classification"},
    }
    lab.configure(rows + others, sources=sources, checks=POLITE | EQUALS, metrics=metrics)
    lab.configure(monitor=True, candidates={"live": {"recorded": "production"}})
    ended = lab.regua("backfill", "demo", "--from", day(), "--json")
    assert "leaves out right (it needs a label), c (it needs a label)" in ended.text
    [found] = ended.json["production"]
    assert (found["pass_rate"], found["rated"], found["rated_down"]) == (0.1, 10, 9)
    assert found["filtered"] == ["rows.jsonl"]
    assert lab.sql("SELECT dimension, value, failed FROM production ORDER BY ALL") == [
        ("all", "all", 9), ("check", "polite", 9), ("failure_mode", "tone", 9)
    ]  # fmt: skip
    assert lab.sql("SELECT metric, value, n FROM production_metrics") == [("length", 8, 10)]
    monitor(lab, 30, backfill=True)
    assert whole(lab) == [(10, 1, 9, 0, 0)]


def test_the_sample_is_stable_and_a_judge_is_paid_once_and_within_the_budget(lab, server):
    server.reply = lambda request: verdict("kind" in material(request)["answer"])
    lab.configure(rows := rows_of(1, 60, 30), checks={"j": judge(server)}, monitor={"sample": 20})
    [forecast] = lab.regua("run", "--dry-run", "--json").json["forecasts"]
    assert (forecast["check_calls"], server.requests) == (20, [])

    monitor(lab.configure(budget={"calls": 8}))
    assert whole(lab, "n, errored, n_rows, pass_rate_max - pass_rate") == [
        (20, 12, 60, pytest.approx(0.6))
    ]
    monitor(lab.configure(budget=None))
    first = set(lab.column("SELECT feedback_id FROM production_scores"))
    assert (whole(lab, "errored, is_partial"), len(server.requests)) == ([(0, False)], 20)

    monitor(lab.configure([*rows[::-1], *rows_of(1, 63)[60:]]))
    assert len(first - set(lab.column("SELECT feedback_id FROM production_scores"))) <= 3
    assert (whole(lab, "n, n_rows"), len(server.requests) <= 23) == ([(20, 63)], True)


def test_the_evals_have_the_budget_first(lab, server):
    server.reply = lambda _: verdict(True)
    lab.configure(rows_of(0, 6, input="Same"), checks={"j": judge(server)}, monitor=True)
    lab.configure(candidates={"a": {"echo": "hi"}}, budget={"calls": 4})
    ended = lab.regua("run", expect=3)
    assert "Errors left 4 sampled rows unresolved" in ended.text
    assert (lab.column("SELECT pass_rate FROM results"), whole(lab)) == ([1], [(6, 2, 0, 4, 0)])


def test_held_out_rows_count_in_the_total_alone(lab, server):
    server.reply = lambda request: verdict(False, f"It said {material(request)['answer']}.")
    rows = [row | {"shop": f"shop-{row['id']}."} for row in rows_of(0, 30)]
    lab.configure(rows, sources=[{"file": "rows.jsonl", "metadata": ["shop"]}], heldout=0.5)
    monitor(lab.configure(checks={"j": judge(server)}, monitor=True))
    dev = {text for text, case in lab.cases().items() if case["split"] == "dev"}
    assert 0 < len(dev) < 30
    assert whole(lab, "n, failed") == [(30, 30)]
    assert lab.column("SELECT n FROM production WHERE dimension = 'check'") == [len(dev)]
    shown = lab.stored_text(heldout=False)
    for row in rows:
        assert (f"{row['output']}." in shown) == (row["shop"] in shown) == (row["input"] in dev)


@pytest.mark.service
def test_a_shift_alerts_once_and_the_pages_show_which_mode_grows(lab, server):
    def logs(bad_by_day):
        rows = [row for ago, bad in bad_by_day.items() for row in rows_of(ago, 100, bad)]
        return [row | {"rating": "up"} for row in rows]

    steady, checks = {4: 5, 3: 3, 2: 6, 1: 4}, {"short": {"type": "expr", "value": "true"}} | POLITE
    lab.configure(
        logs(steady | {0: 7}), checks=checks, monitor=True, notify={"webhook": server.url}
    )
    assert (monitor(lab, 4, backfill=True), monitor(lab), server.requests) == ([], [], [])

    lab.configure(logs(steady | {0: 35}))
    assert monitor(lab, backfill=True)
    assert not server.requests
    for _ in range(2):
        monitor(lab)
    [alert] = [request.body for request in server.requests]
    assert alert["event"] == "drift"
    assert "35.0% of 100 graded rows fail, against 4.5% on the 4 days before" in alert["text"]

    lab.configure(
        [row | {"rating": "down"} if row["id"][0] == "0" else row for row in logs(steady | {0: 35})]
    )
    monitor(lab)
    assert ["thumbs-down" in r.body["text"] for r in server.requests] == [False, True]

    overview = client_of(lab).get("/suites/demo/").text
    for page in (overview, render_report(lab.store, lab.suite, None)):
        assert page.index("failure mode tone</bdi></th>") < page.index("check short</bdi></th>")
        assert "jumped" in page
    monitor(lab.configure(logs(steady | {0: 35})))
    failing = queue_of(lab, "production")
    assert len(failing) == 20
    assert "rude 0" in client_of(lab).get("/suites/demo/review?group=production").text

    lab.configure(checks={"polite": POLITE["polite"] | {"value": "kind"}})
    assert monitor(lab) == []
    assert (
        len(set(lab.column("SELECT checks_fingerprint FROM production WHERE value = 'tone'"))) == 2
    )


def test_a_row_with_no_answer_or_a_hidden_read_of_the_label_is_never_a_plain_fail(lab):
    lab.write(
        "checks.py", "def same(t): return t.output == t.expected\ndef check(t): return same(t)"
    )
    rows = rows_of(0, 3) + rows_of(0, 4, output=None)[3:]
    lab.configure(
        rows, checks={"c": {"type": "python", "function": "checks.py:check"}}, monitor=True
    )
    monitor(lab)
    assert whole(lab) == [(4, 0, 0, 3, 1)]


def test_a_purge_and_retention_reach_what_the_monitor_stored(lab, server):
    server.reply = lambda request: verdict(False, f"It said {material(request)['answer']}.")
    rows = rows_of(3, 2) + rows_of(0, 2)
    rows[2] |= {"user": "ana", "shop": "anas-shop", "input": "Only hers"}
    lab.configure(rows, sources=[{"file": "rows.jsonl", "metadata": ["shop"]}], monitor=True)
    monitor(lab.configure(checks={"j": judge(server)}))
    assert "It said kind 3 1" in lab.stored_text()
    lab.regua("dataset", "purge", "demo", "--user", "ana", "--reason", "asked")
    assert "kind 0 0" not in lab.stored_text()
    assert "anas-shop" not in lab.stored_text()
    monitor(lab.configure(retention=1), 3, backfill=True)
    assert "It said kind 3" not in lab.stored_text()
    assert whole(lab, "n") == [(2,), (2,)]


def test_silence_is_a_shift_and_so_is_an_incident_on_the_day_that_a_check_is_renamed(lab):
    earlier = rows_of(6, 50, 2) + rows_of(5, 50, 3)
    monitor(lab.configure(earlier, checks=POLITE, monitor=True), 6, 5, backfill=True)
    [shift] = monitor(lab.configure(earlier + rows_of(0, 50, output="")))
    assert "100.0% of 50 sampled rows lack an answer" in shift
    lab.configure(earlier + rows_of(0, 50, 40), checks={"kind": POLITE["polite"]})
    assert "failure mode tone: 80.0% of 50 graded rows fail" in monitor(lab)[0]


def test_a_row_counts_on_one_day_and_rows_that_come_too_late_are_told(lab):
    rows = rows_of(6, 3) + rows_of(1, 4)
    monitor(lab.configure(rows, checks=POLITE, monitor=True), 6, 1, backfill=True)
    again = rows[-1] | {"time": f"{day()}T00:00:01", "rating": "down"}
    monitor(lab.configure([*rows, again, rows_of(6, 4)[-1]]))
    assert whole(lab, "n_rows") == [(3,), (3,), (1,)]
    assert f"To count them: regua backfill demo --from {day(6)}" in lab.notes.said[-1]
