"""What a task read and wrote, and how each column came to be."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from lineage_compat._model.validators import (
    NAME,
    TEXT,
    TEXT_OR_NONE,
    are_column_names,
    are_column_types,
    once,
)


class TextEnum(str, enum.Enum):
    """An enum that prints as its value on every Python, as 3.11's StrEnum does."""

    def __str__(self) -> str:
        return str(self.value)


class EdgeKind(TextEnum):
    """How an edge's source affects its target."""

    # The target column is computed from the source column.
    identity = "identity"
    transformation = "transformation"
    aggregation = "aggregation"
    conditional = "conditional"
    window = "window"
    # The source column decides which rows are written; the target has no column.
    filter = "filter"
    join = "join"  # type: ignore[assignment]  # hides str.join, which no one needs here
    group_by = "group_by"
    sort = "sort"
    # One dataset feeds another; neither end has a column.
    dataset = "dataset"

    @property
    def is_direct(self) -> bool:
        """In OpenLineage's sense: the source's values flow into the target's."""
        return self in (EdgeKind.identity, EdgeKind.transformation, EdgeKind.aggregation)


class DatasetKind(TextEnum):
    """What sort of thing a dataset is."""

    # SQL reads a view as it reads a table, so a view that we did not see defined is a table too.
    table = "table"
    view = "view"
    # Also a folder, or a prefix in an object store.
    file = "file"
    topic = "topic"


def _kind_or_none(kind: DatasetKind | str | None) -> DatasetKind | None:
    return None if kind is None else DatasetKind(kind)


@attrs.frozen(cache_hash=True)
class Dataset:
    """A table, file or other store, named in OpenLineage's convention.

    `namespace` and `name` are its identity. The other attributes describe it, and two datasets
    that differ only in those are equal.
    """

    namespace: str = attrs.field(validator=TEXT)
    name: str = attrs.field(validator=NAME)
    columns: tuple[str, ...] | None = attrs.field(
        default=None, eq=False, kw_only=True, validator=are_column_names
    )
    """All of its columns in order, or None where they are not all known."""
    partitions: tuple[str, ...] = attrs.field(default=(), eq=False, kw_only=True)
    """The partitions that the task wrote: an asset's keys, or paths such as `day=2026-01-05`."""
    facets: Mapping[str, Any] | None = attrs.field(default=None, eq=False, kw_only=True)
    """OpenLineage facets of the dataset, such as its row count, as plain JSON values."""
    kind: DatasetKind | None = attrs.field(
        default=None, eq=False, kw_only=True, converter=_kind_or_none
    )
    """None where nothing says, as for an asset that has only a name."""
    database: str | None = attrs.field(default=None, eq=False, kw_only=True, validator=TEXT_OR_NONE)
    """The first part of a table's name: its database, catalog or project."""
    schema: str | None = attrs.field(default=None, eq=False, kw_only=True, validator=TEXT_OR_NONE)
    """The middle part. None on a database that has no schemas, such as MySQL."""
    table: str | None = attrs.field(default=None, eq=False, kw_only=True, validator=TEXT_OR_NONE)
    """The last part, which may itself hold a dot. None if the name can't be split for certain."""
    column_types: Mapping[str, str] | None = attrs.field(
        default=None, eq=False, kw_only=True, validator=are_column_types
    )
    """The types that are known, by column, in the database's own words."""
    found_by: tuple[str, ...] = attrs.field(default=(), eq=False, kw_only=True)
    """The sources that named it, such as `operator` or `hooks`."""
    columns_read: tuple[str, ...] | None = attrs.field(
        default=None, eq=False, kw_only=True, validator=are_column_names
    )
    """Of an input, the columns that the task is known to read, with or without an edge."""
    may_read_more: bool | None = attrs.field(default=None, eq=False, kw_only=True)
    """Of an input, True if its SQL may read columns that `columns_read` lacks, as a `*` does.
    False if it reads no column at all, as with `count(*)`."""
    columns_written: tuple[str, ...] | None = attrs.field(
        default=None, eq=False, kw_only=True, validator=are_column_names
    )
    """Of an output, the columns that the task is known to write, with or without an edge."""
    conn_id: str | None = attrs.field(default=None, eq=False, kw_only=True, validator=TEXT_OR_NONE)
    """The Airflow connection through which the task reached it, where that is known."""
    datahub_urns: tuple[str, ...] = attrs.field(default=(), eq=False, kw_only=True)
    """The URNs under which the task declared it, with the classes of DataHub's plugin."""

    @property
    def platform(self) -> str:
        """The kind of system that holds it, such as `postgres`, `bigquery`, `s3` or `file`."""
        return self.namespace.partition("://")[0]

    def column(self, name: str) -> Endpoint:
        """One of this dataset's columns, to use as the end of an edge."""
        return Endpoint(self, name)


@attrs.frozen
class Endpoint:
    """One end of an edge: a column or, when `column` is None, a whole dataset."""

    dataset: Dataset = attrs.field(validator=attrs.validators.instance_of(Dataset))
    column: str | None = attrs.field(default=None, validator=attrs.validators.optional(TEXT))


