"""Locks for an object store, which cannot tell that a holder has died.

A claim is an object that its holder keeps writing again. Whoever writes one, and then lists no
rival's, holds the lock. Commits do not rest on this: it is what keeps work from being paid twice.
"""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from regua.common.errors import ReguaError

LEASE_SECONDS = 30.0
_SHARED = ".shared"


class Leases:
    def __init__(
        self,
        put: Callable[[str, bytes], None],
        ages: Callable[[str], dict[str, float]],
        delete: Callable[[Iterable[str]], None],
    ) -> None:
        self._put, self._ages, self._delete = put, ages, delete
        self._renewed: dict[str, float] = {}

    @contextmanager
    def hold(self, folder: str, shared: bool, on_wait: Callable[[], None]) -> Iterator[None]:
        claim = f"{folder}/{uuid.uuid4().hex}{_SHARED * shared}"
        released, pause = threading.Event(), 0.0
        renewer = threading.Thread(target=self._renew, args=(claim, released), daemon=True)
        try:
            while not self._claim(folder, claim):
                self._delete([claim])
                if not pause:
                    on_wait()
                pause = min(2 * pause + 0.05, LEASE_SECONDS / 10)
                time.sleep(random.uniform(0, pause))
            renewer.start()
            yield
        finally:
            released.set()
            if renewer.is_alive():
                renewer.join()
            self._renewed.pop(claim, None)
            with suppress(OSError):  # It will run out.
                self._delete([claim])

    def require_held(self) -> None:
        if not all(map(_is_safe, list(self._renewed.values()))):
            raise ReguaError(
                "This process was cut off from the store for so long that another may have taken "
                "over its work. What was already stored is safe: run it again."
            )

    def _claim(self, folder: str, claim: str) -> bool:
        began = time.time()
        self._put(claim, b"claimed")
        ages = self._ages(folder)
        if (now := ages.pop(claim, None)) is None:
            return False
        # Both times are the server's, so no two machines need agree on the hour.
        dead = {other for other, written in ages.items() if now - written > LEASE_SECONDS}
        self._delete(dead)
        if any(not (claim.endswith(_SHARED) and c.endswith(_SHARED)) for c in ages.keys() - dead):
            return False
        self._renewed[claim] = began
        return True

    def _renew(self, claim: str, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 10) and _is_safe(self._renewed[claim]):
            began = time.time()
            with suppress(OSError):
                self._put(claim, b"claimed")
                if _is_safe(self._renewed[claim]):
                    self._renewed[claim] = began


def _is_safe(renewed: float) -> bool:
    """By the wall clock, which unlike the monotonic one goes on while a machine sleeps."""
    return time.time() - renewed < LEASE_SECONDS * 0.8
