"""psycopg2. Its classes are written in C, and are patched where they are."""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls, postgres
from lineage_compat._integrations.drivers.journal import Driver
from lineage_compat._integrations.drivers.noting import text_of
from lineage_compat._integrations.drivers.session import TransactionState
from lineage_compat.integrations import Integration, Patch, location_of

_ROWS = re.compile(r"(?<!%)%s")
_ALIAS = re.compile(r"VALUES\s+%s\s*\)\s*(?:AS\s+)?\w+\s*\(([^()]+)\)", re.IGNORECASE)


def _address(connection: Any) -> Connection:
    return postgres.address(connection.info, connection.info.dsn_parameters)


def _state(connection: Any) -> TransactionState:
    if connection.closed:
        return TransactionState.aborted
    if connection.async_:
        return TransactionState.autocommit
    return postgres.STATES[connection.info.transaction_status]


def _connect(address: Connection) -> Any:
    return sys.modules["psycopg2"].connect(**postgres.connect_arguments(address))


_DRIVER = Driver(
    package="psycopg2", kind="postgres", address=_address, state=_state, connect=_connect
)


def _copy_expert(args: Any, kwargs: Any) -> tuple[Any, str | None]:
    return calls.sql_argument(args, kwargs), location_of(calls.argument(args, kwargs, 1, "file"))


def _copy(direction: str, columns_at: int, args: Any, kwargs: Any) -> tuple[str, str | None]:
    """psycopg2 quotes the names, since its release 2.9."""
    table = _quoted(calls.argument(args, kwargs, 1, "table"))
    columns = calls.argument(args, kwargs, columns_at, "columns")
    # Any other iterable has been used up.
    if isinstance(columns, list | tuple) or type(columns).__name__ in ("Index", "dict_keys"):
        table += " ({})".format(", ".join(map(_quoted, columns))) if len(columns) else ""
    return f"COPY {table} {direction}", location_of(calls.argument(args, kwargs, 0, "file"))


def _quoted(name: object) -> str:
    return '"{}"'.format((text_of(name) or "").replace('"', '""'))


def _execute_in_pages(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    cursor, sql = calls.argument(args, kwargs, 0, "cur"), calls.sql_argument(args, kwargs, 1)
    if original.__name__ == "execute_values":
        sql = _with_one_row(sql, calls.argument(args, kwargs, 3, "template"))
    return calls.with_template(cursor, sql, functools.partial(original, *args, **kwargs))


def _with_one_row(sql: object, template: object) -> object:
    """A row's template may hold a subquery. Without one, an alias tells how long a row is."""
    text, row = text_of(sql), text_of(template)
    if row is None and (alias := _ALIAS.search(text or "")):
        row = "({})".format(", ".join("%s" for _ in alias[1].split(",")))
    if text is None or row is None:
        return sql
    return _ROWS.sub(lambda _found: row, text, count=1)


_METHODS = {
    "cursor.executemany": calls.executing(_DRIVER),
    "cursor.callproc": calls.calling(_DRIVER, "SELECT * FROM {}({})"),
    "cursor.copy_expert": calls.running(_DRIVER, _copy_expert),
    "cursor.copy_from": calls.running(_DRIVER, functools.partial(_copy, "FROM STDIN", 5)),
    "cursor.copy_to": calls.running(_DRIVER, functools.partial(_copy, "TO STDOUT", 4)),
    # `with connection` calls these two.
    "connection.commit": calls.committing(_DRIVER),
    "connection.rollback": calls.rolling_back,
    "connection.tpc_commit": calls.committing(_DRIVER),
    "connection.tpc_rollback": calls.rolling_back,
    "connection.set_isolation_level": calls.rolling_back,
    "connection.reset": calls.afterwards(
        lambda _session, connection: calls.end_session(connection)
    ),
    "connection.lobject": calls.unobserved("psycopg2", "a large object of PostgreSQL"),
}

INTEGRATION = Integration(
    name="psycopg2",
    libraries={"psycopg2": ">=2.9,<3"},
    patches=[
        calls.mogrify_patch("psycopg2.extensions", "cursor.mogrify"),
        calls.execute_patch("psycopg2.extensions", "cursor.execute", _DRIVER),
        *(Patch("psycopg2.extensions", name, wrapper) for name, wrapper in _METHODS.items()),
        Patch("psycopg2.extras", "execute_values", _execute_in_pages),
        Patch("psycopg2.extras", "execute_batch", _execute_in_pages),
    ],
)
