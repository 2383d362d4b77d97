"""The SQLite index of a store in files. It can be deleted at any time."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy.engine import Connection, Engine

from lineage_compat._safety.files import age, open_private
from lineage_compat._store import indexing, reader, tables
from lineage_compat._store.errors import DamagedIndex, StoreError
from lineage_compat._store.indexing import FileProgress, OnProgress
from lineage_compat._store.records import digest

# Releases that share a directory each keep their own.
_NAME = f"v{tables.VERSION}.sqlite"
_QUICKLY_READ_BYTES = 2 * 2**20
_UNUSED_SECONDS = 30 * 86_400
_BUSY_SECONDS = 600
_DAMAGE = re.compile(
    "malformed|not a database|no such (table|column)|no column named|file format|not decode"
)

Opened = tuple[Connection, dict[Path, FileProgress]]


def beside(path: Path) -> Path | None:
    """Where the index of a `directory` or its `events` folder belongs. Other paths have none."""
    folder = reader.events_folder(path).absolute()
    is_ours = folder.name == "events" and path.is_dir()
    return folder.parent / "index" / _NAME if is_ours else None


@contextlib.contextmanager
def opened(
    path: Path, on_progress: OnProgress, on_wait: Callable[[], None], *, is_kept: bool
) -> Iterator[Opened]:
    """The index, up to date, in the first place where it can be written."""
    places = _places(path) if is_kept else [None]
    for place in places:
        with contextlib.ExitStack() as stack:
            try:
                with _locked(place, on_wait):
                    updated = _updated(place, path, on_progress, stack)
            except _Unusable as error:
                if place is None:
                    raise StoreError(f"the events of {path} can't be indexed: {error}") from None
                continue
            try:
                yield updated
            except sa.exc.DBAPIError as error:
                if not _is_damage(error):
                    raise StoreError(f"the index {place} can't be read: {error.orig}") from None
                _delete(place)
                raise DamagedIndex(f"the index {place} was damaged. Run this again.") from None
            return


@contextlib.contextmanager
def empty() -> Iterator[Connection]:
    with _connect(None) as connection:
        _has_our_tables(connection)
        yield connection


class _Unusable(Exception):
    """The index can't be kept in this place."""


def _places(path: Path) -> Iterator[Path | None]:
    """Beside the events, in the user's cache, or in a temporary file."""
    own = beside(path)
    if own:
        yield own
    size = 0
    for file in reader.event_files(path):
        with contextlib.suppress(FileNotFoundError):
            size += file.stat().st_size * (30 if reader.is_archive(file) else 1)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if size > _QUICKLY_READ_BYTES and cache.is_absolute():
        cached = cache / "lineage-compat" / f"{digest(str(path.resolve())).hex()}-{_NAME}"
        with contextlib.suppress(OSError, sqlite3.Error):
            _prepare_cache(cached, own)
        yield cached
    yield None


def _prepare_cache(cached: Path, own: Path | None) -> None:
    """It starts from the store's own index, and is deleted after a month without use."""
    cached.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for lock in cached.parent.glob("*.lock"):
        if age(lock) > _UNUSED_SECONDS:
            _delete(lock.with_suffix(".sqlite"))
            lock.unlink()
    cached.with_suffix(".lock").touch()
    if own and own.exists() and not cached.exists():
        with (
            contextlib.closing(sqlite3.connect(f"{own.as_uri()}?mode=ro", uri=True)) as source,
            contextlib.closing(sqlite3.connect(cached)) as copy,
        ):
            source.backup(copy)


@contextlib.contextmanager
def _locked(place: Path | None, on_wait: Callable[[], None]) -> Iterator[None]:
    """One command updates at a time, and the next finds the work done."""
    if place is None:
        yield
        return
    try:
        descriptor = open_private(place.with_suffix(".lock"), os.O_RDWR)
    except OSError as error:
        raise _Unusable(error) from None
    try:
        # Some mounts have no locks. Each event is then read twice at worst.
        with contextlib.suppress(OSError):
            _lock(descriptor, on_wait)
        yield
    finally:
        os.close(descriptor)


def _lock(descriptor: int, on_wait: Callable[[], None]) -> None:
    for _ in range(20):
        with contextlib.suppress(BlockingIOError):
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.05)
    on_wait()
    return fcntl.flock(descriptor, fcntl.LOCK_EX)


def _updated(
    place: Path | None, path: Path, on_progress: OnProgress, stack: contextlib.ExitStack
) -> Opened:
    for _ in range(2):
        try:
            connection = stack.enter_context(_connect(place))
            with contextlib.suppress(DamagedIndex):
                if _has_our_tables(connection):
                    return connection, indexing.update(connection, path, on_progress)
        except sa.exc.DBAPIError as error:
            if not _is_damage(error):
                raise _Unusable(error.orig) from None
        stack.close()
        _delete(place)
    raise _Unusable("it is damaged")


def _connect(place: Path | None) -> Connection:
    if place and not os.path.exists(place):
        # SQLite would let anyone read it.
        with contextlib.suppress(OSError):
            os.close(open_private(place, os.O_RDWR))
    return _engine(place).connect()


@functools.lru_cache(maxsize=8)
def _engine(place: Path | None) -> Engine:
    """It holds no connection, only the compiled queries, which a server needs again."""

    def connect() -> sqlite3.Connection:
        # A rollback journal, because a write-ahead log is not safe on a network file system.
        connection = sqlite3.connect(place or "", timeout=_BUSY_SECONDS)
        connection.execute("PRAGMA cache_size = -16000")
        return connection

    return sa.create_engine("sqlite://", creator=connect, poolclass=sa.pool.NullPool, future=True)


def _has_our_tables(connection: Connection) -> bool:
    if not connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar():
        # The file shrinks when events are pruned.
        connection.exec_driver_sql("PRAGMA auto_vacuum = FULL")
        connection.exec_driver_sql("BEGIN")
        # Said here, or PostgreSQL's users would import SQLite's dialect for it.
        for table in (tables.tasks, tables.runs, tables.templates, tables.datasets):
            table.dialect_options["sqlite"]["autoincrement"] = True
        tables.metadata.create_all(connection, checkfirst=False)
        indexing.files.create(connection)
        connection.execute(tables.version.insert().values(version=tables.VERSION))
        connection.commit()
    return bool(connection.execute(tables.version.select()).scalar() == tables.VERSION)


def _is_damage(error: sa.exc.DBAPIError) -> bool:
    return bool(_DAMAGE.search(str(error.orig)))


def _delete(place: Path | None) -> None:
    if place:
        for file in (f"{place}-journal", place):
            with contextlib.suppress(OSError):
                os.unlink(file)
