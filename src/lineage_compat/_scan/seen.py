"""What a scan takes from a store of real runs."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

import attrs

from lineage_compat._model.events import State
from lineage_compat._model.lineage import Dataset, DatasetKind, Lineage

if TYPE_CHECKING:
    from lineage_compat._store.history import TaskRun

Columns = dict[str, str | None]


@attrs.frozen
class SeenTask:
    operator: str | None
    time: datetime
    lineage: Lineage


@attrs.define
class Seen:
    tasks: dict[tuple[str, str], SeenTask] = attrs.field(factory=dict)
    columns: dict[Dataset, Columns] = attrs.field(factory=dict)
    tables: set[Dataset] = attrs.field(factory=set)
    """Those that no run found to be a view."""
    places: dict[str, dict[str, set[str | None]]] = attrs.field(factory=dict)
    """For each connection's id, the namespaces that it led to, with the databases in each."""


def seen_in(tasks: Iterable[TaskRun]) -> Seen:
    """The latest word on a table's columns counts. A failed task may have changed nothing."""
    seen, views = Seen(), set[Dataset]()
    for task in sorted(tasks, key=lambda task: task.last.time):
        if State.succeeded not in task.states:
            continue
        lineage = task.lineage
        key = task.key.dag_id, task.key.task_id
        seen.tasks[key] = SeenTask(task.last.task.operator, task.last.time, lineage)
        for dataset in (*lineage.inputs, *lineage.outputs):
            (views if dataset.kind is DatasetKind.view else seen.tables).add(dataset)
            if dataset.columns:
                seen.columns[dataset] = columns_of(dataset)
            if dataset.conn_id:
                places = seen.places.setdefault(dataset.conn_id, {})
                places.setdefault(dataset.namespace, set()).add(dataset.database)
    seen.tables -= views
    return seen


def columns_of(dataset: Dataset) -> Columns:
    types = dataset.column_types or {}
    return {name: types.get(name) for name in dataset.columns or ()}
