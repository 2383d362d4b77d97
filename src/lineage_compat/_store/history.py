"""Stored events, grouped into what each task did in each run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping

import attrs

from lineage_compat._model.context import TaskOutline
from lineage_compat._model.events import DagEvent, State, TaskEvent
from lineage_compat._model.lineage import Dataset, Lineage
from lineage_compat._model.merge import combined
from lineage_compat._store.entries import Entry
from lineage_compat._store.filters import EVERYTHING, Filter
from lineage_compat._store.names import lineage_today
from lineage_compat._store.records import THE_DAG, TaskKey
from lineage_compat._store.store import Store
from lineage_compat._store.tables import in_chunks
from lineage_compat._store.times import Period

_Run = list[Entry]
"""A task's entries in one run, latest first."""
_Preference = tuple[Filter, Callable[[_Run], bool]]
"""An event that such a run must have, which the database looks for, and the whole test."""

_FEW_RUNS = 20
_ENDS = (State.succeeded, State.failed, State.skipped)


@attrs.frozen
class TaskRun:
    """One task in one run: the last event of each of its instances."""

    key: TaskKey
    events: tuple[TaskEvent, ...]
    lineage: Lineage
    view: Dataset | None = None
    """If set, this is no task but the definition of a view, which the task of `events` read."""

    @property
    def last(self) -> TaskEvent:
        return max(self.events, key=lambda event: event.time)

    @property
    def states(self) -> frozenset[State]:
        return frozenset(event.state for event in self.events)

    @property
    def is_finished(self) -> bool:
        return not any(event.state is State.started or event.will_retry for event in self.events)


@attrs.frozen
class History:
    """All of a store, or only some of its events. Without `keys`, a method takes every task."""

    store: Store
    where: Filter = EVERYTHING

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "where", self.store.narrowed(self.where))

    def during(self, period: Period) -> History:
        return History(self.store, self.where.during(period))

    def tasks(self, dag_id: str | None = None) -> list[TaskKey]:
        return [key for key in self.store.tasks(self.where, dag_id) if key.task_id != THE_DAG]

    def dags(self) -> list[str]:
        return list(dict.fromkeys(key.dag_id for key in self.store.tasks(self.where)))

    def current(self, keys: Iterable[TaskKey] | None = None) -> list[TaskRun]:
        """For each task, the run that best shows what it does now."""
        return self._choose(keys, _BEST_FIRST)

    def latest(self, keys: Iterable[TaskKey] | None = None) -> list[TaskRun]:
        """For each task, its latest success, however little that shows. Else its latest run."""
        return self._choose(keys, (_SUCCESS, _ANY))

    def last(self, keys: Iterable[TaskKey] | None = None) -> list[TaskRun]:
        """For each task, the run that it was last active in."""
        return self._choose(keys, (_ANY,))

    def finished(self, keys: Iterable[TaskKey] | None = None) -> list[TaskRun]:
        """For each task, its latest run that is over."""
        return list(filter(None, map(self._finished, self.last(keys))))

    def best_run(self, key: TaskKey, is_wanted: Callable[[TaskRun], bool]) -> TaskRun | None:
        """As `current` would choose, among the wanted ones of its last few runs."""
        for preference in _BEST_FIRST:
            for task in itertools.islice(self._runs(key, preference), _FEW_RUNS):
                if is_wanted(task):
                    return task
        return None

    def dag_events(self, dag_ids: Iterable[str], *, end: bool) -> dict[str, DagEvent]:
        """Each DAG's latest end, or its latest start."""
        states = _ENDS if end else (State.started,)
        keys = [TaskKey(dag_id, THE_DAG) for dag_id in dag_ids]
        runs = self.store.latest_runs(keys, attrs.evolve(self.where, states=states))
        events = self.store.events(runs[key][0] for key in sorted(runs))
        return {event.run.dag_id: event for event in events if isinstance(event, DagEvent)}

    def _finished(self, last: TaskRun) -> TaskRun | None:
        if last.is_finished and not self._may_grow(last):
            return last
        unsure = None
        for task in self._runs(last.key, _ANY):
            if task.is_finished and not self._may_grow(task):
                return task
            if task.is_finished:
                unsure = unsure or task
        return unsure

    def _may_grow(self, task: TaskRun) -> bool:
        """While its run goes on, more instances of a mapped task may be yet to start."""
        if task.last.task.map_index is None:
            return False
        dag = TaskKey(task.key.dag_id, THE_DAG)
        entries = self.store.entries_of_run(dag, task.last.run.run_id, self.where)
        return bool(entries) and entries[-1].state is State.started

    def _choose(
        self, keys: Iterable[TaskKey] | None, preferences: Iterable[_Preference]
    ) -> list[TaskRun]:
        found: list[TaskRun] = []
        for chunk in in_chunks(self.tasks() if keys is None else sorted(keys)):
            chosen: dict[TaskKey, _Run] = {}
            for having, is_good in preferences:
                left = [key for key in chunk if key not in chosen]
                for key, run in self.store.latest_runs(left, self.where, having).items():
                    if not is_good(run):
                        run = next(filter(is_good, self.store.runs(key, self.where, having)), [])
                    if run:
                        chosen[key] = run
            found += self._load(chosen[key] for key in chunk if key in chosen)
        return found

    def _runs(self, key: TaskKey, preference: _Preference) -> Iterator[TaskRun]:
        having, is_good = preference
        for run in filter(is_good, self.store.runs(key, self.where, having)):
            yield from self._load([run])

    def _load(self, runs: Iterable[_Run]) -> Iterator[TaskRun]:
        """Less those of which no event can be read."""
        needed = [list(map(_needed, _last_attempts(run))) for run in runs]
        loaded = {}
        entries = (entry for run in needed for attempt in run for entry in attempt)
        for entry, event in self.store.with_events(entries):
            if isinstance(event, TaskEvent):
                lineage = lineage_today(event, self.store.options)
                if lineage is not event.lineage:
                    event = attrs.evolve(event, lineage=lineage)
                loaded[entry.arrival] = event
        for run in needed:
            events = tuple(filter(None, (_last_event(attempt, loaded) for attempt in run)))
            if len(events) == 1:
                yield TaskRun(run[0][0].key, events, events[0].lineage)
            elif events:
                yield TaskRun(run[0][0].key, events, combined(e.lineage for e in events))


