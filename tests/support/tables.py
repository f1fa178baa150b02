"""Every view's rows, in a form that two stores can be compared by."""

import json

from regua.store.catalog import open_views

# These say when and how a run went, and not what it found.
_MAY_DIFFER = {"run_id", "base_run_id", "attempt", "reused", "calls", "paid_usd", "backfilled"}
_MAY_DIFFER |= {"latency_ms", "base_latency_ms"}
_VIEWS = """SELECT if(schema_name = 'main', '', schema_name || '.') || view_name
            FROM duckdb_views() WHERE NOT internal ORDER BY ALL"""


def read_views(database, is_left_out=lambda column: False):
    views = {}
    for (name,) in database.execute(_VIEWS).fetchall():
        rows = database.sql(f"FROM {name}").to_arrow_table().to_pylist()
        views[name] = in_order({k: v for k, v in r.items() if not is_left_out(k)} for r in rows)
    return views


def findings_in(database):
    views = read_views(database, lambda name: name in _MAY_DIFFER or name.endswith("_at"))
    return {name: rows for name, rows in views.items() if "." not in name and name != "spend"}


def findings(store):
    with open_views(store, heldout=True) as database:
        return findings_in(database)


def in_order(rows):
    texts = sorted(json.dumps(row, default=str, sort_keys=True) for row in rows)
    # Sums of floats depend on the order of their terms.
    return [json.loads(text, parse_float=lambda n: round(float(n), 9)) for text in texts]
