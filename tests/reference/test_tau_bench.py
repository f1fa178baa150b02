import json
from collections import Counter

import pytest


@pytest.mark.service
def test_it_gives_the_published_reliability_table_unedited(lab):
    shown = lab.adopt("tau-bench").regua("run").text
    assert "27.3% (" in shown
    assert "flaky on 26 cases" in shown
    assert lab.column("SELECT count(*) FROM flaky") == [26]
    every, once = zip(
        *lab.sql("SELECT pass_all_k, pass_at_k FROM reliability ORDER BY k"), strict=True
    )
    assert every == pytest.approx((0.420, 0.273, 0.220, 0.200), abs=5e-4)
    assert once == pytest.approx((0.42, 0.567, 0.66, 0.72), abs=5e-4)

    trials = json.loads((lab.folder / "gpt-4o-airline.json").read_text())
    messages = [message for trial in trials for message in trial["traj"]]
    calls = Counter(c["function"]["name"] for m in messages for c in m.get("tool_calls") or [])
    stored = "SELECT tool, count(*) FROM steps WHERE kind = 'tool_call' GROUP BY tool"
    assert dict(lab.sql(stored)) == calls
