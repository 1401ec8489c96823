"""Reads a dataset's rows and counts its slices, so that what cannot work is refused before a run is paid for."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from evalkeeper.domain.verdict.slices import Slicing, Survey, cell_texts
from evalkeeper.evaluation.memory import MIB, batched, row_memory
from evalkeeper.platform.store import datasets
from evalkeeper.platform.store.database import Database
from evalkeeper.platform.store.datasets import DatasetVersion
from evalkeeper.platform.store.errors import NotFound

_ROWS_PER_READ = 1000
_READ_BYTES = 2 * MIB


@dataclass(frozen=True)
class _VersionRows:
    """Iterates over a dataset version's rows. As a cache key, it is equal for versions with the same rows."""

    digest: str
    database: Database = field(compare=False)
    version: DatasetVersion = field(compare=False)

    def __iter__(self) -> Iterator[Mapping[str, str]]:
        return chain.from_iterable(row_batches(self.database, self.version))


def row_batches(database: Database, version: DatasetVersion) -> Iterator[list[Mapping[str, str]]]:
    """Reads all rows in order, in short transactions, with few of them in memory at once."""
    seq, every = version.seq, range(version.row_count)
    for start in every[::_ROWS_PER_READ]:
        positions = list(every[start : start + _ROWS_PER_READ])
        with database.read() as db:
            memory = {at: row_memory(size) for at, size in datasets.row_sizes(db, seq, positions).items()}
        read = 0
        for batch in batched(sorted(memory), memory.__getitem__, _READ_BYTES):
            with database.read() as db:
                cells = datasets.cells_at(db, seq, batch)
            read += len(cells)
            if cells:
                yield [cells[at] for at in sorted(cells)]
        if read < len(positions):
            raise NotFound(f"dataset {version.ref!r} was pruned, so its rows are gone")


def slice_cells(database: Database, version: DatasetVersion, columns: Collection[str]) -> Iterator[dict[str, str]]:
    """Yields each row's cells in these columns, in order, as limits see them. With no columns, nothing is read."""
    for row in _VersionRows(version.digest, database, version) if columns else ():
        yield cell_texts(row, columns)


def survey(database: Database, version: DatasetVersion, slicing: Slicing) -> Survey:
    return _survey(_VersionRows(version.digest, database, version), slicing)


@lru_cache(maxsize=1024)
def _survey(rows: _VersionRows, slicing: Slicing) -> Survey:
    """Counts the slices and caches the result, since each reconcile asks again, and a version never changes."""
    return slicing.survey(rows)
