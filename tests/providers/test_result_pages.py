"""Large results from a platform that sends whole texts, whatever it is asked."""

import httpx
import pytest

from evalkeeper.domain.records.entities import Scope
from evalkeeper.providers import http
from evalkeeper.providers.aip.client import Aip
from evalkeeper.providers.port import Unavailable


@pytest.fixture
async def hosted(monkeypatch):
    """Gives a client of a platform with rows of these sizes, where a reply is at most 1 MiB."""
    monkeypatch.setattr(http, "MAX_REPLY_BYTES", 2**20)
    sessions = []

    def connect(sizes, page_size=lambda asked: asked, total=True):
        rows = [{"input_id": str(n), "scorer": "m", "score": 1, "prompt": "x" * size} for n, size in enumerate(sizes)]

        def answer(request):
            size, number = page_size(int(request.url.params["page_size"])), int(request.url.params["page"])
            page = {"results": rows[(number - 1) * size : number * size], "total": len(rows) if total else None}
            return httpx.Response(200, json=page)

        credentials = http.Credentials(lambda: "token", "a test")
        sessions.append(http.Session("https://aip.test", credentials, transport=httpx.MockTransport(answer)))
        return Aip(sessions[-1])

    yield connect
    for session in sessions:
        await session.close()


@pytest.mark.parametrize("total", [True, False])
@pytest.mark.parametrize("cap", [1000, 70])
@pytest.mark.parametrize("sizes", [[20_000] * 125, [1] * 630 + [600_000] * 3 + [1] * 9], ids=["all", "late"])
async def test_pages_shrink_until_they_can_be_read_and_each_row_comes_once(hosted, sizes, cap, total):
    aip = hosted(sizes, lambda asked: min(asked, cap), total)
    assert (await aip.results("r")).tallies[Scope("m")].scored == len(sizes)
    assert [row.id async for row in aip.rows("r", 10)] == [str(n) for n in range(len(sizes))]


@pytest.mark.parametrize("sizes", [[2**20], [1] * 100 + [20_000] * 100, [1] * 100 + [20_000] * 100 + [1] * 900])
async def test_rows_that_no_page_can_bring_are_an_error_and_never_skipped(hosted, sizes):
    with pytest.raises(Unavailable, match="more than 1 MiB"):
        await hosted(sizes, lambda asked: 100, total=False).results("r")
