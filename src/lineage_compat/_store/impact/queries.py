"""What an answer asks the store, beyond what other commands do. Each query obeys `Store.only`."""

from __future__ import annotations

import collections
import contextlib
import functools
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from lineage_compat._model.events import State
from lineage_compat._model.lineage import Dataset
from lineage_compat._store import names, packing, tables
from lineage_compat._store.filters import Filter, conditions
from lineage_compat._store.impact import dates
from lineage_compat._store.records import THE_DAG, Role, TaskKey
from lineage_compat._store.store import Store
from lineage_compat._store.tables import among, among_given, datasets, events, links, tasks
from lineage_compat._store.times import MICROSECOND, Period

_SUCCESSES = 60
_MOST_LEFT_OUT = 8
_NAMES_IN_A_QUERY = 32
_SUCCEEDED = tables.STATES.index(State.succeeded)
_OF_A_WHOLE_DATASET = links.c.partition_number == 0


class DatasetUse(NamedTuple):
    key: TaskKey
    dataset: Dataset
    role: Role
    period: Period


def last_of_each_shape(
    store: Store, keys: Iterable[TaskKey], where: Filter
) -> dict[TaskKey, list[datetime]]:
    """Among each task's last successes, when each form of its lineage was last seen."""
    found = collections.defaultdict(list)
    query = _shapes(where, store.connection.dialect.name)
    for numbers in tables.in_chunks(store.numbers_of(keys)):
        for dag_id, task_id, time in store.connection.execute(query, {"tasks": numbers}):
            found[TaskKey(dag_id, task_id)].append(time)
    return found


def uses_by(
    store: Store,
    keys: Iterable[TaskKey],
    since: datetime,
    but: Collection[tuple[Dataset, Role]] = (),
) -> dict[TaskKey, list[DatasetUse]]:
    """Each task's, the latest first. Of names that differ only in their dates, it gives one.

    `but` has patterns that need not be given, which saves sorting each of their dates.
    """
    values: dict[str, Any] = {"since": since}
    for place, (pattern, role) in enumerate(list(but)[:_MOST_LEFT_OUT]):
        values |= {f"like{place}": _like(_folded_parts(pattern, "")), f"role{place}": int(role)}
    query = _uses_by(min(len(but), _MOST_LEFT_OUT))
    found = collections.defaultdict(list)
    for numbers in tables.in_chunks(store.numbers_of(keys)):
        for use in map(_use, store.connection.execute(query, {**values, "tasks": numbers})):
            found[use.key].append(use)
    return found


def users_like(store: Store, named: Dataset, roles: Collection[Role], below: bool) -> set[TaskKey]:
    """The users of each date of a pattern or, with `below`, of all that is in such a folder."""
    parts = _folded_parts(named, "/" if below else "")
    start, ending = str(parts[0]), str(parts[-1]).replace("/", ".")
    # An extension alone, such as `.csv`, would narrow the search less than the folder does.
    by_ending = not below and ending.count(".") > 1
    if by_ending:
        start = names.ending(ending)[: len(ending.lstrip("."))]
    return set(_users_of_patterns(store, [(start, _like(parts) + "%" * below)], roles, by_ending))


def users_of_longer_names(
    store: Store, short: Iterable[Dataset], roles: Collection[Role]
) -> Iterator[TaskKey]:
    """Of `shop.raw.orders`, for `raw.orders`, in any namespace."""
    patterns = {(names.ending(d.name), f"%.{_like([names.folded(d.name)])}") for d in short}
    for chunk in tables.in_chunks(patterns, _NAMES_IN_A_QUERY):
        yield from _users_of_patterns(store, chunk, roles, by_ending=True)


