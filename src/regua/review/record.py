"""Takes a reviewer's verdicts, and takes them back. Both only ever append."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass

from regua.common import clock
from regua.common.errors import InputError
from regua.common.values import storable
from regua.common.who import given_name, who
from regua.files.rows import fold
from regua.review.items import Item, Pick
from regua.review.resent import changes, submission
from regua.review.tables import ME, Row, fetch, open_decisions
from regua.store.schema import Table
from regua.store.settlement import folded
from regua.store.store import Store
from regua.store.tables.datasets import LABELS, RETIREMENTS
from regua.store.tables.review import REVIEWS
from regua.store.transaction import Transaction
from regua.suite.model import Suite

VERDICTS = ("pass", "fail", "skip")
MAX_CHARS = {"expected": 20_000, "failure_mode": 100, "note": 2_000}
_OF_A_CASE = {"pass": "keep", "fail": "drop", "skip": "skip"}
_MOST_FILES = 24
_TIED = "its labels are tied"
_NAMED = ("case_id", "text_id", "answered_by", "answer_ref", "answer_hash")
_COPIED = ("input", "context", "metadata", "output", "transcript", "outcome")


@dataclass(frozen=True)
class ReviewInput:
    """What a reviewer entered about one item."""

    verdict: str
    expected: str = ""
    failure_mode: str = ""
    note: str = ""


def review_of(
    suite: Suite, item: Item, said: ReviewInput, form_id: str, modes: Iterable[str]
) -> Row:
    """A row of `reviews`, or why it cannot be one. `form_id` names the form or the workbook."""
    if said.verdict not in VERDICTS:
        raise InputError("The verdict must be pass, fail or skip.")
    texts = {name: _cleaned(suite, name, getattr(said, name)) for name in MAX_CHARS}
    if mode := texts["failure_mode"]:
        spellings = (known for known in modes if fold(known) == fold(mode))
        texts["failure_mode"] = next(spellings, " ".join(mode.split()))
    verdict = said.verdict if item.has_answer else _OF_A_CASE[said.verdict]
    if verdict == "skip" and (texts["expected"] or mode):
        raise InputError("A skip keeps no label. Choose pass or fail, or clear what you entered.")
    if verdict == "drop" and (texts["expected"] or mode):
        raise InputError(
            "This case has no answer to fail, so fail would drop it and its label. "
            "To keep them, choose pass."
        )
    if verdict not in ("skip", "drop"):
        _settle(suite, item, verdict, texts)
    # Retention spares only labelled cases, so a skip must not keep a copy of anyone's text.
    is_judged = verdict in ("pass", "fail")
    label = (texts["expected"] or item.label) if is_judged else None
    wants_label = "expected" in suite.required or item.waits_because == _TIED
    shown = {name: getattr(item, name) for name in _NAMED + _COPIED * is_judged}
    return (shown | texts | _signature()) | {
        "verdict": verdict,
        "label": label,
        "label_is_json": item.is_json(label),
        "review_id": uuid.uuid4().hex,
        "may_label": verdict == "pass" and bool((item.output or "").strip()) and wants_label,
        "by_login": not given_name(),
        "sitting": form_id,
        "said": astuple(said),
        "submission": submission(who(), form_id, item.case_id, item.answer_ref, astuple(said)),
    }


def needs_label(suite: Suite, item: Item) -> bool:
    return not item.label and (item.waits_because == _TIED or "expected" in suite.required)


def record(
    store: Store,
    suite: Suite,
    reviews: Sequence[Row],
    *,
    heldout: bool = False,
    is_import: bool = False,
) -> tuple[int, str]:
    """Stores all of them or none. Returns how many were new, and the name that they are under."""

    def work(transaction: Transaction) -> tuple[int, str]:
        transaction.depends_on(suite.name, REVIEWS)
        query = "FROM reviews WHERE case_id IN $cases OR sitting IN $form_ids ORDER BY decided_at"
        cases, form_ids = (["", *{row[key] for row in reviews}] for key in ("case_id", "sitting"))
        with open_decisions(store, suite, heldout=heldout) as database:
            stored = fetch(database, query, cases=cases, form_ids=form_ids)
            [me] = fetch(database, f"SELECT {ME} AS voter", me=who())
        new, reviewer = changes(stored, reviews, me["voter"], is_import=is_import)
        _append(store, transaction, suite, new, heldout)
        return len(new), reviewer

    return store.update(work)


def last_review(store: Store, suite: Suite, *, heldout: bool = False) -> Row | None:
    """This reviewer's newest that has not been undone."""
    return _own(store, suite, heldout, None)


