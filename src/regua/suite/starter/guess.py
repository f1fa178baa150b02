"""Chooses the column of each field: by its name, and then only if its values fit."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, timedelta

from regua.common import clock, secrets
from regua.common.errors import InputError
from regua.common.values import as_text, is_chat, read_structure
from regua.common.wording import count, shorten
from regua.files.rows import BadValueError, fold
from regua.files.times import AmbiguousDateError, date_orders, read_time
from regua.kinds.sources.base import Fields
from regua.kinds.sources.ratings import Scale, read_rating
from regua.suite.starter.names import CLASSES, EITHER, NAMES, PERSONAL, VERDICTS, plain
from regua.suite.starter.sample import Sample

_MOST_SLICES, _MOST_METADATA, _SHORT = 20, 5, 60
_FEW = 5
_OLDEST = timedelta(days=365)


@dataclass
class Guess:
    """The settings of a source, and what a person should know about how they were chosen."""

    start: date
    fields: dict[str, str | None] = field(default_factory=dict)
    """None hides a column that has a field's name, and is not that field."""
    metadata: list[str] = field(default_factory=list)
    scale: Scale | None = None
    needs: list[str] = field(default_factory=list)
    """The fields that some rows lack, and that leave such a row out."""
    unused: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def guess(sample: Sample, name: str) -> Guess:
    return _Guesser(sample, name).result