def _users_of_patterns(
    store: Store, patterns: list[tuple[str, str]], roles: Collection[Role], by_ending: bool
) -> Iterator[TaskKey]:
    """Each is how the indexed text starts, and a pattern for LIKE."""
    if len(patterns) > 1:
        # Building a query for each length would take longer than the repeats do.
        patterns = patterns + patterns[:1] * (_NAMES_IN_A_QUERY - len(patterns))
    values: dict[str, str] = {}
    for place, (start, like) in enumerate(patterns):
        values |= {f"start{place}": start, f"end{place}": f"{start}\x7f", f"like{place}": like}
    query = _users_like(frozenset(roles), by_ending, len(patterns))
    return map(TaskKey._make, store.rows(query, values))


def triggered_by(store: Store, wanted: Iterable[Dataset]) -> list[DatasetUse]:
    """The DAGs that an update of these has started."""
    query = _uses().where(links.c.role == int(Role.triggered_by), _OF_A_WHOLE_DATASET)
    found = []
    for chunk in tables.in_chunks({names.search_keys(dataset)["folded"] for dataset in wanted}):
        found += store.rows(query.where(datasets.c.folded.in_(chunk)))
    return list(map(_use, found))


def datasets_with(store: Store, words: list[str], most: int) -> list[DatasetUse]:
    """One use of each dataset whose full name holds every word, the shortest names first."""
    query = _uses().where(_OF_A_WHOLE_DATASET, links.c.role != int(Role.triggered_by))
    for word in words:
        query = query.where(datasets.c.folded.contains(names.folded(word), autoescape=True))
    query = _one_for_each_date(store.allowed(query), links.c.task, links.c.role)
    query = query.order_by(sa.func.length(query.selected_columns.name), "name")
    found: dict[Dataset, DatasetUse] = {}
    with contextlib.closing(store.connection.execute(query)) as rows:
        for use in map(_use, rows):
            found.setdefault(use.dataset, use)
            if len(found) == most:
                break
    return list(found.values())


def latest_lineages(store: Store, where: Filter) -> dict[TaskKey, str]:
    """Each task's lineage as JSON, in its latest success or else in its latest event.

    These are templates, which differ from their events in words with digits.
    """

    def latest(*more: Any) -> Any:
        query = sa.select(events.c.lineage_template).where(events.c.task == tasks.c.id)
        query = query.where(*conditions(where), *more).order_by(events.c.time.desc())
        return query.limit(1).correlate(tasks).scalar_subquery()

    template = sa.func.coalesce(latest(events.c.state == _SUCCEEDED), latest())
    text = sa.select(tables.templates.c.text).where(tables.templates.c.id == template)
    query = sa.select(tasks.c.dag_id, tasks.c.task_id, text.scalar_subquery())
    return {
        TaskKey(dag_id, task_id): packing.decompressed(packed)
        for dag_id, task_id, packed in store.rows(query.where(tasks.c.task_id != THE_DAG))
        if packed is not None
    }


def exact_lineages(
    store: Store, keys: set[TaskKey], where: Filter
) -> Iterator[tuple[TaskKey, str]]:
    """The same for some tasks, as each event of that run has it."""
    runs = store.latest_runs(keys, where, Filter(states=(State.succeeded,)))
    runs |= store.latest_runs(keys - runs.keys(), where)
    for entry, texts in store.texts(entry for run in runs.values() for entry in run):
        yield entry.key, texts.lineage


def last_activity(store: Store, where: Filter) -> dict[str, datetime]:
    """The time of each DAG's latest event."""
    last = sa.select(events.c.time).where(events.c.task == tasks.c.id, *conditions(where))
    last = last.order_by(events.c.time.desc()).limit(1)
    query = sa.select(tasks.c.dag_id, sa.func.max(last.scalar_subquery())).group_by(tasks.c.dag_id)
    return {dag_id: time for dag_id, time in store.rows(query) if time is not None}


def _use(row: Any) -> DatasetUse:
    period = Period(row[6], row[7] + MICROSECOND)
    return DatasetUse(TaskKey(*row[:2]), names.todays(*row[2:5]), Role(row[5]), period)


