"""The context in which a scan runs the readers. Its look-ups are answered with no connection."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from lineage_compat._config.connections import Connection
from lineage_compat._config.options import Options
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._databases.catalog import Catalog, Views
from lineage_compat._databases.definition import Database
from lineage_compat._databases.resolver import Resolver
from lineage_compat._integrations.context import ExtractionContext
from lineage_compat._integrations.registry import registry
from lineage_compat._model.definitions import Definition, TableName
from lineage_compat._model.lineage import Dataset, DatasetKind, Lineage, Problem
from lineage_compat._model.markers import marker_of
from lineage_compat._safety.guard import caught
from lineage_compat._scan.child.definitions import may_reshape, routine_key
from lineage_compat._scan.child.knowledge import Effects, Knowledge, namespace_of_connection
from lineage_compat._scan.child.marked import with_unplaced, with_values
from lineage_compat._scan.child.unknowns import plain
from lineage_compat._scan.seen import Columns
from lineage_compat.sql import Analysis

_T = TypeVar("_T")

_FILLING_FROM_THE_LEFT = ("postgres", "redshift")
_GIVE_MORE = "Give the scan --definitions or --runs, or write names and columns out in the SQL."


class OfflineContext(ExtractionContext):
    def __init__(
        self,
        runtime: AirflowRuntime,
        options: Options,
        knowledge: Knowledge,
        knows_connection: Callable[[str], bool],
        task: tuple[str, str],
        own_tables: Container[Dataset],
    ) -> None:
        super().__init__(runtime, options, registry().hooks)
        self.knowledge = knowledge
        self.knows_connection = knows_connection
        self.effects = Effects()
        self.reshaped: set[Dataset] = set()
        """The tables whose columns the task's SQL may change."""
        self.other_columns: dict[Dataset, Columns] = {}
        """What DDL files say of the task's tables."""
        self.unknown_connections: dict[str, None] = {}
        self.hook_params: Mapping[str, Any] = {}
        """Those of an operator whose connection is unknown, so that it has no hook."""
        self.last_run = knowledge.seen.tasks.get(task)
        self.own_tables = own_tables
        """Those that an earlier reading showed the task to define."""
        self.asks_before_defining = False
        self._regions: dict[str, str] = {}

    def connection(self, conn_id: str) -> Connection:
        """One that is unknown has no host, so its id names what it leads to."""
        conn_id = plain(conn_id)
        if self.knows_connection(conn_id):
            return super().connection(conn_id)
        self.unknown_connections[conn_id] = None
        extra = {}
        if not os.environ.get("AWS_DEFAULT_REGION"):
            extra["region_name"] = marker_of(f"the region of {conn_id}")
            self._regions[extra["region_name"]] = conn_id
        projects = self.knowledge.seen.places.get(conn_id, {}).get("bigquery", ())
        if len(projects) == 1:
            extra["project"] = next(iter(projects)) or ""
        return Connection(conn_id=conn_id, extra=extra)

    def database(
        self, conn_id: str, hook_params: Mapping[str, Any] | None = None, **settings: Any
    ) -> Database:
        if self.knows_connection(conn_id):
            return super().database(plain(conn_id), hook_params, **settings)
        self.unknown_connections[plain(conn_id)] = None
        given = {**self.hook_params, **(hook_params or {})}
        given.update({name: value for name, value in settings.items() if value})
        return self.knowledge.unknown_database(plain(conn_id), given)

    def analyze(
        self, database: Database, sql: Any, target: Dataset | None = None, **arguments: Any
    ) -> Lineage:
        given = [sql] if isinstance(sql, str) else sql
        filled = [with_values(plain(text)) for text in given]
        texts = [text for text, _ in filled]
        lineage = super().analyze(database, texts, target, **arguments)
        if target is not None and _may_skip_columns(lineage, target):
            lineage = super().analyze(
                database, texts, attrs.evolve(target, columns=()), **arguments
            )
        if target is not None and target.columns is None:
            self.effects.may_define.add(self.final(target))
        defined = self.knowledge.defined(self._resolver(database).database)
        for dataset in (*lineage.inputs, *lineage.outputs):
            if dataset.namespace == database.namespace and dataset.name in defined.columns:
                self.other_columns[self.final(dataset)] = defined.columns[dataset.name]
        edges = defined.view_edges([d for d in lineage.inputs if self._is_as_in_the_ddl(d)])
        if edges and self.options.follow_views:
            views = {edge.target.dataset for edge in edges}
            inputs = [
                attrs.evolve(d, kind=DatasetKind.view) if d in views else d for d in lineage.inputs
            ]
            lineage = attrs.evolve(
                lineage, inputs=inputs, definitions=[*lineage.definitions, *edges]
            )
        return with_unplaced(lineage, [origin for _, origins in filled for origin in origins])

    def columns(self, database: Database, name: str) -> Sequence[str]:
        """A dbt model asks about its own table as it is before, which its SQL does not tell."""
        self.asks_before_defining = True
        try:
            return super().columns(database, name)
        finally:
            self.asks_before_defining = False

    def without_region(self, dataset: Dataset) -> Dataset:
        """The region of an unknown AWS connection is a part of the host."""
        for marker, conn_id in self._regions.items():
            if marker in dataset.namespace:
                return attrs.evolve(
                    dataset, namespace=namespace_of_connection(dataset.platform, conn_id)
                )
        return dataset

    def final(self, dataset: Dataset) -> Dataset:
        return self.knowledge.final(self.without_region(dataset))

    def _is_as_in_the_ddl(self, dataset: Dataset) -> bool:
        return not self.knowledge.is_defined_by_tasks(self.final(dataset))

    def _resolver(self, database: Database) -> Resolver:
        if database not in self._resolvers:
            self._resolvers[database] = _OfflineResolver(database, self)
        return self._resolvers[database]


