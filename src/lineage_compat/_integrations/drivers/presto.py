"""Presto's client, from which Trino's was forked."""

from __future__ import annotations

import functools
from typing import Any

import attrs

from lineage_compat import Connection
from lineage_compat._integrations.drivers import calls, trino
from lineage_compat.integrations import Integration, Patch, without_data


def _address(connection: Any) -> Connection | None:
    address = trino.DRIVER.address(connection)
    return address and attrs.evolve(address, conn_type="presto")


_DRIVER = attrs.evolve(
    trino.DRIVER,
    package="prestodb",
    kind="presto",
    address=_address,
    connect=functools.partial(trino.connect, module="prestodb.dbapi"),
)

INTEGRATION = Integration(
    name="presto",
    libraries={"prestodb": ">=0.8,<1"},
    watches=without_data(
        *(f"prestodb.client:PrestoRequest.{method}" for method in ("post", "get", "delete"))
    ),
    patches=[
        Patch("prestodb.dbapi", "Cursor.execute", calls.executing(_DRIVER)),
        Patch("prestodb.dbapi", "Connection.commit", calls.committing(_DRIVER)),
        Patch("prestodb.dbapi", "Connection.rollback", calls.rolling_back),
    ],
)
