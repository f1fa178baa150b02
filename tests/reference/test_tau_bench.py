import pytest


def test_it_gives_the_published_reliability_table_unedited(lab):
    lab.adopt("tau-bench").regua("run")
    every, once = zip(
        *lab.sql("SELECT pass_all_k, pass_at_k FROM reliability ORDER BY k"), strict=True
    )
    assert every == pytest.approx((0.420, 0.273, 0.220, 0.200), abs=5e-4)
    assert once == pytest.approx((0.42, 0.567, 0.66, 0.72), abs=5e-4)
