"""Builds SQL over the text inside JSON columns, which the two databases spell differently.

A user's text is always a bound parameter.
"""

import json
import re
from typing import Any

from sqlalchemy import JSON, ColumnElement, Connection, Text, case, cast, func, literal, literal_column, or_, select

Sql = ColumnElement[Any]


class JsonText:
    def __init__(self, db: Connection) -> None:
        self._postgres = db.dialect.name == "postgresql"

    def string(self, column: Sql) -> Sql:
        """Selects the text of a JSON string."""
        if self._postgres:
            return self._without_nul(column).op("#>>", return_type=Text)(literal_column("'{}'"))
        return func.json_extract(self._without_nul(column), "$", type_=Text)

    def cell(self, column: Sql, name: str) -> Sql:
        """Selects the text of one member of a JSON object."""
        if self._postgres:
            return self._without_nul(column).op("->>", return_type=Text)(literal(storable(name), Text))
        if re.fullmatch(r"[\w -]+", name, re.ASCII):
            return func.json_extract(self._without_nul(column), f'$."{name}"', type_=Text)
        # This way is slower, but a JSON path cannot hold every name.
        members = func.json_each(self._without_nul(column)).table_valued("key", "value")
        return select(members.c.value).where(members.c.key == storable(name)).scalar_subquery()

    def holds(self, column: Sql, wanted: str, *parts: Sql) -> Sql:
        """Tests whether one of these parts of the column contains the text.

        The JSON is parsed only if its stored form contains the text.

        Both databases ignore the case of ASCII letters. Others match as typed, in lower or upper case, or capitalized.
        """
        cases = (wanted, wanted.lower(), wanted.upper(), wanted.capitalize())
        spellings = {each.encode().lower().decode() for each in cases}
        stored = or_(*(self._like(cast(column, Text), json.dumps(each)[1:-1]) for each in spellings))
        return stored & or_(*(self._like(part, storable(each)) for part in parts for each in spellings))

    def _without_nul(self, column: Sql) -> Sql:
        """Replaces NUL with U+FFFD, but only in values that have one: looking costs far less than copying all."""
        stored = cast(column, Text)
        replaced = func.replace(stored, r"\u0000", r"\ufffd")
        if self._postgres:
            return case((func.strpos(stored, r"\u0000") > 0, cast(replaced, JSON)), else_=column)
        return case((stored.op("GLOB", is_comparison=True)(r"*\u0000*"), replaced), else_=column)

    def _like(self, text: Sql, wanted: str) -> Sql:
        if self._postgres:
            return func.strpos(func.lower(text.collate("C")), wanted.encode().lower().decode()) > 0
        return text.contains(wanted, autoescape=True)


def storable(text: str) -> str:
    """Replaces NUL, which neither database can hold in text, with U+FFFD, as `string` and `cell` do."""
    return text.replace("\0", "\ufffd")
