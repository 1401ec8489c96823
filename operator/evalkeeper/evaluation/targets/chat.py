"""Calls an OpenAI-compatible chat completions endpoint."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from evalkeeper.domain.connections.json_template import with_run_id
from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.cells.reasoning import split_reasoning
from evalkeeper.evaluation.results import Attempts, NoAnswer, Reply
from evalkeeper.evaluation.scorers.metric import Cells
from evalkeeper.evaluation.targets import caches
from evalkeeper.evaluation.targets.client import Call, EndpointClient
from evalkeeper.evaluation.targets.completions import Completion, read_completion, total_tokens
from evalkeeper.evaluation.targets.endpoint import Response
from evalkeeper.evaluation.targets.exchange import messages_of, usage_of


class ChatClient(EndpointClient[Completion]):
    """Reads chat completions, and takes the connection's secrets out of them.

    The system under test and the judge share it.
    """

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
        completion = read_completion(
            response.text,
            self.connection.accept_finish_reasons,
            with_tools=self._offers_tools,
            setting_name=self.connection.setting_name,
        )
        return replace(
            completion,
            text=completion.text and self._headers.redact(completion.text),
            reasoning=completion.reasoning and self._headers.redact(completion.reasoning),
            model=completion.model and clip(self._headers.redact(completion.model), 256),
            finish_reason=completion.finish_reason and clip(self._headers.redact(completion.finish_reason), 256),
        )


class ChatSystem(ChatClient):
    """Calls a chat model as the system under test."""

    is_under_test = True
    default_headers = caches.NO_CACHE_HEADERS
    #: This becomes true with the first reply that LiteLLM serves from its cache.
    _has_litellm_cache = False

    @property
    def _offers_tools(self) -> bool:
        return bool(self.connection.tools)

    async def respond(self, cells: Cells, attempts: Attempts) -> Reply:
        """Asks the model for its answer to one row.

        An incomplete reply is not retried: asking until the model answers well would inflate its score.
        """
        body, read = self._body(cells), partial(self._answer, attempts)
        if not self._has_litellm_cache and (reply := await self._ask_unless_cached(Call(body, read), attempts)):
            return reply
        return await self.ask(Call(caches.LITELLM_NO_CACHE_FIELDS | body, read), attempts)

    def _body(self, cells: Cells) -> dict[str, Any]:
        system_prompt = self.connection.system_prompt
        messages = [{"role": "system", "content": system_prompt}] if system_prompt else []
        body = self._base_body | {"messages": messages + messages_of(cells)}
        if self._offers_tools:
            body["tools"] = self.connection.tools
        return body

    async def _ask_unless_cached(self, call: Call[Completion, Reply], attempts: Attempts) -> Reply | None:
        """Makes the call, but discards its reply, complete or not, and returns None if LiteLLM's cache served it."""
        try:
            reply = await self.ask(call, attempts)
            if not self._is_litellm_hit(attempts):
                return reply
        except NoAnswer:
            if not self._is_litellm_hit(attempts):
                raise
        attempts.answered = False
        return None

    def _is_litellm_hit(self, attempts: Attempts) -> bool:
        return attempts.cached and self._has_litellm_cache

    def _parse(self, response: Response) -> Completion:
        self._has_litellm_cache |= bool(response.headers.get(caches.LITELLM_HIT_HEADER))
        return super()._parse(response)

    def _answer(self, attempts: Attempts, completion: Completion) -> Reply:
        """Splits a completion into its reasoning and its answer. Raises `NoAnswer` if the answer is not complete."""
        inline_reasoning, text = ("", None) if completion.text is None else split_reasoning(completion.text)
        reasoning = "\n".join(filter(None, (completion.reasoning, inline_reasoning)))
        reply = Reply.of(
            text,
            reasoning,
            completion.model,
            completion.finish_reason,
            tool_calls=self._headers.redacted_json(completion.tool_calls),
            usage=usage_of(self.connection, attempts.seconds, completion.input_tokens, completion.output_tokens),
        )
        if fault := completion.fault or caches.why_not_fresh(attempts):
            raise NoAnswer(fault, reply)
        if text is None and completion.text is not None:
            raise NoAnswer("the reply is incomplete: its reasoning is never closed", reply)
        if not (text or "").strip() and not completion.finished:
            raise NoAnswer("the reply is incomplete: it has no answer after its reasoning", reply)
        return reply
