"""What mysqlclient and PyMySQL share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import attrs

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls
from lineage_compat._integrations.drivers.journal import Driver
from lineage_compat._integrations.drivers.noting import text_of
from lineage_compat._integrations.drivers.session import Session, TransactionState
from lineage_compat.integrations import Patch

_FOR_A_LOOK_UP = ("unix_socket", "ssl", "ssl_mode", "read_default_file", "read_default_group")


def address(settings: Mapping[str, Any]) -> Connection:
    """From the arguments of `connect`, or the attributes that keep them."""

    def text(*names: str) -> str | None:
        return next((text_of(settings[name]) for name in names if settings.get(name)), None)

    extra = {name: settings.get(name) for name in _FOR_A_LOOK_UP}
    return Connection(
        conn_id="",
        conn_type="mysql",
        host=text("host"),
        port=int(settings.get("port") or 0) or None,
        schema=text("database", "db"),
        login=text("user"),
        password=text("password", "passwd"),
        extra={name: value for name, value in extra.items() if isinstance(value, str | dict)},
    )


def without_look_up(address: Connection) -> Connection:
    """For when the task's settings for TLS are not known. A look-up must not do with less."""
    return attrs.evolve(address, extra={**address.extra, "is_partial": True})


def connect_arguments(address: Connection) -> dict[str, Any]:
    if address.extra.get("is_partial"):
        raise ConnectionError("the task's settings for TLS are not known")
    place = {"host": address.host, "port": address.port, "database": address.schema}
    arguments = {**address.extra, **place, "user": address.login, "password": address.password}
    return {name: value for name, value in arguments.items() if value is not None}


def patches(driver: Driver, cursor: str) -> list[Patch]:
    """Those of the cursor's class of that name, and of `Connection`."""

    def set_autocommit(session: Session, connection: Any) -> None:
        if driver.state(connection) is TransactionState.autocommit:
            session.settle(TransactionState.autocommit)

    cursors, connections = f"{driver.package}.cursors", f"{driver.package}.connections"
    begin = calls.running(driver, lambda *_: ("BEGIN", None), calls.itself)
    return [
        calls.execute_patch(cursors, f"{cursor}.execute", driver),
        calls.mogrify_patch(cursors, f"{cursor}.mogrify"),
        Patch(cursors, f"{cursor}.executemany", calls.executing_many(driver)),
        Patch(cursors, f"{cursor}.callproc", calls.calling(driver, "CALL {}({})")),
        Patch(connections, "Connection.begin", begin),
        Patch(connections, "Connection.select_db", calls.running(driver, _use, calls.itself)),
        Patch(connections, "Connection.commit", calls.committing(driver)),
        Patch(connections, "Connection.rollback", calls.rolling_back),
        Patch(connections, "Connection.autocommit", calls.afterwards(set_autocommit)),
    ]


def _use(args: Any, kwargs: Any) -> tuple[str, None]:
    name = text_of(calls.argument(args, kwargs, 0, "db")) or ""
    return "USE `{}`".format(name.replace("`", "``")), None
