"""The queries, which are the same for the SQLite index and for PostgreSQL."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import attrs
import sqlalchemy as sa
from sqlalchemy.engine import Connection

from lineage_compat._config.options import Options
from lineage_compat._model.events import Event
from lineage_compat._model.lineage import Dataset
from lineage_compat._safety.guard import log
from lineage_compat._store import names, tables
from lineage_compat._store.dates import active_period
from lineage_compat._store.entries import (
    COLUMNS,
    DAMAGE,
    Entry,
    Texts,
    document_of,
    entry_of,
    event_of,
    unpacked,
)
from lineage_compat._store.filters import EVERYTHING, Filter, conditions
from lineage_compat._store.records import Role, TaskKey, digest
from lineage_compat._store.tables import (
    among,
    among_given,
    datasets,
    events,
    in_chunks,
    links,
    runs,
    tasks,
)
from lineage_compat._store.times import MICROSECOND, Period

_PAGE = 2000
_MOST_DATED = 300
_ANY_USE = (Role.reads, Role.writes, Role.defines, Role.reads_through_view)


class User(NamedTuple):
    """A task that has used some datasets, and the period that holds all those events."""

    key: TaskKey
    period: Period


@attrs.define
class Store:
    """Use it on one thread, for as long as its connection is open."""

    connection: Connection
    name: str
    on_skipped: Callable[[str], None] = log.warning
    skipped: int = 0
    """The number of lines that are not events."""
    options: Options | None = None
    """Their `namespaces` apply to the events of the first release."""
    dag_ids: frozenset[str] | None = None
    _numbers: dict[TaskKey, int] = attrs.field(factory=dict, init=False)
    _periods: dict[Period, Period] = attrs.field(factory=dict, init=False)

    def narrowed(self, where: Filter) -> Filter:
        """The same events, by conditions that an index can use."""
        if where.dates and where.dates not in self._periods:
            self._periods[where.dates] = active_period(self.connection, where.dates)
        return where.during(self._periods[where.dates]) if where.dates else where

    def only(self, dag_ids: Iterable[str]) -> Store:
        """The same store, as if it held no event of any other DAG."""
        allowed = frozenset(dag_ids)
        return attrs.evolve(
            self, dag_ids=allowed if self.dag_ids is None else allowed & self.dag_ids
        )

    def has_events(self) -> bool:
        query = sa.select(tasks.c.id).where(sa.exists().where(events.c.task == tasks.c.id))
        return bool(self.rows(query.limit(1)))

    def tasks(self, where: Filter = EVERYTHING, dag_id: str | None = None) -> list[TaskKey]:
        """Those that have such an event, sorted. A DAG's own events have the task `THE_DAG`."""
        # With LIMIT, PostgreSQL stops at each task's first event, and does not read them all.
        one = sa.select(events.c.task).where(events.c.task == tasks.c.id, *conditions(where))
        one = one.order_by(events.c.time.desc()).limit(1)
        query = _KEYS.where(one.scalar_subquery().is_not(None))
        if dag_id is not None:
            query = query.where(tasks.c.dag_id == dag_id)
        return sorted(map(self._key, self.rows(query)))

    def entries(
        self,
        where: Filter = EVERYTHING,
        keys: Iterable[TaskKey] | None = None,
        *,
        latest_first: bool = False,
    ) -> Iterator[Entry]:
        """In the order of time, of all tasks or of some."""
        query = _ENTRIES.where(*conditions(self.narrowed(where))).limit(_PAGE)
        if keys is not None:
            query = query.where(among(events.c.task, self.numbers_of(keys)))
        time, arrival = events.c.time, events.c.rowid
        query = query.order_by(
            *((time.desc(), arrival.desc()) if latest_first else (time, arrival))
        )
        page = self._entries(query)
        while len(page) == _PAGE:
            yield from page
            last = page[-1]
            if latest_first:
                beyond = time <= last.time, (time < last.time) | (arrival < last.arrival)
            else:
                beyond = time >= last.time, (time > last.time) | (arrival > last.arrival)
            page = self._entries(query.where(*beyond))
        yield from page

    def latest_runs(
        self, keys: Iterable[TaskKey], where: Filter, having: Filter = EVERYTHING
    ) -> dict[TaskKey, list[Entry]]:
        """For each task, its entries in the run of its latest event that also passes `having`.

        A run's entries are latest first.
        """
        found: dict[TaskKey, list[Entry]] = {}
        for numbers in in_chunks(self.numbers_of(keys)):
            query = _latest_runs(where, having)
            for entry in _latest_first(self._entries(query, {"tasks": numbers})):
                found.setdefault(entry.key, []).append(entry)
        return found

    def runs(
        self, key: TaskKey, where: Filter, having: Filter = EVERYTHING
    ) -> Iterator[list[Entry]]:
        """The same for one task, and then each earlier run."""
        own = [among(events.c.task, self.numbers_of([key])), *conditions(where)]
        query = sa.select(events.c.run, events.c.time).where(*own, *conditions(having))
        query = query.order_by(events.c.time.desc(), events.c.rowid.desc())
        seen: set[int] = set()
        # Nearly always, one of the first few will do.
        for limit in (20, _PAGE, None):
            rows = self.connection.execute(query.limit(limit)).all()
            for run in dict.fromkeys(row.run for row in rows if row.run not in seen):
                seen.add(run)
                if entries := self._entries(_ENTRIES.where(*own, events.c.run == run)):
                    yield _latest_first(entries)
            if len(rows) != limit:
                return

    def entries_of_run(self, key: TaskKey, run_id: str, where: Filter = EVERYTHING) -> list[Entry]:
        """Oldest first."""
        query = _ENTRIES.where(runs.c.digest == digest(key.dag_id, run_id), *conditions(where))
        return _latest_first(self._entries(query.where(tasks.c.digest == digest(*key))))[::-1]

    def events(self, entries: Iterable[Entry]) -> Iterator[Event]:
        return (event for _, event in self.with_events(entries))

    def with_events(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Event]]:
        """Less those that are damaged, or have been pruned meanwhile."""
        for entry, texts in self.texts(entries):
            try:
                event = event_of(texts)
            except ValueError as error:
                self._skip(entry, error)
            else:
                yield entry, event

    def documents(self, entries: Iterable[Entry]) -> Iterator[dict[str, Any]]:
        """Their JSON form, with any keys that only a later release knows."""
        return (document_of(entry, texts) for entry, texts in self.texts(entries))

    def texts(self, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Texts]]:
        """For a search that need not decode them."""
        for chunk in in_chunks(entries):
            numbers = sorted({number for entry in chunk for number in entry.templates})
            stored = dict(map(tuple, self.connection.execute(_TEMPLATES, {"numbers": numbers})))
            for entry in chunk:
                if not all(number in stored for number in entry.templates):
                    continue
                try:
                    texts = unpacked(entry, stored)
                except DAMAGE as error:
                    self._skip(entry, error)
                else:
                    yield entry, texts

    def users_of(self, wanted: Iterable[Dataset], roles: Collection[Role]) -> list[User]:
        """May give more: a name in another letter case counts too."""
        if self.options and self.options.namespaces:
            # An old event may have the name under another namespace.
            return [user for one in wanted for user in self.users_by_name(one.name, roles)]
        found = []
        for chunk in in_chunks({names.search_keys(dataset)["folded"] for dataset in wanted}):
            found += self._links(_users(frozenset(roles)), {"folded": chunk})
        return found

    def users_by_name(
        self, typed: str, roles: Collection[Role] = _ANY_USE, partition: str | None = None
    ) -> list[User]:
        """Of the datasets whose names end with these parts, in any letter case."""
        if self.options and self.options.namespaces:
            typed = re.sub(r"^\w+://[^/]*/(?=.)", "", typed)
        query = _LINKS.where(
            *_ends_with(typed),
            links.c.partition_number == tables.partition_number(partition),
            among(links.c.role, map(int, roles)),
        )
        return self._links(query)

    def pullers_of(self, keys: Iterable[TaskKey]) -> list[TaskKey]:
        """The tasks that ever pulled an XCom of one of these, or that name such a DAG."""
        query = _KEYS.join(tables.pulls, tables.pulls.c.task == tasks.c.id)
        found = []
        for chunk in in_chunks(digest(*key) for key in keys):
            found += self.rows(query.where(tables.pulls.c.source.in_(chunk)))
        return list(map(self._key, found))

    def some_datasets(self, most: int = 10_000) -> list[Dataset]:
        """The shortest names that hold no date, and the newest few that hold one."""
        is_used = self.allowed(sa.select(links.c.dataset).join(tasks, tasks.c.id == links.c.task))
        is_found = links.c.role != int(Role.triggered_by)
        query = sa.select(*tables.DATASET_NAME)
        query = query.where(is_used.where(links.c.dataset == datasets.c.id, is_found).exists())
        is_dated = datasets.c.name.like("%20__-__-__%") | datasets.c.name.like("%20__/__/__%")
        plain = query.where(~is_dated).order_by(sa.func.length(datasets.c.name), datasets.c.id)
        dated = query.where(is_dated).order_by(datasets.c.id.desc())
        rows = map(self.connection.execute, (plain.limit(most), dated.limit(_MOST_DATED)))
        return [names.todays(*row) for found in rows for row in found]

    def last_partitions(self, typed: str | None, most: int) -> list[tuple[Dataset, str]]:
        """The last that were written, the very last first, of any dataset or of those so named."""
        query = sa.select(*tables.DATASET_NAME, links.c.partition_key)
        query = query.select_from(tables.LINKED).order_by(links.c.last_seen.desc()).limit(most)
        query = query.where(links.c.partition_number != 0, links.c.role == int(Role.writes))
        if typed is not None:
            query = query.where(*_ends_with(typed))
        return [(names.todays(*name), key) for *name, key in self.rows(query)]

    def allowed(self, query: Any) -> Any:
        """Every query joins `tasks`, or starts from the numbers that such a query gave."""
        if self.dag_ids is None:
            return query
        return query.where(tasks.c.dag_id.in_(sorted(self.dag_ids)))

    def rows(self, query: Any, values: dict[str, Any] | None = None) -> list[Any]:
        return list(self.connection.execute(self.allowed(query), values or {}).all())

    def _key(self, row: Any) -> TaskKey:
        key = TaskKey(row[1], row[2])
        self._numbers[key] = row[0]
        return key

    def numbers_of(self, keys: Iterable[TaskKey]) -> list[int]:
        keys = set(keys)
        for chunk in in_chunks(digest(*key) for key in keys.difference(self._numbers)):
            for row in self.rows(_KEYS.where(tasks.c.digest.in_(chunk))):
                self._key(row)
        return [self._numbers[key] for key in keys if key in self._numbers]

    def _links(self, query: Any, values: dict[str, Any] | None = None) -> list[User]:
        rows = self.rows(query, values)
        return [User(self._key(row), Period(row[3], row[4] + MICROSECOND)) for row in rows]

    def _entries(self, query: Any, values: dict[str, Any] | None = None) -> list[Entry]:
        return list(map(entry_of, self.rows(query, values)))

    def _skip(self, entry: Entry, error: Exception) -> None:
        self.skipped += 1
        self.on_skipped(f"an event of {entry.key} in run {entry.run_id} is skipped: {error}")


