"""The rows that a launch's targets select."""

from sqlalchemy import Connection

from evalkeeper.platform.runs.plan import Scope
from evalkeeper.platform.store import units
from evalkeeper.platform.traces.units import Place, select_units


class NotRehearsed(Exception):
    pass


class Selections:
    """Remembers each answer: finding one reads a whole dataset version, and a version never changes."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, str, str], list[Place]] = {}
        #: False while other writers would have to wait for the search.
        self.may_search = False

    def of(self, db: Connection, version_seq: int, scope: Scope) -> list[Place]:
        key = version_seq, scope.unit_type, scope.selector.model_dump_json()
        if key not in self._known:
            if not self.may_search:
                raise NotRehearsed
            self._known[key] = list(select_units(units.traces(db, version_seq), scope.unit_type, scope.selector))
        return self._known[key]
