"""The queue as a workbook, for a reviewer without the app, and their verdicts back from it."""

import re
import uuid
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from fsspec.implementations.local import LocalFileSystem
from openpyxl import Workbook
from openpyxl.styles import Alignment, Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from regua.common.errors import InputError
from regua.common.values import as_input, as_text, is_chat, message_text
from regua.files.cells import inert, original
from regua.files.reader import File
from regua.files.rows import Columns, Reject, Row
from regua.review.items import Item, Pick, load_items
from regua.review.opinions import proposals, read_opinions
from regua.review.queue import GROUPS, Entry, read_queue
from regua.review.record import MAX_CHARS, VERDICTS, ReviewInput, record, review_of
from regua.store.store import Store
from regua.store.tables.datasets import SUCCESSORS
from regua.suite.model import Suite

MAX_ROWS = 5000
# A cell holds 32,767 UTF-16 units, and an emoji takes two.
_CELL_CHARS = 16_000
_PROBLEMS_SHOWN = 10
_FILLED_IN = ("verdict", *MAX_CHARS)
_WIDTHS = {"why": 18, "input": 50, "context": 30, "answer": 40, "current_label": 20}
_WIDTHS |= {"verdict": 10, "expected": 30, "failure_mode": 20, "note": 30, "item": 14}
_SPELLINGS = {
    word: verdict
    for verdict, words in {
        "pass": "pass passed p yes y true 1 ok keep",
        "fail": "fail failed f no n false 0 drop",
        "skip": "skip skipped s",
    }.items()
    for word in words.split()
}
_HOW = {
    "verdict": "Write pass if the answer is right, fail if it is not, or skip. The sheet "
    "Instructions says more.",
    "expected": "Write what a right answer is. Leave it empty to keep the current label.",
    "failure_mode": "If it fails, give a short name for what went wrong, such as too_curt.",
    "note": "Add anything else that you noticed.",
}
_INSTRUCTIONS = [
    "How to review",
    "Each row of the sheet Review is something that a user said, and an answer to it. Fill in the "
    "tinted columns.",
    *(f"{name}: {how.partition(' The sheet')[0]}" for name, how in _HOW.items()),
    "If a row has no current label and you write none, a pass makes its answer the label.",
    "If a row has no answer, pass keeps the case and fail drops it.",
    "You may sort the rows, delete some and leave some blank. Leave the headers and the last "
    "column as they are.",
    "An apostrophe before =, +, - or @ only keeps a cell from running as a formula. It is taken "
    "off again, so you may copy such a cell.",
    "Save the file as XLSX, ODS or CSV, and send it back. It is read with: regua review import",
]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Recorded:
    recorded: int
    repeated: int
    """Rows that an earlier import recorded."""
    blank: int
    reviewer: str
    """The name that the verdicts are signed with."""


def export_queue(store: Store, suite: Suite, limit: int, stream: IO[bytes]) -> int:
    """Returns how many cases it wrote."""
    entries = read_queue(store, suite, limit).entries
    items, form_id = load_items(store, suite, [e.pick for e in entries]), uuid.uuid4().hex[:8]
    rows = [_cells(e, items[e.pick], form_id) for e in entries if e.pick in items]
    disputed = [entry.case_id for entry in entries if entry.group == "disputed"]
    by_case = {str(row["item"]).partition("/")[0]: row for row in rows}
    for one in proposals(store, suite, disputed):
        if one["expected"] and (row := by_case.get(one["case_id"])):
            row["why"] = (
                f"{row['why']}\nIf {one['decided_by']} is right, the label is: {one['expected']}"
            )
    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.title, sheet.freeze_panes = "Review", "A2"
    wrapped, tinted = Alignment(wrap_text=True, vertical="top"), PatternFill("solid", "FFF8DC")
    for column, (name, width) in enumerate(_WIDTHS.items(), start=1):
        sheet.column_dimensions[get_column_letter(column)].width = width
        sheet.cell(1, column, name).font = Font(bold=True)
        for number, row in enumerate(rows, start=2):
            cell = sheet.cell(number, column, _fitted(row.get(name)))
            # Formatted as text, neither our cell nor what is typed in it is a formula or a date.
            cell.data_type, cell.number_format = "s", "@"
            if name != "item":
                cell.alignment = wrapped
            if name in _FILLED_IN:
                cell.fill = tinted
    choices = DataValidation("list", formula1=f'"{",".join(VERDICTS)}"', allow_blank=True)
    choices.prompt, choices.showInputMessage = _HOW["verdict"], True
    letter = get_column_letter(list(_WIDTHS).index("verdict") + 1)
    choices.add(f"{letter}2:{letter}{len(rows) + 2}")
    sheet.add_data_validation(choices)
    _add_instructions(workbook)
    workbook.save(stream)
    return len(rows)


