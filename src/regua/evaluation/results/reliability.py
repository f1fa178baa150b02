"""A run's pass@k and pass^k."""

from typing import Any

import duckdb
import numpy as np

from regua.stats.rates import rate_interval
from regua.stats.reliability import pass_all_k, pass_at_k


def reliability(
    database: duckdb.DuckDBPyConnection, origin: str, trials: int
) -> list[dict[str, Any]]:
    """One row for each k, over the cases of this origin in the table `trials`."""
    cases = database.execute(
        """SELECT dense_rank() OVER (ORDER BY family_id) - 1 AS family,
                  count_if(status = 'pass')::BIGINT AS least,
                  count_if(status <> 'fail')::BIGINT AS most
           FROM trials WHERE origin = $1 GROUP BY family_id, case_id""",
        [origin],
    ).fetchnumpy()
    family = np.asarray(cases["family"])
    sizes = np.bincount(family)
    rows = []
    for k in range(1, trials + 1):
        row: dict[str, Any] = {"origin": origin, "k": k}
        for name, chance in (("pass_at_k", pass_at_k), ("pass_all_k", pass_all_k)):
            by_passes = np.array([chance(passes, trials, k) for passes in range(trials + 1)])
            least, most = (np.bincount(family, by_passes[cases[end]]) for end in ("least", "most"))
            row[name] = float(least.sum() / sizes.sum())
            row[f"{name}_low"] = rate_interval(least, sizes).low
            row[f"{name}_high"] = rate_interval(most, sizes).high
        rows.append(row)
    return rows
