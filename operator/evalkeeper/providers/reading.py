"""Replies are read tolerantly, but a field that a decision rests on is never guessed."""

import math
from collections.abc import Callable, Sequence
from http import HTTPStatus
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from evalkeeper.domain.fit import Objection
from evalkeeper.providers.http import Reply, Session
from evalkeeper.providers.port import Absent, Contended, Refused, Unavailable


def _finite(value: Any) -> float | None:
    """Anything but a finite JSON number is no score."""
    if type(value) not in (int, float) or abs(value) > 1e300:
        return None
    return float(value) if math.isfinite(value) else None


Id = Annotated[str, Field(min_length=1, max_length=200)]
Number = Annotated[float | None, BeforeValidator(_finite)]
Count = Annotated[int, Field(ge=0, lt=2**53)]


class Wire(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


W = TypeVar("W", bound=Wire)


def read(session: Session, model: type[W], data: Any) -> W:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        where = session.quote(".".join(map(str, first["loc"])), 80)
        cause = f"{where}: {first['msg']}" if where else "not a JSON object"
        raise Unavailable(f"the platform at {session.url} sent an unreadable {model.__name__} ({cause})") from None


def body_of(
    session: Session,
    request: str,
    reply: Reply,
    cause_field: str,
    objections: Callable[[dict[str, Any]], Sequence[Objection]] = lambda _: (),
) -> Any:
    """The JSON of a success. A client error is raised as what it means."""
    if reply.status < 400:
        return reply.json
    answered = f"the platform at {session.url} answered {request} with HTTP {reply.status}"
    if not isinstance(reply.json, dict):
        # An ingress says 404 too while its backend restarts, and that proves nothing.
        raise Unavailable(f"{answered}, and not in JSON: if this lasts, check the URL")
    message = f"{answered}: {session.quote(str(reply.json.get(cause_field) or 'no detail'))}"
    if reply.status == HTTPStatus.NOT_FOUND:
        raise Absent(message)
    if reply.status == HTTPStatus.CONFLICT:
        raise Contended(message)
    raise Refused(message, objections(reply.json))
