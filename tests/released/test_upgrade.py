"""What a team meets on the day that it upgrades."""

from tests.released.test_stores import then  # noqa: F401


def test_old_answers_serve_a_function_only_until_it_is_edited(lab, then):  # noqa: F811
    assert lab.evaluate("agent")["calls"] == 0
    lab.write("agent.py", "def answer(case): return 'maybe'")
    lab.evaluate("agent")
    query = "SELECT DISTINCT output FROM responses WHERE candidate = 'agent' AND split = 'dev'"
    assert lab.column(f"{query} AND day = (SELECT max(day) FROM results)") == ["maybe"]
