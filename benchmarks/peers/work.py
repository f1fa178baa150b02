"""What every peer is given: URL, FILE, MODEL and AT_ONCE. Import it before the peer's package."""

import asyncio
import json
import socket
import sys
from collections.abc import Awaitable, Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

URL, FILE, MODEL, AT_ONCE = *sys.argv[1:4], int(sys.argv[4])


def rows() -> Iterator[dict[str, str]]:
    with Path(FILE).open() as lines:
        yield from map(json.loads, lines)


async def count_passes(ask: Callable[[str], Awaitable[str]]) -> int:
    waiting = rows()

    async def work() -> int:
        return sum([await ask(row["input"]) == row["expected"] for row in waiting])

    return sum(await asyncio.gather(*(work() for _ in range(AT_ONCE))))


def report(package: str, passed: int) -> None:
    print(json.dumps({"version": version(package), "passed": passed}))


def _keep_to_loopback() -> None:
    """A later release of a peer may fetch something that today's does not."""
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def allow(host: object) -> None:
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise SystemExit(f"The peer tried to reach {host}. Switch that off.")

    def guarded_resolve(host: Any, *arguments: Any, **options: Any) -> Any:
        allow(host)
        return resolve(host, *arguments, **options)

    def guarded_connect(self: socket.socket, address: Any) -> None:
        allow(address[0] if isinstance(address, tuple) else address)
        connect(self, address)

    socket.getaddrinfo, socket.socket.connect = guarded_resolve, guarded_connect


_keep_to_loopback()
