"""Calls to an OpenAI-compatible chat completions endpoint."""

from dataclasses import replace
from typing import Any

from evalkeeper.domain.errors import clip
from evalkeeper.platform.catalog.entries import AnyConnection
from evalkeeper.platform.model import NoAnswer, Reply
from evalkeeper.platform.reasoning import split_reasoning
from evalkeeper.platform.scorers.metric import Cells
from evalkeeper.platform.targets.client import Call, EndpointClient
from evalkeeper.platform.targets.completions import Completion, read_completion, total_tokens
from evalkeeper.platform.targets.exchange import messages_of, usage_of


class ChatClient(EndpointClient[Completion]):
    spends_tokens = True

    @property
    def _offers_tools(self) -> bool:
        return False

    def _tokens_in(self, document: Any) -> int:
        return total_tokens(document.get("usage")) if isinstance(document, dict) else 0

    def _parse(self, body: bytes, seconds: float) -> Completion:
        completion = read_completion(body, self.connection.accept_finish_reasons, with_tools=self._offers_tools)
        return replace(
            completion,
            text=completion.text and self._headers.redact(completion.text),
            reasoning=completion.reasoning and self._headers.redact(completion.reasoning),
            model=completion.model and clip(self._headers.redact(completion.model), 256),
            finish_reason=completion.finish_reason and clip(self._headers.redact(completion.finish_reason), 256),
            seconds=seconds,
        )


class ChatSystem(ChatClient):
    """A chat model as the system under test."""

    @property
    def _offers_tools(self) -> bool:
        return bool(self.connection.tools)

    async def respond(self, cells: Cells) -> Reply:
        """An incomplete reply is not retried: asking until the model answers well would inflate its score."""
        system_prompt = self.connection.system_prompt
        messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
        body = base_body(self.connection) | {"messages": messages + messages_of(cells)}
        if self._offers_tools:
            body["tools"] = self.connection.tools
        return await self.ask(Call(body, self._answer))

    def _answer(self, completion: Completion) -> Reply:
        in_text, text = ("", None) if completion.text is None else split_reasoning(completion.text)
        reasoning = "\n".join(filter(None, (completion.reasoning, in_text)))
        reply = Reply.of(
            text,
            reasoning,
            completion.model,
            completion.finish_reason,
            tool_calls=self._headers.redacted_json(completion.tool_calls),
            usage=usage_of(self.connection, completion.seconds, completion.input_tokens, completion.output_tokens),
        )
        if completion.fault or (text is None and completion.text is not None):
            raise NoAnswer(completion.fault or "the reply is incomplete: its reasoning is never closed", reply)
        if not (text or "").strip() and not completion.finished:
            raise NoAnswer("the reply is incomplete: it has no answer after its reasoning", reply)
        return reply


def base_body(connection: AnyConnection) -> dict[str, Any]:
    return {"model": connection.model, **connection.sampling.model_dump(exclude_none=True), **connection.extra_body}
