"""`regua.evaluate`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from regua.api.progress import PrintedProgress
from regua.api.results import Report, records
from regua.common.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Block = Mapping[str, Any]


def evaluate(
    cases: "pd.DataFrame | Iterable[Mapping[str, Any] | str]",
    candidates: Mapping[str, Callable[..., Any] | str | Block],
    checks: Mapping[str, Callable[..., Any] | Block],
    *,
    metrics: Mapping[str, Callable[..., Any] | Block] | None = None,
    fields: Mapping[str, str | None] | None = None,
    metadata: Sequence[str] | str = (),
    trials: int = 1,
    baseline: str | None = None,
    budget: Block | None = None,
    family: Block | None = None,
    fresh: bool = False,
    progress: bool = True,
) -> Report:
    """Scores each candidate on the cases, with no project and no YAML.

    A case has the columns `input`, and perhaps `expected` and `context`; `fields` names others in
    their place. A candidate is a function that takes the case, a LiteLLM model, or a block as in
    suite.yaml. A check or a metric is a function that takes the trial, or a block.
    """
    from regua.app.standalone import Given, evaluate_rows
    from regua.common.isolation.parent import retire_processes

    kept = [metadata] if isinstance(metadata, str) else metadata
    settings: dict[str, Any] = {
        "trials": trials,
        "baseline": baseline,
        "budget": budget,
        "family": family,
    }
    if not isinstance(metrics, Mapping | None):
        raise InputError('Give metrics as a dict by name, such as {"length": …}.')
    settings["metrics"] = metrics or {}
    given, shown = Given(_rows(cases), fields or {}, kept), PrintedProgress(is_shown=progress)
    try:
        views = evaluate_rows(given, candidates, checks, settings, fresh, shown)
    finally:
        retire_processes()
    return Report(**views, notes=shown.notes)


def _rows(cases: Any) -> list[Mapping[str, Any]]:
    import pandas as pd

    if isinstance(cases, pd.DataFrame):
        return _of_frame(cases)
    if isinstance(cases, str | bytes | Mapping) or not isinstance(cases, Iterable):
        raise InputError(f"Give the cases as a DataFrame or a list, not a {type(cases).__name__}.")
    rows = [{"input": row} if isinstance(row, str) else row for row in cases]
    for place, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise InputError(
                f"Row {place} of the cases is a {type(row).__name__}. Give a dict or text."
            )
    return [{str(name): value for name, value in row.items()} for row in rows]


def _of_frame(frame: "pd.DataFrame") -> list[Mapping[str, Any]]:
    frame = frame.rename(columns=str)
    for name in frame.columns[frame.columns.duplicated()]:
        raise InputError(f'The cases have two columns named "{name}". Rename one.')
    for name, column in frame.select_dtypes("floating").items():
        # One empty cell makes pandas turn whole numbers into floats, and "3.0" does not equal "3".
        if column.hasnans and (column.dropna() % 1 == 0).all() and column.abs().max() < 2**53:
            frame[name] = column.astype("Int64")
    return list(records(frame))
