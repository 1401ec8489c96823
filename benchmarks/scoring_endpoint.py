"""For scoring.py: `serve` is a model and a JSON API that take 50 ms, and `call` is the floor, a bare client."""

import asyncio
import json
import random
import sys
import time

import aiohttp
import uvloop
from aiohttp import web

LATENCY_SECONDS = 0.05
CONCURRENCY = 64
_WORDS = [f"{stem}{ending}" for stem in ("order", "refund", "parcel", "account", "invoice") for ending in range(400)]


def row(number: int) -> tuple[str, str, str]:
    """A prompt of 15 words, a reference of 30, and a response that differs from it in every third row."""
    words = random.Random(number).choices(_WORDS, k=45)
    reference = f"{' '.join(words[15:30])}, {' '.join(words[30:])}."
    response = reference if number % 3 else reference.replace(words[20], "other")
    return f"{number} {' '.join(words[:14])}?", reference, response


def serve(port: int, rows: int) -> None:
    messages = ({"role": "assistant", "content": row(number)[2]} for number in range(rows))
    choices = ({"message": message, "finish_reason": "stop"} for message in messages)
    usage = {"prompt_tokens": 60, "completion_tokens": 40}
    replies = [json.dumps({"model": "bench", "choices": [choice], "usage": usage}).encode() for choice in choices]

    sources = [{"id": f"page-{rank}", "text": row(rank)[1]} for rank in range(5)]
    answers = [json.dumps({"answer": row(number)[2], "sources": sources}).encode() for number in range(rows)]

    async def ask(request: web.Request) -> web.Response:
        number = int((await request.json())["question"].partition(" ")[0])
        await asyncio.sleep(LATENCY_SECONDS)
        return web.Response(body=answers[number], content_type="application/json")

    async def complete(request: web.Request) -> web.Response:
        number = int((await request.json())["messages"][-1]["content"].partition(" ")[0])
        await asyncio.sleep(LATENCY_SECONDS)
        return web.Response(body=replies[number], content_type="application/json")

    async def healthz(_: web.Request) -> web.Response:
        return web.Response()

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.post("/ask", ask), web.get("/healthz", healthz)])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, print=None, loop=uvloop.new_event_loop())


async def _call(url: str, rows: int, chat: bool) -> float:
    prompts = iter([row(number)[0] for number in range(rows)])

    async def caller(session: aiohttp.ClientSession) -> None:
        for prompt in prompts:
            messages = [{"role": "user", "content": prompt}]
            body = {"model": "bench", "messages": messages} if chat else {"question": prompt}
            async with session.post(f"{url}/v1/chat/completions" if chat else f"{url}/ask", json=body) as reply:
                await reply.json()

    start = time.perf_counter()
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await asyncio.gather(*(caller(session) for _ in range(CONCURRENCY)))
    return time.perf_counter() - start


def call(url: str, rows: int, *, chat: bool) -> float:
    """The seconds that it takes to make the calls, scoring and storing nothing."""
    return uvloop.run(_call(url, rows, chat))


if __name__ == "__main__":
    serve(*map(int, sys.argv[1:]))
