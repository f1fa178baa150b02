"""Where an answer is safe between arriving and being committed as Parquet."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from regua.common.values import to_json
from regua.store.storage import Storage

Record = dict[str, Any]


@dataclass(frozen=True)
class Journal:
    """One JSON record a line."""

    storage: Storage
    stem: str
    paths: list[str]

    @property
    def name(self) -> str:
        return self.stem.rpartition("/")[2]

    def records(self) -> Iterator[Record]:
        """Every whole record. One that a crash tore is left out, and so is asked again."""
        for path in self.paths:
            with suppress(FileNotFoundError), self.storage.open(path) as lines:
                for line in lines:
                    try:
                        yield json.loads(line)
                    except ValueError:
                        continue

    def delete(self) -> None:
        self.storage.delete(self.paths)


def journals_in(storage: Storage, folder: str) -> list[Journal]:
    by_stem = defaultdict(list)
    for path in storage.paths_under(folder):
        parent, _, name = path.rpartition("/")
        by_stem[f"{parent}/{name.partition('.')[0]}"].append(path)
    return [Journal(storage, stem, paths) for stem, paths in by_stem.items()]


@contextmanager
def journalling(storage: Storage, stem: str) -> Iterator[Callable[[Record], None]]:
    with closing(storage.appender(stem)) as appender:
        yield lambda record: appender.write(f"{to_json(record)}\n".encode())
