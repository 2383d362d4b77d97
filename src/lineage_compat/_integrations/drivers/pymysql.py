"""PyMySQL."""

from __future__ import annotations

import sys
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls, mysql
from lineage_compat._integrations.drivers.journal import Driver
from lineage_compat._integrations.drivers.session import TransactionState
from lineage_compat.integrations import Integration, Patch, without_data

_AUTOCOMMIT = 2


def _address(connection: Any) -> Connection:
    address = mysql.address(vars(connection))
    needs_tls = vars(connection).get("_ssl_required", connection.ssl)
    return mysql.without_look_up(address) if needs_tls else address


def _state(connection: Any) -> TransactionState:
    is_on = (vars(connection).get("server_status") or 0) & _AUTOCOMMIT
    return TransactionState.autocommit if is_on else TransactionState.manual


def _connect(address: Connection) -> Any:
    return sys.modules["pymysql"].connect(**mysql.connect_arguments(address))


def _reconnect(original: Any, connection: Any, args: Any, kwargs: Any) -> Any:
    calls.end_session(connection)
    return original(*args, **kwargs)


_DRIVER = Driver(package="pymysql", kind="mysql", address=_address, state=_state, connect=_connect)

INTEGRATION = Integration(
    name="pymysql",
    # Its `__version__` is that of the mysqlclient for which it can stand in.
    libraries={"pymysql:VERSION": ">=1,<2"},
    watches=without_data("pymysql.connections:Connection.connect"),
    patches=[
        *mysql.patches(_DRIVER, "Cursor"),
        Patch("pymysql.connections", "Connection.connect", _reconnect),
    ],
)