def _may_skip_columns(lineage: Lineage, target: Dataset) -> bool:
    """Rows pass over hidden and generated columns, which only a real catalog marks."""
    if not target.columns or target.platform in _FILLING_FROM_THE_LEFT:
        return False
    written = {edge.target.column for edge in lineage.edges if edge.target.dataset == target}
    for output in lineage.outputs:
        written.update(output.columns_written or () if output == target else ())
    return not written.issuperset(target.columns)


class _OfflineCatalog(Catalog):
    def __init__(self, database: Database, context: OfflineContext) -> None:
        self._database = database
        self._context = context
        self.namespace = context.final(Dataset(database.namespace, "-")).namespace

    def placements(self, tables: Sequence[str]) -> Mapping[str, str]:
        """Where the same task's last run found each bare name."""
        last_run = self._context.last_run
        schemas: dict[str | None, set[str | None]] = {}
        if last_run is None:
            return {}
        for dataset in (*last_run.lineage.inputs, *last_run.lineage.outputs):
            if dataset.namespace == self.namespace:
                schemas.setdefault(dataset.table, set()).add(dataset.schema)
        sure = [table for table in tables if len(schemas.get(table, ())) == 1]
        return {table: schema for table in sure for schema in schemas[table] if schema}

    def columns(self, table: TableName) -> Columns:
        context = self._context
        dataset = context.final(Dataset(self._database.namespace, table.dotted))
        in_ddl = context.knowledge.defined(self._database).columns.get(table.dotted)
        has_others = bool(in_ddl) or dataset in context.knowledge.seen.columns
        context.effects.asked_tables[dataset] = has_others
        if not context.knowledge.gives_columns:
            return {}
        if context.asks_before_defining and dataset in context.own_tables:
            return dict(in_ddl or context.knowledge.seen.columns.get(dataset) or {})
        return dict(context.knowledge.columns(dataset, in_ddl) or {})

    def routines(self, name: TableName) -> Sequence[Definition]:
        knowledge, key = self._context.knowledge, (self.namespace, routine_key(name.table))
        self._context.effects.asked_routines.add(key)
        by_tasks = knowledge.routines.get(key, set()) if knowledge.gives_routines else set()
        if by_tasks:
            return list(map(Definition, by_tasks)) if len(by_tasks) == 1 else ()
        return list(map(Definition, knowledge.defined(self._database).routines.get(key[1], ())))

    def views(self, tables: Sequence[TableName]) -> Views:
        views = self._context.knowledge.defined(self._database).views
        return {
            table: Definition(views[table.dotted][0]) for table in tables if table.dotted in views
        }


class _OfflineResolver(Resolver):
    def __init__(self, database: Database, context: OfflineContext) -> None:
        database = attrs.evolve(
            database,
            dialect=database.dialect or "generic",
            open_catalog=lambda: self._catalog,
            has_routines=True,
            has_views=True,
        )
        super().__init__(database, context.budget, context.timeline)
        self._context = context
        self._catalog: _OfflineCatalog = _OfflineCatalog(database, context)

    @property
    def is_connected(self) -> bool:
        return True

    def ask(self, question: Callable[[Any], _T]) -> _T | None:
        # A reader's own questions, as for a job's record, have no answer.
        with caught():
            return question(self._catalog)
        return None

    def failure_problem(self, consequence: str, datasets: Sequence[Dataset] = ()) -> Problem:
        message = f"A scan asks no database, so {consequence}."
        problem = super().failure_problem(consequence, datasets)
        return attrs.evolve(problem, message=message, fix=_GIVE_MORE)

    def _with_full_names(self, request: Any) -> tuple[Analysis, list[Problem]]:
        analysis, problems = super()._with_full_names(request)
        if all(self._placements.values()):
            # No name is left for the usual schema, and that problem alone names no dataset.
            problems = [problem for problem in problems if problem.datasets]
        return analysis, problems

    def _note_definitions(self, analysis: Analysis) -> None:
        super()._note_definitions(analysis)
        context = self._context
        sql = ";\n".join(query.text for query in analysis.lineage.queries)
        for routine in analysis.routines:
            context.effects.routines.add((self._catalog.namespace, routine_key(routine), sql))
        redefined = set(analysis.redefined)
        for dataset in analysis.lineage.outputs:
            table = analysis.tables.get(dataset)
            if table and table in redefined and may_reshape(sql, table.table):
                context.reshaped.add(context.final(dataset))
