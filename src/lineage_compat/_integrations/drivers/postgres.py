"""What psycopg2 and psycopg share: both ask libpq about a connection."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers.session import TransactionState

STATES = {
    0: TransactionState.idle,
    1: TransactionState.open,
    2: TransactionState.open,
    3: TransactionState.aborted,
    4: TransactionState.aborted,
}
"""By libpq's transaction status: idle, active, in a transaction, in error, or broken."""


def address(info: Any, parameters: Mapping[str, str]) -> Connection:
    """The host is as the task gave it, or absent, since an Airflow connection's would be too."""
    port = parameters.get("port", "")
    return Connection(
        conn_id="",
        conn_type="postgres",
        host=parameters.get("host"),
        port=int(port if port.isdecimal() else info.port),
        schema=info.dbname,
        login=info.user,
        password=info.password or None,
        extra={name: value for name, value in parameters.items() if name not in ("host", "port")},
    )


def connect_arguments(address: Connection) -> dict[str, Any]:
    place = {"host": address.host, "port": address.port, "dbname": address.schema}
    return {**address.extra, **place, "user": address.login, "password": address.password}
