"""A report for a person: one file, which runs no script and loads nothing."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from evalkeeper.reporting import charts, text
from evalkeeper.reporting.report import Report


def render(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("evalkeeper.reporting", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else text.visible(str(value)),
    )
    environment.filters |= {"number": text.number, "scores": text.scores, "gauge": charts.gauge, "bars": charts.bars}
    style = files("evalkeeper.reporting").joinpath("page", "report.css").read_text("utf-8")
    # The policy allows this one style sheet, by its digest, and nothing else.
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    return environment.get_template("report.html").render(report=report, style=Markup(style), style_digest=digest)
