"""A source's `split` holds only for new families. This says where it did not hold."""

from regua.common.progress import Progress
from regua.common.wording import count
from regua.ingest.feedback.stored import open_feedback
from regua.store.selection import Selection
from regua.store.store import Store
from regua.suite.model import Suite

_OVERRULED = """
    SELECT source, pin, count(DISTINCT case_id) FROM feedback JOIN splits USING (case_id)
    WHERE pin <> split GROUP BY ALL ORDER BY ALL"""


def note_overruled_pins(store: Store, suite: Suite, splits: Selection, progress: Progress) -> None:
    if not any(source.split for source in suite.sources):
        return
    with open_feedback(store, suite, splits=splits) as database:
        overruled = database.execute(_OVERRULED).fetchall()
    for source, pin, n in overruled:
        progress.note(
            f"{source} has split: {pin}, but that leaves out {count(n, 'case')} of it, which "
            "Regua had met before or which have near-duplicates in the other split."
        )
