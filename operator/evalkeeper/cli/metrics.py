"""Implements `evalkeeper metrics`, which shows what the platform can score, and with which params."""

import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from evalkeeper.cli.options import Format, KubeContext, Namespace, Output
from evalkeeper.cli.output import fail, print_json, print_table, say

if TYPE_CHECKING:
    from evalkeeper.providers.aip.discovery import Discovery
    from evalkeeper.providers.aip.wire import AipOp

T = TypeVar("T")

app = typer.Typer(help="Look up the metrics of the platform at AIP_API_URL.", no_args_is_help=True)

MetricFilter = Annotated[str | None, typer.Option("--metric", help="Only this metric.")]


@app.command("list")
def list_metrics(
    schema: Annotated[str | None, typer.Option(help="Only metrics for this schema, such as gdi_text_v1.")] = None,
    kind: Annotated[str | None, typer.Option(help="Only this kind: metric or trace_metric.")] = None,
    source: Annotated[str | None, typer.Option(help="Only this source: builtin, upload or custom.")] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
    output: Output = Format.TABLE,
) -> None:
    """List the platform's metrics."""
    ops = [
        op
        for op in _ops(_chosen_namespace(namespace, context))
        if schema in (None, *(op.accepts or ())) and kind in (None, op.kind) and source in (None, op.source)
    ]
    if output is Format.JSON:
        return print_json([op.model_dump() for op in ops])
    rows = ((op.name, _kind_of_limit(op), ",".join(op.accepts or ()), op.description) for op in ops)
    return print_table(("name", "gate", "accepts", "description"), rows)


@app.command()
def info(name: str, namespace: Namespace = None, context: KubeContext = None, output: Output = Format.TABLE) -> None:
    """Show one metric: what it needs, and its params."""
    from evalkeeper.domain.metrics.instances import scorer_of
    from evalkeeper.domain.metrics.params import named_params

    op = _op(_chosen_namespace(namespace, context), name)
    if output is Format.JSON:
        return print_json(op.model_dump())
    say(f"{op.name}: {op.description or ''}")
    say(f"Gate:     {_kind_of_limit(op)} ({op.direction or 'no direction given'})")
    say(f"Scores:   {', '.join(op.accepts or ())}, {op.execution_strategy or op.scorer_contract}")
    say(f"Columns:  {', '.join(op.required_columns or ()) or 'none required'}")
    if op.named_instances:
        say(f"Several:  name each instance, as in {scorer_of(op.name)}/mine")
    params = named_params(op.config_schema or {})
    required = (op.config_schema or {}).get("required", ())
    if not params:
        return say("Params:   none")
    say("")
    rows = (
        (
            key,
            sub.get("type"),
            json.dumps(sub["default"]) if "default" in sub else "(required)" * (key in required),
            sub.get("description"),
        )
        for key, sub in params.items()
    )
    return print_table(("param", "type", "default", "description"), rows)


@app.command()
def suggest(
    dataset: Annotated[str, typer.Argument(help="The dataset's name or id.")],
    namespace: Namespace = None,
    context: KubeContext = None,
    output: Output = Format.TABLE,
) -> None:
    """Rank the metrics that suit a dataset."""
    advice = _discover(_chosen_namespace(namespace, context), lambda discovery: discovery.suggestions(dataset))
    if output is Format.JSON:
        return print_json(advice.model_dump())
    for warning in advice.warnings:
        say(f"warning: {warning}", err=True)
    return print_table(("rank", "metric", "reason"), ((s.rank, s.metric, s.reason) for s in advice.suggestions))


@app.command()
def configs(
    metric: MetricFilter = None, namespace: Namespace = None, context: KubeContext = None, output: Output = Format.TABLE
) -> None:
    """List each metric's default config and its named overrides."""
    namespace = _chosen_namespace(namespace, context)
    every = _discover(namespace, lambda discovery: discovery.config_status())
    found = [each for each in every if metric in (None, each.metric_name)]
    if metric and not found:
        say(f"no config is stored for {_op(namespace, metric).name}", err=True)
    if output is Format.JSON:
        return print_json([each.model_dump() for each in found])
    rows: list[tuple[object, ...]] = []
    for each in found:
        stored = [("default", each.default), *(("override", override) for override in each.overrides)]
        rows += [
            (each.metric_name, role, it.config_name, it.config_version, it.usage_count, json.dumps(it.params))
            for role, it in stored
            if it
        ] or [(each.metric_name, "none stored", None, None, None, None)]
    return print_table(("metric", "role", "name", "version", "runs", "params"), rows)


@app.command()
def usage(
    name: Annotated[str, typer.Argument(help="The metric config's name on the platform.")],
    metric: MetricFilter = None,
    version: Annotated[str | None, typer.Option(help="Only this version.")] = None,
    namespace: Namespace = None,
    context: KubeContext = None,
    output: Output = Format.TABLE,
) -> None:
    """List the runs that pin a metric config."""
    runs = _discover(_chosen_namespace(namespace, context), lambda discovery: discovery.usage(name, metric, version))
    if output is Format.JSON:
        return print_json(runs)
    if not runs:
        return say(f"no run pins a metric config named {name!r}", err=True)
    rows = ((r["id"], r["eval_run"], r["status"], r["gate"], r["created_at"], ", ".join(r["pins"])) for r in runs)
    return print_table(("run-id", "evalrun", "status", "gate", "created", "pins"), rows)


def _chosen_namespace(namespace: str | None, context: str | None) -> str | None:
    from evalkeeper.cli.connections import chosen_namespace

    return chosen_namespace(namespace, context)


def _ops(namespace: str | None) -> list["AipOp"]:
    from evalkeeper.cli.connections import with_platform

    return sorted(with_platform(namespace, lambda aip: aip.ops()), key=lambda op: op.name)


def _op(namespace: str | None, name: str) -> "AipOp":
    from evalkeeper.domain.metrics.instances import MetricRegistry, why_unknown

    ops = MetricRegistry({op.name: op for op in _ops(namespace)})
    return ops.get(name) or fail(f"the platform has no metric {name!r}; {why_unknown(name, ops)}")


def _discover(namespace: str | None, query: Callable[["Discovery"], Awaitable[T]]) -> T:
    from evalkeeper.cli.connections import with_platform
    from evalkeeper.providers.aip.discovery import Discovery

    return with_platform(namespace, lambda aip: query(Discovery(aip)))


def _kind_of_limit(op: "AipOp") -> str:
    return {"higher_is_better": "threshold", "lower_is_better": "ceiling"}.get(op.direction or "", "either")