_KEYS = sa.select(tasks.c.id, tasks.c.dag_id, tasks.c.task_id)
_ENTRIES = sa.select(*COLUMNS).select_from(
    events.join(tasks, tasks.c.id == events.c.task).join(runs, runs.c.id == events.c.run)
)
_TEMPLATES = sa.select(tables.templates.c.id, tables.templates.c.text).where(
    among_given(tables.templates.c.id, "numbers")
)
_LINKS = (
    _KEYS.add_columns(sa.func.min(links.c.first_seen), sa.func.max(links.c.last_seen))
    .select_from(tables.LINKED)
    .group_by(tasks.c.id, tasks.c.dag_id, tasks.c.task_id)
)


# Building a query takes longer than running it, and `show` runs these two for each step.
@functools.lru_cache(maxsize=16)
def _users(roles: frozenset[Role]) -> Any:
    return _LINKS.where(
        datasets.c.folded.in_(sa.bindparam("folded", expanding=True)),
        links.c.partition_number == 0,
        among(links.c.role, map(int, roles)),
    )


@functools.lru_cache(maxsize=16)
def _latest_runs(where: Filter, having: Filter) -> Any:
    last, chosen = events.alias("last"), tasks.alias("chosen")
    run = sa.select(last.c.run).where(last.c.task == chosen.c.id)
    run = run.where(*conditions(where, last), *conditions(having, last))
    run = run.order_by(last.c.time.desc(), last.c.rowid.desc()).limit(1)
    pairs = sa.select(chosen.c.id.label("task"), run.scalar_subquery().label("run"))
    # With LIMIT, both databases work the pairs out first, and then read only those events.
    pairs = pairs.where(among_given(chosen.c.id, "tasks")).limit(tables.MOST_VALUES)
    found = pairs.subquery()
    query = _ENTRIES.where(events.c.run == found.c.run, events.c.task == found.c.task)
    return query.where(*conditions(where))


def _ends_with(typed: str) -> Iterator[Any]:
    ending, folded = names.ending(typed), datasets.c.folded
    yield (datasets.c.ending >= ending) & (datasets.c.ending < f"{ending}\x7f")
    is_cut = sa.func.length(folded) == names.LONGEST_FOLDED
    yield folded.endswith(names.folded(typed).lstrip("/"), autoescape=True) | is_cut


def _latest_first(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.time, entry.arrival), reverse=True)
