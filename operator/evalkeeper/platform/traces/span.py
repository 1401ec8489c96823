"""A span as it is stored, and what the OpenInference and OpenTelemetry GenAI conventions say it is."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

SpanKind = Literal[
    "agent",
    "chain",
    "decision",
    "embedding",
    "evaluator",
    "guardrail",
    "llm",
    "prompt",
    "reranker",
    "retriever",
    "tool",
]

_OPENINFERENCE_KINDS: dict[str, SpanKind] = {kind: kind for kind in get_args(SpanKind)}
_GEN_AI_KINDS: dict[str, SpanKind] = {
    "chat": "llm",
    "embeddings": "embedding",
    "execute_tool": "tool",
    "generate_content": "llm",
    "invoke_agent": "agent",
    "invoke_workflow": "chain",
    "retrieval": "retriever",
    "text_completion": "llm",
}
_OPERATION = "gen_ai.operation.name"


@dataclass(frozen=True)
class Span:
    id: str
    parent_id: str | None
    span_name: str
    start: int
    end: int
    #: The status message of a span whose status is ERROR, which may be empty.
    error: str | None
    #: Its own attributes over those of its resource.
    attributes: dict[str, Any]

    @property
    def kind(self) -> SpanKind | None:
        """None for a span that neither convention describes, such as an HTTP call."""
        declared = self.text("openinference.span.kind").lower()
        return _OPENINFERENCE_KINDS.get(declared) or _GEN_AI_KINDS.get(self.text(_OPERATION))

    @property
    def name(self) -> str:
        """The tool's or the agent's own name. Other spans may carry that of the agent they work for."""
        if (kind := self.kind) not in ("agent", "tool"):
            return self.span_name
        named = self.text(f"{kind}.name") or self.text(f"gen_ai.{kind}.name")
        return named or self.span_name.removeprefix(f"{self.text(_OPERATION)} ")

    @property
    def failure(self) -> str | None:
        """Why the span failed, or None if it did not."""
        return self.error or self.text("error.type") or (None if self.error is None else "no cause was recorded")

    def text(self, key: str) -> str:
        """An attribute that names something. Ids are often recorded as whole numbers."""
        value = self.attributes.get(key)
        return str(value).strip() if type(value) in (str, int) else ""
