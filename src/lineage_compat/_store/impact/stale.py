"""What was built from a partition, and has not been built again since that was last written."""

from __future__ import annotations

import collections
import contextlib
import graphlib
import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import attrs

from lineage_compat._model.context import Run
from lineage_compat._model.events import State, TaskEvent
from lineage_compat._model.lineage import Dataset
from lineage_compat._store.filters import Filter
from lineage_compat._store.impact import dates, partitions, rules, windows
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.links import DATASET, Join, Node
from lineage_compat._store.records import TaskKey
from lineage_compat._store.times import MICROSECOND, Period

_SUCCEEDED = (State.succeeded,)
_FRESH, _MAY_BE_STALE, _STALE = range(3)


class DatasetPart(NamedTuple):
    """A partition or, with no `key`, what one task wrote to a dataset for one date."""

    dataset: Dataset
    key: str | None
    task: TaskKey | None = None
    date: datetime | None = None


@attrs.define
class Build:
    """The last successful write of a part."""

    part: DatasetPart
    event: TaskEvent
    is_sure: bool
    """Whether it is known to come from the partition, and does not only share a date with it."""
    rank: int = _FRESH
    cause: Build | None = None
    """The input that was written after it, or is stale itself."""

    @property
    def is_stale(self) -> bool:
        return self.rank != _FRESH

    @property
    def is_surely_stale(self) -> bool:
        return self.rank == _STALE


def builds_from(graph: Graph, partition: partitions.Partition) -> list[Build]:
    """All that is downstream of it, each after its inputs."""
    written = [write for write in partition.writes if write.state is State.succeeded]
    if not written:
        return []
    start = Build(DatasetPart(partition.dataset, partition.key), written[-1], is_sure=True)
    finder, builds = _Finder(graph), {start.part: start}
    inputs: dict[DatasetPart, set[DatasetPart]] = collections.defaultdict(set)
    level = [start]
    while level:
        changed = {}
        for source, found in finder.built_from(level):
            build = builds.setdefault(found.part, found)
            if build.event.id in (start.event.id, source.event.id) or build is start:
                continue
            inputs[build.part].add(source.part)
            rank = _rank(source, build.event, found.is_sure)
            if build is found or rank > build.rank or found.is_sure > build.is_sure:
                changed[build.part] = build
            build.is_sure = build.is_sure or found.is_sure
            if rank > build.rank:
                build.rank, build.cause = rank, source
        level = list(changed.values())
    order = sorted(inputs, key=lambda part: builds[part].event.time)
    # In a loop no order is right, and the one in which they were built is the best guess.
    with contextlib.suppress(graphlib.CycleError):
        order = list(graphlib.TopologicalSorter({p: inputs[p] for p in order}).static_order())
    return [builds[part] for part in order if part != start.part]


def _rank(source: Build, event: TaskEvent, is_sure: bool) -> int:
    # One that began before its input's write had ended may have read the old rows.
    began = event.task.start_date or event.time
    # Within a run, reading first and writing later is the DAG's own order, as for a watermark.
    is_as_planned = _run(event.run) == _run(source.event.run) and source.event.task.try_number == 1
    rank = _STALE if began < source.event.time and not is_as_planned else source.rank
    return rank if is_sure else min(rank, _MAY_BE_STALE)


