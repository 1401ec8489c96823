"""Makes datasets' files, and reads them as the platform does."""

import json
from io import BytesIO

from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from openpyxl import Workbook

from evalkeeper.evaluation.datasets.declared import DatasetDeclaration, read_declared
from support.declared_datasets import body_of


def read(file, content, **options):
    content = content if isinstance(content, bytes) else content.encode()
    declaration = DatasetDeclaration.parse(body_of(content, file=file, **options)["declaration"])
    return list(read_declared(declaration, BytesIO(content))[1])


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def workbook(edit=lambda book: None, **sheets):
    book, file = Workbook(), BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(file)
    return file.getvalue()


def parquet(**columns):
    """A column is a list of strings, or an Arrow array."""
    arrays = {
        name: Array(each, DataType.string()) if isinstance(each, list) else each for name, each in columns.items()
    }
    write_parquet(Table.from_pydict(arrays), file := BytesIO(), compression="zstd(1)")
    return file.getvalue()
