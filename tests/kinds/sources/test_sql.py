import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from regua.common.errors import InputError
from regua.kinds.sources.base import bounds
from tests.support.lab import day, numbered, sentence

QUERY = "SELECT id, at AS time, body AS Input, label AS expected FROM tickets"
WINDOW = " WHERE at >= :start AND at < :end"


def execute(lab, statement, rows=((),)):
    with closing(sqlite3.connect(lab.folder / "shop.db")) as database, database:
        database.executemany(statement, rows)


def add(lab, *times, first=0):
    rows = [(n, str(time), sentence(n)) for n, time in enumerate(times, start=first)]
    execute(lab, "INSERT INTO tickets VALUES (?, ?, ?, 'yes')", rows)


@pytest.fixture
def shop(lab):
    lab.configure(
        start=str(day(9)), sources=[{"sql": "sqlite:///shop.db", "query": QUERY + WINDOW}]
    )
    execute(lab, "CREATE TABLE tickets (id, at, body, label)")
    return lab


def test_a_first_pull_fills_every_day_and_gives_the_clean_files_version(shop):
    add(shop, day(9), f"{day(9)} 00:00:00", f"{day(6)}T23:59:59Z", f"{day()} 00:00:00.5")
    pulled = shop.build()
    assert shop.pull().repeats == 0
    assert (
        pulled.version
        == shop.configure(numbered(4), sources=[{"file": "rows.jsonl"}]).build().version
    )


def test_a_later_pull_rereads_recent_days_and_fills_a_gap_but_leaves_settled_days(shop, days_ago):
    times = [day(9), day(6), day(5), day(2)]
    days_ago(6)
    add(shop, times[0], first=9)
    shop.pull()
    days_ago(0)
    add(shop, *times)
    assert set(shop.cases()) == {sentence(n) for n in (9, 1, 2, 3)}
    shop.pull(day(9), day(9))
    assert len(shop.cases()) == 5


def test_a_day_that_the_database_has_since_deleted_is_kept(shop):
    add(shop, day(1))
    shop.pull()
    execute(shop, "DELETE FROM tickets")
    assert len(shop.cases()) == 1
    assert "kept ours" in shop.notes.said[0]


def test_a_query_with_no_window_is_read_whole(shop):
    add(shop, day(20), day(1))
    assert len(shop.configure(sources=[{"sql": "sqlite:///shop.db", "query": QUERY}]).cases()) == 2


def test_a_changed_query_reads_every_day_again(shop):
    add(shop, day(8))
    shop.pull()
    shop.configure(
        sources=[{"sql": "sqlite:///shop.db", "query": QUERY.replace("label", "'no'") + WINDOW}]
    )
    assert shop.cases()[sentence(0)]["expected"] == "no"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"query": "SELECT body AS text FROM tickets" + WINDOW},
            'no column "input". Its columns: text',
        ),
        ({"query": "SELECT gone AS input FROM tickets"}, "no such column: gone"),
        ({"query": "DELETE FROM tickets RETURNING body AS input"}, "readonly"),
        ({"query": QUERY + " WHERE at >= :start"}, "use both bounds"),
        ({"sql": "sqlite:///gone.db"}, 'no database "gone.db"'),
        ({"sql": "shop.db"}, "not a SQLAlchemy URL"),
        ({"sql": "bigquery://shop"}, "Install sqlalchemy-bigquery"),
        ({"sql": "snowflake://shop"}, "Install snowflake-sqlalchemy"),
        ({"sql": "mysql://127.0.0.1/shop"}, "Install mysqlclient"),
        ({"sql": "${SHOP_URL}"}, "SHOP_URL is not set"),
    ],
)
def test_a_mistake_stops_the_pull_and_is_named(shop, changes, message):
    add(shop, day(1))
    with pytest.raises(InputError, match=message):
        shop.configure(sources=[shop.settings["sources"][0] | changes]).pull()
    assert shop.store.is_empty


@pytest.mark.parametrize(
    ("zone", "separator", "window"),
    [
        ("America/Sao_Paulo", "T", WINDOW),
        ("America/Sao_Paulo", " ", WINDOW),
        ("Asia/Kolkata", "T", WINDOW),
        ("Asia/Kolkata", "T", re.sub(r"(\bat|:\w+)", r"datetime(\1)", WINDOW)),
    ],
)
def test_a_day_gets_exactly_its_rows_in_any_zone_and_spelling(shop, zone, separator, window):
    first = bounds(day(10))[0]
    moments = ((first + timedelta(minutes=30 * n)).astimezone(ZoneInfo(zone)) for n in range(144))
    add(shop, *(moment.replace(tzinfo=None).isoformat(separator) for moment in moments))
    source = {"sql": "sqlite:///shop.db", "query": QUERY + window, "timezone": zone}
    assert shop.configure(sources=[source]).pull(day(9), day(9)).read == 48
    assert sorted(shop.column("SELECT feedback_id::INT FROM feedback")) == list(range(48, 96))
