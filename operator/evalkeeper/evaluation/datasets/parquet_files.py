"""Reads a Parquet file's records as JSON values. It runs in the child process of `unpacking`."""

import math
import re
from collections.abc import Iterator
from datetime import date, time
from decimal import Decimal
from typing import Any, BinaryIO

from arro3.core import Array, DataType
from arro3.io import read_parquet

from evalkeeper.evaluation.errors import InvalidInput
from evalkeeper.evaluation.fields import without_repeats

# A batch is small, so that even rows of the largest size fit in the child process's memory.
_BATCH_ROWS = 16
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


def read_records(file: BinaryIO) -> Iterator[dict[str, Any]]:
    reader = read_parquet(file, batch_size=_BATCH_ROWS)
    kept = without_repeats([(name, at) for at, name in enumerate(reader.schema.names)])
    kept = {name: at for name, at in kept.items() if not _PANDAS_INDEX.fullmatch(name)}
    for batch in reader:
        for values in zip(*(_values(name, batch.column(at)) for name, at in kept.items()), strict=True):
            yield dict(zip(kept, values, strict=True))


def _values(name: str, column: Array) -> list[Any]:
    if DataType.is_float32(column.type):
        # This goes through text, since a direct cast would turn 0.1 into 0.10000000149011612.
        column = column.cast(DataType.string()).cast(DataType.float64())
    try:
        return [_json_value(value) for value in column.to_pylist()]
    except (ValueError, OverflowError, NotImplementedError) as error:
        raise InvalidInput(f"the column {name!r} cannot be read: {error}") from None


def _json_value(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            # pandas marks a missing value with NaN.
            return None if math.isnan(value) else value
        case dict():
            return {key: _json_value(each) for key, each in value.items()}
        # A Parquet map arrives as a list of pairs.
        case [tuple(), *_]:
            return {str(key): _json_value(each) for key, each in value}
        case list():
            return [_json_value(each) for each in value]
        case bytes():
            # Some writers store text as bytes. Other bytes, such as an image, are not loaded.
            try:
                return value.decode()
            except UnicodeDecodeError:
                return None
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
    return str(value)
