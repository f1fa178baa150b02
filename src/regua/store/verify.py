"""Checks the store's files against the commit records that name them."""

from dataclasses import dataclass
from pathlib import Path

from regua.store import disk
from regua.store.log import Log, StoredFile, check_records
from regua.store.transaction import HELDOUT_FOLDER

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


def verify(root: Path) -> Verified:
    n_records, problems = check_records(root / "log")
    if problems:  # Without them, nothing says which files count.
        records = [Damage(f"log/{name}", problem, {}) for name, problem in problems.items()]
        return Verified(n_records, 0, 0, records, [], [])
    log = Log(root / "log")
    files = [file for table in log.live.values() for file in table.values()]
    damaged, unreadable, n_bytes = [], [], 0
    for file in files:
        try:
            if problem := _problem(root, file):
                damaged.append(Damage(file.path, problem, _holds(file)))
            n_bytes += file.size
        except PermissionError:
            unreadable.append(file.path)
    found = [
        path.relative_to(root).as_posix()
        for area in (root, root / HELDOUT_FOLDER)
        for path in area.glob("tables/*/*/*.parquet")
    ]
    if found and not (root / "log").exists():
        damaged.append(Damage("log/", "is missing", {}))
    log.catch_up()  # Another process may have replaced a file, and deleted it, meanwhile.
    return Verified(
        n_records=n_records,
        n_files=len(files) - len(unreadable),
        n_bytes=n_bytes,
        damaged=[damage for damage in damaged if damage.path not in log.superseded],
        unreadable=unreadable,
        leftovers=sorted(set(found).difference(log.superseded, *log.live.values())),
    )


def _problem(root: Path, file: StoredFile) -> str | None:
    path = root / file.path
    try:
        if (size := path.stat().st_size) != file.size:
            return f"has {size:,} bytes, and was written with {file.size:,}"
        return None if disk.checksum(path) == file.sha256 else "has changed since it was written"
    except FileNotFoundError:
        return "is missing"
    except PermissionError:
        raise
    except OSError as error:
        return f"cannot be read: {error.strerror}"


def _holds(file: StoredFile) -> dict[str, str]:
    keys = {name: str(file.keys[name]) for name in _NAMING_KEYS if file.keys.get(name)}
    return {"table": file.table, "suite": file.suite} | keys
