"""The model that every side asks: a server in its own process, which counts its calls."""

import asyncio
import json
import socket
import subprocess
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

from aiohttp import web

HOST = "127.0.0.1"


def answer_to(question: str) -> str:
    """It says no to a quarter, so that a side which mixes up its answers gets another count."""
    return "yes" if zlib.crc32(question.encode()) % 4 else "no"


@dataclass(frozen=True)
class Server:
    port: int

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"

    def take_counts(self) -> dict[str, int]:
        """The calls, the distinct questions and the most calls at once, since it was last asked."""
        connection = HTTPConnection(HOST, self.port, timeout=60)
        connection.request("POST", "/counts")
        counts: dict[str, int] = json.load(connection.getresponse())
        connection.close()
        return counts


@contextmanager
def serving(latency: float = 0) -> Iterator[Server]:
    with socket.create_server((HOST, 0), backlog=1024) as listener:
        command = [sys.executable, __file__, str(listener.fileno()), str(latency)]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                server = Server(listener.getsockname()[1])
                server.take_counts()  # It returns once the server is up.
                yield server
            finally:
                process.terminate()


def _app(latency: float) -> web.Application:
    asked: list[str] = []
    waiting = most = 0

    async def think(question: str) -> str:
        nonlocal waiting, most
        asked.append(question)
        waiting += 1
        most = max(most, waiting)
        await asyncio.sleep(latency)
        waiting -= 1
        return answer_to(question)

    async def plain(request: web.Request) -> web.Response:
        return web.json_response({"text": await think((await request.json())["q"])})

    async def chat(request: web.Request) -> web.Response:
        sent = await request.json()
        message = {"role": "assistant", "content": await think(sent["messages"][-1]["content"])}
        return web.json_response(
            {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": sent["model"]}
            | {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
            | {"usage": {"prompt_tokens": 30, "completion_tokens": 1, "total_tokens": 31}}
        )

    async def counts(_: web.Request) -> web.Response:
        nonlocal most
        taken = {"calls": len(asked), "distinct": len(set(asked)), "at_once": most}
        asked.clear()
        most = 0
        return web.json_response(taken)

    app = web.Application()
    routes = {"/ask": plain, "/v1/chat/completions": chat, "/counts": counts}
    app.add_routes(web.post(path, handler) for path, handler in routes.items())
    return app


if __name__ == "__main__":
    inherited = socket.socket(fileno=int(sys.argv[1]))
    web.run_app(_app(float(sys.argv[2])), sock=inherited, print=None, access_log=None, backlog=1024)
