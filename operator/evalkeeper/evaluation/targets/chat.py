"""Calls to an OpenAI-compatible chat completions endpoint."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from evalkeeper.domain.connections.json_template import with_run_id
from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.cells.reasoning import split_reasoning
from evalkeeper.evaluation.results import Attempts, NoAnswer, Reply
from evalkeeper.evaluation.scorers.metric import Cells
from evalkeeper.evaluation.targets import caches
from evalkeeper.evaluation.targets.client import Call, EndpointClient, Response
from evalkeeper.evaluation.targets.completions import Completion, read_completion, total_tokens
from evalkeeper.evaluation.targets.exchange import messages_of, usage_of


class ChatClient(EndpointClient[Completion]):
    spends_tokens = True

    @property
    def _offers_tools(self) -> bool:
        return False

    def _tokens_in(self, document: Any) -> int:
        return total_tokens(document.get("usage")) if isinstance(document, dict) else 0

    @cached_property
    def _base_body(self) -> dict[str, Any]:
        connection = self.connection
        extra_body = with_run_id(connection.extra_body, self._endpoint.run_id)
        return {"model": connection.model, **connection.sampling.model_dump(exclude_none=True), **extra_body}

    def _parse(self, response: Response) -> Completion:
        accepted = self.connection.accept_finish_reasons
        completion = read_completion(response.text, accepted, with_tools=self._offers_tools)
        return replace(
            completion,
            text=completion.text and self._headers.redact(completion.text),
            reasoning=completion.reasoning and self._headers.redact(completion.reasoning),
            model=completion.model and clip(self._headers.redact(completion.model), 256),
            finish_reason=completion.finish_reason and clip(self._headers.redact(completion.finish_reason), 256),
        )


class ChatSystem(ChatClient):
    """A chat model as the system under test."""

    is_under_test = True
    default_headers = caches.ASK_CACHES_TO_STAND_ASIDE
    _has_litellm_cache = False

    @property
    def _offers_tools(self) -> bool:
        return bool(self.connection.tools)

    async def respond(self, cells: Cells, attempts: Attempts) -> Reply:
        """An incomplete reply is not retried: asking until the model answers well would inflate its score."""
        system_prompt = self.connection.system_prompt
        messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
        body = self._base_body | {"messages": messages + messages_of(cells)}
        if self._offers_tools:
            body["tools"] = self.connection.tools
        read = partial(self._answer, attempts)
        if not self._has_litellm_cache:
            try:
                reply = await self.ask(Call(body, read), attempts)
                if not (attempts.cached and self._has_litellm_cache):
                    return reply
            except NoAnswer:
                if not (attempts.cached and self._has_litellm_cache):
                    raise
            attempts.answered = False
        return await self.ask(Call(caches.ASK_LITELLM_TO_STAND_ASIDE | body, read), attempts)

    def _parse(self, response: Response) -> Completion:
        self._has_litellm_cache |= bool(response.headers.get(caches.LITELLM_HIT))
        return super()._parse(response)

    def _answer(self, attempts: Attempts, completion: Completion) -> Reply:
        in_text, text = ("", None) if completion.text is None else split_reasoning(completion.text)
        reasoning = "\n".join(filter(None, (completion.reasoning, in_text)))
        reply = Reply.of(
            text,
            reasoning,
            completion.model,
            completion.finish_reason,
            tool_calls=self._headers.redacted_json(completion.tool_calls),
            usage=usage_of(self.connection, attempts.seconds, completion.input_tokens, completion.output_tokens),
        )
        fault = completion.fault or caches.why_not_fresh(attempts)
        if fault or (text is None and completion.text is not None):
            raise NoAnswer(fault or "the reply is incomplete: its reasoning is never closed", reply)
        if not (text or "").strip() and not completion.finished:
            raise NoAnswer("the reply is incomplete: it has no answer after its reasoning", reply)
        return reply
