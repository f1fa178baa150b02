import psycopg
import pytest

from regua.common.errors import InputError, ReguaError
from tests.support.lab import day
from tests.support.needs import free_port

pytestmark = pytest.mark.service

TABLE = """
    CREATE TABLE IF NOT EXISTS tickets AS
    SELECT md5(n::text)::uuid AS id, zoned, zoned AT TIME ZONE 'America/Sao_Paulo' AS local,
           md5((-n)::text) AS input, jsonb_build_object('label', 1.10::text) AS review,
           ARRAY['a', 'b'] AS context, n %% 2 = 0 AS rating
    FROM generate_series(0, 2879) n,
         LATERAL (SELECT %s::timestamptz + n * interval '1 minute' AS zoned) z"""


@pytest.fixture
def shop(lab, postgres, monkeypatch):
    monkeypatch.setenv("SHOP_URL", postgres)
    with psycopg.connect(postgres) as database:
        psycopg.ClientCursor(database).execute(TABLE, [f"{day(3)} 00:00Z"])

    def source(query, **settings):
        own = {"sql": "${SHOP_URL}", "query": query, "timezone": "America/Sao_Paulo"}
        return lab.configure(start=str(day(3)), sources=[own | settings])

    return source


@pytest.mark.parametrize("column", ["zoned", "local"])
def test_each_day_gets_exactly_its_rows_and_the_clean_files_version(shop, column):
    query = f"SELECT * FROM tickets WHERE {column} >= :start AND {column} < :end"
    lab = shop(query, fields={"time": column, "expected": "review.label"})
    assert lab.pull(day(3), day(3)).read == 1440
    pulled = lab.build()
    by_day = "SELECT day, count(*), count_if(rating = 'up') FROM feedback GROUP BY 1 ORDER BY 1"
    assert lab.sql(by_day) == [(day(3), 1440, 720), (day(2), 1440, 720)]
    assert "hunter2" not in lab.stored_text()

    inputs = pulled.cases["input"].to_pylist()
    lab.write(
        "a.csv",
        "input,context,expected\n" + "".join(f'{i},"[""a"", ""b""]",1.10\n' for i in inputs),
    )
    assert lab.configure(sources=[{"file": "a.csv"}]).build().version == pulled.version


def test_a_query_cannot_write(shop):
    with pytest.raises(InputError, match=r"read-only|data-modifying"):
        shop("WITH gone AS (DELETE FROM tickets RETURNING input) SELECT * FROM gone").pull()


def test_a_database_that_is_down_or_hangs_up_leaves_the_store_as_it_was(shop, monkeypatch):
    lab = shop("SELECT input FROM tickets LIMIT 5")
    lab.pull()
    before = lab.stored_text()
    hang_up = f"CASE WHEN zoned > '{day(2)}' THEN pg_terminate_backend(pg_backend_pid()) END"
    with pytest.raises(ReguaError, match="Nothing was stored"):
        shop(f"SELECT input, {hang_up} FROM tickets").pull()
    monkeypatch.setenv("SHOP_URL", f"postgresql://shop:hunter2@127.0.0.1:{free_port()}/postgres")
    with pytest.raises(ReguaError, match="cannot be reached") as raised:
        lab.pull()
    assert "hunter2" not in str(raised.value)
    assert lab.stored_text() == before
