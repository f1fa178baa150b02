"""Answers that were given elsewhere: in a file, or by production itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, model_validator

from regua.calls.base import Answer
from regua.common.chats import ChatError, read_input, read_transcript
from regua.common.errors import InputError
from regua.common.settings import Settings, Text, at_key, folder_of
from regua.common.values import as_text, digest, from_json, read_structure
from regua.files.attached import references
from regua.files.reader import File, require_files
from regua.files.rows import Columns, Reject, Row
from regua.kinds.candidates.base import Candidate
from regua.kinds.candidates.description import Description

PRODUCTION = "production"
_ANSWER_FIELDS = {"output", "transcript", "outcome"}


class RecordedFields(Settings):
    input: Text = "input"
    """The input, by which an answer is matched to its case."""
    context: Text | None = "context"
    """The context, which is part of that match."""
    output: Text | None = "output"
    """The answer."""
    trial: Text | None = "trial"
    """The trial's number, from 1."""
    transcript: Text | None = "transcript"
    """The messages and tool calls."""
    outcome: Text | None = "outcome"
    """The state that the agent left behind."""
    attachments: Text | None = Field(None, exclude_if=lambda column: column is None)
    """The case's images and PDFs, which are part of the match."""


@dataclass(slots=True)
class Recording:
    input: Any
    context: Any
    trial: int | None
    answer: Answer | None
    attachments: Sequence[str] = ()


class RecordedCandidate(Candidate):
    """A candidate that is never asked, since its answers are already written down."""

    recorded: Text
    """A file of answers, or `production` for the answers in the feedback."""
    fields: RecordedFields = RecordedFields()
    """The file's column for each field."""
    sheet: Text | None = None
    """The sheet of a workbook. By default, the one that has the columns."""

    _folder: Path = PrivateAttr(Path())

    @property
    def is_production(self) -> bool:
        return self.recorded == PRODUCTION

    def fingerprint(self) -> str:
        if self.is_production:
            return digest(PRODUCTION)
        return digest([file.digest() for file in self._files()], self.fields, self.sheet)

    def describe(self) -> Description:
        settings = self._shown_settings("fields")
        if fields := self.fields.model_dump(exclude_unset=True):
            settings["fields"] = fields
        if not self.is_production:
            settings["contents"] = digest([file.digest() for file in self._files()], length=12)
        return Description("recorded", None, None, settings)

    def prepare(self) -> None:
        if not self.is_production:
            for _ in self.recordings():
                pass

    def recordings(self) -> Iterator[Recording]:
        """Every row of its files. One that cannot be read stops it: it may be a failed answer."""
        of_field = {name: column for name, column in self.fields if column is not None}
        mapped = frozenset(self.fields.model_fields_set & of_field.keys())
        for file in self._files():
            may_be_empty = frozenset(["output"] if file.has_types else [])
            columns = Columns(of_field, mapped | {"input"}, mapped, may_be_empty)
            has_answers = False
            for row in file.rows(columns, self.sheet):
                if row.is_totals and isinstance(row, Reject):
                    continue
                if isinstance(row, Reject):
                    raise InputError(f"{file.name}:{row.place}: {row.reason}.")
                if "input" in row.values:
                    recording = _recording(row, file)
                    has_answers |= recording.answer is not None
                    attached = references(
                        row.values, file, self._folder, f"{file.name}:{row.place}"
                    )
                    yield replace(recording, attachments=attached)
            if columns.names and not has_answers and not columns.found & _ANSWER_FIELDS:
                raise columns.missing_column(file.name, "output")

    def _files(self) -> list[File]:
        return require_files(self.recorded, self._folder)

    @model_validator(mode="after")
    def _knows_its_folder(self, info: ValidationInfo) -> Self:
        self._folder = folder_of(info)
        if self.is_production and "fields" in self.model_fields_set:
            raise at_key("fields", "production's answers are read by each source's fields.output")
        return self


def _recording(row: Row, file: File) -> Recording:
    try:
        exchange = read_input(row.values["input"])
    except ChatError as error:
        raise InputError(f"{file.name}:{row.place}: input {error}.") from None
    values = row.values
    if "output" not in values:
        ending = {"output": exchange.reply, "transcript": exchange.transcript}
        values = {name: value for name, value in ending.items() if value} | values
    trial = as_text(values.get("trial", "")).strip().removesuffix(".0")
    if trial and not (trial.isdecimal() and len(trial) < 10):
        raise InputError(f"{file.name}:{row.place}: trial must be a whole number.")
    outcome = values.get("outcome")
    if isinstance(outcome, str) and not file.has_types:
        outcome = _typed(outcome)
    answer = Answer(
        output=as_text(values["output"]) if "output" in values else None,
        context=read_structure(values.get("context")),
        transcript=read_transcript(values.get("transcript")),
        outcome=outcome,
    )
    answered = answer if values.keys() & _ANSWER_FIELDS else None
    return Recording(exchange.input, answer.context, int(trial) if trial else None, answered)


def _typed(cell: str) -> Any:
    """A CSV cell has no type, and the text "1" would never equal 1."""
    try:
        return from_json(cell.lower() if cell.lower() in ("true", "false") else cell)
    except ValueError:
        return cell