def _uses() -> Any:
    columns = links.c.role, links.c.first_seen, links.c.last_seen
    return sa.select(tasks.c.dag_id, tasks.c.task_id, *tables.DATASET_NAME, *columns).select_from(
        tables.LINKED
    )


def _without_dates() -> Any:
    """Roughly, and only so that a year of hourly files is not fetched."""
    name: Any = datasets.c.name
    for digit in "123456789":
        name = sa.func.replace(name, sa.literal_column(f"'{digit}'"), sa.literal_column("'0'"))
    has_a_year = datasets.c.name.like(sa.literal_column("'%20__%'"))
    has_a_year &= name.like(sa.literal_column("'%0000%'"))
    return sa.case((has_a_year, name), else_=datasets.c.name)


def _one_for_each_date(uses: Any, *apart: Any) -> Any:
    place = sa.func.row_number().over(
        partition_by=[datasets.c.namespace, _without_dates(), *apart],
        order_by=links.c.last_seen.desc(),
    )
    ranked = uses.add_columns(place.label("place")).subquery()
    return sa.select(ranked).where(ranked.c.place == 1)


@functools.cache
def _uses_by(left_out: int) -> Any:
    query = _uses().where(among_given(links.c.task, "tasks"), _OF_A_WHOLE_DATASET)
    query = query.where(links.c.last_seen >= sa.bindparam("since", type_=tables.Moment))
    for place in range(left_out):
        is_like = datasets.c.folded.like(sa.bindparam(f"like{place}"), escape="!")
        query = query.where(~(is_like & (links.c.role == sa.bindparam(f"role{place}"))))
    return _one_for_each_date(query, links.c.task, links.c.role).order_by(sa.desc("last_seen"))


@functools.lru_cache(maxsize=16)
def _shapes(where: Filter, dialect: str) -> Any:
    last = sa.select(events.c.time, events.c.lineage_template).correlate(tasks)
    last = last.where(events.c.task == tasks.c.id, events.c.state == _SUCCEEDED, *conditions(where))
    last = last.order_by(events.c.time.desc()).limit(_SUCCESSES)
    # Each database has its own way to read only the last few rows for each of many tasks.
    successes: Any
    if dialect == "postgresql":
        successes = last.lateral()
        joined = tasks.join(successes, sa.true())
    else:
        successes = events.alias()
        joined = tasks.join(
            successes, successes.c.rowid.in_(last.with_only_columns(events.c.rowid))
        )
    key = tasks.c.dag_id, tasks.c.task_id
    query = sa.select(*key, sa.func.max(successes.c.time)).select_from(joined)
    return query.where(among_given(tasks.c.id, "tasks")).group_by(
        *key, successes.c.lineage_template
    )


@functools.lru_cache(maxsize=16)
def _users_like(roles: frozenset[Role], by_ending: bool, patterns: int) -> Any:
    indexed = datasets.c.ending if by_ending else datasets.c.folded
    choices = [
        sa.and_(
            indexed >= sa.bindparam(f"start{place}"),
            indexed < sa.bindparam(f"end{place}"),
            datasets.c.folded.like(sa.bindparam(f"like{place}"), escape="!"),
        )
        for place in range(patterns)
    ]
    named = sa.select(datasets.c.id).where(sa.or_(*choices))
    query = sa.select(tasks.c.dag_id, tasks.c.task_id).join(links, links.c.task == tasks.c.id)
    return query.distinct().where(
        links.c.dataset.in_(named), _OF_A_WHOLE_DATASET, among(links.c.role, map(int, roles))
    )


def _folded_parts(pattern: Dataset, then: str) -> list[str | int]:
    parts = dates.fixed_parts(names.full_name(pattern).rstrip("/") + then)
    # `folded` drops a last slash, which is needed here.
    return [part if isinstance(part, int) else names.folded(f"{part}.")[:-1] for part in parts]


def _like(parts: list[str | int]) -> str:
    return "".join("_" * p if isinstance(p, int) else re.sub("[!%_]", r"!\g<0>", p) for p in parts)
