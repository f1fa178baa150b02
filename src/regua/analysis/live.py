"""The result of a live A/B test, read from a file of counts for each arm."""

import re
from pathlib import Path

from regua.analysis.experiments import Entry
from regua.common.errors import InputError
from regua.common.values import as_text
from regua.files.reader import require_files
from regua.files.rows import Columns, Reject, fold
from regua.stats.paired import unpaired
from regua.stats.rates import wilson

_FIELDS = ("arm", "n", "successes")
_OTHER_NAMES = {"baseline": ("control", "a"), "candidate": ("treatment", "variant", "b")}


def with_live_result(entry: Entry, path: Path) -> Entry:
    """Rows of one arm are added up, so the file may have one for each day."""
    arms = {name: arm for arm, others in _OTHER_NAMES.items() for name in (arm, *others)}
    arms |= {fold(entry[arm]): arm for arm in _OTHER_NAMES}
    totals = {arm: [0, 0] for arm in _OTHER_NAMES}
    for file in require_files(str(path), Path()):
        named, fixed = {name: name for name in _FIELDS}, dict.fromkeys(_FIELDS, "")
        for row in file.rows(Columns(named, frozenset(_FIELDS), settings=fixed)):
            place = f"{file.name}:{row.place}"
            if isinstance(row, Reject):
                raise InputError(f"{place}: {row.reason}.")
            if not (arm := arms.get(fold(as_text(row.values.get("arm", ""))))):
                raise InputError(
                    f"{place}: arm must be {entry['baseline']} or {entry['candidate']}."
                )
            n, successes = (
                _whole(row.values.get(name), f"{place}: {name}") for name in _FIELDS[1:]
            )
            if successes > n:
                raise InputError(f"{place}: there are more successes than n.")
            totals[arm] = [totals[arm][0] + n, totals[arm][1] + successes]
    for arm in (arm for arm, (n, _) in totals.items() if not n):
        raise InputError(f"{path} has no counts for {entry[arm]}.")
    (base_n, base_successes), (n, successes) = totals.values()
    base_rate, rate = base_successes / base_n, successes / n
    interval = unpaired(rate, wilson(rate, n), base_rate, wilson(base_rate, base_n))
    return entry | {
        "live_n": n + base_n,
        "live_diff": rate - base_rate,
        "live_ci_low": interval.low,
        "live_ci_high": interval.high,
    }


def _whole(value: object, what: str) -> int:
    """A count has no decimals, so a mark before three digits can only group thousands."""
    text = re.sub(r"[.,]0{1,2}$", "", as_text(value).strip())
    if not re.fullmatch(r"[0-9]{1,15}|[0-9]{1,3}([.,'\s][0-9]{3}){1,4}", text):
        raise InputError(f"{what} must be a whole number.")
    return int(re.sub(r"\D", "", text))
