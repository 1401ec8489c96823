"""The command line and the server that the examples' services share. The variable RELEASE picks the release."""

import argparse
import os
import re
from collections.abc import Callable, Collection
from typing import Any

from aiohttp import web

Json = dict[str, Any]


def words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z]+", text.lower())}


def serve(path: str, releases: Collection[str], answer: Callable[[str, Json], Json]) -> None:
    """`answer` takes the release and a request's JSON."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    if (release := os.environ.get("RELEASE", "1.0")) not in releases:
        parser.error(f"RELEASE must be one of {', '.join(releases)}")

    async def post(request: web.Request) -> web.Response:
        try:
            return web.json_response(answer(release, await request.json()) | {"release": release})
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            return web.json_response({"error": f"the request is malformed: {error!r}"}, status=400)

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    app = web.Application()
    app.add_routes([web.post(path, post), web.get("/healthz", healthz)])
    web.run_app(app, host=options.host, port=options.port)
