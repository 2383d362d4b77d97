"""What a scan knows of databases without asking them."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from urllib.parse import quote, unquote

import attrs

from lineage_compat._config.connections import Connection
from lineage_compat._config.options import Options
from lineage_compat._databases.definition import Database
from lineage_compat._databases.names import as_configured, stored_name
from lineage_compat._databases.registry import type_of_connection, type_of_scheme
from lineage_compat._model.lineage import Dataset
from lineage_compat._scan.child.definitions import Defined, defined_on
from lineage_compat._scan.child.places import Places
from lineage_compat._scan.request import Request
from lineage_compat._scan.seen import Columns

_BY_CONNECTION = ":///connection/"


@attrs.define
class Effects:
    """What reading one task showed of its part in the flow of schemas."""

    defines: dict[Dataset, Columns | None] = attrs.field(factory=dict)
    """None where the task may leave the table with columns that are not known."""
    may_define: set[Dataset] = attrs.field(factory=set)
    """Tables that get a query's columns, if those become known."""
    routines: set[tuple[str, str, str]] = attrs.field(factory=set)
    """The namespace, name and SQL of each that it defines."""
    asked_tables: dict[Dataset, bool] = attrs.field(factory=dict)
    """Each with whether a DDL file or a real run has its columns."""
    asked_routines: set[tuple[str, str]] = attrs.field(factory=set)


class Knowledge:
    def __init__(self, request: Request, options: Options, places: Places) -> None:
        self.seen = request.seen
        self.gives_routines = self.gives_columns = False
        """False until every task has been read once, and so all definers are known."""
        self.routines: dict[tuple[str, str], set[str]] = {}
        self.written: set[Dataset] = set()
        """The tables and views that some task's SQL or transfer writes."""
        self._files = request.definitions
        self._options = options
        self._places = places
        self._votes: dict[Dataset, collections.Counter[tuple[str, ...] | None]] = {}
        self._types: dict[tuple[Dataset, tuple[str, ...]], Columns] = {}
        self._defined: dict[tuple[Database, str | None], Defined] = {}

    def placed(self, dataset: Dataset) -> Dataset:
        """Where a real run would have it."""
        scheme, is_by_connection, conn_id = dataset.namespace.partition(_BY_CONNECTION)
        if not is_by_connection:
            return self._places.on_a_worker(dataset)
        seen = [n for n in self.seen.places.get(unquote(conn_id), ()) if n.startswith(f"{scheme}:")]
        return attrs.evolve(dataset, namespace=seen[0]) if len(seen) == 1 else dataset

    def final(self, dataset: Dataset) -> Dataset:
        """Under the name that events give it."""
        placed = self.placed(dataset)
        return as_configured(placed, self._options) or placed

    def defined(self, database: Database) -> Defined:
        key = database, database.conn_id
        if key not in self._defined:
            self._defined[key] = defined_on(database, self._files)
        return self._defined[key]

    def count(self, effects: Effects, votes: int) -> None:
        """Add a task's definitions with 1, and take them back with -1."""
        for dataset, columns in effects.defines.items():
            names = tuple(columns) if columns else None
            counter = self._votes.setdefault(dataset, collections.Counter())
            counter[names] += votes
            if not counter[names]:
                del counter[names]
            if names and columns:
                earlier = self._types.setdefault((dataset, names), columns)
                agreed = {k: kind if earlier[k] == kind else None for k, kind in columns.items()}
                self._types[dataset, names] = agreed
        for namespace, name, sql in effects.routines:
            self.routines.setdefault((namespace, name), set()).add(sql)

    def is_defined_by_tasks(self, dataset: Dataset) -> bool:
        return bool(self._votes.get(dataset))

    def knows_sources_of(self, dataset: Dataset) -> bool:
        """Whether a task shows what it is made from, or real runs show that it is no view."""
        return dataset in self.written or dataset in self.seen.tables

    def columns(self, dataset: Dataset, in_ddl: Columns | None) -> Columns | None:
        """Those on which the tasks that define it agree. Without such, the DDL's or a run's."""
        votes = self._votes.get(dataset)
        if not votes:
            return in_ddl or self.seen.columns.get(dataset)
        names = next(iter(votes)) if len(votes) == 1 else None
        return self._types[dataset, names] if names else None

    def unknown_database(self, conn_id: str, settings: Mapping[str, object]) -> Database:
        """Its kind depends on the id alone, so that every DAG names its tables alike."""
        places = self.seen.places.get(conn_id, {})
        places = {n: names for n, names in places.items() if type_of_scheme(n.partition(":")[0])}
        namespace, names = next(iter(places.items())) if len(places) == 1 else (None, set())
        if namespace:
            kind = type_of_scheme(namespace.partition(":")[0])
        else:
            # Airflow's own connections are called after their types, as `postgres_default` is.
            conn_type = conn_id.removesuffix("_default") if conn_id.endswith("_default") else None
            kind = type_of_connection(Connection(conn_id=conn_id, conn_type=conn_type))
        by_id = namespace_of_connection(kind.scheme if kind else "sql", conn_id)
        case = kind.letter_case if kind else None
        given = settings.get("database") or settings.get("catalog")
        schema = settings.get("schema")
        if kind is None or kind.scheme not in ("snowflake", "trino", "databricks"):
            given, schema = given or schema, None
        seen = next(iter(names)) if len(names) == 1 else None
        return Database(
            namespace or by_id,
            kind.dialect if kind else "generic",
            stored_name(str(given or ""), case)
            or seen
            or (kind.default_database if kind else None),
            stored_name(str(schema or ""), case),
            usual_schema=kind.usual_schema if kind else None,
            conn_id=conn_id,
        )


def namespace_of_connection(scheme: str, conn_id: str) -> str:
    return f"{scheme}{_BY_CONNECTION}{quote(conn_id, safe='')}"


def connection_in(namespace: str) -> str | None:
    """The id of the connection that stands for a namespace's host."""
    return unquote(namespace.partition(_BY_CONNECTION)[2]) or None