def _add_instructions(workbook: Workbook) -> None:
    sheet = workbook.create_sheet("Instructions")
    sheet.column_dimensions["A"].width = 120
    for line in _INSTRUCTIONS:
        sheet.append([line])
        sheet.cell(sheet.max_row, 1).alignment = Alignment(wrap_text=True, vertical="top")
    sheet["A1"].font = Font(bold=True)


def import_reviews(store: Store, suite: Suite, path: Path) -> Recorded:
    """If any row is wrong, none is recorded."""
    columns = _Columns({name: name for name in ("item", *_FILLED_IN)}, frozenset(["item"]))
    columns.mapped = frozenset(_FILLED_IN)
    rows = list(File(str(path), LocalFileSystem(), str(path)).rows(columns))
    is_guarded = zipfile.is_zipfile(path)  # Reading a CSV takes the guard off.
    problems = {row.place: f"{row.reason}." for row in rows if isinstance(row, Reject)}
    filled = [row for row in rows if isinstance(row, Row) and row.values.keys() - {"item"}]
    if len(filled) > MAX_ROWS:
        raise InputError(f"{path} has over {MAX_ROWS:,} verdicts. Import it in parts.")
    # A case may have been given another id since the export.
    moved = list(store.select(SUCCESSORS, suite.name).rows(["case_id", "successor"]))
    moved.sort(key=lambda row: row["case_id"] == row["successor"])
    successors = {row["case_id"]: row["successor"] for row in moved}
    named = {row.place: _named(row, successors) for row in filled}
    items = load_items(store, suite, [pick for pick, _ in named.values()])
    modes, reviews = list(read_opinions(store, suite).modes), []
    for row in filled:
        pick, form_id = named[row.place]
        try:
            if pick not in items:
                raise InputError(
                    f"Its item is not a dev case and answer of {suite.name}. If the cell was "
                    "edited, restore it; if the case has changed since, clear this row."
                )
            reviews.append(review_of(suite, items[pick], _said(row, is_guarded), form_id, modes))
            modes += filter(None, [reviews[-1]["failure_mode"]])
        except InputError as error:
            problems[row.place] = str(error)
    if problems:
        lines = [f"{path}:{place}: {problems[place]}" for place in sorted(problems)]
        more = [f"… and {len(lines) - _PROBLEMS_SHOWN:,} more."] * (len(lines) > _PROBLEMS_SHOWN)
        raise InputError("\n".join([*lines[:_PROBLEMS_SHOWN], *more, "Nothing was imported."]))
    recorded, reviewer = record(store, suite, reviews, is_import=True)
    return Recorded(recorded, len(reviews) - recorded, len(rows) - len(filled), reviewer)


class _Columns(Columns):
    def missing_column(self, file: str, name: str) -> InputError:
        return InputError(
            f'{file} has no column "{name}". Keep the headers that regua review export wrote.'
        )


def _cells(entry: Entry, item: Item, form_id: str) -> dict[str, str | None]:
    rated = item.rated_turn and f"The turn that was rated:\n{_readable(item.rated_turn)}"
    answer = "\n\n".join(filter(None, [item.output, item.transcript, item.outcome, rated]))
    return {
        "why": GROUPS[entry.group],
        "input": _readable(item.input),
        "context": item.context,
        "answer": answer if item.has_answer else "(none: pass keeps the case, and fail drops it)",
        "current_label": item.label,
        # One cell that no spreadsheet takes for a number, and that moves with its row in a sort.
        "item": f"{item.case_id}/{item.answer_ref}/{form_id}",
    }


def _readable(text: str) -> str:
    if is_chat(chat := as_input(text)):
        return "\n".join(f"{message['role']}: {message_text(message)}" for message in chat)
    return text


def _fitted(text: str | None) -> str | None:
    """It stays inert even when the workbook is saved as CSV."""
    if not text:
        return None
    cut = text if len(text) <= _CELL_CHARS else f"{text[:_CELL_CHARS]}… (cut short)"
    return inert(_NOT_XML.sub("\N{REPLACEMENT CHARACTER}", cut))


def _named(row: Row, successors: dict[str, str]) -> tuple[Pick, str]:
    case_id, answer, form_id, *_ = [*as_text(row.values.get("item", "")).strip().split("/"), "", ""]
    return Pick(successors.get(case_id, case_id), answer), form_id


def _said(row: Row, is_guarded: bool) -> ReviewInput:
    texts = {name: as_text(row.values.get(name, "")).strip() for name in _FILLED_IN}
    texts = {name: original(text) if is_guarded else text for name, text in texts.items()}
    return ReviewInput(**texts | {"verdict": _SPELLINGS.get(texts["verdict"].lower(), "")})
