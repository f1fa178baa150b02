"""Reviewing through the core, as one person or another."""

import shutil
import uuid
from contextlib import contextmanager

import pytest

from regua.common.who import visitor
from regua.ingest.versions.build import build_dataset
from regua.review import record
from regua.review.items import load_items
from regua.review.opinions import read_opinions
from regua.review.queue import read_queue
from tests.support.lab import Lab, day

DISPUTED, UNLABELLED = "its reviewers disagree", "it has no expected"


@contextmanager
def signed(name):
    token = visitor.set(name)
    try:
        yield
    finally:
        visitor.reset(token)


def queued(lab, by="ana", **options):
    """Each waiting item by its input, in order, with its group."""
    store, suite = lab.store, lab.suite
    with signed(by):
        entries = read_queue(store, suite, 100, **options).entries
    items = load_items(store, suite, [entry.pick for entry in entries], **options)
    return {items[entry.pick].input: (entry.group, items[entry.pick]) for entry in entries}


def review(lab, item, verdict, by="ana", store=None, **texts):
    store, suite = store or lab.store, lab.suite
    with signed(by):
        modes = read_opinions(store, suite).modes
        row = record.review_of(
            suite, item, record.ReviewInput(verdict, **texts), uuid.uuid4().hex, modes
        )
        record.record(store, suite, [row])
    return row["review_id"]


def undo(lab, review_id, by="ana"):
    with signed(by):
        record.undo(lab.store, lab.suite, review_id)


def outcomes(lab):
    """Each case's label and failure mode, or why it waits. A retired case is missing."""
    dataset = build_dataset(lab.store, lab.suite, day())
    found = {c["input"]: (c["expected"], c["failure_mode"]) for c in dataset.cases.to_pylist()}
    return found | {case["input"]: case["reason"] for case in dataset.awaiting_review.to_pylist()}


def complaint(text, **columns):
    return {"input": text, "output": "wrong", "rating": "down"} | columns


def stored(lab, table, column):
    """Quicker than opening every view."""
    return [row[column] for row in lab.store.select(table).rows([column])]


def built_once(prepare):
    """A fixture that gives each test's `lab` a copy of one built project."""

    @pytest.fixture
    def copy(lab, tmp_path_factory):
        if not built:
            built.append(prepare(Lab(tmp_path_factory.mktemp("built"))))
            built[0].build()
        shutil.copytree(built[0].root, lab.root)
        lab.settings = built[0].settings

    built = []
    return copy


def queue_of(lab, group):
    return read_queue(lab.store, lab.suite, 1000, group).entries
