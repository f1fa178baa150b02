"""What changed between two versions."""

from dataclasses import dataclass
from typing import Any

from regua.ingest.cases.settled import open_settlement
from regua.store.store import Store
from regua.store.tables.datasets import CASES

CHANGES = ("added", "retired", "dropped", "relabelled", "edited")

_DIFF = """
    SELECT case_id, coalesce(new.split, old.split) AS split, CASE
            WHEN old.case_id IS NULL THEN 'added'
            WHEN new.case_id IS NULL THEN if(reason IS NULL, 'dropped', 'retired')
            WHEN (old.expected, old.failure_mode) IS DISTINCT FROM (new.expected, new.failure_mode)
                THEN 'relabelled'
            ELSE 'edited' END AS change,
        coalesce(new.input, old.input) AS input, old.expected AS old_expected,
        new.expected AS new_expected, old.failure_mode AS old_failure_mode,
        new.failure_mode AS new_failure_mode, if(new.case_id IS NULL, reason, NULL) AS reason
    FROM old FULL JOIN new USING (case_id) LEFT JOIN (
        SELECT case_id, arg_max(reason, decided_at) AS reason
        FROM retirements SEMI JOIN (FROM settled WHERE retired) USING (case_id)
        WHERE retired GROUP BY case_id) USING (case_id)
    WHERE (old.case_hash, old.family_id, old.selection, old.label_source, old.failure_mode)
        IS DISTINCT FROM
        (new.case_hash, new.family_id, new.selection, new.label_source, new.failure_mode)
    ORDER BY change, case_id"""


@dataclass(frozen=True)
class Diff:
    old: str
    new: str
    split: str
    cases: list[dict[str, Any]]

    def counts(self) -> dict[str, int]:
        return {name: sum(case["change"] == name for case in self.cases) for name in CHANGES}


def diff_versions(store: Store, suite: str, old: str, new: str, *, heldout: bool) -> Diff:
    """`dropped` cases left for a reason other than being retired: a limit, or a source's edit."""
    with open_settlement(
        store,
        suite,
        heldout,
        old=store.select(CASES, suite, heldout=heldout, dataset_version=old),
        new=store.select(CASES, suite, heldout=heldout, dataset_version=new),
    ) as database:
        cases = database.sql(_DIFF).to_arrow_table().to_pylist()
    return Diff(old, new, "heldout" if heldout else "dev", cases)
