"""Implements `evalkeeper doctor`."""

from typing import Annotated

import typer

from evalkeeper.cli.options import Format, KubeContext, Namespace, Output
from evalkeeper.cli.output import print_json, print_table


def doctor(
    namespace: Namespace = None,
    operator_namespace: Annotated[str, typer.Option(help="Where the operator is installed.")] = "evalkeeper-system",
    argocd_namespace: Annotated[str, typer.Option(help="Where Argo CD is installed.")] = "argocd",
    context: KubeContext = None,
    output: Output = Format.TABLE,
) -> None:
    """Check the CRDs, RBAC, the operator, Argo CD and the platform, changing nothing. Exits 2 for a failure."""
    import asyncio

    from evalkeeper.cli.connections import chosen_namespace
    from evalkeeper.doctor.check import Check, CheckStatus
    from evalkeeper.doctor.cluster import check_cluster
    from evalkeeper.doctor.platform import check_platform

    async def run_checks() -> list[Check]:
        found = [check async for check in check_cluster(context, namespace, operator_namespace, argocd_namespace)]
        # If the kubeconfig cannot be used, the first check has already said why.
        chosen = namespace if found[0].result is CheckStatus.FAIL else chosen_namespace(namespace, context)
        return found + [check async for check in check_platform(chosen)]

    checks = asyncio.run(run_checks())
    if output is Format.JSON:
        print_json([vars(check) for check in checks])
    else:
        print_table(("result", "check", "detail"), ((check.result, check.name, check.detail) for check in checks))
    raise typer.Exit(2 if any(check.result is CheckStatus.FAIL for check in checks) else 0)
