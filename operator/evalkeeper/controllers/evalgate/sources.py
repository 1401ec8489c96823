"""Reads the ConfigMaps and Secrets that a gate's pods refer to, and tracks when each last changed."""

import asyncio
from collections.abc import Collection, Mapping
from datetime import datetime

from evalkeeper.controllers.base import Context
from evalkeeper.controllers.secrets import read_secret
from evalkeeper.domain.revisions import ABSENT, Source, SourceRef, content_digest, is_untracked, last_written
from evalkeeper.resources.base import CONFIG_MAP, AnyObject
from evalkeeper.resources.conditions import stamp
from evalkeeper.resources.evalgate import EvalGateStatus, TrackedSource


async def read_sources(
    ctx: Context, namespace: str, refs: Collection[SourceRef], status: EvalGateStatus
) -> Mapping[SourceRef, Source]:
    """Live, as a pod must never be approved by stale content. Those that are untracked are left out."""
    objects = await asyncio.gather(*(_get(ctx, namespace, ref) for ref in refs))
    earlier = {SourceRef(each.kind, each.name): each for each in status.sources or ()}
    tracked, sources = [], {}
    for ref, obj in sorted(zip(refs, objects, strict=True), key=lambda each: each[0]):
        if obj and is_untracked(obj.raw):
            continue
        key = await ctx.revision_key() if obj and ref.kind == "Secret" else b""
        digest = content_digest(obj.raw, key) if obj else ABSENT
        tracked.append(record := _track(ref, digest, obj, earlier.get(ref), stamp(ctx.now())))
        record.observed_version = int(obj.meta.resource_version) if obj else None
        unedited = obj is not None and not record.replaced and record.since == obj.meta.creation_timestamp
        sources[ref] = Source(ref, digest, record.since, record.version, unedited)
    status.sources = tracked or None
    return sources


async def _get(ctx: Context, namespace: str, ref: SourceRef) -> AnyObject | None:
    if ref.kind == "Secret":
        return await read_secret(ctx.cluster, namespace, ref.name, "the pod template")
    return await ctx.cluster.get(CONFIG_MAP, namespace, ref.name)


def _track(
    ref: SourceRef, digest: str, obj: AnyObject | None, earlier: TrackedSource | None, now: datetime
) -> TrackedSource:
    """The API server records when content was written, but not when a key was removed or the object deleted."""
    written = last_written(obj.raw) if obj else None
    found = TrackedSource(kind=ref.kind, name=ref.name, digest=digest, since=written)
    found.version = int(obj.meta.resource_version) if obj else None
    if earlier is None:
        found.since = written or (now if obj else None)
        return found
    rewritten = written is not None and (earlier.since is None or written > earlier.since)
    if digest == earlier.digest and not rewritten:  # if it was rewritten, it may have had other content in between
        return earlier
    found.since = written if rewritten else now
    had = earlier.last_digest if earlier.digest == ABSENT else earlier.digest
    found.last_digest = had if digest == ABSENT else None
    found.replaced = earlier.replaced or (digest != ABSENT and had not in (None, digest)) or None
    return found