def never_runs(outline: TaskOutline) -> bool:
    """Whether the scheduler marks it done by itself. Older events tell only by the operator."""
    is_empty = outline.operator in ("EmptyOperator", "DummyOperator")
    return outline.is_noop or (is_empty and not outline.outputs)


def _needed(attempt: list[Entry]) -> list[Entry]:
    ends_first = sorted(attempt, key=lambda entry: entry.state is State.started)
    return ends_first[: 2 if ends_first[0].unknown else 1]


def _last_event(needed: list[Entry], loaded: Mapping[int, TaskEvent]) -> TaskEvent | None:
    """The end, else the start. An end that can't see the datasets gets the start's."""
    events = (loaded[entry.arrival] for entry in needed if entry.arrival in loaded)
    last, start = next(events, None), next(events, None)
    if last and start and (start.lineage.inputs or start.lineage.outputs):
        lineage = combined([last.lineage, start.lineage])
        if last.state is State.skipped:
            lineage = attrs.evolve(lineage, outputs=(), edges=())
        return attrs.evolve(last, lineage=lineage, sources=last.sources or start.sources)
    return last


def _last_attempts(run: list[Entry]) -> list[list[Entry]]:
    """For each map index, the entries of its last try. `run` is latest first."""
    attempts: dict[int | None, list[Entry]] = {}
    for entry in run:
        same = attempts.setdefault(entry.map_index, [])
        # A try that the scheduler closed late may have ended after the next one began.
        only_an_end = len(same) == 1 and same[0].state is not State.started
        if only_an_end and entry.try_number == same[0].try_number + 1:
            same[:] = [entry]
        elif not same or _attempt(entry) == _attempt(same[0]):
            same.append(entry)
    return [attempts[index] for index in sorted(attempts, key=lambda index: index or 0)]


def _attempt(entry: Entry) -> tuple[int, bytes | None]:
    return entry.try_number, entry.attempt


def _is_success(run: list[Entry]) -> bool:
    instances = [{entry.state for entry in attempt} for attempt in _last_attempts(run)]
    ended_well = all(states & {State.succeeded, State.skipped} for states in instances)
    return ended_well and any(State.succeeded in states for states in instances)


def _is_known_success(run: list[Entry]) -> bool:
    unknown = any(entry.state is State.succeeded and entry.unknown for entry in run)
    return not unknown and _is_success(run)


_KNOWN_SUCCESS: _Preference = Filter(states=(State.succeeded,), only_known=True), _is_known_success
_SUCCESS: _Preference = Filter(states=(State.succeeded,)), _is_success
_KNOWN_FAILURE: _Preference = Filter(states=(State.failed,), only_known=True), bool
_ANY: _Preference = EVERYTHING, bool
# A run that goes on, failed or was skipped shows only a part.
_BEST_FIRST = (_KNOWN_SUCCESS, _SUCCESS, _KNOWN_FAILURE, _ANY)
