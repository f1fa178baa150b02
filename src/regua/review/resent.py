"""Tells what is new when a form or a workbook is sent again."""

from collections import defaultdict
from collections.abc import Sequence

from regua.common.values import digest
from regua.common.who import who
from regua.review.tables import Row

_AS_TYPED = {"keep": "pass", "drop": "fail"}


def submission(reviewer: str, form_id: str, case_id: str, answer: str, said: Sequence[str]) -> str:
    return digest(reviewer, form_id, case_id, answer, said)


def changes(
    stored: list[Row], reviews: Sequence[Row], me: str, *, is_import: bool
) -> tuple[list[Row], str]:
    """The reviews that say something new, and the name that they are signed with.

    Each replaces what its form or row said before.
    `stored` holds the reviews that stand, oldest first, and `me` is this reviewer's `voter`.
    """
    sent = {_item(review): review for review in reviews}
    form_ids = {review["sitting"] for review in reviews}
    by_voter: dict[str, dict[tuple[str, str], Row]] = defaultdict(dict)
    for row in stored:
        if row["sitting"] in form_ids or _is_unmarked_from(row, sent.get(_item(row))):
            by_voter[row["voter"]][_item(row)] = row
    earlier, must_sign = by_voter.get(me, {}), False
    if is_import and not earlier and (twin := _twin(list(by_voter.values()), sent)):
        earlier, first = twin, next(iter(twin.values()))
        # The name that someone gave wins over a login name.
        if not (must_sign := bool(first["by_login"])):
            sent = {item: _signed_as(first, review) for item, review in sent.items()}
    new = [
        review | {"replaces": before and before["review_id"]}
        for item, review in sent.items()
        if not (before := earlier.get(item)) or must_sign or not _repeats(review, before)
    ]
    return new, next((review["decided_by"] for review in sent.values()), who())


def _item(review: Row) -> tuple[str, str]:
    return review["case_id"], review["answer_ref"]


def _was_sent(row: Row, form_id: str, said: Sequence[str]) -> bool:
    sent = submission(row["decided_by"], form_id, row["decided_on"], row["answer_ref"], said)
    return bool(sent == row["submission"])


def _repeats(review: Row, row: Row) -> bool:
    return _was_sent(row, review["sitting"], review["said"])


def _is_unmarked_from(row: Row, review: Row | None) -> bool:
    """A review that was stored without its `sitting` still has that within its `submission`."""
    if row["sitting"] or not review:
        return False
    verdict = _AS_TYPED.get(row["verdict"]) or str(row["verdict"])
    mode, note = row["failure_mode"] or "", row["note"] or ""
    return _repeats(review, row) or any(
        _was_sent(row, review["sitting"], [verdict, label, mode, note])
        for label in (row["expected"] or "", "")
    )


def _twin(
    imports: list[dict[tuple[str, str], Row]], sent: dict[tuple[str, str], Row]
) -> dict[tuple[str, str], Row] | None:
    """This same workbook, imported with REGUA_USER where now it is without, or the other way.

    Two people may fill in copies of one export, so two given names are always two reviewers.
    """
    for rows in imports:
        if all(
            item in sent
            and _repeats(sent[item], row)
            and bool(row["by_login"]) != sent[item]["by_login"]
            for item, row in rows.items()
        ):
            return rows
    return None


def _signed_as(row: Row, review: Row) -> Row:
    name = row["decided_by"]
    signed = submission(name, review["sitting"], *_item(review), review["said"])
    return review | {"decided_by": name, "by_login": False, "submission": signed}
