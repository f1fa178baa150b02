"""What a renamed suite takes over: the splits that its cases had under the old name."""

from collections.abc import Collection

from regua.common.progress import Progress
from regua.common.wording import count
from regua.store.store import Store
from regua.store.tables.datasets import SPLITS
from regua.suite.model import Suite
from regua.suite.project import SUITE_FILE


def former_splits(
    store: Store, suite: Suite, case_ids: Collection[str], progress: Progress
) -> dict[str, str]:
    """The split of each of these cases in a stored suite that the project no longer has."""
    gone = store.select(SPLITS).where(
        lambda file: not (suite.folder.parent / file.suite / SUITE_FILE).exists()
    )
    rows = gone.rows(["suite", "case_id", "split"])
    shared = {row["case_id"]: row for row in rows if row["case_id"] in case_ids}
    if names := " and ".join(sorted({row["suite"] for row in shared.values()})):
        progress.note(
            f"{suite.name} is a new suite with {count(len(shared), 'case')} of {names}, which has "
            "no folder any more. They keep their splits, but answers, reviews, results and purges "
            "stay with the old name. To keep those, give the folder its old name back."
        )
    return {case_id: row["split"] for case_id, row in shared.items()}
