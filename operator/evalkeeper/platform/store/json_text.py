"""SQL over the text inside JSON columns, which the two databases spell differently. Users' text is always bound."""

import json
from typing import Any

from sqlalchemy import JSON, ColumnElement, Connection, Text, cast, func, literal, literal_column, or_, select

Sql = ColumnElement[Any]


class JsonText:
    def __init__(self, db: Connection) -> None:
        self._postgres = db.dialect.name == "postgresql"

    def string(self, column: Sql) -> Sql:
        """The text of a JSON string."""
        if self._postgres:
            return cast(_without_nul(column), JSON).op("#>>", return_type=Text)(literal_column("'{}'"))
        return func.json_extract(_without_nul(column), "$", type_=Text)

    def cell(self, column: Sql, name: str) -> Sql:
        """The text of one member of a JSON object."""
        if self._postgres:
            return cast(_without_nul(column), JSON).op("->>", return_type=Text)(literal(storable(name), Text))
        # Not a JSON path, in which a name cannot hold a quote.
        members = func.json_each(_without_nul(column)).table_valued("key", "value")
        return select(members.c.value).where(members.c.key == storable(name)).scalar_subquery()

    def holds(self, column: Sql, wanted: str, *parts: Sql) -> Sql:
        """Whether one of these parts of the column holds the text. The JSON is parsed only if it holds it as stored.

        Both databases ignore the case of ASCII letters. Others match as typed, in lower or upper case, or capitalized.
        """
        cases = (wanted, wanted.lower(), wanted.upper(), wanted.capitalize())
        spellings = {each.encode().lower().decode() for each in cases}
        stored = or_(*(self._like(cast(column, Text), json.dumps(each)[1:-1]) for each in spellings))
        return stored & or_(*(self._like(part, storable(each)) for part in parts for each in spellings))

    def _like(self, text: Sql, wanted: str) -> Sql:
        if self._postgres:
            return func.strpos(func.lower(text.collate("C")), wanted.encode().lower().decode()) > 0
        return text.contains(wanted, autoescape=True)


def storable(text: str) -> str:
    """As `string` and `cell` give it: with U+FFFD for NUL, which neither database can hold in text."""
    return text.replace("\0", "\ufffd")


def _without_nul(column: Sql) -> Sql:
    return func.replace(cast(column, Text), r"\u0000", r"\ufffd")
