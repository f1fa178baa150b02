"""Remembers slow readings. Stored files never change, so their names say when one is stale."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

from regua.common.values import digest
from regua.store.selection import Selection

T = TypeVar("T")

_MOST = 32
_kept: dict[Hashable, tuple[str, Any]] = {}
_changing = threading.Lock()


def remembered(
    name: Hashable, files: Iterable[Selection], settings: object, read: Callable[[], T]
) -> T:
    """What `read` gave last under this name, if the files and the settings are as they were."""
    stamp = digest([file.path for selection in files for file in selection.files], settings)
    stamp_then, value = _kept.get(name, (None, None))
    if stamp_then != stamp:
        value = read()
    with _changing:
        _kept.pop(name, None)
        _kept[name] = (stamp, value)
        if len(_kept) > _MOST:
            del _kept[next(iter(_kept))]
    return cast(T, value)


def forget(name: Hashable) -> None:
    with _changing:
        _kept.pop(name, None)
