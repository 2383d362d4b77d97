"""Triggers, sensors and assets: what is run after what, across DAGs."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from lineage_compat._model.context import Task, TaskOutline
from lineage_compat._store.history import History
from lineage_compat._store.impact import queries
from lineage_compat._store.impact.dags import Dags
from lineage_compat._store.impact.links import DAG, TASK, Link, Node, dataset_node, task_node
from lineage_compat._store.records import THE_DAG, Role, TaskKey
from lineage_compat._store.times import MICROSECOND, from_microseconds


class _Known(NamedTuple):
    task: Task | TaskOutline
    seen: datetime


def dag_node(dag_id: str) -> Node:
    return Node(DAG, dag_id, THE_DAG)


class Schedule:
    def __init__(self, history: History, dags: Dags) -> None:
        self._history, self._dags = history, dags
        self._assets: dict[str, list[Link]] = {}
        self._orders: dict[str, dict[bool, dict[str, set[str]]]] = {}

    def of_task(self, key: TaskKey, *, upstream: bool) -> list[Link]:
        """Those that lead to the task or from it, directly or by the order within its DAG."""
        links = self._by_dag[upstream].get(key.dag_id, [])
        if upstream:
            links = [*links, *self._assets_that_start(key.dag_id)]
        if not links:
            return []
        tasks = self._ordered(key, upstream)
        near = (link.target if upstream else link.source for link in links)
        return [
            link
            for link, end in zip(links, near, strict=True)
            if end and (end.kind == DAG or end.name in tasks)
        ]

    def of_datasets(self, nodes: Iterable[Node]) -> Iterator[Link]:
        """The DAGs that an update of them starts."""
        datasets = (node.dataset for node in nodes)
        return self._asset_links(queries.triggered_by(self._history.store, datasets))

    def _assets_that_start(self, dag_id: str) -> list[Link]:
        if dag_id not in self._assets:
            key = TaskKey(dag_id, THE_DAG)
            uses = queries.uses_by(self._history.store, [key], from_microseconds(0))[key]
            self._assets[dag_id] = list(self._asset_links(uses))
        return self._assets[dag_id]

    def _asset_links(self, uses: list[queries.DatasetUse]) -> Iterator[Link]:
        for use in uses:
            if use.role is Role.triggered_by and use.key.dag_id in self._dags.activity:
                ends = dataset_node(use.dataset), dag_node(use.key.dag_id)
                yield Link(*ends, None, "asset", None, use.period.end - MICROSECOND)

    @functools.cached_property
    def _by_dag(self) -> dict[bool, dict[str, list[Link]]]:
        """For `upstream` and not, the links by the DAG of their near end."""
        found: dict[bool, dict[str, list[Link]]] = {True: {}, False: {}}
        visible = self._history.store.dag_ids
        for key, (task, seen) in sorted(self._linking_tasks().items()):
            own, links = task_node(key), []
            for other in task.waits_for:
                waited = Node(TASK, other.dag_id, other.task_id or THE_DAG)
                source = waited if other.task_id else dag_node(other.dag_id)
                links.append((source, own, "sensor"))
            links += ((own, dag_node(other.dag_id), "trigger") for other in task.triggers)
            for source, target, kind in links:
                if visible is None or {source.scope, target.scope} <= visible:
                    link = Link(source, target, key, kind, None, seen)
                    found[True].setdefault(target.scope, []).append(link)
                    found[False].setdefault(source.scope, []).append(link)
        return found

    def _linking_tasks(self) -> dict[TaskKey, _Known]:
        """A task's own event has its templates rendered, so it is better than its outline."""
        dags = self._dags
        found = {
            key: _Known(outline, dags.starts[key.dag_id].time)
            for key, outline in dags.outlines.items()
            if outline.waits_for or outline.triggers
        }
        naming = self._history.store.pullers_of(TaskKey(dag, THE_DAG) for dag in dags.activity)
        for run in self._history.last({*found, *naming}):
            if not dags.has_left(run.key, run.last.time):
                events = [e for e in run.events if e.task.waits_for or e.task.triggers]
                if events:
                    found[run.key] = _Known(_together(e.task for e in events), run.last.time)
        return found

    def _ordered(self, key: TaskKey, upstream: bool) -> set[str]:
        """The task's id, and those of all the tasks before it, or after it."""
        neighbours = self._order(key.dag_id)[upstream]
        found = [key.task_id]
        seen = set(found)
        # This also walks the ids that it appends.
        for task_id in found:
            new = neighbours[task_id] - seen
            seen |= new
            found += new
        return seen

    def _order(self, dag_id: str) -> dict[bool, dict[str, set[str]]]:
        if dag_id not in self._orders:
            start = self._dags.starts.get(dag_id)
            tasks: Iterable[Task | TaskOutline] = start.tasks if start else ()
            # Airflow 2.4 has no DAG events.
            tasks = tasks or [r.last.task for r in self._history.last(self._history.tasks(dag_id))]
            before, after = collections.defaultdict(set), collections.defaultdict(set)
            for task in tasks:
                for earlier in task.upstream_task_ids:
                    before[task.task_id].add(earlier)
                    after[earlier].add(task.task_id)
            self._orders[dag_id] = {True: before, False: after}
        return self._orders[dag_id]


def _together(instances: Iterable[Task]) -> TaskOutline:
    """Each instance of a mapped task may name another DAG."""
    tasks = list(instances)
    return TaskOutline(
        task_id=tasks[0].task_id,
        waits_for=tuple(dict.fromkeys(link for task in tasks for link in task.waits_for)),
        triggers=tuple(dict.fromkeys(link for task in tasks for link in task.triggers)),
    )
