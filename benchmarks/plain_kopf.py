"""The yardstick: an EvalConfig operator as kopf's manual would have it, making evalkeeper's platform calls."""

import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from typing import Any

import kopf

from evalkeeper.domain.config.content import PartialConfig, parse_content
from evalkeeper.domain.verdict.limits import OwnLimits
from evalkeeper.providers.settings import PlatformSettings
from evalkeeper.runtime.read_cache import ReadCache

KIND = ("evalkeeper.dev", "v1alpha1", "evalconfigs")
stack = AsyncExitStack()


@kopf.on.startup()
async def connect(memo: kopf.Memo, settings: kopf.OperatorSettings, **_: Any) -> None:
    settings.persistence.progress_storage = kopf.AnnotationsProgressStorage()
    memo.platform = await stack.enter_async_context(PlatformSettings.load().connect())
    memo.cache = ReadCache()
    # As many calls at once as evalkeeper makes. Unbounded, they would time out in the connection pool.
    memo.limit = asyncio.Semaphore(16)


@kopf.on.create(*KIND)
@kopf.on.update(*KIND)
async def publish(spec: Any, name: str, meta: Any, patch: kopf.Patch, memo: kopf.Memo, **_: Any) -> None:
    async with memo.limit:
        # With `since` at 0, this shares its look-ups more freely than the operator does.
        platform = memo.cache.for_config(memo.platform, 0, resync=False)
        content = parse_content(dict(spec["content"]))
        await platform.check(PartialConfig(content), OwnLimits())
        record = await platform.eval_configs.find(name)
        if record is None:
            record = await platform.eval_configs.create(name, "", content.document())
        elif record.body != content.document():
            await platform.eval_configs.update(record.id, name, "", content.document())
    now, generation = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), meta["generation"]
    ready = {"type": "Ready", "status": "True", "reason": "Published", "lastTransitionTime": now}
    patch.status.update(configId=record.id, observedGeneration=generation)
    patch.status["conditions"] = [ready | {"observedGeneration": generation}]


@kopf.timer(*KIND, interval=300, initial_delay=300)
async def repair(**arguments: Any) -> None:
    await publish(**arguments)
