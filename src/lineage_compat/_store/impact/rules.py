"""What one run's lineage says of who uses what, as links. The rules are here, and only here."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from datetime import datetime

from lineage_compat._model import sources
from lineage_compat._model.column_names import column_key
from lineage_compat._model.lineage import Dataset, Edge, Lineage
from lineage_compat._model.transformations import decides_rows
from lineage_compat._store.impact import dates
from lineage_compat._store.impact.links import ANY, DATASET, Link, Node, task_node
from lineage_compat._store.records import TaskKey

_LEAVING_COLUMNS_OUT = ("unknown_columns", "column_count", "unnamed_column")


def node_of(dataset: Dataset, days: dates.Days) -> Node:
    return Node(DATASET, dataset.namespace, dates.pattern(dataset.name, days))


def written_by(lineage: Lineage) -> list[Dataset]:
    return list(dict.fromkeys([*lineage.outputs, *(e.target.dataset for e in lineage.edges)]))


def read_by(lineage: Lineage) -> list[Dataset]:
    return list(dict.fromkeys([*lineage.inputs, *(e.source.dataset for e in lineage.edges)]))


def links_of(
    lineage: Lineage,
    task: TaskKey | None,
    seen: datetime,
    days: dates.Days,
    *,
    column_edges: bool = True,
) -> list[Link]:
    """Without a `task`, the lineage is a view's definition."""
    return list(dict.fromkeys(_Rules(lineage, task, seen, days).links(column_edges)))


