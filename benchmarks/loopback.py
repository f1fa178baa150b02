"""`serve PORT` answers /N with N characters; `ask URL FILE` is the bare client."""

import asyncio
import json
import os
import sys
from pathlib import Path

from aiohttp import ClientSession, web


async def answer(request: web.Request) -> web.Response:
    await request.read()
    return web.json_response({"text": os.urandom(int(request.match_info["n"]) // 2).hex()})


async def ask(url: str, file: str) -> int:
    rows = map(json.loads, Path(file).read_text().splitlines())

    async def work(session: ClientSession) -> int:
        passed = 0
        for row in rows:
            async with session.post(url, json={"q": row["input"]}) as reply:
                passed += (await reply.json())["text"] == row["expected"]
        return passed

    async with ClientSession() as session:
        return sum(await asyncio.gather(*(work(session) for _ in range(64))))


if __name__ == "__main__":
    if sys.argv[1] == "ask":
        print(asyncio.run(ask(*sys.argv[2:])))
    else:
        app = web.Application()
        app.router.add_post("/{n}", answer)
        web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), print=None)