def undo(store: Store, suite: Suite, review_id: str, *, heldout: bool = False) -> Row:
    """Returns the review that was undone."""

    def work(transaction: Transaction) -> Row:
        transaction.depends_on(suite.name, REVIEWS)
        if not (review := _own(store, suite, heldout, review_id)):
            raise InputError("That review is not yours, or was undone already.")
        same = {name: review[name] for name in ("text_id", "review_id", "verdict")}
        same |= {"case_id": review["decided_on"]}
        _append(store, transaction, suite, [same | _signature() | {"undone": True}], heldout)
        return review

    return store.update(work)


def as_given(
    store: Store, suite: Suite, review_id: str, *, heldout: bool = False
) -> tuple[Pick, ReviewInput] | None:
    """One of this reviewer's reviews, undone or not, so that they can correct it."""
    query = f"""FROM reviews
                WHERE review_id = $id AND {folded("decided_by")} = {ME} AND undone IS NULL"""
    with store.sql(reviews=store.select(REVIEWS, suite.name, heldout=heldout)) as database:
        for row in fetch(database, query, id=review_id, me=who()):
            texts = {name: row[name] or "" for name in MAX_CHARS}
            return Pick(row["case_id"], row["answer_ref"]), ReviewInput(row["verdict"], **texts)
    return None


def _signature() -> Row:
    return {"decided_by": who(), "decided_at": clock.now()}


def _own(store: Store, suite: Suite, heldout: bool, review_id: str | None) -> Row | None:
    query = f"""FROM reviews WHERE voter = {ME} AND review_id = coalesce($id, review_id)
               ORDER BY decided_at DESC LIMIT 1"""
    with open_decisions(store, suite, heldout=heldout) as database:
        return next(iter(fetch(database, query, me=who(), id=review_id)), None)


def _cleaned(suite: Suite, name: str, text: str) -> str | None:
    text = storable(text).replace("\r\n", "\n").strip()
    if len(text) > MAX_CHARS[name]:
        raise InputError(f"{name} has {len(text):,} characters. Cut it to {MAX_CHARS[name]:,}.")
    return suite.redacted(text) or None


def _settle(suite: Suite, item: Item, verdict: str, texts: Row) -> None:
    """A case's first review has to let it enter the next version.

    A later one may take a label away, and the case then waits for another.
    """
    if item.is_reviewed:
        return
    if needs_label(suite, item) and not texts["expected"]:
        if verdict != "pass" or not (item.output or "").strip():
            raise InputError("This case has no label yet. Write what was expected.")
        texts["expected"] = _cleaned(suite, "expected", item.output or "")
    if "failure_mode" in suite.required and not (texts["failure_mode"] or item.failure_mode):
        raise InputError(f"{suite.name} requires a failure mode of every case. Name one.")


def _append(
    store: Store, transaction: Transaction, suite: Suite, reviews: list[Row], heldout: bool
) -> None:
    retirements = [
        row
        | {"retired": not row.get("undone")}
        | {"reason": "undone" if row.get("undone") else row["note"] or "dropped in review"}
        for row in reviews
        if row["verdict"] == "drop"
    ]
    labels = [row for row in reviews if row["verdict"] not in ("skip", "drop")]
    tables: dict[Table, list[Row]] = {REVIEWS: reviews, LABELS: labels, RETIREMENTS: retirements}
    for table, rows in tables.items():
        if not rows:
            continue
        writer = transaction.writer(table, suite.name, heldout=heldout)
        # With a file for each key press, every page would be slower than the last.
        if len((earlier := store.select(table, suite.name, heldout=heldout)).files) >= _MOST_FILES:
            writer.extend(earlier.arrow())
            transaction.supersede(earlier)
        writer.extend(map(table.own, rows))
