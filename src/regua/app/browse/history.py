"""A suite's records: its versions, the looks at its held-out split, its experiments and tries."""

from dataclasses import dataclass
from types import SimpleNamespace

from regua.analysis.experiments import entries
from regua.app.browse.paging import Page, page_of, query_page
from regua.app.heldout import EVERY_SUITE
from regua.evaluation.changes import settings_diff
from regua.ingest.versions.diff import diff_versions
from regua.ingest.versions.published import list_versions, resolve_version
from regua.review.tables import Row
from regua.store.store import Store
from regua.store.tables.candidates import CANDIDATES, TRIES
from regua.store.tables.datasets import HELDOUT_LOG
from regua.suite.model import Suite


@dataclass(frozen=True)
class Changes:
    version: str
    since: str | None
    others: list[str]
    counts: dict[str, int]
    page: Page


def versions(store: Store, suite: Suite, number: int) -> Page:
    return page_of(list_versions(store, suite.name)[::-1], number)


def changes(
    store: Store, suite: Suite, name: str, since: str | None, change: str, number: int
) -> Changes:
    """On the dev split, and by default since the version's parent."""
    version = resolve_version(store, suite.name, name)
    parents = {r["dataset_version"]: r["parent_version"] for r in list_versions(store, suite.name)}
    since = resolve_version(store, suite.name, since) if since else parents[version]
    diff = diff_versions(store, suite.name, since or "", version, heldout=False)
    chosen = [case for case in diff.cases if change in ("", case["change"])]
    page = page_of(sorted(chosen, key=lambda case: case["change"] == "added"), number)
    others = [other for other in reversed(parents) if other != version]
    return Changes(version, since, others, diff.counts(), page)


def looks(store: Store, suite: Suite, number: int) -> Page:
    files = store.select(HELDOUT_LOG).where(lambda file: file.suite in (suite.name, EVERY_SUITE))
    with store.sql(looks=files) as database:
        return query_page(database, "FROM looks", "looked_at DESC", number)


def ledger(store: Store, suite: Suite, number: int) -> Page:
    return page_of(entries(store, suite.name)[::-1], number)


def tries(store: Store, suite: Suite, number: int) -> Page:
    with store.sql(tries=store.select(TRIES, suite.name)) as database:
        return query_page(database, "FROM tries", "finished_at DESC", number)


def settings(store: Store, suite: Suite, number: int) -> Page:
    """Each fingerprint that a candidate has had, newest first, with what changed from the last."""
    names = ["suite", "candidate", "candidate_fingerprint", "model", "git_commit", "first_seen_at"]
    rows = sorted(
        store.select(CANDIDATES, suite.name).rows(names), key=lambda r: r["first_seen_at"]
    )
    last: dict[str, Row] = {}
    for row in rows:
        row["before"], last[row["candidate"]] = last.get(row["candidate"]), row
    page = page_of(rows[::-1], number)
    for row in page.rows:
        before = row["before"] and SimpleNamespace(**row["before"])
        row["diff"] = settings_diff(store, before, SimpleNamespace(**row))
    return page
