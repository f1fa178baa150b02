"""The ledger of experiments: what was tried, what it gave, and what was decided."""

from collections.abc import Callable
from typing import Any

from regua.analysis.compare import Comparison
from regua.common import clock
from regua.common.errors import InputError, suggest
from regua.common.figures import Change
from regua.common.who import who
from regua.evaluation.results.finished import RunResult
from regua.store.store import Store
from regua.store.tables.decisions import EXPERIMENTS
from regua.store.tables.runs import ANSWERS, RESPONSES, RUNS, SPEND
from regua.store.transaction import Transaction
from regua.suite.model import Suite

Entry = dict[str, Any]
"""A row of `experiments`. Each change appends the whole entry again."""


def entries(store: Store, suite: str | None) -> list[Entry]:
    rows = store.select(EXPERIMENTS, suite).rows()
    return list({(row["suite"], row["experiment"]): row for row in rows}.values())


def find_entry(store: Store, suite: str, name: str) -> Entry:
    known = {entry["experiment"]: entry for entry in entries(store, suite)}
    if name not in known:
        raise InputError(f'{suite} has no experiment "{name}". {suggest(name, known)}')
    return known[name]


def killed_before(store: Store, suite: Suite, candidate: str) -> list[str]:
    """A line for each experiment that killed this very candidate, under whatever name."""
    fingerprint = suite.fingerprint_of(suite.candidate(candidate))
    return [
        f"{candidate} was already tried as experiment {entry['experiment']} and killed on "
        f"{entry['decided_at']:%Y-%m-%d}"
        + ("" if entry["diff"] is None else f", at {Change.of(entry)} points")
        + f": {entry['reason']}"
        for entry in entries(store, suite.name)
        if (entry["status"], entry["candidate_fingerprint"]) == ("killed", fingerprint)
    ]


def register(
    store: Store, suite: Suite, name: str, hypothesis: str, baseline: str, candidate: str
) -> Entry:
    if not (name.strip() and hypothesis.strip()):
        raise InputError("An experiment needs a name and a hypothesis.")
    if suite.fingerprint_of(suite.candidate(baseline)) == suite.fingerprint_of(
        suite.candidate(candidate)
    ):
        raise InputError(f"{candidate} and {baseline} are the same, so there is nothing to learn.")
    entry = dict.fromkeys(EXPERIMENTS.schema.names) | {
        "suite": suite.name,
        "experiment": name,
        "hypothesis": hypothesis,
        "status": "registered",
        "baseline": baseline,
        "candidate": candidate,
        "candidate_fingerprint": suite.fingerprint_of(suite.candidate(candidate)),
        "registered_by": who(),
        "registered_at": clock.now(),
    }

    def new() -> Entry:
        if any(other["experiment"] == name for other in entries(store, suite.name)):
            raise InputError(f'{suite.name} already has an experiment "{name}".')
        return entry

    return _append(store, suite.name, new)


def require_measurable(suite: Suite, entry: Entry) -> None:
    """What is measured must be what the hypothesis was written about."""
    _require_open(entry)
    if suite.fingerprint_of(suite.candidate(entry["candidate"])) != entry["candidate_fingerprint"]:
        raise InputError(
            f"{entry['candidate']} has been edited since {entry['experiment']} was registered. "
            "Register the new one as another experiment."
        )


def record_measurement(store: Store, name: str, comparison: Comparison) -> Entry:
    whole, run, base = comparison.whole.summary(), comparison.run, comparison.base
    kept = ("n", "fixed", "broken", "diff", "ci_low", "ci_high", "p_value", "z", "unresolved")
    (tokens, cost), (base_tokens, base_cost) = _use_a_trial(store, run), _use_a_trial(store, base)
    tokens_spent, usd_spent = _spent_on(store, run, base)
    values = {key: whole[key] for key in (*kept, "diff_min", "diff_max")} | {
        "status": "measured",
        "verdict": comparison.verdict,
        "run_id": run.run_id,
        "base_run_id": base.run_id,
        "dataset_version": run.dataset_version,
        "tokens_spent": tokens_spent,
        "usd_spent": usd_spent,
        "usd_per_point": usd_spent / whole["diff"] / 100
        if usd_spent and whole["diff"] > 0 and not whole["unresolved"]
        else None,
        "extra_tokens": None if None in (tokens, base_tokens) else tokens - base_tokens,
        "extra_usd": None if None in (cost, base_cost) else cost - base_cost,
    }
    return amend(store, run.suite, name, lambda entry: _require_open(entry) | values)


def close(store: Store, suite: str, name: str, *, keep: bool, reason: str) -> Entry:
    def closed(entry: Entry) -> Entry:
        if not reason.strip():
            raise InputError("Say why, with --reason.")
        if keep and (entry["diff"] is None or entry["unresolved"]):
            raise InputError(
                f"{name} has no complete measurement. Run: regua experiment measure {suite} {name}"
            )
        signed = {"reason": reason, "decided_by": who(), "decided_at": clock.now()}
        return _require_open(entry) | signed | {"status": "kept" if keep else "killed"}

    return amend(store, suite, name, closed)


def amend(store: Store, suite: str, name: str, change: Callable[[Entry], Entry]) -> Entry:
    def amended() -> Entry:
        entry = change(find_entry(store, suite, name))
        has_both = entry["diff"] is not None and entry["live_diff"] is not None
        missing = entry["verdict"] == "better" and entry["live_ci_low"] <= 0 if has_both else None
        return entry | {"gain_missing_online": missing}

    return _append(store, suite, amended)


def _append(store: Store, suite: str, make: Callable[[], Entry]) -> Entry:
    def work(transaction: Transaction) -> Entry:
        transaction.depends_on(suite, EXPERIMENTS)
        entry = make() | {"recorded_at": clock.now()}
        transaction.write(EXPERIMENTS, suite, [entry], experiment=entry["experiment"])
        return entry

    return store.update(work)


def _require_open(entry: Entry) -> Entry:
    if entry["decided_at"]:
        raise InputError(f"{entry['experiment']} was {entry['status']} already: {entry['reason']}")
    return entry


def _use_a_trial(store: Store, run: RunResult) -> tuple[Any, Any]:
    with store.sql(responses=store.select(RESPONSES, run_id=run.run_id)) as database:
        query = "SELECT avg(input_tokens + output_tokens), avg(cost_usd) FROM responses"
        tokens, cost = database.execute(query).fetchall()[0]
    return tokens, cost


def _spent_on(store: Store, run: RunResult, base: RunResult) -> tuple[int | None, float | None]:
    """Every run of this candidate, in either split, and the baseline's held-out run."""
    runs = store.select(RUNS, run.suite).rows(["run_id", "candidate_fingerprint"])
    ids = {
        row["run_id"] for row in runs if row["candidate_fingerprint"] == run.candidate_fingerprint
    }
    answers, spend = (
        store.select(table, run.suite).where(
            lambda file: file.keys["run_id"] in {*ids, base.run_id}
        )
        for table in (ANSWERS, SPEND)
    )
    with store.sql(answers=answers, spend=spend) as database:
        tokens, usd = database.execute("""
            SELECT (SELECT sum(input_tokens + output_tokens)::BIGINT FROM answers),
                   if(count(paid_usd) = count(*), sum(paid_usd), NULL) FROM spend""").fetchall()[0]
    return tokens, usd
