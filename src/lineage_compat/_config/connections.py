"""Airflow's connections as plain values."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import attrs


class ConnectionUnavailable(LookupError):
    """The Airflow connection does not exist, or this process can't safely read it."""


@attrs.frozen(kw_only=True)
class Connection:
    """An Airflow connection, as plain values."""

    conn_id: str
    conn_type: str | None = None
    host: str | None = None
    port: int | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = attrs.field(default=None, repr=False)
    extra: Mapping[str, Any] = attrs.field(factory=dict, repr=False, hash=False)


def plain_connection(connection: Any) -> Connection:
    """Copy Airflow's connection object."""
    # `extra_dejson` would write to the supervisor's socket on Airflow 3.
    extra = None
    with contextlib.suppress(ValueError):
        extra = json.loads(connection.extra or "{}")
    return Connection(
        conn_id=connection.conn_id,
        conn_type=connection.conn_type,
        host=(connection.host or "").strip() or None,
        port=int(connection.port) if connection.port else None,
        schema=connection.schema or None,
        login=connection.login or None,
        password=connection.password or None,
        extra=extra if isinstance(extra, dict) else {},
    )


def environment_connection(conn_id: str) -> Connection:
    """A connection from its AIRFLOW_CONN_ variable, for a process that can't ask Airflow."""
    variable = f"AIRFLOW_CONN_{conn_id.upper()}"
    value = os.environ.get(variable, "").strip()
    if not value:
        raise ConnectionUnavailable(
            f"this process reads connection {conn_id!r} only from {variable}"
        )
    try:
        return parsed_connection(conn_id, value)
    except ValueError:
        raise ConnectionUnavailable(f"{variable} is neither a valid URI nor JSON") from None


def parsed_connection(conn_id: str, value: str) -> Connection:
    """From a URI, or from its fields as JSON. Raises `ValueError`."""
    fields = json.loads(value) if value.startswith("{") else _uri_fields(value)
    if not isinstance(fields.get("extra", ""), str):
        fields["extra"] = json.dumps(fields["extra"])
    blank = dict.fromkeys(attrs.fields_dict(Connection))
    return plain_connection(SimpleNamespace(**{**blank, **fields, "conn_id": conn_id}))


def _uri_fields(uri: str) -> dict[str, Any]:
    """Airflow's URI form, in which the host may carry a protocol of its own."""
    scheme, _, rest = uri.partition("://")
    conn_type = scheme.lower()
    protocol, found, _ = rest.partition("://")
    protocol = f"{protocol}://" if found and protocol.isalnum() else ""
    parts = urlsplit("//" + rest.removeprefix(protocol))
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    host = parts.netloc.rpartition("@")[2].removesuffix(f":{parts.port}")
    return {
        "conn_type": {"postgresql": "postgres"}.get(conn_type, conn_type.replace("-", "_")),
        "host": protocol + unquote(host),
        "port": parts.port,
        "schema": unquote(parts.path[1:]),
        "login": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "extra": query.get("__extra__", query),
    }
