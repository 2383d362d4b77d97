"""What a task has done over its recent runs, as one list of links."""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from lineage_compat._model import sources
from lineage_compat._model.events import State
from lineage_compat._model.lineage import Dataset
from lineage_compat._store.history import History, TaskRun
from lineage_compat._store.impact import dates, queries, rules
from lineage_compat._store.impact.links import DATASET, Link, Node
from lineage_compat._store.records import Role, TaskKey
from lineage_compat._store.times import MICROSECOND, Period, from_microseconds

RECENT = timedelta(days=35)
"""Counted back from the task's last success. It holds whatever is done once a month."""

_MOST_RUNS = 20

_Fact = tuple[Node | None, Node, str | None]


def has_succeeded(run: TaskRun) -> bool:
    return State.succeeded in run.states and run.states <= {State.succeeded, State.skipped}


def earlier_runs(history: History, currents: Sequence[TaskRun]) -> dict[TaskKey, list[TaskRun]]:
    """For each task, the successes that may have done something else, the latest first."""
    known = {current.key: [current] for current in currents}
    for key, times in queries.last_of_each_shape(history.store, known, history.where).items():
        known[key] += _at_times(history, known[key][0], times)
    if history.where.dates is None:
        for key, uses in _recent_uses(history, known):
            known[key] += list(_with_other_datasets(history, known[key], uses))
    return {key: sorted(runs[1:], key=_time, reverse=True) for key, runs in known.items()}


def _time(run: TaskRun) -> datetime:
    return run.last.time


def _at_times(history: History, current: TaskRun, times: list[datetime]) -> Iterator[TaskRun]:
    latest = current.last.time
    own_times = {event.time for event in current.events}
    for time in times:
        if latest - RECENT <= time < latest and time not in own_times:
            yield from history.during(Period(time, time + MICROSECOND)).latest([current.key])


def _is_idle(runs: list[TaskRun]) -> bool:
    """However long an incremental task has been idle, it is still the one that fills its table."""
    return not any(run.lineage.outputs for run in runs)


def _recent_uses(
    history: History, known: dict[TaskKey, list[TaskRun]]
) -> Iterator[tuple[TaskKey, list[queries.DatasetUse]]]:
    """From the start of a day, so that the tasks that last ran on one day share a query."""
    alike = collections.defaultdict(list)
    for key, runs in known.items():
        since = from_microseconds(0) if _is_idle(runs) else runs[0].last.time - RECENT
        day = since.replace(hour=0, minute=0, second=0, microsecond=0)
        dated = set()
        for run in runs:
            for namespace, name, role in _uses(run):
                if dates.placeholders(name):
                    dated.add((Dataset(namespace, name), role))
        alike[day, frozenset(dated)].append(key)
    for (day, left_out), keys in alike.items():
        yield from queries.uses_by(history.store, keys, day, but=left_out).items()


def _with_other_datasets(
    history: History, known: list[TaskRun], uses: list[queries.DatasetUse]
) -> Iterator[TaskRun]:
    current = known[0]
    since = current.last.time - RECENT
    is_idle = _is_idle(known)
    covered = {use for run in known for use in _uses(run)}
    tried = 0
    for use in uses:
        wanted = _use(use.dataset, use.role)
        is_due = use.period.end > since or (is_idle and use.role is Role.writes)
        if use.role not in (Role.reads, Role.writes) or wanted in covered or not is_due:
            continue
        if (tried := tried + 1) > _MOST_RUNS:
            return
        run = history.during(use.period).best_run(current.key, functools.partial(_has, wanted))
        if run and has_succeeded(run):
            covered |= _uses(run)
            is_idle = is_idle and not run.lineage.outputs
            yield run


def _use(dataset: Dataset, role: Role) -> tuple[str, str, Role]:
    return dataset.namespace, dates.pattern(dataset.name), role


def _has(use: tuple[str, str, Role], run: TaskRun) -> bool:
    return use in _uses(run)


def _uses(run: TaskRun) -> set[tuple[str, str, Role]]:
    reads = {_use(dataset, Role.reads) for dataset in rules.read_by(run.lineage)}
    return reads | {_use(dataset, Role.writes) for dataset in rules.written_by(run.lineage)}


def links_of_runs(
    current: TaskRun, earlier: list[TaskRun], last: TaskRun, *, column_edges: bool
) -> list[Link]:
    """`last` is `current`, unless a later run has failed, or goes on.

    Runs are compared by their columns too, so only a lone run goes without `column_edges`.
    """
    if not earlier and last is current:
        return _links(current, column_edges)
    links = _links(current)
    known, used = set(map(_fact, links)), _datasets(links)
    rebuilt = {link.target.whole for link in links if _fills_a_dataset(link)}
    for run in earlier:
        own = _links(run)
        is_operators = _is_by_operator(current) and _is_by_operator(run)
        if is_operators and _versions_differ(current, run):
            continue
        # An idle run does a part of what a busy one does. A task that is given its datasets
        # anew each time does something else altogether. Anything between is a change, or a branch.
        is_idle_now, is_apart = used <= _datasets(own), used.isdisjoint(_datasets(own))
        has_changed = is_operators or not (is_idle_now or is_apart)
        for link in own:
            if _fact(link) not in known:
                is_replaced = has_changed or link.target.whole in rebuilt
                doubt = link.doubt or ("earlier" if is_replaced else None)
                links.append(link._replace(doubt=doubt, is_latest=False))
        known.update(map(_fact, own))
    if last is not current:
        unfinished = (link for link in _links(last) if _fact(link) not in known)
        links += (link._replace(doubt="unfinished", is_latest=False) for link in unfinished)
    return links


def _links(run: TaskRun, column_edges: bool = True) -> list[Link]:
    days = dates.days_of(run.events)
    return rules.links_of(run.lineage, run.key, run.last.time, days, column_edges=column_edges)


def _fact(link: Link) -> _Fact:
    return link.source, link.target, link.field


def _fills_a_dataset(link: Link) -> bool:
    if link.source is None or link.source.whole == link.target.whole:
        return False
    return link.source.kind == link.target.kind == DATASET and link.doubt is None


def _datasets(links: list[Link]) -> set[Node]:
    ends = (end for link in links for end in (link.source, link.target))
    return {end.whole for end in ends if end and end.kind == DATASET}


def _is_by_operator(run: TaskRun) -> bool:
    """Such a task's SQL is its definition, and is never idle. Only a template can vary it."""
    datasets = (*run.lineage.inputs, *run.lineage.outputs)
    return bool(datasets) and all(sources.OPERATOR in dataset.found_by for dataset in datasets)


def _versions_differ(one: TaskRun, other: TaskRun) -> bool:
    versions = {one.last.run.dag_version_id, other.last.run.dag_version_id}
    return len(versions) == 2 and None not in versions
