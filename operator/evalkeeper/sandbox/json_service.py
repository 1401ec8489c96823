"""Provides the example services' command line and server. The variable RELEASE picks the release."""

import argparse
import os
import re
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

Json = dict[str, Any]


def words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z]+", text.lower())}


@dataclass(frozen=True)
class JsonService:
    path: str
    releases: Collection[str]
    #: This function takes the release and a request's JSON, and returns the reply.
    answer: Callable[[str, Json], Json]

    def handler(self, env: Mapping[str, str]) -> Callable[[web.BaseRequest], Awaitable[web.Response]]:
        if (release := env.get("RELEASE", "1.0")) not in self.releases:
            raise ValueError(f"RELEASE must be one of {', '.join(self.releases)}")

        async def handle(request: web.BaseRequest) -> web.Response:
            if request.path == "/healthz":
                return web.Response(text="ok\n")
            if (request.method, request.path) != ("POST", self.path):
                raise web.HTTPNotFound
            try:
                return web.json_response(self.answer(release, await request.json()) | {"release": release})
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                return web.json_response({"error": f"the request is malformed: {error!r}"}, status=400)

        return handle

    def serve(self) -> None:
        parser = argparse.ArgumentParser()
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8080)
        options, app = parser.parse_args(), web.Application()
        app.router.add_route("*", "/{path:.*}", self.handler(os.environ))
        web.run_app(app, host=options.host, port=options.port)