class _Finder:
    """Events don't say which partitions a task read. Triggers, keys and dates are the evidence."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._store = graph, graph.history.store
        self._dated: dict[Period, dict[TaskKey, list[TaskEvent]]] = collections.defaultdict(dict)
        self._last_writes: dict[DatasetPart, TaskEvent | None] = {}

    def built_from(self, sources: list[Build]) -> Iterator[tuple[Build, Build]]:
        nodes = [rules.node_of(s.part.dataset, dates.days_of([s.event])) for s in sources]
        self._graph.prepare(nodes, upstream=False)
        readers = [self._readers(node, set()) for node in nodes]
        wanted: dict[Period, set[TaskKey]] = collections.defaultdict(set)
        for source, own in zip(sources, readers, strict=True):
            if period := _period(source):
                wanted[period].update(own)
        for period, keys in wanted.items():
            self._load_dated(period, keys)
        for source, own in zip(sources, readers, strict=True):
            yield from ((source, build) for build in self._builds(source, own))

    def _readers(self, node: Node, seen: set[Node]) -> dict[TaskKey, dict[Node, bool]]:
        """For each task that reads it, also through a view, what it feeds and if that is sure."""
        seen.add(node)
        graph = self._graph
        graph.prepare([node], upstream=False)
        found: dict[TaskKey, dict[Node, bool]] = collections.defaultdict(dict)
        for named, _, is_same in (Join(node, "", True), *graph.joins(node)):
            for link in graph.links(named, upstream=False):
                if link.task and link.target.kind == DATASET and link.doubt != "removed":
                    is_sure = is_same and link.doubt in (None, "python", "no_edge")
                    found[link.task][link.target] = found[link.task].get(link.target) or is_sure
                if not link.task or link.target.kind != DATASET or graph.is_view(link.target):
                    further = {} if link.target in seen else self._readers(link.target, seen)
                    for key, targets in further.items():
                        found[key] = targets | found[key]
        return found

    def _load_dated(self, period: Period, keys: set[TaskKey]) -> None:
        known = self._dated[period]
        if new := keys.difference(known):
            known.update((key, []) for key in new)
            entries = self._store.entries(Filter(dates=period, states=_SUCCEEDED), new)
            for event in partitions.task_events(self._store, entries):
                known[_key(event)].append(event)

    def _builds(self, source: Build, readers: dict[TaskKey, dict[Node, bool]]) -> Iterator[Build]:
        key, period = source.part.key, _period(source)
        found = list(self._triggered(source))
        for task, targets in sorted(readers.items()):
            if key:
                found += self._with_key(key, task, targets)
            if period:
                for event in self._dated[period][task]:
                    for output, is_sure in self._fed(event, targets):
                        found += self._by_date(source, event, output, is_sure)
        # Where one partition of a dataset is known to be the one, its siblings are not.
        settled = {build.part.dataset for build in found if build.is_sure}
        latest: dict[DatasetPart, Build] = {}
        for build in sorted(found, key=lambda build: (build.event.time, build.is_sure)):
            if build.is_sure or build.part.dataset not in settled:
                build.is_sure = build.is_sure and source.is_sure
                latest[build.part] = build
        # From a mere "may", each window would open another, until every date was listed.
        if source.is_sure:
            for task, targets in sorted(readers.items()):
                for build in self._of_other_dates(source, task, targets):
                    if build.part not in latest or build.is_sure > latest[build.part].is_sure:
                        latest[build.part] = build
        yield from latest.values()

    def _with_key(self, key: str, task: TaskKey, targets: dict[Node, bool]) -> Iterator[Build]:
        """The partitions of a task's outputs that have the same key."""
        run = self._graph.tasks[task].run
        if run is None:
            return
        for output in run.lineage.outputs:
            part, node = DatasetPart(output, key), rules.node_of(output, frozenset())
            if output.partitions and node in targets and (write := self._last_write(part)):
                yield Build(part, write, targets[node])

    def _fed(self, event: TaskEvent, targets: dict[Node, bool]) -> Iterator[tuple[Dataset, bool]]:
        days = dates.days_of([event])
        for output in event.lineage.outputs:
            node = rules.node_of(output, days)
            if node in targets and not self._graph.is_view(node):
                yield output, targets[node]

    def _of_other_dates(
        self, source: Build, task: TaskKey, targets: dict[Node, bool]
    ) -> Iterator[Build]:
        """What a task that reads a range of dates has built, the latest first."""
        run, written = self._graph.tasks[task].run, _period(source)
        if written and written.end - written.start == MICROSECOND:
            written = windows.interval(source.event) or written
        if not (run and written and (period := windows.other_dates(run.last, written))):
            return
        self._load_dated(period, {task})
        seen: set[DatasetPart] = set()
        for event in reversed(self._dated[period][task]):
            is_named = source.part.dataset in windows.dated_inputs(event)
            if not (is_named or windows.may_read(event, source.part.dataset, written)):
                continue
            for output, is_sure in self._fed(event, targets):
                for build in self._by_date(source, event, output, is_sure):
                    build.is_sure = is_sure and is_named
                    is_news = build.is_sure or _rank(source, build.event, False) != _FRESH
                    if is_news and build.part not in seen:
                        yield build
                    seen.add(build.part)

    def _by_date(
        self, source: Build, event: TaskEvent, output: Dataset, is_sure: bool
    ) -> Iterator[Build]:
        named = dates.period_named(source.part.key or "")
        for key in output.partitions:
            part = DatasetPart(output, key)
            # `day=2025-03-01` and `dt=20250301` are one day, but `eu/…` and `us/…` are two parts.
            is_same = named is not None and dates.period_named(key) == named
            is_same = is_same and _beside_its_date(key) == _beside_its_date(source.part.key or "")
            yield Build(part, self._last_write(part) or event, is_sure and is_same)
        if not output.partitions:
            date = event.run.logical_date or event.run.run_after
            is_same = _run(event.run) == _run(source.event.run)
            is_same = is_same or source.part.dataset in windows.dated_inputs(event)
            yield Build(DatasetPart(output, None, _key(event), date), event, is_sure and is_same)

    def _triggered(self, source: Build) -> Iterator[Build]:
        dataset, key = source.part[:2]
        if key is None:
            return
        events = list(partitions.triggered_by(self._store, dataset.name, key))
        # Not every process knows what triggered a run.
        runs = {_run(event.run) for event in events if dataset in partitions.triggering(event, key)}
        for dag_id, run_id in sorted(runs):
            where = Filter(run_id=run_id, states=_SUCCEEDED)
            entries = self._store.entries(where, self._store.tasks(dag_id=dag_id))
            for event in partitions.task_events(self._store, entries):
                for output in event.lineage.outputs:
                    for part in (DatasetPart(output, own) for own in output.partitions):
                        yield Build(part, self._last_write(part) or event, is_sure=True)
                    if not output.partitions and dataset in event.lineage.inputs:
                        part = DatasetPart(output, None, _key(event), event.run.logical_date)
                        yield Build(part, event, is_sure=True)

    def _last_write(self, part: DatasetPart) -> TaskEvent | None:
        if part not in self._last_writes:
            self._last_writes[part] = None
            for event in partitions.writes_of(self._store, part.dataset.name, str(part.key)):
                outputs = event.lineage.outputs if event.state is State.succeeded else ()
                if any(o == part.dataset and part.key in o.partitions for o in outputs):
                    self._last_writes[part] = event
        return self._last_writes[part]


def _period(build: Build) -> Period | None:
    """The logical dates of the runs that would read it."""
    date = build.event.run.logical_date
    own = Period(date, date + MICROSECOND) if date else None
    return dates.period_named(build.part.key or "") or own


def _beside_its_date(key: str) -> list[str]:
    values = (part.rpartition("=")[2] for part in re.split(r"[/|]", dates.pattern(key)))
    return sorted(filter(None, (re.sub(r"\{\w+\}|[\W_]", "", value) for value in values)))


def _run(run: Run) -> tuple[str, str]:
    return run.dag_id, run.run_id


def _key(event: TaskEvent) -> TaskKey:
    return TaskKey(event.task.dag_id, event.task.task_id)
