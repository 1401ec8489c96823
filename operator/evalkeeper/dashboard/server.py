"""Defines the dashboard's routes and the rules for every response, and runs its server."""

import asyncio
import gc
import logging
import signal
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler

from evalkeeper.dashboard import configs, gates, overview, runs
from evalkeeper.dashboard.access import Access
from evalkeeper.dashboard.reading import NAME, NAME_OR_ID, NAMESPACE
from evalkeeper.dashboard.rendering import Problem, problem_page
from evalkeeper.dashboard.rows import PLATFORM
from evalkeeper.kube.client import Kube, KubeError
from evalkeeper.providers.aip.client import Aip
from evalkeeper.reporting.html import style_sheet

View = Callable[[web.Request, Kube], Awaitable[web.Response]]

_IN = f"/namespaces/{{namespace:{NAMESPACE}}}"
_VIEWS: dict[str, View] = {
    "/": overview.show,
    f"{_IN}/gates/{{name:{NAME}}}": gates.show,
    f"{_IN}/configs/{{name:{NAME}}}": configs.show,
    f"{_IN}/runs/{{name:{NAME}}}": runs.show,
    f"{_IN}/runs/{{name:{NAME}}}/report": runs.show_report,
    f"{_IN}/diff": runs.choose_diff,
    f"{_IN}/diff/{{a:{NAME_OR_ID}}}/{{b:{NAME}}}": runs.show_diff,
    f"{_IN}/diff/{{a:{NAME_OR_ID}}}/{{b:{NAME}}}/rows": runs.show_diff_rows,
    f"{_IN}/identities": runs.show_identities,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

_log = logging.getLogger(__name__)


class CannotListen(Exception):
    """The dashboard cannot open its port."""


def application(access: Access, platform: Aip | None = None) -> web.Application:
    """Builds the web application. With `platform`, rows are read with its token instead of each run's key."""

    @web.middleware
    async def answer(request: web.Request, handler: Handler) -> web.StreamResponse:
        response: web.StreamResponse
        try:
            access.check(request)
            response = await handler(request)
        except Exception as error:
            if isinstance(error, KubeError) and error.status == HTTPStatus.UNAUTHORIZED:
                response = access.unauthorized(request, str(error))
            else:
                response = problem_page(request, _explained(error))
        response.headers.update(_HEADERS)
        return response

    def with_kube(view: View) -> Handler:
        async def handler(request: web.Request) -> web.Response:
            async with access.kube(request) as kube:
                return await view(request, kube)

        return handler

    def own(name: str) -> str:
        return files("evalkeeper.dashboard").joinpath("page", name).read_text("utf-8")

    app = web.Application(middlewares=[answer], client_max_size=64 * 1024)
    if platform:
        app[PLATFORM] = platform
    app.add_routes(web.get(path, with_kube(view)) for path, view in _VIEWS.items())
    app.add_routes(access.routes())
    app.router.add_get("/dashboard.css", _fixed(style_sheet() + own("dashboard.css"), "text/css"))
    app.router.add_get("/dashboard.js", _fixed(own("dashboard.js"), "text/javascript"))
    app.router.add_get("/icon.svg", _fixed(own("icon.svg"), "image/svg+xml"))
    app.router.add_get("/healthz", _fixed("ok", "text/plain"))
    return app


def _fixed(text: str, content_type: str) -> Handler:
    async def handler(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type)

    return handler


def _explained(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case KubeError(status=HTTPStatus.FORBIDDEN):
            advice = "Ask an admin for the view role in this namespace."
            return Problem(error.status, "You may not view this", advice, str(error))
        case KubeError(status=HTTPStatus.NOT_FOUND):
            advice = "This cluster lacks evalkeeper's CRDs, or has older ones. `evalkeeper doctor` says what to do."
            return Problem(HTTPStatus.BAD_GATEWAY, "evalkeeper is not installed", advice)
        case KubeError():
            advice = "Check that `kubectl get evalconfigs` works, then reload this page."
            return Problem(HTTPStatus.BAD_GATEWAY, "The cluster cannot be read", advice, str(error))
        case web.HTTPMethodNotAllowed():
            return Problem(error.status, "The dashboard is read-only", "Make changes in git, or with kubectl.")
        case web.HTTPException():
            return Problem(error.status, error.reason.capitalize(), "Check the address, or start from the overview.")
    _log.error("a page failed", exc_info=error)
    advice = "This is a fault in evalkeeper. The dashboard's log has the details."
    return Problem(HTTPStatus.INTERNAL_SERVER_ERROR, "This page failed", advice)


async def serve(app: web.Application, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Serves the application until SIGINT or SIGTERM."""
    # A long listing makes many thousands of objects, and collecting garbage meanwhile costs more than parsing it.
    gc.freeze()
    gc.set_threshold(100_000)
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    # aiohttp logs a malformed header with its value, which may be a token.
    logging.getLogger("aiohttp.server").disabled = True
    runner = web.AppRunner(
        app, access_log=None, handler_cancellation=True, shutdown_timeout=2, max_field_size=32 * 1024
    )
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise CannotListen(f"cannot listen on {host}:{port}: {error.strerror}. Give another --port") from None
        announce(f"http://localhost:{runner.addresses[0][1]}")
        await stop.wait()
    finally:
        await runner.cleanup()
