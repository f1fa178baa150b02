import pytest

from tests.faults.harness import FULL, Harness
from tests.support.server import Server

pytestmark = pytest.mark.service


@pytest.fixture(scope="module")
def harness(tmp_path_factory):
    with Server() as server:
        yield Harness(tmp_path_factory.mktemp("faults"), server)


@pytest.mark.parametrize("kind", FULL)
def test_the_next_run_ends_with_an_undisturbed_runs_tables(harness, kind):
    rounds = max(1, FULL[kind] // 15)
    for seed in range(rounds):
        harness.round(kind, seed)
    assert sum(n for (of, _), n in harness.outcomes.items() if of == kind) == rounds
