"""Inserting many rows."""

import json
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from sqlalchemy import JSON, Connection, Table

_ROWS_A_STATEMENT = 500


def insert_many(db: Connection, table: Table, rows: Iterable[Sequence[Any]]) -> None:
    """Each row has a value for every column, in the table's order.

    Many rows to a statement, and not `executemany`: that gives up the GIL for each row, and waits behind
    the event loop to get it back.
    """
    as_json = [isinstance(column.type, JSON) for column in table.columns]
    slot = "?" if db.dialect.paramstyle == "qmark" else "%s"
    head = f"INSERT INTO {table.name} ({', '.join(table.columns.keys())}) VALUES "
    slots = f"({', '.join([slot] * len(as_json))})"
    remaining = iter(rows)
    while batch := list(islice(remaining, _ROWS_A_STATEMENT)):
        values = tuple(
            json.dumps(value) if encode and value is not None else value
            for row in batch
            for encode, value in zip(as_json, row, strict=True)
        )
        db.exec_driver_sql(head + ", ".join([slots] * len(batch)), values)