@attrs.frozen
class Edge:
    """`source` feeds `target`, in the way that `kind` says."""

    source: Endpoint = attrs.field(validator=attrs.validators.instance_of(Endpoint))
    target: Endpoint = attrs.field(validator=attrs.validators.instance_of(Endpoint))
    kind: EdgeKind = attrs.field(converter=EdgeKind)
    found_by: str | None = attrs.field(default=None, eq=False, kw_only=True)
    """The source that gave it, such as `operator` or `hooks`. Of several, the one that wins."""
    field: str | None = attrs.field(default=None, kw_only=True, validator=TEXT_OR_NONE)
    """Where the source column is a struct, the field of it that is used, such as `user.id`."""

    @property
    def source_path(self) -> str | None:
        """The source column with its field, such as `payload.user.id`."""
        return f"{self.source.column}.{self.field}" if self.field else self.source.column


@attrs.frozen(kw_only=True)
class Query:
    """SQL that a task ran, without its bind parameters."""

    text: str = attrs.field(validator=TEXT)
    dialect: str | None = None
    truncated: bool = False
    """Whether `text` is only the beginning. Lineage always comes from the whole."""


@attrs.frozen(kw_only=True)
class Problem:
    """Something that could not be worked out, and what would settle it."""

    code: str
    """A stable word for programs, such as `unknown_columns`."""
    message: str = attrs.field(validator=TEXT)
    fix: str | None = None
    exception: str | None = None
    """The type's name, where an exception was the cause."""
    line: int | None = None
    """The line of the SQL text, counted from 1."""
    datasets: tuple[Dataset, ...] = ()
    """The datasets that it concerns."""
    subject: str | None = attrs.field(default=None, validator=TEXT_OR_NONE)
    """For `unobserved`, what could not be seen into, such as `the program perl`. For
    `procedure_call`, the name of the routine or view whose definition is lacking."""


@attrs.frozen(kw_only=True)
class XComPull:
    """A task whose XCom another task pulled."""

    dag_id: str
    task_id: str


def _datasets(datasets: Iterable[Dataset]) -> tuple[Dataset, ...]:
    """Drop repeats, keeping what each says of the dataset; the first to say a thing wins."""
    merged: dict[Dataset, Dataset] = {}
    for dataset in datasets:
        if not isinstance(dataset, Dataset):
            raise TypeError(f"expected a lineage_compat.Dataset, got {type(dataset).__name__}")
        first = merged.setdefault(dataset, dataset)
        if first is not dataset:
            merged[dataset] = _described_by_both(first, dataset)
    return tuple(merged.values())


def _described_by_both(first: Dataset, second: Dataset) -> Dataset:
    has_parts = first if first.table else second
    return attrs.evolve(
        first,
        columns=first.columns or second.columns,
        partitions=tuple(dict.fromkeys(first.partitions + second.partitions)),
        facets={**(second.facets or {}), **(first.facets or {})} or None,
        # Only the source that saw the definition can tell a view from a table.
        kind=second.kind if second.kind is DatasetKind.view else first.kind or second.kind,
        database=has_parts.database,
        schema=has_parts.schema,
        table=has_parts.table,
        column_types={**(second.column_types or {}), **(first.column_types or {})} or None,
        found_by=tuple(dict.fromkeys(first.found_by + second.found_by)),
        columns_read=_both(first.columns_read, second.columns_read),
        may_read_more=_may_read_more(first, second),
        columns_written=_both(first.columns_written, second.columns_written),
        conn_id=first.conn_id or second.conn_id,
        datahub_urns=tuple(dict.fromkeys([*first.datahub_urns, *second.datahub_urns])),
    )


def _may_read_more(first: Dataset, second: Dataset) -> bool | None:
    if first.may_read_more or second.may_read_more:
        return True
    if first.columns_read or second.columns_read:
        return None
    return False if first.may_read_more is second.may_read_more is False else None


def _both(first: Iterable[str] | None, second: Iterable[str] | None) -> tuple[str, ...] | None:
    if first is None and second is None:
        return None
    return tuple(dict.fromkeys([*(first or ()), *(second or ())]))


def _renamed(rename: Callable[[Dataset], Dataset | None], old: Dataset) -> Dataset | None:
    """`rename(old)`, without the old name's parts if it changed the name and left those."""
    new = rename(old)
    if new is None:
        return None
    if not isinstance(new, Dataset):
        raise TypeError(f"rename must return a Dataset or None, not {type(new).__name__}")
    parts = (new.database, new.schema, new.table)
    if new.name == old.name or parts != (old.database, old.schema, old.table):
        return new
    if new.name == ".".join(part for part in parts if part):
        return new
    return attrs.evolve(new, database=None, schema=None, table=None)


def _edges(values: Iterable[Edge]) -> tuple[Edge, ...]:
    return once(Edge, values)


def _queries(values: Iterable[Query]) -> tuple[Query, ...]:
    return once(Query, values)


def _problems(values: Iterable[Problem]) -> tuple[Problem, ...]:
    return once(Problem, values)


def _pulls(values: Iterable[XComPull]) -> tuple[XComPull, ...]:
    return once(XComPull, values)


