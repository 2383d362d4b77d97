"""Snowflake's connector."""

from __future__ import annotations

import inspect
import sys
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls
from lineage_compat._integrations.drivers.journal import Driver, running_journal
from lineage_compat._integrations.drivers.noting import note_statement, note_unobserved, session_of
from lineage_compat._integrations.drivers.session import TransactionState
from lineage_compat.integrations import (
    Integration,
    Patch,
    guarded,
    hidden_from_warnings,
    is_watching,
    without_data,
)

_PACKAGE = "snowflake.connector"
_CURSORS = f"{_PACKAGE}.cursor"
# For many rows, the connector makes a stage of this name and uploads the values.
_BIND_STAGE = "SYSTEMBIND"


def _address(connection: Any) -> Connection:
    """Its `account` has lost the region, which the host still has."""
    host = str(connection.host)
    is_snowflakes = host.endswith(".snowflakecomputing.com")
    return Connection(
        conn_id="",
        conn_type="snowflake",
        schema=connection.schema,
        login=connection.user,
        extra={
            "account": host if is_snowflakes else connection.account,
            "region": None if is_snowflakes else vars(connection).get("_region"),
            "database": connection.database,
        },
    )


def _state(connection: Any) -> TransactionState:
    is_on = (connection._session_parameters or {}).get("AUTOCOMMIT", True)
    return TransactionState.manual if str(is_on).lower() == "false" else TransactionState.autocommit


# No look-up: a second login could open a browser, or ask someone for a second factor.
_DRIVER = Driver(
    package="snowflake",
    kind="snowflake",
    address=_address,
    state=_state,
    query_id=lambda cursor: cursor.sfqid,
)
_execute = hidden_from_warnings(calls.executing(_DRIVER))


def _execute_or_describe(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
    if kwargs.get("_describe_only") or (args and _BIND_STAGE in str(args[0])[:200]):
        return original(*args, **kwargs)
    return _execute(original, cursor, args, kwargs)


def _write_pandas(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    """It goes through a stage, files and tables with random names, none of which last."""
    journal, connection = running_journal(), calls.argument(args, kwargs, 0, "conn")
    if journal is None or not is_watching() or not hasattr(connection, "_session_parameters"):
        return original(*args, **kwargs)
    session = session_of(journal, _DRIVER, connection)
    session.is_ignored = True
    try:
        result = original(*args, **kwargs)
    finally:
        session.is_ignored = False
        # Making the stage commits.
        session.commit()
    with guarded("noting write_pandas"):
        for statement in _as_statements(inspect.signature(original).bind(*args, **kwargs)):
            note_statement(journal, _DRIVER, connection, statement)
    return result


def _as_statements(call: inspect.BoundArguments) -> list[str]:
    call.apply_defaults()
    given = call.arguments

    def name(text: object) -> str:
        return (
            '"{}"'.format(str(text).replace('"', '""')) if given["quote_identifiers"] else str(text)
        )

    table = ".".join(
        name(given[part]) for part in ("database", "schema", "table_name") if given[part]
    )
    columns = [name(column) for column in given["df"].columns]
    insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    is_temporary = given["table_type"] in ("temp", "temporary") or given["create_temp_table"]
    if is_temporary and given["auto_create_table"]:
        values = ", ".join(f"NULL AS {column}" for column in columns)
        return [f"CREATE TEMPORARY TABLE {table} AS SELECT {values}"]
    # It then fills a table of another name, and renaming that commits.
    is_swapped = given["overwrite"] and given["auto_create_table"]
    return [insert, "COMMIT"] if is_swapped else [insert]


def _before_release_4(wrapper: calls.Wrapper) -> calls.Wrapper:
    """Since then, `SnowflakeCursor` inherits its methods from a base, which is patched."""

    def call(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
        if "SnowflakeCursorBase" in vars(sys.modules[_CURSORS]):
            return original(*args, **kwargs)
        return wrapper(original, cursor, args, kwargs)

    return call


def _transfer(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
    """Snowpark moves files through these, with no PUT or GET that passes `execute`."""
    session = calls.live_session(cursor.connection)
    if session is None or not session.is_ignored:
        note_unobserved("snowflake", "a file transfer of Snowflake's connector")
    return original(*args, **kwargs)


def _upload_stream(original: Any, cursor: Any, args: Any, kwargs: Any) -> Any:
    if _BIND_STAGE in str(calls.argument(args, kwargs, 1, "stage_location")):
        return original(*args, **kwargs)
    return _transfer(original, cursor, args, kwargs)


# `commit`, `rollback`, `autocommit` and `callproc` all come down to `execute`.
_METHODS = {
    "execute": hidden_from_warnings(_execute_or_describe),
    "executemany": hidden_from_warnings(calls.executing_many(_DRIVER)),
    **dict.fromkeys(["_upload", "_download", "_download_stream"], hidden_from_warnings(_transfer)),
    "_upload_stream": hidden_from_warnings(_upload_stream),
}

INTEGRATION = Integration(
    name="snowflake",
    libraries={_PACKAGE: ">=2.8,<5"},
    watches=without_data(
        f"{_PACKAGE}.connection:SnowflakeConnection.connect",
        f"{_PACKAGE}.network:SnowflakeRestful.fetch",
        f"{_PACKAGE}.result_batch:ResultBatch._download",
        f"{_PACKAGE}.file_transfer_agent:SnowflakeFileTransferAgent.execute",
    ),
    patches=[
        *(Patch(_CURSORS, f"SnowflakeCursorBase.{name}", w) for name, w in _METHODS.items()),
        *(
            Patch(_CURSORS, f"SnowflakeCursor.{n}", _before_release_4(w))
            for n, w in _METHODS.items()
        ),
        Patch(f"{_PACKAGE}.pandas_tools", "write_pandas", _write_pandas),
    ],
)
