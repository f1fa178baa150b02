"""Checks the store's files against the commit records that name them."""

from collections import defaultdict
from dataclasses import dataclass

from regua.store import records
from regua.store.log import Log, StoredFile
from regua.store.storage import Blob, Storage, in_split

_NAMING_KEYS = ("source", "day", "dataset_version", "candidate", "run_id")


@dataclass(frozen=True)
class Damage:
    path: str
    problem: str
    holds: dict[str, str]


@dataclass(frozen=True)
class Verified:
    n_records: int
    n_files: int
    n_bytes: int
    damaged: list[Damage]
    unreadable: list[str]
    """Files that this user may not open."""
    leftovers: list[str]
    """Files that no record names: a running or a killed process wrote them."""


def verify(storage: Storage) -> Verified:
    n_records, damaged = _check_records(storage)
    if damaged:  # Without them, nothing says which files count.
        return Verified(n_records, 0, 0, damaged, [], [])
    log, unreadable = Log(storage), []
    held: dict[Blob, list[StoredFile]] = defaultdict(list)
    for table in log.live.values():
        for file in table.values():
            held[file.blob].append(file)
    for blob, files in held.items():
        try:
            if problem := _problem(storage, blob):
                damaged.append(Damage(blob.path, problem, _holds(files)))
        except PermissionError:
            unreadable.append(blob)
    found = {path for heldout in (False, True) for path in _tables(storage, heldout)}
    log.catch_up()  # Another process may have replaced a file, and deleted it, meanwhile.
    damaged = [damage for damage in damaged if damage.path in log.blobs]
    if found and not n_records and not storage.may_read(records.BEGUN):
        damaged.append(Damage("log/", "is missing", {}))
    checked = held.keys() - set(unreadable)
    return Verified(
        n_records=n_records,
        n_files=len(checked),
        n_bytes=sum(blob.size for blob in checked),
        damaged=damaged,
        unreadable=[blob.path for blob in unreadable],
        leftovers=sorted(found.difference(log.superseded, log.blobs)),
    )


def _tables(storage: Storage, heldout: bool) -> list[str]:
    try:
        return storage.paths_under(in_split("tables", heldout))
    except PermissionError:
        return []


def _check_records(storage: Storage) -> tuple[int, list[Damage]]:
    """How many records there should be, and what is wrong with any."""
    listed = storage.paths_under("log")
    checkpoints = records.numbers_in(listed, records.CHECKPOINT)
    newest = max(records.numbers_in(listed, records.RECORD) + checkpoints, default=0)
    paths = [records.path_of(number) for number in range(1, newest + 1)]
    paths += [records.path_of(number, records.CHECKPOINT) for number in checkpoints]
    damaged = []
    for path, data in zip(paths, storage.read_each(paths), strict=True):
        try:
            if data is not None:
                records.decode(storage, path, data)
            elif not path.endswith(records.CHECKPOINT):
                damaged.append(Damage(path, records.LOST, {}))
        except records.DamagedRecordError as error:
            damaged.append(Damage(path, error.problem, {}))
    return newest, damaged


def _problem(storage: Storage, blob: Blob) -> str | None:
    try:
        with storage.open(blob.path) as stream:
            return blob.problem(stream)
    except FileNotFoundError:
        return "is missing"
    except PermissionError:
        raise
    except OSError as error:
        return f"cannot be read: {error.strerror or error}"


def _holds(files: list[StoredFile]) -> dict[str, str]:
    holds = {"table": files[0].table, "suite": files[0].suite}
    for name in _NAMING_KEYS:
        values = sorted({str(file.keys[name]) for file in files if file.keys.get(name)})
        if values:
            holds[name] = ", ".join(values) if len(values) < 3 else f"{values[0]} to {values[-1]}"
    return holds
