"""Feedback in files: rows, or a tracing tool's export."""

from collections.abc import Iterator, Sequence
from datetime import date
from functools import cache, partial
from pathlib import Path
from typing import Self

from pydantic import model_validator

from regua.common import secrets
from regua.common.errors import InputError
from regua.common.settings import Text, at_key
from regua.common.values import digest
from regua.files.reader import File, require_files
from regua.files.rows import Columns, Reject, Row, WholeRows
from regua.files.traces.gather import MISSHAPEN, Format
from regua.files.traces.langfuse import Scores
from regua.kinds.sources.base import Part, Source

# Where drafted cases are written. A suite reads it, as a source of its own, whenever it is there.
DRAFTS_FILE = "drafts.ndjson"
PARAPHRASE = "paraphrase-of-"


class FileSource(Source):
    """A source that reads the files that a pattern or a URL names."""

    file: Text
    """A path, a glob or an fsspec URL."""
    sheet: Text | None = None
    """The sheet of a workbook. By default, the one that has the columns."""
    format: Format | None = None
    """For files of traces: the tool that wrote them."""
    scores: Text | None = None
    """For Langfuse's bucket export: the files that hold its scores."""

    @property
    def default_name(self) -> str:
        return secrets.public_url(self.file)

    @property
    def holds_traces(self) -> bool:
        return self.format is not None

    def parts(self, folder: Path, days: Sequence[date]) -> Iterator[Part]:
        """Every file, whatever the days: only reading one tells which days it holds."""
        score_files = require_files(self.scores, folder) if self.scores else []
        score_stamps = [file.stamp() for file in score_files]
        scores = cache(partial(_read_scores, score_files))

        def read(file: File, columns: Columns) -> Iterator[Row | Reject]:
            if self.format is None:
                return file.rows(columns, self.sheet)
            records = file.rows(WholeRows(), self.sheet)
            return self.trace_rows(records, self.format, scores(), columns)

        for file in require_files(self.file, folder):
            if file.name != DRAFTS_FILE or self.drafts:
                stamp = digest(file.stamp(), score_stamps)
                yield Part(file.name, stamp, partial(read, file), folder=file.folder_or(folder))

    @model_validator(mode="after")
    def _scores_are_langfuses(self) -> Self:
        if self.scores and self.format != "langfuse":
            raise at_key("scores", "it needs format: langfuse")
        return self


def _read_scores(files: list[File]) -> Scores:
    scores = Scores()
    for file in files:
        for row in file.rows(WholeRows()):
            if isinstance(row, Reject):
                raise InputError(f"{file.name}:{row.place}: {row.reason}.")
            try:
                for record in row.values.get("data", [row.values]):
                    scores.add(record)
            except MISSHAPEN:
                raise InputError(f"{file.name}:{row.place}: this is not a score.") from None
    return scores
