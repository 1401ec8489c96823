"""Asks a team's own service for a score, for `http.scorer`."""

from pydantic_core import to_json

from evalkeeper.domain.errors import clip
from evalkeeper.evaluation.errors import Unscorable
from evalkeeper.evaluation.results import Attempts
from evalkeeper.evaluation.scorers.metric import Grade, Question
from evalkeeper.evaluation.targets.client import GRADER_RETRY_MULTIPLIER, Call
from evalkeeper.evaluation.targets.json_api import Document, JsonClient

_MAX_REASON = 2000


class ScoringService(JsonClient):
    retry_multiplier = GRADER_RETRY_MULTIPLIER

    async def grade(self, metric: str, question: Question, attempts: Attempts) -> Grade:
        """Asks the service for a grade, and raises the same errors as `ask`.

        A reply without a score is not retried, since a program would give the same one again.
        """
        return await self.ask(Call({"metric": metric, **question.evidence}, self._grade), attempts)

    def _grade(self, received: Document) -> Grade:
        match document := received.content:
            case {"score": int(score) | float(score)} if 0 <= score <= 1:
                if isinstance(reason := document.get("reason"), str | None):
                    return Grade(float(score), clip(self._headers.redact(reason), _MAX_REASON) if reason else None)
        raise Unscorable(f'the reply must be {{"score": 0 to 1, "reason": text}}, and is {to_json(document).decode()}')
