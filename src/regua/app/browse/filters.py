"""Which cases the page of cases lists."""

from dataclasses import dataclass

from regua.common.orders import STATUSES
from regua.common.replies import TRUNCATED
from regua.evaluation.results.slices import MISSING

NEVER_PASSED = "never passed"
STATUS_CHOICES = (
    "fail",
    "error",
    "skipped",
    "unresolved",
    "pass",
    "mixed",
    "truncated",
    NEVER_PASSED,
)

# As in a run's slices: a mode's checks decide, or where none applies, a marked case's verdict.
_OF_MODE = f"""
    WITH measured AS (
        SELECT run_id, candidate, case_id, trial, {STATUSES.sql_first("status")} AS status
        FROM scores WHERE check_name IN (SELECT unnest($measuring)) GROUP BY ALL)
    FROM measured UNION ALL
    SELECT run_id, candidate, case_id, trial, status
    FROM trials ANTI JOIN measured USING (run_id, case_id, trial) WHERE failure_mode = $mode"""
# A verdict on a case as it was before an edit says nothing of the case that is listed.
_CURRENT = """
    SEMI JOIN (SELECT run_id, case_id FROM trials SEMI JOIN cases USING (case_id, case_hash))
    USING (run_id, case_id)"""


@dataclass(frozen=True)
class Filters:
    """Each is empty for any."""

    candidate: str = ""
    status: str = ""
    check: str = ""
    mode: str = ""
    metadata: str = ""
    """As NAME = VALUE."""
    origin: str = ""
    q: str = ""

    def conditions(self, *, is_mixed: bool) -> str:
        """Only our own SQL is put together here. What the user chose goes in as parameters.
        `is_mixed` says that some of the runs are of another version than the cases."""
        theirs = "candidate = $candidate" if self.candidate else "true"
        current = _CURRENT if is_mixed else ""
        conditions = ["input IS NOT NULL", *self._of_verdicts(theirs, current)]
        if self.origin:
            conditions.append("origin = $origin")
        if self.mode:
            conditions.append(
                f"(failure_mode = $mode OR case_id IN (SELECT case_id FROM ({_OF_MODE})))"
            )
        if self.metadata:
            conditions.append(f"coalesce(metadata ->> $pointer, '{MISSING}') = $value")
        if self.q:
            holds = "contains(lower(nfc_normalize({})), lower(nfc_normalize($q)))".format
            answered = f"SELECT case_id FROM responses WHERE {theirs} AND {holds('output')}"
            text = holds("concat_ws(' ', case_id, input, context, expected)")
            conditions.append(f"({text} OR case_id IN ({answered}))")
        return " AND ".join(conditions)

    def metadata_values(self, names: list[str]) -> dict[str, str]:
        known = (name for name in names if self.metadata.startswith(f"{name} = "))
        name = max(known, key=len, default=self.metadata.partition("=")[0].strip())
        value = self.metadata.removeprefix(name).strip().removeprefix("=").strip()
        return {"pointer": "/" + name.replace("~", "~0").replace("/", "~1"), "value": value}

    def _of_verdicts(self, theirs: str, current: str) -> list[str]:
        if not (self.status or self.check):
            return []
        graded = "FROM scores WHERE check_name = $check" if self.check else "FROM trials"
        graded = _OF_MODE if self.mode and not self.check else graded
        rows = f"FROM ({graded}) {current} WHERE {theirs}"
        cut_short = f"FROM responses WHERE {theirs} AND finish_reason = '{TRUNCATED}'"
        chosen = {
            "": rows,
            "mixed": f"{rows} GROUP BY run_id, case_id HAVING count(DISTINCT status) > 1",
            "unresolved": f"{rows} AND status IN ('error', 'skipped')",
            "truncated": f"{rows} AND case_id IN (SELECT case_id {cut_short})",
            NEVER_PASSED: f"{rows} AND case_id IN (SELECT case_id FROM never_passed)",
        }.get(self.status, f"{rows} AND status = $status")
        return [f"case_id IN (SELECT case_id {chosen})"]