class _Guesser:
    def __init__(self, sample: Sample, name: str) -> None:
        self._sample, self.result = sample, Guess(clock.today())
        self._free = [column for column in sample.columns if sample.filled(column)]
        fields = self.result.fields
        self._take("input", self._named(NAMES["input"]), self._holds_input)
        for own in ("expected", "output", "context", "failure_mode"):
            self._take(own, self._named(NAMES[own]))
        self._take("id", self._named(NAMES["id"]), self._is_unique)
        self._take("time", self._named(NAMES["time"]), self._holds_times)
        self._take("rating", self._named(NAMES["rating"]), self._holds_ratings)
        self._take("group", self._named(NAMES["group"]), self._is_fine_grained)
        self._take("user", self._named(NAMES["user"]), self._is_short)
        self._place_the_answer()
        if "input" not in fields:
            self._take_the_longest(name)
        if "expected" not in fields and self._take("expected", self._named(CLASSES)):
            self._note(f'"{fields["expected"]}" is taken for the label, since no other column is.')
        self._question_the_label()
        self._leave_out_blanks()
        self.result.metadata = [c for c in self._free if self._is_a_slice(c)][:_MOST_METADATA]
        taken = [column for column in (*fields.values(), *self.result.metadata) if column]
        self.result.unused = [c for c in self._free if not any(_overlap(c, t) for t in taken)]
        present = {fold(column) for column in sample.columns} - {"session", "checks"}
        fields |= {own: None for own in Fields.model_fields if own in present - fields.keys()}

    def _named(self, names: list[str]) -> list[str]:
        return [column for name in names for column in self._free if plain(column) == name]

    def _take(self, own: str, columns: list[str], fits: Callable[[str], bool] = bool) -> bool:
        if column := next(filter(fits, columns), None):
            self.result.fields[own] = column
            self._free = [other for other in self._free if not _overlap(other, column)]
        return column is not None

    def _note(self, note: str) -> None:
        self.result.notes.append(note)

    def _texts(self, column: str) -> list[str]:
        return [as_text(value).strip() for value in self._sample.filled(column)]

    def _holds_input(self, column: str) -> bool:
        """Not a mapping that holds it, and not one of a few prompts or classes."""
        values = self._sample.filled(column)
        is_inside = any(
            plain(c) in NAMES["input"] for c in self._free if c.startswith(f"{column}.")
        )
        return not is_inside and len(set(map(as_text, values))) > min(len(values) // 2, _FEW)

    def _is_short(self, column: str) -> bool:
        return max(map(len, self._texts(column))) <= 200

    def _is_unique(self, column: str) -> bool:
        if len(set(ids := self._texts(column))) < len(ids):
            self._note(f'"{column}" repeats, so it is not the id: a row would replace another.')
        return len(set(ids)) == len(ids) and self._is_short(column)

    def _is_fine_grained(self, column: str) -> bool:
        largest = max(Counter(self._texts(column)).values())
        return self._is_short(column) and largest <= max(self._sample.n_rows / 10, 2)

    def _holds_times(self, column: str) -> bool:
        values, today = self._sample.filled(column), clock.today()
        orders = {order for value in values for order in date_orders(value)}
        try:
            order = orders.pop() if len(orders) == 1 else None
            days = [read_time(value, UTC, order).date() for value in values]
        except AmbiguousDateError:
            problem = "its dates could be day or month first. To use it, map it and set dates"
        except BadValueError:
            problem = "some of its values are not times"
        else:
            if min(days).year >= 2000 and max(days) <= today:
                self.result.start = max(min(days), today - _OLDEST)
                return True
            problem = "some of its values are in the future, or before 2000"
        self._note(f'"{column}" is not the time: {problem}.')
        return False

    def _holds_ratings(self, column: str) -> bool:
        values = set(self._texts(column))
        for scale in (None, Scale(min=1, max=5), Scale(min=0, max=1)):
            try:
                for value in values:
                    read_rating(value, scale)
            except BadValueError:
                continue
            self.result.scale = scale
            return True
        self._note(f'"{column}" is not the rating. To use it, map it and set scale or ratings.')
        return False

    def _place_the_answer(self) -> None:
        fields = self.result.fields
        is_log = "expected" in fields or ("output" not in fields and "rating" in fields)
        own, meaning = ("output", "what production said") if is_log else ("expected", "the label")
        if own not in fields and self._take(own, self._named(EITHER)):
            other = "expected" if is_log else "output"
            self._note(f'"{fields[own]}" is taken for {meaning}. If it is not, map it to {other}.')

    def _take_the_longest(self, name: str) -> None:
        def words(column: str) -> float:
            values = self._sample.filled(column)
            texts = {v for v in values if isinstance(v, str)} | {
                as_text(v) for v in values if is_chat(read_structure(v))
            }
            letters = sum(sum(map(str.isalpha, text[:500])) for text in texts)
            return letters / self._sample.n_rows

        column = max(self._free, key=words, default=None)
        if column is None or words(column) < 4:
            listed = ", ".join(shorten(other, 30) for other in list(self._sample.columns)[:40])
            raise InputError(
                f"No column of {name} looks like what a user wrote. Its columns: {listed}. "
                "Rename that one to input."
            )
        self._take("input", [column])
        if len(column.split()) > _FEW or len(column) > _SHORT // 2:
            self._note("If the file has no header, its first row was taken for one. Add a header.")
        self._note(
            f'No column is named like an input. "{column}" has the most text, so it is used.'
        )

    def _question_the_label(self) -> None:
        """A column called label is often a verdict on the answer, and not the right answer."""
        fields, columns = self.result.fields, self._sample.columns
        if not ((label := fields.get("expected")) and (output := fields.get("output"))):
            return
        labels = {text.casefold() for text in self._texts(label)}
        if labels.isdisjoint(text.casefold() for text in self._texts(output)):
            if labels <= VERDICTS and len(set(self._texts(output))) > _FEW:
                del fields["expected"]
                self._note(
                    f'"{label}" looks like a verdict on the answers, so it is not the label.'
                )
                if "rating" not in fields:
                    self._take("rating", [label], self._holds_ratings)
                return
            self._note(f'No answer equals a value of "{label}", so the check will fail them all.')
        if blank := columns[label].count(None):
            self._note(
                f'"{label}" is empty in {count(blank, "row")}, and those are not scored. If only '
                "bad answers were corrected, the pass rate will be far too low."
            )

    def _leave_out_blanks(self) -> None:
        for own in ("input", "output"):
            if (column := self.result.fields.get(own)) and (
                blank := self._sample.columns[column].count(None)
            ):
                self.result.needs.append(own)
                self._note(
                    f'"{column}" is empty in {count(blank, "row")}, which `where` leaves out.'
                )

    def _is_a_slice(self, column: str) -> bool:
        """Candidates can read metadata, so a column that gives the label away is not kept."""
        texts = self._texts(column)
        if not 2 <= len(set(texts)) <= min(_MOST_SLICES, len(texts) / 3):
            return False
        is_scalar = not any(isinstance(v, dict | list) for v in self._sample.filled(column))
        if not is_scalar or max(map(len, texts)) > _SHORT or PERSONAL.search(plain(column)):
            return False
        if secrets.is_secret(column) or any(secrets.masked(text) != text for text in set(texts)):
            return False
        if label := self.result.fields.get("expected"):
            both = zip(self._sample.columns[column], self._sample.columns[label], strict=True)
            pairs = {(as_text(own), as_text(its)) for own, its in both if None not in (own, its)}
            labels = {its for _, its in pairs}
            if len(labels) > 1 and set(texts) <= labels:  # Another system's prediction.
                return False
            return len(labels) < 2 or len(pairs) > len({own for own, _ in pairs})
        return True


def _overlap(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or f"{other}.".startswith(f"{one}.")