class _Rules:
    def __init__(
        self, lineage: Lineage, task: TaskKey | None, seen: datetime, days: dates.Days
    ) -> None:
        self._lineage, self._task, self._seen = lineage, task, seen
        self._inputs, self._outputs = read_by(lineage), written_by(lineage)
        self._nodes = {d: node_of(d, days) for d in (*self._inputs, *self._outputs)}
        self._edges: dict[Dataset, dict[Dataset, list[Edge]]] = {d: {} for d in self._inputs}
        self._filled: dict[Dataset, set[str | None]] = collections.defaultdict(set)
        for edge in lineage.edges:
            source, target = edge.source.dataset, edge.target.dataset
            self._edges[source].setdefault(target, []).append(edge)
            # `DELETE ... WHERE` has edges too, but they don't say where any value comes from.
            if source != target or edge.target.column:
                self._filled[target].add(edge.target.column)
        self._in_doubt = {
            dataset
            for problem in lineage.problems
            if problem.code in _LEAVING_COLUMNS_OUT
            for dataset in problem.datasets
        }
        self._lacks_edges = any(
            problem.code in ("tables_only", "unresolved_column", "timeout")
            or (problem.code in _LEAVING_COLUMNS_OUT and not problem.datasets)
            for problem in lineage.problems
        )

    def links(self, column_edges: bool) -> Iterator[Link]:
        inputs = set(self._lineage.inputs)
        for source in self._inputs:
            yield from self._stated(source, column_edges)
            if source in inputs:
                yield from self._unstated(source)
        for target in self._outputs:
            yield from self._writes(target)
        yield from self._pulls()

    def _link(self, source: Node | None, target: Node, kind: str, doubt: str | None = None) -> Link:
        return Link(source, target, self._task, kind, doubt, self._seen)

    def _at(self, dataset: Dataset, column: str | None) -> Node:
        return self._nodes[dataset].at(column_key(dataset.platform, column or ANY))

    def _stated(self, source: Dataset, column_edges: bool) -> Iterator[Link]:
        for target, edges in self._edges[source].items():
            if source != target or not all(decides_rows(edge.kind) for edge in edges):
                yield self._link(self._nodes[source], self._nodes[target], "dataset")
            elif self._task and target not in self._filled:
                # To choose a table's own rows, as a DELETE does, is no loop.
                yield self._link(self._nodes[source], task_node(self._task), "reads")
            for edge in edges:
                if column_edges and edge.source.column is not None:
                    ends = (
                        self._at(source, edge.source.column),
                        self._at(target, edge.target.column),
                    )
                    field = edge.field and column_key(source.platform, edge.field)
                    yield Link(*ends, self._task, edge.kind.value, None, self._seen, True, field)

    def _unstated(self, source: Dataset) -> Iterator[Link]:
        """What is read and has no edge, and where that may go."""
        by_target = self._edges[source]
        with_edges = {edge.source.column for edges in by_target.values() for edge in edges} - {None}
        read = list(source.columns_read or ())
        if self._reads_unknown_columns(source, bool(with_edges)):
            read.append(ANY)
        loose = [column for column in read if column not in with_edges]

        for target, edges in by_target.items():
            stated = {edge.source.column for edge in edges}
            if stated == {None} or self._lacks_edges or {source, target} & self._in_doubt:
                for column in read:
                    if column not in stated:
                        ends = self._at(source, column), self._at(target, ANY)
                        yield self._link(*ends, "dataset", "columns")

        is_watched = {sources.HOOKS, sources.CHILDREN}.intersection(source.found_by)
        doubt = "python" if is_watched else "no_edge"
        for target in self._outputs:
            if self._are_in_one_script(source, target):
                continue
            is_unexplained = target not in self._filled and target != source
            columns = [*read, *sorted(map(str, with_edges))] if is_unexplained else loose
            yield from self._may_feed(source, columns, target, doubt)

        if self._task:
            own = task_node(self._task)
            if loose or not by_target:
                yield self._link(self._nodes[source], own, "reads")
            for column in loose:
                unknown = "columns" if column == ANY else None
                yield self._link(self._at(source, column), own.at(ANY), "reads", unknown)

    def _are_in_one_script(self, *datasets: Dataset) -> bool:
        """An operator's statements hand nothing to one another that their edges don't show."""
        is_sql = bool(self._lineage.queries and self._lineage.edges)
        return is_sql and all(sources.OPERATOR in dataset.found_by for dataset in datasets)

    def _may_feed(
        self, source: Dataset, columns: list[str], target: Dataset, doubt: str
    ) -> Iterator[Link]:
        by_target = self._edges[source]
        if target not in by_target and target != source and (columns or not by_target):
            # With one input, or one output, there is no other way to pair them.
            is_only_way = target not in self._filled and not by_target
            is_only_way = is_only_way and 1 in (len(self._inputs), len(self._outputs))
            ends = self._nodes[source], self._nodes[target]
            yield self._link(*ends, "same_task", None if is_only_way else doubt)
        for column in columns:
            yield self._link(self._at(source, column), self._at(target, ANY), "same_task", doubt)

    def _reads_unknown_columns(self, source: Dataset, has_column_edges: bool) -> bool:
        if source.may_read_more is not None:
            return source.may_read_more or self._lacks_edges
        if source.columns_read is None and not has_column_edges:
            return True
        return self._lacks_edges or source in self._in_doubt

    def _writes(self, target: Dataset) -> Iterator[Link]:
        """What is written from no known dataset, such as a constant or an API's answer."""
        if self._task is None:
            return
        filled = self._filled.get(target, set())
        if not filled:
            yield self._link(None, self._nodes[target], "writes")
        written = target.columns_written
        if written is None and filled - {None}:
            # A table's list of all its columns may be the catalogue's, and not the task's.
            written = ()
        for column in written or ():
            if column not in filled:
                yield self._link(None, self._at(target, column), "writes")
        if written is None:
            yield self._link(None, self._at(target, ANY), "writes", "columns")

    def _pulls(self) -> Iterator[Link]:
        if self._task is None:
            return
        targets = [task_node(self._task), *(self._nodes[output] for output in self._outputs)]
        for pull in self._lineage.xcom_pulls:
            pulled = TaskKey(pull.dag_id, pull.task_id)
            if pulled != self._task:
                for target in targets:
                    yield self._link(task_node(pulled), target, "xcom", "xcom")
                    yield self._link(task_node(pulled).at(ANY), target.at(ANY), "xcom", "xcom")
