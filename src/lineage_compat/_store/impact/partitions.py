"""The writes of one partition of a dataset, and the runs that it triggered."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import attrs

from lineage_compat._model.context import Run
from lineage_compat._model.events import Event, State, TaskEvent
from lineage_compat._model.lineage import Dataset
from lineage_compat._store.entries import Entry
from lineage_compat._store.errors import NotFound
from lineage_compat._store.filters import EVERYTHING, Filter
from lineage_compat._store.impact import dates, rules
from lineage_compat._store.impact.finding import find
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.links import DATASET
from lineage_compat._store.names import full_name, lineage_today
from lineage_compat._store.records import Role
from lineage_compat._store.search import did_you_mean, matching, sure_name, the_one, unquoted
from lineage_compat._store.store import Store

_SEARCHED_FOR_KEYS = 500
_ENDS = (State.succeeded, State.failed)


@attrs.frozen
class Partition:
    dataset: Dataset
    key: str
    writes: list[TaskEvent]
    """The end of each attempt that wrote it, or failed to, oldest first."""
    started: list[Run]
    """The runs that it triggered."""
    is_stated: bool = True
    """False if no task names such a partition, and the writes are those of that logical date."""

    def sources(self, write: TaskEvent) -> list[Dataset]:
        links = rules.links_of(write.lineage, None, write.time, frozenset())
        own = (link.source for link in links if link.target.dataset == self.dataset)
        return list(dict.fromkeys(node.dataset for node in own if node and node.kind == DATASET))


def read_partition(graph: Graph, typed: str, key: str) -> Partition:
    """Raises `NotFound` or `Ambiguous`."""
    store, name = graph.history.store, unquoted(typed)
    writes, triggered = writes_of(store, name, key), list(triggered_by(store, name, key))
    having = {output for write in writes for output in _written(write, key)}
    having.update(dataset for event in triggered for dataset in triggering(event, key))
    if named := matching(having, typed):
        dataset = the_one(typed, {sure_name(dataset): dataset for dataset in named})
        runs = (event.run for event in triggered if dataset in triggering(event, key))
        started = {(run.dag_id, run.run_id): run for run in runs}
        own = [write for write in writes if dataset in _written(write, key)]
        return Partition(dataset, key, own, list(started.values()))
    if not store.last_partitions(name, 1) and (found := _by_logical_date(graph, typed, key)):
        return found
    raise NotFound(_not_found(store, typed, key))


def writes_of(store: Store, name: str, key: str) -> list[TaskEvent]:
    """Of every dataset whose name ends so, oldest first."""
    entries = [
        entry
        for user in store.users_by_name(name, [Role.writes], key)
        for entry in store.entries(EVERYTHING.during(user.period), [user.key])
        if entry.state is not State.started
    ]
    return [event for event in task_events(store, entries) if _written(event, key)]


def triggered_by(store: Store, name: str, key: str) -> Iterator[Event]:
    """The events of the runs that such a partition may have started."""
    for user in store.users_by_name(name, [Role.triggered_by], key):
        of_its_dag = store.tasks(dag_id=user.key.dag_id)
        yield from store.events(store.entries(EVERYTHING.during(user.period), of_its_dag))


def triggering(event: Event, key: str) -> list[Dataset]:
    return [trigger.dataset for trigger in event.run.triggers if trigger.partition_key == key]


def task_events(store: Store, entries: Iterable[Entry]) -> list[TaskEvent]:
    """Oldest first, and with today's names."""
    events = store.events(sorted(entries, key=lambda entry: (entry.time, entry.arrival)))
    return [
        attrs.evolve(event, lineage=lineage_today(event, store.options))
        for event in events
        if isinstance(event, TaskEvent)
    ]


def _written(event: TaskEvent, key: str) -> list[Dataset]:
    return [output for output in event.lineage.outputs if key in output.partitions]


def _by_logical_date(graph: Graph, typed: str, key: str) -> Partition | None:
    """A table that is loaded one day at a time has partitions, though no event says so."""
    period, store = dates.period_named(key), graph.history.store
    if period is None:
        return None
    node = find(graph, typed).whole
    graph.prepare([node], upstream=True)
    writers = {link.task for link in graph.links(node, upstream=True) if link.task}
    events = task_events(store, store.entries(Filter(dates=period, states=_ENDS), writers))
    written = [
        (output, event)
        for event in events
        for output in event.lineage.outputs
        if rules.node_of(output, dates.days_of([event])) == node
    ]
    if not written:
        return None
    dataset = written[-1][0]
    writes = [event for output, event in written if output == dataset]
    return Partition(dataset, key, writes, [], is_stated=False)


def _not_found(store: Store, typed: str, key: str) -> str:
    written = store.last_partitions(unquoted(typed), _SEARCHED_FOR_KEYS)
    written = written or store.last_partitions(None, _SEARCHED_FOR_KEYS)
    datasets = {dataset for dataset, _ in written}
    named = matching(datasets, typed)
    if not named:
        hint = did_you_mean(typed, map(full_name, datasets)) or " Try it without --partition."
        return f"no task wrote a partition of {typed}.{hint}"
    keys = [found for dataset, found in written if dataset in named]
    hint = did_you_mean(key, set(keys)) or f" The last that was written is {keys[0]}."
    return f"no task wrote partition {key} of {typed}.{hint}"
