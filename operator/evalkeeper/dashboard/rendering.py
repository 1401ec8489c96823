"""Turns a template into a response, and names each page's URL."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http import HTTPStatus
from urllib.parse import quote

from aiohttp import web
from jinja2 import Environment, PackageLoader

from evalkeeper.dashboard.standing import of_phase
from evalkeeper.reporting.html import templates
from evalkeeper.reporting.text import interval_text, setting

#: Set on a request whose token came from the sign-in form.
SIGNED_IN = web.RequestKey("signed_in", bool)


@dataclass
class Problem(Exception):
    """Ends a request with a page that says what to do."""

    status: int
    title: str
    advice: str
    cause: str = ""


def link(namespace: str, *parts: str) -> str:
    return "/namespaces/" + "/".join(quote(part, safe="") for part in (namespace, *parts))


def with_query(request: web.Request, **changes: str | int | None) -> str:
    """This page's URL, with some parameters changed. Empty ones are left out."""
    query = {key: str(value) for key, value in {**request.query, **changes}.items() if value}
    return str(request.rel_url.with_query(query))


def ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    units = ((86400, "d"), (3600, "h"), (60, "min"))
    return next((f"{seconds // size:.0f} {unit} ago" for size, unit in units if seconds >= size), "just now")


@cache
def _templates() -> Environment:
    environment = templates(PackageLoader("evalkeeper.dashboard", "page"))
    environment.auto_reload = False
    environment.filters |= {"ago": ago, "standing": of_phase, "interval": interval_text, "setting": setting}
    environment.filters["count"] = "{:,}".format
    environment.globals |= {"link": link, "with_query": with_query}
    return environment


def page(request: web.Request, template: str, code: int = HTTPStatus.OK, /, **values: object) -> web.Response:
    text = _templates().get_template(template).render(request=request, signed_in=request.get(SIGNED_IN), **values)
    return web.Response(text=text, status=code, content_type="text/html")


def problem_page(request: web.Request, problem: Problem) -> web.Response:
    return page(request, "problem.html", problem.status, problem=problem)
