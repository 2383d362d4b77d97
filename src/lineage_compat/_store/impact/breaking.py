"""The tasks that take nothing from a column, and still fail if it is dropped or renamed."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from lineage_compat._store.impact import mentions, queries, rules
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.joins import is_file
from lineage_compat._store.impact.links import ANY, Node
from lineage_compat._store.records import TaskKey

WAYS = {
    "writes": "writes it",
    "may_write": "may write it: the columns that it writes are not known",
    "names": "its SQL seems to name it, as a key or an index does",
}


class Dependent(NamedTuple):
    key: TaskKey
    way: str
    """A key of `WAYS`."""
    last_seen: datetime


def dependents(graph: Graph, column: Node) -> list[Dependent]:
    """Each task once, in its surest way. A file is written anew, whatever columns it had."""
    if column.column is None or is_file(column):
        return []
    graph.describe(column)
    found: dict[TaskKey, Dependent] = {}
    for each in (*_writers(graph, column), *_naming(graph, column), *_blind_writers(graph, column)):
        if "removed" not in graph.tasks[each.key].marks:
            found.setdefault(each.key, each)
    return sorted(found.values(), key=lambda each: (each.way != "writes", each.key))


def _writers(graph: Graph, column: Node) -> Iterator[Dependent]:
    links = graph.links(column.at(column.column), upstream=True)
    for link in sorted(links, key=lambda link: link.last_seen, reverse=True):
        if link.task:
            yield Dependent(link.task, "writes", link.last_seen)


def _blind_writers(graph: Graph, column: Node) -> Iterator[Dependent]:
    for link in graph.links(column.at(ANY), upstream=True):
        if link.task and link.kind == "writes":
            run = graph.tasks[link.task].run
            if not run or mentions.may_fill(query.text for query in run.lineage.queries):
                yield Dependent(link.task, "may_write", link.last_seen)


def _naming(graph: Graph, column: Node) -> Iterator[Dependent]:
    """A task that only makes an index has no dataset, so every task's SQL is searched."""
    table, name = column.name, graph.spelled(column) or ""
    own = table.rpartition(".")[2]
    lacking = {
        key for key, text in graph.latest_lineages.items() if mentions.may_lack_a_table(text)
    }
    lineages = queries.exact_lineages(graph.history.store, lacking, graph.history.where)
    keys = {key for key, text in lineages if mentions.may_name(text, own, name)}
    graph.load(keys)
    for upstream in (True, False):
        keys.update(link.task for link in graph.links(column.whole, upstream=upstream) if link.task)
    for key in keys:
        run = graph.tasks[key].run if key in graph.tasks else None
        if run is None:
            continue
        datasets = [*rules.read_by(run.lineage), *rules.written_by(run.lineage)]
        alike = {d for d in datasets if d.name.rpartition(".")[2] == own}
        # Its lineage says which of the tables with that name it means.
        if alike and column.dataset not in alike:
            continue
        if any(mentions.names_column(query.text, table, name) for query in run.lineage.queries):
            yield Dependent(key, "names", run.last.time)
