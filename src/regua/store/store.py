"""The store: choose files, query them, and commit new ones."""

import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import date, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from regua import clock
from regua.errors import InputError
from regua.store import disk
from regua.store.journal import Journal
from regua.store.log import Log
from regua.store.schema import Table
from regua.store.selection import Selection
from regua.store.transaction import HELDOUT_FOLDER, ConflictError, Transaction

# An open catalog still names the files that were current when it was opened.
KEEP_SUPERSEDED = timedelta(days=7)
_MEMORY_LIMIT = "1GB"

T = TypeVar("T")


def connect(path: str = ":memory:", **settings: Any) -> duckdb.DuckDBPyConnection:
    """DuckDB, kept from downloading extensions and from reading Python variables as tables."""
    offline = {"autoinstall_known_extensions": False, "python_enable_replacements": False}
    database = duckdb.connect(path, config=offline | settings)
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return database


def store_folder(location: str | Path) -> Path:
    if "://" in str(location):
        raise InputError("REGUA_STORE must be a folder: object stores are not supported.")
    return Path(location).resolve()


class Store:
    def __init__(self, location: str | Path) -> None:
        self.root = store_folder(location)
        self._log = Log(self.root / "log")
        self._alone_with: str | None = None

    @property
    def is_empty(self) -> bool:
        self._log.catch_up()
        return self._log.head == 0

    def select(
        self, table: Table, suite: str | None = None, *, heldout: bool | None = None, **keys: Any
    ) -> Selection:
        """The table's committed files that have these keys."""
        self._log.catch_up()
        wanted = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in keys.items()
        }
        files = (
            file
            for file in self._log.live[table.name].values()
            if suite in (None, file.suite)
            and heldout in (None, file.heldout)
            and all(file.keys.get(name) == value for name, value in wanted.items())
        )
        return Selection(self.root, table, tuple(files))

    def snapshot(self) -> Callable[[Table], Selection]:
        """Every table as of one commit."""
        self._log.catch_up()
        live = {name: tuple(files.values()) for name, files in self._log.live.items()}
        return lambda table: Selection(self.root, table, live.get(table.name, ()))

    @contextmanager
    def sql(self, **relations: Selection | pa.Table) -> Iterator[duckdb.DuckDBPyConnection]:
        """A private database in which each argument is a table of that name."""
        database, private = self._engine.cursor(), f"private_{uuid.uuid4().hex}"
        database.execute(f"ATTACH ':memory:' AS {private}; USE {private}")
        try:
            for name, relation in relations.items():
                if isinstance(relation, Selection):
                    database.execute(f'CREATE VIEW "{name}" AS FROM {relation.sql()}')
                else:
                    database.register(name, relation)
            yield database
        finally:
            database.close()
            self._engine.cursor().execute(f"DETACH {private}")

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Commits on leaving the block. After an error, the store is as it was."""
        self._prepare()
        with ExitStack() as held:

            @cache
            def hold(suite: str) -> None:
                if suite != self._alone_with:
                    held.enter_context(disk.locked(self._writing_lock(suite), shared=True))

            transaction = Transaction(self.root, self._log, hold)
            try:
                yield transaction
                transaction.commit()
            except BaseException:
                transaction.abandon()
                raise

    def update(self, work: Callable[[Transaction], T]) -> T:
        """Runs `work` in a transaction, and again each time that it loses a race."""
        while True:
            try:
                with self.transaction() as transaction:
                    result = work(transaction)
            except ConflictError:
                continue
            return result

    @contextmanager
    def lock(self, name: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Held by one process at a time. The system releases it when that process dies."""
        self._prepare()
        with disk.locked(self.root / "locks" / f"{name}.lock", on_wait=on_wait):
            yield

    @contextmanager
    def alone(self, suite: str) -> Iterator[None]:
        """Waits until no other process is writing this suite's files, and lets none begin."""
        self._prepare()
        with disk.locked(self._writing_lock(suite)):
            self._alone_with = suite
            try:
                yield
            finally:
                self._alone_with = None

    def new_journal(self, suite: str, *, heldout: bool) -> Journal:
        return Journal(self._journal_folder(suite, heldout) / f"{uuid.uuid4().hex}.jsonl")

    def journals(self, suite: str, *, heldout: bool) -> list[Journal]:
        return [Journal(p) for p in sorted(self._journal_folder(suite, heldout).glob("*.jsonl"))]

    def copy_in(self, *selections: Selection) -> None:
        """Takes copies of another store's files, but for those that it has already."""
        with self.lock("copying"):
            self._log.catch_up()
            new = []
            for selection in selections:
                for file, path in zip(selection.files, selection.paths, strict=True):
                    if file.path not in self._log.live[file.table]:
                        (self.root / file.path).parent.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(path, self.root / file.path)
                        new.append(file)
            while new and not self._log.append(new, []):
                self._log.catch_up()

    @contextmanager
    def rehearsal(self) -> Iterator["Store"]:
        """A copy to try things on, thrown away afterwards. Its files are links, so it is cheap."""
        private = self.root / HELDOUT_FOLDER
        within = private if private.exists() else None
        with tempfile.TemporaryDirectory(prefix=".rehearsal-", dir=within) as folder:
            # The log goes first, so that every file that it names is there to be linked.
            for name in ("log", "journals", "tables", "heldout/journals", "heldout/tables"):
                for file in (self.root / name).rglob("[!.]*.*"):
                    link = folder / file.relative_to(self.root)
                    link.parent.mkdir(parents=True, exist_ok=True)
                    with suppress(FileNotFoundError):  # Another process has just removed it.
                        if file.is_file():
                            link.hardlink_to(file)
            yield Store(folder)

    def sweep(self, older_than: timedelta = KEEP_SUPERSEDED) -> None:
        """Deletes the files that a commit superseded at least this long ago."""
        self._log.catch_up()
        limit = clock.now() - older_than
        for path, superseded_at in self._log.superseded.items():
            if superseded_at <= limit:
                (self.root / path).unlink(missing_ok=True)

    def scrub(self, suite: str, *tables: Table) -> None:
        """Deletes these tables' superseded files now. An open catalog that names one will fail."""
        self._log.catch_up()
        folders = {(table.name, suite) for table in tables}
        for path in map(Path, self._log.superseded):
            if path.parts[-3:-1] in folders:
                (self.root / path).unlink(missing_ok=True)

    def remove_leftovers(self, suite: str) -> None:
        """Deletes what killed processes wrote and never committed."""
        assert suite == self._alone_with
        self._log.catch_up()
        known = set(self._log.superseded).union(*self._log.live.values())
        patterns = [f"{area}tables/*/{suite}/*" for area in ("", f"{HELDOUT_FOLDER}/")]
        patterns += [f"{HELDOUT_FOLDER}/.{name}-*/**/*" for name in ("spill", "rehearsal")]
        for file in [file for pattern in patterns for file in self.root.glob(pattern)]:
            if file.is_file() and file.relative_to(self.root).as_posix() not in known:
                file.unlink(missing_ok=True)

    def _writing_lock(self, suite: str) -> Path:
        return self.root / "locks" / f"writing-{suite}.lock"

    @cached_property
    def _engine(self) -> duckdb.DuckDBPyConnection:
        """Starting DuckDB takes longer than most of our queries."""
        # What spills to disk may be held-out text.
        spill = self.root / HELDOUT_FOLDER / f".spill-{uuid.uuid4().hex}"
        return connect(memory_limit=_MEMORY_LIMIT, temp_directory=str(spill))

    def _journal_folder(self, suite: str, heldout: bool) -> Path:
        return (self.root / HELDOUT_FOLDER if heldout else self.root) / "journals" / suite

    def _prepare(self) -> None:
        for folder in ("log", "locks"):
            (self.root / folder).mkdir(parents=True, exist_ok=True)
        (self.root / HELDOUT_FOLDER).mkdir(mode=0o770, exist_ok=True)
