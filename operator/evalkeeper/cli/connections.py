"""Runs a command's coroutine against the platform or the cluster, and turns their failures into exit code 2."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, TypeVar

from evalkeeper.cli.output import fail, say
from evalkeeper.domain.errors import ClusterError, ReconcileError, SettingsError

if TYPE_CHECKING:
    from evalkeeper.kube.client import Kube
    from evalkeeper.providers.aip.client import Aip

T = TypeVar("T")


def chosen_namespace(namespace: str | None, context: str | None) -> str | None:
    """Returns the given namespace, or else kubectl's.

    Without a kubectl context it returns None, which stands for the shared workspace.
    """
    from evalkeeper.kube.kubeconfig import KubeconfigError, NoContext, select

    try:
        return namespace or select(context).namespace
    except NoContext:
        return None
    except KubeconfigError as error:
        if context:
            fail(str(error))
        say(f"warning: {error}. Using the shared workspace; give -n for a namespace's own", err=True)
        return None


def with_platform(namespace: str | None, job: Callable[["Aip"], Awaitable[T]]) -> T:
    """Runs the job in the namespace's workspace, or in the shared workspace if the namespace is None."""
    from evalkeeper.providers.settings import PlatformSettings

    async def connected() -> T:
        async with PlatformSettings.load().connect() as shared:
            return await job(await shared.within(namespace) if namespace else shared)

    return run_async(connected())


def with_cluster(context: str | None, job: Callable[["Kube"], Awaitable[T]]) -> T:
    from evalkeeper.kube.client import Kube

    async def connected() -> T:
        async with await Kube.connect(context) as kube:
            return await job(kube)

    return run_async(connected())


def run_async(job: Coroutine[None, None, T]) -> T:
    try:
        return asyncio.run(job)
    except ReconcileError as problem:
        fail(problem.message)
    except (SettingsError, ClusterError) as error:
        fail(str(error))
