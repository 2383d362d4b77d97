"""mysqlclient, which is imported as MySQLdb."""

from __future__ import annotations

import sys
from typing import Any

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls, mysql
from lineage_compat._integrations.drivers.journal import Driver, running_journal
from lineage_compat._integrations.drivers.session import TransactionState
from lineage_compat.integrations import (
    Integration,
    Patch,
    guarded,
    hidden_from_warnings,
)

_POSITIONAL = ("host", "user", "password", "database", "port", "unix_socket")


def _address(connection: Any) -> Connection | None:
    """Of a connection that we did not see made. Older releases don't keep their arguments."""
    if not vars(connection).get("host"):
        return None
    return mysql.without_look_up(mysql.address({**vars(connection), "port": connection.port}))


def _state(connection: Any) -> TransactionState:
    is_on = connection.open and connection.get_autocommit()
    return TransactionState.autocommit if is_on else TransactionState.manual


def _connect(address: Connection) -> Any:
    return sys.modules["MySQLdb"].connect(**mysql.connect_arguments(address))


_DRIVER = Driver(package="MySQLdb", kind="mysql", address=_address, state=_state, connect=_connect)
_execute = hidden_from_warnings(calls.executing(_DRIVER, calls.itself))


def _open(original: Any, connection: Any, args: Any, kwargs: Any) -> None:
    original(*args, **kwargs)
    if journal := running_journal():
        with guarded("noting a connection of MySQLdb"):
            settings = {**dict(zip(_POSITIONAL, args, strict=False)), **kwargs}
            # An option file may have given the host, which the client then reports.
            host = connection.get_host_info().partition(" via ")[0].lower()
            settings.update(host=settings.get("host") or host, port=connection.port)
            journal.session(connection).address = mysql.address(settings)


def _make_query(original: Any) -> Any:
    def query(connection: Any, /, *args: Any, **kwargs: Any) -> Any:
        # A cursor calls this too, with the values in the text.
        if sys._getframe(1).f_globals.get("__package__") == "MySQLdb":
            return original(connection, *args, **kwargs)
        return _execute(original.__get__(connection), connection, args, kwargs)

    return query


INTEGRATION = Integration(
    name="mysqlclient",
    libraries={"MySQLdb.release:version_info": ">=2.1,<3"},
    patches=[
        *mysql.patches(_DRIVER, "BaseCursor"),
        Patch("MySQLdb.connections", "Connection.__init__", _open),
        Patch("MySQLdb.connections", "Connection.query", _make_query, makes_method=True),
    ],
)
