"""What `doctor` asks of a platform."""

from aiohttp import web
from aiohttp.test_utils import TestServer

from evalkeeper.doctor.platform import check_platform


async def test_doctor_asks_for_one_result_with_no_texts(monkeypatch):
    queries = {}

    async def answer(request):
        queries[request.path] = dict(request.query)
        return web.json_response({"ops": [], "items": [{"id": "r1"}], "metrics": [], "results": []})

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app) as server:
        monkeypatch.setenv("AIP_API_URL", str(server.make_url("")))
        monkeypatch.setenv("AIP_TOKEN", "a-token")
        results = {check.name: check.result async for check in check_platform()}
    assert results["GET /runs/{id}/results"] == "ok"
    assert queries["/runs/r1/results"] == {"page": "1", "page_size": "1", "max_text_length": "0"}