def _texts(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


# Any other problem, a plugin's included, may hide a dataset.
_LEAVING_DATASETS_WHOLE = frozenset(
    [
        *(
            "column_count",
            "empty_data_interval",
            "lookup_failed",
            "tables_only",
            "unchecked_command",
        ),
        *("ambiguous_schema", "unknown_columns", "unnamed_column", "unresolved_column"),
    ]
)


def may_hide_datasets(problem: Problem) -> bool:
    return problem.code not in _LEAVING_DATASETS_WHOLE


@attrs.frozen(kw_only=True)
class Lineage:
    """The datasets, edges, SQL and problems of one task or script. Nothing appears twice."""

    inputs: tuple[Dataset, ...] = attrs.field(default=(), converter=_datasets)
    outputs: tuple[Dataset, ...] = attrs.field(default=(), converter=_datasets)
    edges: tuple[Edge, ...] = attrs.field(default=(), converter=_edges)
    queries: tuple[Query, ...] = attrs.field(default=(), converter=_queries)
    problems: tuple[Problem, ...] = attrs.field(default=(), converter=_problems)
    unknown: bool = False
    """True if the datasets could not be found, so that empty lists don't mean "no datasets"."""
    run_facets: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """OpenLineage facets of the task's run, as plain JSON values."""
    job_facets: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """OpenLineage facets of the task's job, as plain JSON values."""
    complete: bool = True
    """False if a dataset may be missing, as `unknown` and most problems imply. True, with empty
    lists, for a task that was watched and touched no data."""
    xcom_pulls: tuple[XComPull, ...] = attrs.field(default=(), converter=_pulls)
    """The tasks whose XComs this one pulled. Data may have come that way."""
    definitions: tuple[Edge, ...] = attrs.field(default=(), converter=_edges)
    """How the views among the inputs are defined: edges into them from their base tables, and
    into any views among those. The task did not write these, and they are not in `edges`."""
    datahub_jobs: tuple[str, ...] = attrs.field(default=(), converter=_texts)
    """The URNs of the DataHub jobs among the task's inlets."""

    def __attrs_post_init__(self) -> None:
        if self.unknown or any(map(may_hide_datasets, self.problems)):
            object.__setattr__(self, "complete", False)

    @property
    def column_edges(self) -> tuple[Edge, ...]:
        """The edges that compute one column from another."""
        return tuple(edge for edge in self.edges if edge.target.column is not None)

    @property
    def missing_schemas(self) -> tuple[Dataset, ...]:
        """The tables whose columns, had they been known, would have given more edges."""
        lacking = (p.datasets for p in self.problems if p.code == "unknown_columns")
        return tuple(dict.fromkeys(dataset for datasets in lacking for dataset in datasets))

    @property
    def missing_definitions(self) -> tuple[str, ...]:
        """The routines and materialized views whose definitions would have given more lineage."""
        names = (p.subject for p in self.problems if p.code == "procedure_call" and p.subject)
        return tuple(dict.fromkeys(names))

    def by_view(self) -> dict[Dataset, Lineage]:
        """For each view in `definitions`, the lineage from its base tables to it."""
        edges: dict[Dataset, list[Edge]] = {}
        for edge in self.definitions:
            edges.setdefault(edge.target.dataset, []).append(edge)
        return {
            view: Lineage(inputs=[e.source.dataset for e in own], outputs=[view], edges=own)
            for view, own in edges.items()
        }

    def merged_with(self, other: Lineage) -> Lineage:
        """All that either says. Where both give a column's sources, those of `other` win."""
        # Imported here, because that module is built on this one.
        from lineage_compat._model.merge import ranked

        return ranked([other, self])

    def settled(self) -> Lineage:
        """Without the problems that `report()` removes, for one who knows what was not seen."""
        from lineage_compat._model.merge import is_settled_by_stating, without_problems

        return without_problems(self, is_settled_by_stating)

    def with_datasets(self, rename: Callable[[Dataset], Dataset | None]) -> Lineage:
        """This lineage with each dataset replaced, or left out where `rename` gives None."""
        rename = functools.partial(_renamed, rename)
        identity = functools.cache(rename)

        def renamed(datasets: Iterable[Dataset]) -> tuple[Dataset, ...]:
            return tuple(filter(None, map(rename, datasets)))

        def moved(edge: Edge) -> Edge | None:
            source, target = identity(edge.source.dataset), identity(edge.target.dataset)
            if source is None or target is None:
                return None
            if source == edge.source.dataset and target == edge.target.dataset:
                return edge
            ends = Endpoint(source, edge.source.column), Endpoint(target, edge.target.column)
            return Edge(*ends, edge.kind, found_by=edge.found_by, field=edge.field)

        return attrs.evolve(
            self,
            inputs=renamed(self.inputs),
            outputs=renamed(self.outputs),
            edges=tuple(filter(None, map(moved, self.edges))),
            definitions=tuple(filter(None, map(moved, self.definitions))),
            problems=tuple(
                attrs.evolve(problem, datasets=renamed(problem.datasets))
                for problem in self.problems
                if not problem.datasets or renamed(problem.datasets)
            ),
        )
