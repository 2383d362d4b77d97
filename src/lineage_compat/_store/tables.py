"""The tables, which are the same in the SQLite index and in PostgreSQL.

A text of the user's is never a key, because PostgreSQL indexes only short ones. Its digest is.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from lineage_compat._model.events import State
from lineage_compat._store.records import digest, escaped
from lineage_compat._store.times import as_microseconds, from_microseconds

_T = TypeVar("_T")

VERSION = 1

STATES = (State.started, State.succeeded, State.failed, State.skipped)
"""A state is stored as its place here."""

# SQLite before 3.32 takes 999 values in a statement.
MOST_VALUES = 500


class AnyText(sa.TypeDecorator):  # type: ignore[type-arg]
    """Also one with a NUL or half a surrogate pair, which no driver passes."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: object) -> str | None:
        return value and escaped(value)

    def process_result_value(self, value: str | None, dialect: object) -> str | None:
        return json.loads(f'"{value}"') if value and "\\" in value else value


class Moment(sa.TypeDecorator):  # type: ignore[type-arg]
    """Microseconds since 1970, which both databases compare alike."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: object) -> int | None:
        return None if value is None else as_microseconds(value)

    def process_result_value(self, value: int | None, dialect: object) -> datetime | None:
        return None if value is None else from_microseconds(value)


_SORTED_BY_BYTES = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

metadata = sa.MetaData()


def _column(name: str, kind: Any, **more: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, **{"nullable": False, "autoincrement": False, **more})


def _named(name: str, *columns: Any) -> sa.Table:
    """Rows that others refer to by a number. A number is never used again."""
    return sa.Table(
        f"lineage_compat_{name}",
        metadata,
        sa.Column("id", sa.Integer, primary_key=True),
        _column("digest", sa.LargeBinary, unique=True),
        *columns,
    )


version = sa.Table(
    "lineage_compat_version", metadata, _column("version", sa.Integer, primary_key=True)
)

tasks = _named("tasks", _column("dag_id", AnyText), _column("task_id", AnyText))

runs = _named("runs", _column("run_id", AnyText))

templates = _named("templates", _column("text", sa.LargeBinary))
"""For each shape of a run, and of a task's lineage or the rest of its event, the first text."""

datasets = _named(
    "datasets",
    _column("naming", sa.SmallInteger, index=True),
    _column("namespace", AnyText),
    _column("name", AnyText),
    _column("early", AnyText),
    _column("folded", _SORTED_BY_BYTES, index=True),
    _column("ending", _SORTED_BY_BYTES, index=True),
)
"""As events name them. See `names.todays` and `names.search_keys` for the other columns."""

events = sa.Table(
    "lineage_compat_events",
    metadata,
    # The widest first, or PostgreSQL pads them.
    _column("time", Moment, index=True),
    _column("date", Moment, nullable=True),
    _column("run", sa.Integer),
    _column("task", sa.Integer),
    _column("run_template", sa.Integer),
    _column("lineage_template", sa.Integer),
    _column("rest_template", sa.Integer),
    _column("try_number", sa.Integer),
    _column("map_index", sa.Integer, nullable=True),
    _column("state", sa.SmallInteger),
    _column("fullness", sa.SmallInteger),
    _column("unknown", sa.Boolean),
    _column("id", sa.LargeBinary),
    _column("attempt", sa.LargeBinary, nullable=True),
    _column("differences", sa.LargeBinary),
    # The order of arrival. SQLite has this column by itself, and PostgreSQL is given one.
    sa.Column("rowid", sa.BigInteger, system=True),
    sa.PrimaryKeyConstraint("run", "task", "id"),
    sa.Index("ix_lineage_compat_events_task", "task", "time"),
)
"""`date` is the run's logical date or, if it has none, its `run_after`."""

dates = sa.Table(
    "lineage_compat_dates",
    metadata,
    _column("date", Moment, primary_key=True),
    _column("run", sa.Integer, primary_key=True),
)
"""Finds the runs of a date, in far less room than an index on `events.date` would take."""

links = sa.Table(
    "lineage_compat_links",
    metadata,
    _column("first_seen", Moment),
    _column("last_seen", Moment),
    _column("partition_number", sa.BigInteger),
    _column("dataset", sa.Integer),
    # An index on a time would make PostgreSQL rewrite every index entry of the row in each run.
    _column("task", sa.Integer, index=True),
    _column("role", sa.SmallInteger),
    _column("partition_key", AnyText, nullable=True),
    sa.PrimaryKeyConstraint("dataset", "partition_number", "role", "task"),
)
"""Every event in which a task has this role is within these times."""

pulls = sa.Table(
    "lineage_compat_pulls",
    metadata,
    _column("source", sa.LargeBinary, primary_key=True),
    _column("task", sa.Integer, primary_key=True),
)
"""The digest of a task whose XCom another has ever pulled, or of a DAG that it names."""

DATASET_NAME = (datasets.c.namespace, datasets.c.name, datasets.c.early)
"""The arguments of `names.todays`."""

LINKED = datasets.join(links, links.c.dataset == datasets.c.id).join(
    tasks, tasks.c.id == links.c.task
)


def partition_number(key: str | None) -> int:
    """0 stands for the dataset as a whole."""
    return 0 if key is None else int.from_bytes(digest(key)[:8], "big", signed=True)


def in_chunks(values: Iterable[_T], size: int = MOST_VALUES) -> Iterator[list[_T]]:
    remaining = iter(values)
    while chunk := list(itertools.islice(remaining, size)):
        yield chunk


def among(column: Any, numbers: Iterable[int]) -> Any:
    """`column IN (...)`, for any count of numbers."""
    return column.in_(sa.bindparam(None, sorted(numbers), expanding=True, literal_execute=True))


def among_given(column: Any, name: str) -> Any:
    """The same, for a query that is built once. Each execution gives the numbers as `name`."""
    return column.in_(sa.bindparam(name, type_=sa.Integer, expanding=True, literal_execute=True))
