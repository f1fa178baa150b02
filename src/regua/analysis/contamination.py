"""The drop from original cases to their paraphrases: a sign that the wording was memorized."""

from regua.analysis.difference import Difference, Paired, difference
from regua.evaluation.results.finished import RunResult
from regua.evaluation.results.tallies import ALL, read_tallies
from regua.ingest.versions.published import StoredCases
from regua.kinds.sources.file import DRAFTS_FILE, PARAPHRASE
from regua.store.store import Store
from regua.suite.model import Suite


def paraphrase_drop(store: Store, suite: Suite, run: RunResult) -> Difference | None:
    """Paraphrases minus their originals. None if the run has no such pair."""
    if run.split != "dev" or not (suite.folder / DRAFTS_FILE).exists():
        return None
    cases = list(
        StoredCases(store, suite, run.dataset_version, "dev").rows("source_ids", "expected")
    )
    labels, tallies = {c["case_id"]: c["expected"] for c in cases}, read_tallies(store, run)[ALL]
    originals = {
        case["case_id"]: source_id.removeprefix(PARAPHRASE)
        for case in cases
        for source_id in case["source_ids"]
        if source_id.startswith(PARAPHRASE)
    }
    pairs = {
        case: (tallies[original], tallies[case])
        for case, original in originals.items()
        # If a reviewer gave it another label, it is no paraphrase.
        if original in labels and original != case and labels[original] == labels[case]
    }
    return difference(Paired.of(pairs))
