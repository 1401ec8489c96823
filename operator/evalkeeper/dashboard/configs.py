"""Serves a config's page, with each metric over time and the config's runs."""

from dataclasses import dataclass

from aiohttp import web

from evalkeeper.dashboard.reading import TABLE, fetch
from evalkeeper.dashboard.rendering import page
from evalkeeper.dashboard.trends import trends
from evalkeeper.domain.verdict.decision import Phase
from evalkeeper.kube.client import Kube, path_of
from evalkeeper.resources.evalconfig import EVAL_CONFIG
from evalkeeper.resources.evalrun import EVAL_RUN


@dataclass(frozen=True)
class ListedRun:
    name: str
    uid: str
    phase: Phase
    progress: str | None


async def show(request: web.Request, kube: Kube) -> web.Response:
    namespace = request.match_info["namespace"]
    config = await fetch(kube, EVAL_CONFIG, namespace, request.match_info["name"])
    history = config.status.history or []
    runs = await _runs_of(kube, namespace, config.meta.name)
    # Runs are matched by uid, since a hook's next run takes the same name.
    existing = {each.uid for each in runs}
    return page(
        request,
        "config.html",
        config=config,
        history=history,
        trends=trends(history),
        kept=[each for each in history if each.uid in existing],
        unfinished=[each for each in runs if not each.phase.terminal],
    )


async def _runs_of(kube: Kube, namespace: str, config: str) -> list[ListedRun]:
    """Lists a config's runs by filtering all of the namespace's.

    The config's status names only its newest run, and Kubernetes 1.30 has no field selector for a config's runs.
    """
    found = []
    columns: list[str] = []
    async for table in kube.pages(path_of(EVAL_RUN, namespace), TABLE):
        columns = columns or [each["name"] for each in table["columnDefinitions"]]
        for row in table["rows"] or ():
            cells, meta = dict(zip(columns, row["cells"], strict=True)), row["object"]["metadata"]
            if cells["Config"] == config:
                phase = Phase(cells["Phase"] or Phase.PENDING)
                found.append(ListedRun(meta["name"], meta["uid"], phase, cells["Progress"]))
    return found
