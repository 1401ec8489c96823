import asyncio
from types import SimpleNamespace

from evalkeeper.domain.config.inputs import DatasetIdentity, Endpoint, Inputs
from evalkeeper.domain.errors import Invalid, Reason
from evalkeeper.providers.aip.row_checks import RowChecks


async def test_configs_that_share_a_check_each_get_a_refusal_of_their_own():
    async def refuse(*_, **__):
        raise Invalid(Reason.PLATFORM_REFUSED, "no")

    checks, api = RowChecks(), SimpleNamespace(workspace="shop", call=refuse)
    checks.supported = True
    inputs = Inputs(DatasetIdentity("golden", 1, "sha256:0"), Endpoint("bot"))
    asked = [checks.ask(api, inputs, {"llm.rouge": {}}) for _ in range(3)]
    refusals = await asyncio.gather(*asked, return_exceptions=True)
    assert ([each.message for each in refusals], len(set(map(id, refusals)))) == (["no"] * 3, 3)
