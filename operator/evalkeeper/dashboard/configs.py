"""A config: each metric over time, and its runs."""

from aiohttp import web

from evalkeeper.dashboard.reading import fetch
from evalkeeper.dashboard.rendering import page
from evalkeeper.dashboard.trends import trends
from evalkeeper.kube.client import METADATA_LIST, Kube, path_of
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalrun import EVAL_RUN


async def show(request: web.Request, kube: Kube) -> web.Response:
    namespace = request.match_info["namespace"]
    config = await fetch(kube, EVAL_CONFIG, namespace, request.match_info["name"])
    history = config.status.history or []
    # By uid, since a hook's next run takes the same name.
    pages = kube.pages(path_of(EVAL_RUN, namespace), METADATA_LIST)
    existing = {each["metadata"]["uid"] async for listed in pages for each in listed["items"] or ()}
    kept = [each for each in history if each.uid in existing]
    return page(request, "config.html", config=config, history=history, trends=trends(history), kept=kept)
