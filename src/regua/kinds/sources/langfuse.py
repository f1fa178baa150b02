"""Feedback from Langfuse's public API."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from regua.common import secrets
from regua.common.errors import ReguaError
from regua.common.settings import Text
from regua.common.values import to_json
from regua.files.rows import Columns, Reject, Row, fold
from regua.files.traces.gather import MISSHAPEN
from regua.files.traces.langfuse import Scores, read_spans
from regua.files.traces.spans import RATING_NAMES, Span, moment
from regua.kinds.sources.base import Part, Source, bounds
from regua.kinds.sources.pages import PagedApi

_SCORES_A_PAGE = 100
_IDS_A_REQUEST = 50  # They go in the URL.
_NEEDS = "Langfuse v4 or later. For an older one, read its exports with format: langfuse"
Subject = tuple[str, str]


class LangfuseSource(Source):
    langfuse: Text
    """The server's address."""
    public_key: Text = "${LANGFUSE_PUBLIC_KEY}"
    """The project's public key."""
    secret_key: Text = "${LANGFUSE_SECRET_KEY}"
    """The project's secret key."""
    environment: Text | None = None
    """The Langfuse environment to read. By default, all of them."""
    page_size: Annotated[int, Field(ge=1, le=1000)] = 500
    """Observations in one request, up to 1,000. Scores come 100 at most."""
    rpm: float | None = Field(None, gt=0)
    """The most requests in a minute."""

    @property
    def default_name(self) -> str:
        return secrets.public_url(self.langfuse)

    @property
    def holds_traces(self) -> bool:
        return True

    def parts(self, folder: Path, days: Sequence[date]) -> Iterator[Part]:
        """Each day's traces, and then the older traces that were rated on those days."""
        login = secrets.expand(self.public_key), secrets.expand(self.secret_key)
        with PagedApi(self.langfuse, login, self.rpm, _NEEDS) as api:
            reader = _Reader(self, api, days[0])
            for day in days:
                yield Part.of_day(day, partial(reader.traces_of, day))
            for day in days:
                if reader.rated_late(day):
                    yield Part(f"{day}, late ratings", None, partial(reader.late_traces, day))


class _Reader:
    def __init__(self, source: LangfuseSource, api: PagedApi, since: date) -> None:
        self._source, self._api, self._scores = source, api, Scores()
        self._rated: dict[date, set[Subject]] = defaultdict(set)
        self._columns = [fold(column) for column in source.columns().of_field.values()]
        self._seen: set[Subject] = set()
        # With no upper bound: a day that is pulled again must get the ratings given since.
        query = {"fields": "subject", "fromTimestamp": _iso(bounds(since)[0])}
        limit = min(source.page_size, _SCORES_A_PAGE)
        for score in api.items("/api/public/v3/scores", query | {"limit": limit}):
            try:
                subject, time = self._scores.add(score), moment(score["timestamp"])
            except MISSHAPEN:
                raise ReguaError(f"{source.label} sent a score that cannot be read.") from None
            if subject and time and self._is_read(score, subject):
                self._rated[time.date()].add(subject)

    def _is_read(self, score: dict[str, Any], subject: Subject) -> bool:
        """Whether a score could change a row, so that its trace is worth fetching again."""
        source, name = self._source, fold(score["name"])
        # A score that was sent with no environment has the default one, whatever its trace has.
        is_ours = score.get("environment") in (None, "default", source.environment)
        return (
            (subject[0] == "trace" or source.unit == "session")
            and (is_ours or source.environment is None)
            and any(
                column in ("scores", f"scores.{name}")
                or (column == "rating" and name in RATING_NAMES)
                for column in self._columns
            )
        )

    def rated_late(self, day: date) -> list[Subject]:
        return sorted(self._rated[day] - self._seen)

    def traces_of(self, day: date, columns: Columns) -> Iterator[Row | Reject]:
        start, end = bounds(day)

        def complete(spans: list[Span]) -> list[Span]:
            """A trace that crosses midnight belongs, whole, to the day on which it began."""
            is_rooted = any(span.parent_id is None for span in spans)
            if not is_rooted or any(span.end and span.end >= end for span in spans):
                records = self._observations(traceId=spans[0].trace_id)
                spans = [span for record in records for span in read_spans(record)] or spans
            if any(span.start and span.start < start for span in spans):
                return []
            self._seen.add(("trace", spans[0].trace_id))
            return spans

        records = self._observations(fromStartTime=_iso(start), toStartTime=_iso(end))
        return self._rows(records, columns, complete)

    def late_traces(self, day: date, columns: Columns) -> Iterator[Row | Reject]:
        late = self.rated_late(day)
        records = (
            record
            for kind in ("session", "trace")
            for record in self._having(f"{kind}Id", [key for of, key in late if of == kind])
        )
        return self._rows(records, columns, list)

    def _having(self, column: str, ids: list[str]) -> Iterator[dict[str, Any]]:
        for first in range(0, len(ids), _IDS_A_REQUEST):
            batch = ids[first : first + _IDS_A_REQUEST]
            any_of = {"type": "stringOptions", "column": column, "operator": "any of"}
            yield from self._observations(filter=to_json([any_of | {"value": batch}]))

    def _rows(
        self, records: Iterator[Any], columns: Columns, complete: Any
    ) -> Iterator[Row | Reject]:
        rows = (Row(number, record) for number, record in enumerate(records, start=1))
        return self._source.trace_rows(rows, "langfuse", self._scores, columns, complete)

    def _observations(self, **query: Any) -> Iterator[dict[str, Any]]:
        source = self._source
        named = source.columns().of_field.values()
        # Unless they are named, values of metadata are cut at 200 characters.
        whole = sorted({name.split(".")[1] for name in named if name.startswith("metadata.")})
        query |= {"fields": "core,basic,io,metadata,trace_context", "limit": source.page_size}
        query |= {"expandMetadata": ",".join(whole), "environment": source.environment}
        return self._api.items("/api/public/v2/observations", query)


def _iso(moment: Any) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
