"""Any other DB-API connection that a hook or SQLAlchemy hands out.

Its classes are patched as they are met. A connection that the task makes with such a driver by
itself is not followed, because nothing says where it leads.
"""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Iterable
from typing import Any

from lineage_compat._integrations.drivers import calls
from lineage_compat._integrations.drivers.journal import Driver, Journal, id_of, running_journal
from lineage_compat._integrations.drivers.noting import note_unobserved
from lineage_compat._integrations.drivers.session import Session, TransactionState
from lineage_compat._safety.guard import attribute_or_none
from lineage_compat.integrations import (
    Patch,
    apply_patches,
    caller_frame,
    guarded,
    hidden_from_warnings,
)

WITH_OWN_FILE = (
    *("psycopg2", "psycopg", "sqlite3", "MySQLdb", "pymysql"),
    *("snowflake", "trino", "prestodb"),
)
# These are seen as an engine, or through the cloud's client that they use.
SEEN_ELSEWHERE = ("duckdb", "_duckdb", "duckdb_engine", "pyathena", "google", "airflow")

_WITHOUT_TRANSACTIONS = ("presto", "databricks", "hive", "hiveserver2", "clickhouse", "impala")
_BYPASSES_EXECUTE = r"copy|bulk|load|callfunc|^execute_|^cmd_query_iter$|^run$|^query$"


def packages_of(connection: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(connection).__mro__}


def without_proxies(connection: Any) -> Any:
    """The tracers of OpenTelemetry and Datadog hand out a proxy of wrapt's, or of a copy of it."""
    while any(kind.__name__.endswith("ObjectProxy") for kind in type(connection).__mro__):
        connection = connection.__wrapped__
    return connection


def follow(journal: Journal, connection: Any, kind: str) -> Session | None:
    """Watch this connection from now on. None if its class can't be patched."""
    if not _patch(type(connection), is_cursor=False):
        return None
    session = journal.session(connection)
    session.driver, session.kind = _DRIVER, session.kind or kind
    return session


def _state(connection: Any) -> TransactionState:
    session = calls.live_session(connection)
    if session is not None and session.kind in _WITHOUT_TRANSACTIONS:
        return TransactionState.autocommit
    for name in ("_autocommit", "autocommit_state", "autocommit"):
        value = inspect.getattr_static(connection, name, None)
        # A property may ask the server, as that of MySQL's own connector does.
        is_local = not packages_of(connection).isdisjoint(("oracledb", "sqlalchemy"))
        if inspect.isgetsetdescriptor(value) or inspect.ismemberdescriptor(value) or is_local:
            value = attribute_or_none(connection, name)
        if isinstance(value, bool):
            return TransactionState.autocommit if value else TransactionState.manual
    return TransactionState.unknown


_DRIVER = Driver(package="dbapi", kind="", address=lambda _connection: None, state=_state)


def _followed(connection: Any) -> Any:
    session = calls.live_session(connection)
    return connection if session is not None and session.driver is _DRIVER else None


def _connection_of(cursor: Any) -> Any:
    journal = running_journal()
    kind, key = journal.cursors.get(id_of(cursor), (None, 0)) if journal else (None, 0)
    if journal is None or kind is not type(cursor) or key not in journal.sessions:
        return None
    if (connection := journal.sessions[key].connection()) is not None:
        return connection
    for name in ("_adapt_connection", "connection"):
        if id_of(connection := attribute_or_none(cursor, name)) == key:
            return connection
    note_unobserved("dbapi", f"a cursor of {type(cursor).__module__}")
    return None


def _making_cursors(wrapper: calls.Wrapper | None = None) -> calls.Wrapper:
    def make(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        cursor = (
            wrapper(original, connection, args, kwargs) if wrapper else original(*args, **kwargs)
        )
        if (journal := running_journal()) and hasattr(type(cursor), "execute"):
            with guarded("noting a cursor"):
                journal.cursors.pop(id_of(cursor), None)
                if _followed(connection) is None:
                    return cursor
                journal.cursors[id_of(cursor)] = type(cursor), id_of(connection)
                if not _patch(type(cursor), is_cursor=True):
                    note_unobserved("dbapi", f"a cursor of {type(cursor).__module__}")
        return cursor

    return make


def _exit(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
    """Some drivers commit here, some roll back, and some only close."""
    result = original(*args, **kwargs)
    session = calls.live_session(connection)
    if session is not None and session.pending and args[0] is None:
        if "pyodbc" in packages_of(connection):
            session.commit()
        else:
            session.may_autocommit = True
    return result


def _connect(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    """A connection that takes no weak reference may have the id of one that is gone."""
    connection = original(*args, **kwargs)
    session = calls.live_session(connection)
    if session is not None and session.connection() is None:
        calls.end_session(connection)
    return connection


@functools.cache
def _bypass(name: str, find: calls.FindConnection) -> calls.Wrapper:
    def call(original: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        package = type(instance).__module__.partition(".")[0]
        is_own_call = str(caller_frame().f_globals.get("__name__")).partition(".")[0] == package
        if not is_own_call and find(instance) is not None:
            note_unobserved("dbapi", f"the method {name} of {package}")
        return original(*args, **kwargs)

    return call


_OF_CONNECTIONS = {
    "cursor": _making_cursors(),
    "execute": _making_cursors(hidden_from_warnings(calls.executing(_DRIVER, _followed))),
    "commit": calls.committing(_DRIVER),
    "rollback": calls.rolling_back,
    "__exit__": _exit,
}
_OF_CURSORS = {
    "execute": calls.executing(_DRIVER, _connection_of),
    "executemany": calls.executing_many(_DRIVER, _connection_of),
    "callproc": calls.calling(_DRIVER, "CALL {}({})", _connection_of),
    # pyodbc's cursors have these too.
    "commit": calls.running(_DRIVER, lambda *_: ("COMMIT", None), _connection_of),
    "rollback": calls.running(_DRIVER, lambda *_: ("ROLLBACK", None), _connection_of),
}


def _patch(kind: type, *, is_cursor: bool) -> bool:
    patches = _patches(kind, is_cursor=is_cursor)
    apply_patches(patches or ())
    return patches is not None


@functools.lru_cache(maxsize=256)
def _patches(kind: type, *, is_cursor: bool) -> Iterable[Patch] | None:
    wrappers = dict(_OF_CURSORS if is_cursor else _OF_CONNECTIONS)
    if not inspect.isroutine(inspect.getattr_static(kind, next(iter(wrappers)), None)):
        return None
    find = _connection_of if is_cursor else _followed
    for name in dir(kind):
        if not name.startswith("_") and re.search(_BYPASSES_EXECUTE, name):
            wrappers[name] = _bypass(name, find)
    patches = []
    for name, wrapper in wrappers.items():
        owner = next((base for base in kind.__mro__ if name in vars(base)), None)
        if owner is None or not inspect.isroutine(vars(owner)[name]):
            continue
        is_reachable = getattr(sys.modules.get(owner.__module__), owner.__name__, None) is owner
        if not is_reachable or inspect.iscoroutinefunction(vars(owner)[name]):
            return None
        patches.append(Patch(owner.__module__, f"{owner.__name__}.{name}", wrapper))
    if not is_cursor and not kind.__weakrefoffset__:
        patches.append(Patch(kind.__module__.partition(".")[0], "connect", _connect))
    return patches
