"""The links of a store's tasks, loaded as a walk comes to them."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from lineage_compat._model.column_names import column_key
from lineage_compat._model.lineage import Dataset, DatasetKind, Lineage
from lineage_compat._store.history import History, TaskRun, never_runs
from lineage_compat._store.impact import dates, queries, recent, rules
from lineage_compat._store.impact.dags import Dags
from lineage_compat._store.impact.joins import Joins, family, folders_above, is_file, short_names
from lineage_compat._store.impact.links import (
    DATASET,
    TASK,
    DatasetFacts,
    Join,
    Link,
    Node,
    TaskFacts,
)
from lineage_compat._store.impact.schedule import Schedule
from lineage_compat._store.names import full_name
from lineage_compat._store.records import THE_DAG, Role, TaskKey

_ROLES = {True: (Role.writes, Role.defines), False: (Role.reads, Role.reads_through_view)}


class Unseen(NamedTuple):
    tasks: list[TaskKey]
    """Those that may use anything, for all that is known: not seen whole, or never run."""
    total: int


class _View(NamedTuple):
    seen: datetime
    reader: TaskKey
    """It settles a tie, whichever task was loaded first."""
    links: frozenset[Link]


class Graph:
    """Use one for as long as its store is open."""

    def __init__(self, history: History, *, column_edges: bool = True) -> None:
        """A walk from a whole dataset needs no `column_edges`, which are most of the links."""
        self.history = history
        self._column_edges = column_edges
        self.tasks: dict[TaskKey, TaskFacts] = {}
        self.datasets: dict[Node, DatasetFacts] = {}
        self._store = history.store
        self._dags = Dags(history)
        self._schedule = Schedule(history, self._dags)
        self._joins = Joins()
        self._links: dict[tuple[bool, Node], list[Link]] = collections.defaultdict(list)
        self._views: dict[Node, _View] = {}
        self._created_views: set[Node] = set()
        self._listed_at: dict[Node, datetime] = {}
        self._keys: dict[str, list[TaskKey]] = {}
        self._asked: set[TaskKey] = set()
        self._prepared: set[tuple[bool, Node]] = set()
        self._is_whole = False

    def load_all(self) -> None:
        self.load([*self.history.tasks(), *self._dags.outlines])
        self._is_whole = True

    def load(self, keys: Iterable[TaskKey]) -> None:
        new = {key for key in keys if key.task_id != THE_DAG} - self._asked
        if not new:
            return
        self._asked |= new
        lasts = {run.key: run for run in self.history.last(new)}
        self._dags.load_ends({key.dag_id for key in lasts})
        unsure = [k for k, r in lasts.items() if r.lineage.unknown or not recent.has_succeeded(r)]
        currents = lasts | {run.key: run for run in self.history.current(unsure)}
        earlier = recent.earlier_runs(self.history, list(currents.values()))
        for key in sorted(new):
            if key in lasts:
                current, last = currents[key], lasts[key]
                if current.events == last.events:
                    current = last
                self._add_runs(current, earlier[key], last)
            elif key in self._dags.outlines and not never_runs(self._dags.outlines[key]):
                self._add_outline(key)

    def add_dataset(self, node: Node) -> DatasetFacts:
        if node not in self.datasets:
            self.datasets[node] = DatasetFacts()
            self._joins.add(node)
        return self.datasets[node]

    def add_earlier(self, run: TaskRun) -> None:
        """Count a run that is not recent, as when someone asks for a file that only it wrote."""
        days = dates.days_of(run.events)
        self._note_datasets(run.lineage, run.last.time, days)
        known = {link[:2] for link in self.tasks[run.key].links}
        links = rules.links_of(run.lineage, run.key, run.last.time, days)
        self._index(link._replace(is_latest=False) for link in links if link[:2] not in known)

    def prepare(self, nodes: Iterable[Node], *, upstream: bool) -> None:
        """Load all that `links` and `joins` have for these nodes, on one side."""
        new = [node for node in {n.whole for n in nodes} if (upstream, node) not in self._prepared]
        if self._is_whole or not new:
            return
        self._prepared.update((upstream, node) for node in new)
        tasks = [TaskKey(node.scope, node.name) for node in new if node.kind == TASK]
        if tasks and not upstream:
            tasks = self._store.pullers_of(tasks)
        datasets = [node for node in new if node.kind == DATASET]
        self.load([*tasks, *self._users(datasets, upstream)])
        if not upstream:
            # Another task may have seen a later definition of a view, or may create it.
            named = [join.node for node in datasets for join in self.joins(node)] + datasets
            links = (link for node in named for link in self._links.get((False, node), ()))
            self.prepare([link.target for link in links if link.task is None], upstream=True)

    def links(self, node: Node, *, upstream: bool) -> list[Link]:
        """Those whose near end is exactly this node."""
        found = filter(self._holds, dict.fromkeys(self._links.get((upstream, node), ())))
        return sorted(found, key=lambda link: (link.task or (), link.target, link.source or ()))

    def all_links(self) -> list[Link]:
        of_views = (link for _, view in sorted(self._views.items()) for link in view.links)
        of_tasks = [link for key in sorted(self.tasks) for link in self.tasks[key].links]
        return of_tasks + sorted(filter(self._holds, of_views), key=repr)

    def joins(self, node: Node) -> list[Join]:
        return self._joins.of(node)

    def schedule(self, nodes: Iterable[Node], *, upstream: bool) -> dict[Node, list[Link]]:
        """For each dataset or task that has any, its triggers, sensors and assets.

        A dataset has those of the tasks that write it.
        """
        nodes = list(dict.fromkeys(nodes))
        datasets = [node for node in nodes if node.kind == DATASET]
        of_task = functools.cache(lambda key: self._schedule.of_task(key, upstream=upstream))
        found: dict[Node, list[Link]] = {node: [] for node in nodes}
        if not upstream:
            for link in self._schedule.of_datasets(datasets):
                if link.source in found:
                    found[link.source].append(link)
        self.prepare(datasets, upstream=True)
        for node in nodes:
            if node.kind == TASK:
                keys = {TaskKey(node.scope, node.name)}
            else:
                keys = {link.task for link in self.links(node, upstream=True) if link.task}
            found[node] += (link for key in sorted(keys) for link in of_task(key))
        return {node: list(dict.fromkeys(links)) for node, links in found.items() if links}

    def task(self, key: TaskKey) -> TaskFacts | None:
        self.load([key])
        return self.tasks.get(key)

    def tasks_of(self, dag_id: str) -> list[TaskFacts]:
        keys = self.keys_of(dag_id)
        self.load(keys)
        return [self.tasks[key] for key in keys if key in self.tasks]

    def keys_of(self, dag_id: str) -> list[TaskKey]:
        if dag_id not in self._keys:
            outlined = (key for key in self._dags.outlines if key.dag_id == dag_id)
            self._keys[dag_id] = sorted({*self.history.tasks(dag_id), *outlined})
        return self._keys[dag_id]

    def is_view(self, node: Node) -> bool:
        return node in self._views or node in self._created_views

    def describe(self, node: Node) -> DatasetFacts:
        for upstream in (True, False):
            self.prepare([node], upstream=upstream)
        return self.datasets.get(node.whole) or DatasetFacts()

    def spelled(self, node: Node) -> str | None:
        """Its column, as the database or the tasks write it."""
        facts = self.datasets.get(node.whole)
        return facts.columns.get(node.column, node.column) if facts and node.column else node.column

    def not_seen_whole(self) -> Unseen:
        is_whole = {key: '"complete":true' in text for key, text in self.latest_lineages.items()}
        counted = {key: whole for key, whole in is_whole.items() if not self._dags.has_left(key)}
        for key, outline in self._dags.outlines.items():
            if not never_runs(outline):
                counted.setdefault(key, False)
        return Unseen(sorted(key for key, whole in counted.items() if not whole), len(counted))

    @functools.cached_property
    def latest_lineages(self) -> dict[TaskKey, str]:
        """Every task's, as text that can be searched without loading the task."""
        return queries.latest_lineages(self._store, self.history.where)

    @functools.cached_property
    def declared(self) -> dict[Node, list[TaskKey]]:
        """The inlets and outlets in the DAGs' outlines, which show tasks that have never run."""
        found = collections.defaultdict(list)
        for key, outline in self._dags.outlines.items():
            for dataset in (*outline.inputs, *outline.outputs):
                found[rules.node_of(dataset, frozenset())].append(key)
        return dict(found)

    def _users(self, nodes: list[Node], upstream: bool) -> Iterator[TaskKey]:
        roles = _ROLES[upstream]
        names = {name for node in nodes for name in (family(node), *folders_above(family(node)))}
        names.update(name for node in nodes for name in short_names(family(node)))
        tables = [node for node in nodes if not is_file(node) and node.name.count(".") < 2]
        yield from queries.users_of_longer_names(self._store, [n.dataset for n in tables], roles)
        patterns = {name for name in names if dates.placeholders(name.name)}
        if plain := [name.dataset for name in names - patterns]:
            yield from (user.key for user in self._store.users_of(plain, roles))
        for name in patterns:
            yield from queries.users_like(self._store, name.dataset, roles, below=False)
        for name in {family(node) for node in nodes if is_file(node)}:
            yield from queries.users_like(self._store, name.dataset, roles, below=True)
        own = set(map(family, nodes))
        for declared, keys in self.declared.items():
            if family(declared) in names or own.intersection(folders_above(family(declared))):
                yield from keys

    def _add_runs(self, current: TaskRun, earlier: list[TaskRun], last: TaskRun) -> None:
        links = recent.links_of_runs(current, earlier, last, column_edges=self._column_edges)
        marks = self._dags.marks(current.key, current, last)
        if "removed" in marks:
            links = [link._replace(doubt="removed") for link in links]
        for run in (current, *earlier, *([] if last is current else [last])):
            days = dates.days_of(run.events)
            self._note_datasets(run.lineage, run.last.time, days)
            for view, defined in run.lineage.by_view().items():
                self._add_view(view, defined, run, days)
        if "removed" not in marks:
            views = {d for d in current.lineage.outputs if d.kind is DatasetKind.view}
            views &= {edge.target.dataset for edge in current.lineage.edges} if views else views
            self._created_views.update(rules.node_of(view, frozenset()) for view in views)
        self._add(current.key, last.last.task.operator, marks, links, current, last)

    def _add_outline(self, key: TaskKey) -> None:
        outline, seen = self._dags.outlines[key], self._dags.starts[key.dag_id].time
        lineage = Lineage(inputs=outline.inputs, outputs=outline.outputs)
        self._note_datasets(lineage, seen, frozenset())
        links = rules.links_of(lineage, key, seen, frozenset())
        self._add(key, outline.operator, self._dags.marks(key, None, None), links, None, None)

    def _add(
        self,
        key: TaskKey,
        operator: str | None,
        marks: tuple[str, ...],
        links: list[Link],
        run: TaskRun | None,
        last: TaskRun | None,
    ) -> None:
        if (visible := self._store.dag_ids) is not None:
            links = [link for link in links if link.kind != "xcom" or _scope(link) in visible]
        self.tasks[key] = TaskFacts(
            key=key, operator=operator, marks=marks, links=tuple(links), run=run, last_run=last
        )
        self._index(links)

    def _add_view(self, view: Dataset, defined: Lineage, run: TaskRun, days: dates.Days) -> None:
        node, seen, reader = rules.node_of(view, days), run.last.time, run.key
        self._note_datasets(defined, seen, days)
        known = self._views.get(node)
        if known is None or (known.seen, known.reader) < (seen, reader):
            links = rules.links_of(defined, None, seen, days)
            self._views[node] = _View(seen, reader, frozenset(links))
            self._index(links)

    def _holds(self, link: Link) -> bool:
        """A view has its latest definition, unless a task is seen to create it."""
        if link.task:
            return True
        view = link.target.whole
        return view not in self._created_views and link in self._views[view].links

    def _index(self, links: Iterable[Link]) -> None:
        for link in links:
            self._links[True, link.target].append(link)
            if link.source:
                self._links[False, link.source].append(link)

    def _note_datasets(self, lineage: Lineage, seen: datetime, days: dates.Days) -> None:
        used: dict[Dataset, dict[str, None]] = collections.defaultdict(dict)
        for edge in lineage.edges:
            for end in (edge.target, edge.source):
                columns = used[end.dataset]
                if end.column:
                    columns[end.column] = None
        described = (*lineage.outputs, *lineage.inputs)
        for dataset in (*described, *sorted(used.keys() - described, key=full_name)):
            node, platform = rules.node_of(dataset, days), dataset.platform
            facts = self.add_dataset(node)
            if node.name != dataset.name:
                facts.example = max(facts.example or "", dataset.name)
            if dataset.columns and seen >= self._listed_at.get(node, seen):
                self._listed_at[node], facts.has_all_columns = seen, True
                listed = {column_key(platform, name): name for name in dataset.columns}
                facts.columns = listed | {k: n for k, n in facts.columns.items() if k not in listed}
            named = (*(dataset.columns_written or ()), *(dataset.columns_read or ()))
            for name in (*(dataset.columns or ()), *named, *used.get(dataset, ())):
                facts.columns.setdefault(column_key(platform, name), name)


def _scope(link: Link) -> str | None:
    return link.source.scope if link.source else None
