"""An aiohttp loop that stores nothing."""

import work  # isort: skip

import asyncio

from aiohttp import ClientSession


async def main() -> int:
    async def ask(question: str) -> str:
        async with session.post(f"{work.URL}/ask", json={"q": question}) as reply:
            return (await reply.json())["text"]

    async with ClientSession() as session:
        return await work.count_passes(ask)


work.report("aiohttp", asyncio.run(main()))
