"""The API's answers, from a store that is already narrowed to the viewer's DAGs."""

from __future__ import annotations

from typing import Any

import attrs

from lineage_compat._model.column_names import column_key
from lineage_compat._store.errors import NotFound
from lineage_compat._store.filters import Filter
from lineage_compat._store.history import History
from lineage_compat._store.impact.breaking import WAYS, dependents
from lineage_compat._store.impact.finding import find, search
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.links import ANY, DATASET, TASK, Node, task_node
from lineage_compat._store.impact.walk import walk
from lineage_compat._store.names import full_name
from lineage_compat._store.records import TaskKey
from lineage_compat._store.store import Store
from lineage_compat._web import runs
from lineage_compat._web.document import SIDES, Document, status_values
from lineage_compat._web.page import FEW
from lineage_compat._web.parameters import BadRequest, Parameters
from lineage_compat._web.rights import Rights
from lineage_compat._web.urls import UrlsOf

_ALL_DATASETS = 10**9


class Questions:
    """For one request."""

    def __init__(
        self, store: Store, rights: Rights, asked: Parameters, urls: UrlsOf, notices: list[str]
    ) -> None:
        self._store, self._rights, self._asked = rights.narrowed(store), rights, asked
        self._urls, self._notices = urls, notices
        self._history = History(self._store)
        self._graph = Graph(self._history)
        self._document = Document(self._graph)

    def status(self) -> dict[str, Any]:
        return status_values(self._graph, self._notices)

    def notices(self) -> dict[str, Any]:
        """The part of the status that costs nothing."""
        return {"notices": self._notices}

    def names(self) -> dict[str, Any]:
        """Of every dataset, DAG and task."""
        for node in sorted(search(self._graph, "", _ALL_DATASETS)):
            self._document.place(node)
        for key in self._store.tasks():
            self._document.add_dag(key.dag_id)
            if key.task_id:
                self._document.place(task_node(key))
        return self._document.values(with_facts=False)

    def everything(self) -> dict[str, Any]:
        if len(self._history.tasks()) > FEW:
            raise BadRequest("There is too much to draw at once. Search for a table or a DAG.")
        self._graph.load_all()
        tasks = [self._graph.tasks[key] for key in sorted(self._graph.tasks)]
        self._document.add_tasks(tasks, self._urls)
        self._document.add_links(self._graph.all_links())
        self._document.add_schedule(task_node(task.key) for task in tasks)
        return self._document.values()

    def around(self) -> dict[str, Any]:
        """The links that the page needs to take the same walks again, and what ends whole lists."""
        if not self._asked.optional("column"):
            self._graph = Graph(self._history, column_edges=False)
            self._document = Document(self._graph)
        depth, start = self._asked.number("depth", 1), self._start()
        document, is_whole = self._document, True
        chosen = document.place(start), start.column
        reached = [start]
        for side, upstream in SIDES.items():
            walked = walk(self._graph, start, upstream=upstream, depth=depth)
            document.add_links(step.link for step in walked.steps)
            document.add_schedule([start, *walked.nodes(), *map(task_node, walked.tasks())], [side])
            reached += walked.nodes()
            is_whole = is_whole and not walked.cut
        document.add_joins(reached)
        values = document.values(chosen=chosen, is_whole=is_whole)
        if is_whole:
            values["status"] = self.status() | {"dependents": self._dependents(start)}
        return values

    def dag(self) -> dict[str, Any]:
        dag_id = self._asked.text("dag")
        tasks = self._graph.tasks_of(dag_id)
        if not tasks:
            raise NotFound(f"no lineage is stored of a DAG {dag_id} that you may read.")
        self._document.add_tasks(tasks, self._urls)
        self._document.add_schedule(task_node(task.key) for task in tasks)
        return self._document.values()

    def task(self) -> dict[str, Any]:
        """Over its recent runs or, with `run`, in that run alone."""
        key = TaskKey(self._asked.text("dag"), self._asked.text("task"))
        run_id = self._asked.optional("run") or None
        graph = self._graph if run_id is None else self._graph_of_run(key, run_id)
        task = graph.task(key)
        if task is None:
            raise NotFound(f"no lineage is stored of a task {key} that you may read.")
        if run_id is not None:
            # Its other tries, and how the task has fared since, don't bear on this one.
            links = tuple(link for link in task.links if link.is_latest)
            marks = tuple(mark for mark in task.marks if mark == "incomplete")
            task = graph.tasks[key] = attrs.evolve(task, links=links, marks=marks)
        document = Document(graph)
        document.add_tasks([task], self._urls)
        if run_id is None:
            document.add_schedule([task_node(key)])
        return {
            "graph": document.values(),
            "run": task.run and runs.run_values(task.run, self._rights, self._urls),
            "attempts": runs.attempts(self._store, key, run_id),
        }

    def _dependents(self, start: Node) -> list[dict[str, Any]]:
        """What else a change to a column affects."""
        found = []
        for key, way, last_seen in dependents(self._graph, start):
            marks = self._graph.tasks[key].marks
            task = {"kind": TASK, "scope": key.dag_id, "name": key.task_id, "marks": marks}
            found.append({"task": task, "way": WAYS[way], "last_seen": int(last_seen.timestamp())})
        return found

    def _graph_of_run(self, key: TaskKey, run_id: str) -> Graph:
        map_index = self._asked.number("map_index", -1)
        where = Filter(
            run_id=run_id,
            # Airflow gives -1 for a task that is not mapped.
            map_index=None if map_index == -1 else map_index,
            try_number=self._asked.number("try", 1),
        )
        if not self._store.entries_of_run(key, run_id, where):
            raise NotFound(
                f"no lineage is stored of this instance of {key} in the run {run_id}. It may not "
                "have started, have run on another host, or have been pruned."
            )
        return Graph(History(self._store, where))

    def _start(self) -> Node:
        namespace, column = self._asked.optional("namespace"), self._asked.optional("column")
        node = Node(DATASET, namespace or "", self._asked.text("table"))
        if namespace is not None:
            self._graph.describe(node)
        if node not in self._graph.datasets:
            node = find(self._graph, full_name(node.dataset))._replace(field=None)
        columns = self._graph.describe(node).columns
        if not column or column == ANY:
            return node
        for fold in (str, str.lower):
            for key, name in columns.items():
                if fold(name) == fold(column):
                    return node.at(key)
        return node.at(column_key(node.dataset.platform, column))
