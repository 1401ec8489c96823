"""Traces that real frameworks made, with a scripted model. tests/recordings/scenarios.py has the scripts."""

import lzma
from functools import cache
from pathlib import Path

import pytest

from evalkeeper.domain.datasets.declarations import Selector
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.scorers.registry import METRICS
from evalkeeper.evaluation.traces.otlp import read_traces
from evalkeeper.evaluation.traces.partitions import select_units
from recordings.scenarios import ANSWER, FINDING, QUESTION, SCENARIOS

FOLDER = Path(__file__).parents[1] / "recordings"
ALL = sorted(path.name.removesuffix(".jsonl.xz") for path in FOLDER.glob("*.xz"))
ONLY_HANDOFFS = [name for name in ALL if "-supervisor-" in name or "-state-" in name]
WITHOUT_CONTENT = ["adk-native", "openai-agents-openllmetry-chat"]
COMPLETE = [name for name in ALL if name not in ONLY_HANDOFFS]
CASES = [(name, case) for name in ALL for case in SCENARIOS if name in COMPLETE or "handoff" in case]


def text_of(name):
    path = FOLDER / name
    return path.read_text() if path.suffix else lzma.decompress(path.with_suffix(".jsonl.xz").read_bytes()).decode()


def units(text, kind="trace", **selector):
    traces = read_traces(text)
    return [place.unit(kind, dict(enumerate(traces))) for place in select_units(traces, kind, Selector(**selector))]


@cache
def recorded(name):
    found = units(text_of(name))
    by_scenario = {next(unit.roots).span.text("service.name"): unit for unit in found}
    assert len(by_scenario) == len(found)
    return by_scenario


def score(metric, unit, **params):
    metric = METRICS[f"agent.{metric}"]
    return metric.score(unit, metric.default_params | params)


def test_every_framework_is_recorded_and_no_path_is_in_a_recording():
    assert {name.partition("-")[0] for name in COMPLETE} == {"adk", "langgraph", "openai"}
    assert [name for name in ALL if 'File \\"/' in text_of(name) or "site-packages" in text_of(name)] == []


@pytest.mark.parametrize(("name", "scenario"), CASES)
def test_orders_is_the_only_subagent_and_is_valid_only_when_it_answered(name, scenario):
    unit = recorded(name)[scenario]
    if not SCENARIOS[scenario].orders:
        with pytest.raises(Unscorable, match="called no sub-agent"):
            score("subagent_validity", unit)
        return
    assert [node.span.name.removesuffix("_agent") for node in unit.nodes if node.is_subagent] == ["orders"]
    if name == "openai-agents-otel" and "blank" in scenario:
        with pytest.raises(Unscorable, match="Python objects in place of text"):
            score("subagent_validity", unit)
        return
    finding = score("subagent_validity", unit)
    if "failed" in scenario:
        assert (finding.value, "the model is down" in finding.reason) == (0, True)
    elif name in WITHOUT_CONTENT:
        assert (finding.value, finding.reason) == (0, "orders has no recorded response")
    else:
        assert finding.value == ("good" in scenario)


@pytest.mark.parametrize("name", COMPLETE)
@pytest.mark.parametrize(
    ("scenario", "expected", "value"),
    [
        ("right-tool", "find_order", 1),
        ("right-tool", "support find_order", 1),
        ("wrong-tool", "find_order", 0),
        ("failed-tool", "issue_refund", 0),
        ("as-tool-good", "orders find_order", 1),
        ("as-tool-failed", "orders find_order", 0.5),
    ],
)
def test_each_call_is_one_step(name, scenario, expected, value):
    assert score("step_accuracy", recorded(name)[scenario], expected_steps=expected.split()).value == value


@pytest.mark.parametrize("name", COMPLETE)
def test_parallel_calls_are_two_steps(name):
    unit, calls = recorded(name)["parallel-calls"], ["find_order", "check_stock"]
    assert max(score("step_accuracy", unit, expected_steps=order).value for order in (calls, calls[::-1])) == 1


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("adk-native", "transfer_to_agent,orders,find_order"),
        ("adk-openinference", "transfer_to_agent,orders,find_order"),
        ("langgraph-openinference", "support,transfer_to_orders,orders,find_order"),
        ("langgraph-openllmetry", "support,transfer_to_orders,orders,find_order"),
        ("langgraph-supervisor-openinference", "transfer_to_orders_agent,orders_agent,find_order"),
        ("openai-agents-openinference", "handoff to orders,orders,find_order"),
        ("openai-agents-openllmetry", "support,orders,find_order"),
    ],
)
def test_a_handoff_is_a_step_where_it_is_recorded_as_a_tool_call(name, steps):
    assert score("step_accuracy", recorded(name)["handoff-good"], expected_steps=steps.split(",")).value == 1


@pytest.mark.parametrize(("name", "scenario"), [case for case in CASES if "failed" not in case[1]])
def test_the_judge_is_shown_the_last_answer_and_nothing_that_an_agent_said_as_evidence(name, scenario):
    unit = recorded(name)[scenario]
    orders_answers = "handoff" in scenario and "supervisor" not in name
    if name in WITHOUT_CONTENT or (orders_answers and "blank" in scenario):
        with pytest.raises(Unscorable, match=r"has no (recorded )?response|Python objects"):
            score("hallucination", unit)
        return
    (turn,) = score("hallucination", unit).evidence["turns"]
    # ADK's own GenAI spans record a thought as text.
    response = turn["response"].partition("order. ")[2] if name == "adk-native-genai" else turn["response"]
    assert response == (FINDING if orders_answers else ANSWER)
    assert QUESTION in turn["request"]
    assert response not in turn["request"] + turn["tool_calls"]
    assert ("carrier: DHL" in turn["tool_calls"]) == (scenario != "wrong-tool")


@pytest.mark.parametrize("name", [name for name in COMPLETE if not name.startswith("openai")])
def test_an_agent_that_crashed_gives_the_judge_nothing_to_acquit(name):
    with pytest.raises(Unscorable, match="no response to judge"):
        score("hallucination", recorded(name)["as-tool-failed"])


@pytest.mark.parametrize("name", [name for name in ALL if name not in WITHOUT_CONTENT])
def test_the_answer_is_measured_without_its_envelope_or_reasoning(name):
    unit = recorded(name)["handoff-good"]
    assert [score("subagent_validity", unit, min_response_length=len(FINDING) + n).value for n in (0, 1)] == [1, 0]


@pytest.mark.parametrize(
    ("name", "subagent", "value"),
    [("langgraph-blank-subagent.json", "orders_agent", 0), ("openai-agents-good-subagent.json", "orders", 1)],
)
def test_a_span_target_and_a_trace_target_agree(name, subagent, value):
    (trace,), (span,) = units(text_of(name)), units(text_of(name), "span", subagent=True)
    assert next(span.roots).span.name == subagent
    assert [score("subagent_validity", unit).value for unit in (trace, span)] == [value, value]
