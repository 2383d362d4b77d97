"""Trino's client."""

from __future__ import annotations

import sys
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls
from lineage_compat._integrations.drivers.journal import Driver
from lineage_compat._integrations.drivers.session import TransactionState
from lineage_compat.integrations import Integration, Patch, without_data


def _address(connection: Any) -> Connection:
    return Connection(
        conn_id="",
        conn_type="trino",
        host=connection.host,
        port=int(connection.port),
        schema=connection.schema,
        login=connection.user,
        extra={
            "catalog": connection.catalog,
            "protocol": connection.http_scheme,
            "has_login": connection.auth is not None or bool(connection.http_headers),
        },
    )


def _state(connection: Any) -> TransactionState:
    return (
        TransactionState.autocommit if connection.transaction is None else TransactionState.manual
    )


def _query_id(cursor: Any) -> object:
    """Older releases have no `query_id`."""
    return (cursor.stats or {}).get("queryId")


def connect(address: Connection, module: str = "trino.dbapi") -> Any:
    # Logging in again could open a browser.
    if address.extra["has_login"]:
        raise ConnectionError("the task's way to log in can't be copied")
    return sys.modules[module].connect(
        host=address.host,
        port=address.port,
        user=address.login,
        http_scheme=address.extra["protocol"],
    )


DRIVER = Driver(
    package="trino",
    kind="trino",
    address=_address,
    state=_state,
    connect=connect,
    query_id=_query_id,
)

INTEGRATION = Integration(
    name="trino",
    libraries={"trino": ">=0.319,<1"},
    watches=without_data(
        *(f"trino.client:TrinoRequest.{method}" for method in ("post", "get", "delete", "head")),
        "trino.client:SpooledSegment._send_spooling_request",
    ),
    patches=[
        # `executemany` calls this for each row. Even a repeat has an id of its own.
        Patch("trino.dbapi", "Cursor.execute", calls.executing(DRIVER)),
        Patch("trino.dbapi", "Connection.commit", calls.committing(DRIVER)),
        Patch("trino.dbapi", "Connection.rollback", calls.rolling_back),
    ],
)
