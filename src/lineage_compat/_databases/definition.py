"""A kind of database, and one database of that kind."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import attrs
from attrs.validators import in_, instance_of, optional

from lineage_compat._config.connections import Connection
from lineage_compat._databases.catalog import Catalog, CatalogQueries

Settings = Mapping[str, Any]
"""A hook's attributes by name, such as the `database` that overrides the connection's `schema`."""


@attrs.frozen
class Database:
    """Where SQL runs, as far as the connection and the hook say."""

    namespace: str
    dialect: str = ""
    """Empty for generic SQL. A `DatabaseType` fills in its own."""
    database: str | None = None
    """The session's database or catalog. None if the server has to be asked."""
    schema: str | None = None
    """The session's schema. None if the server has to be asked."""
    usual_schema: str | None = None
    """The schema that the server has unless someone changed it, for when it can't be asked."""
    open_catalog: Callable[[], Catalog] | None = attrs.field(default=None, eq=False)
    """Called on the main thread, only when a look-up is needed. It must not connect."""
    is_web_service: bool = False
    """Whether asking holds no connection, so that it may be asked at both ends of a task."""
    variant: object = None
    """Whatever else changes the catalog's answers, such as a search path or a user."""
    schema_database: str | None = None
    """The database that holds `schema`, if that is not `database`."""
    has_routines: bool = False
    """Whether its catalog gives the definitions of routines. A `DatabaseType` fills this in."""
    has_views: bool = False
    """Whether its catalog gives the definitions of views. A `DatabaseType` fills this in."""
    locks_out_writers: bool = False
    """Whether our connection would make another task's fail. We then connect only if the SQL's
    edges need a look-up."""
    conn_id: str | None = attrs.field(default=None, eq=False)
    """The Airflow connection that leads here. Its tables get it as `Dataset.conn_id`."""
    awake_seconds: float | None = None
    """For a warehouse that is billed for waking up: how long it stays awake after the task's SQL.
    After that, we connect only if the SQL's edges need a look-up."""


def _texts(value: str | Iterable[str]) -> tuple[str, ...]:
    texts = (value,) if isinstance(value, str) else tuple(value)
    if not all(isinstance(text, str) and text for text in texts):
        raise TypeError(f"expected a list of names, got {value!r}")
    return texts


def _hooks(hooks: Mapping[str, Iterable[str]] | None) -> dict[str, tuple[str, ...]]:
    checked = {}
    for hook, methods in dict(hooks or {}).items():
        if not re.fullmatch(r"\w+(\.\w+)*:\w+", hook):
            raise ValueError(f"a key of 'hooks' must look like 'package.module:Class': {hook!r}")
        checked[hook] = _texts(methods)
    return checked


_TEXT_OR_NONE = optional(instance_of(str))


@attrs.frozen(kw_only=True, eq=False)
class DatabaseType:
    """A kind of database. Register it under the entry-point group `lineage_compat.databases`."""

    scheme: str = attrs.field(validator=instance_of(str))
    """The start of its namespaces and URIs, in lower case."""
    aliases: Sequence[str] = attrs.field(default=(), converter=_texts)
    """Other schemes that mean the same."""
    connection_types: Sequence[str] = attrs.field(default=(), converter=_texts)
    """Airflow's `conn_type` values. With none, the type only names datasets."""
    dialect: str = attrs.field(default="generic", validator=instance_of(str))
    """A dialect of `lineage_compat.sql`."""
    port: int | None = attrs.field(default=None, validator=optional(instance_of(int)))
    """The port of a server whose connection or URI gives none."""
    file_extensions: Sequence[str] = attrs.field(default=(), converter=_texts)
    """For a database that is a file: the endings that mark the file in a URI."""
    letter_case: str | None = attrs.field(default=None, validator=in_(("lower", "upper", None)))
    """The case that a name gets in a URI or from an extractor. None keeps it as written."""
    name_parts: int = attrs.field(default=3, validator=in_((2, 3)))
    """3 for `database.schema.table`, or 2 for `database.table`. It must agree with the dialect."""
    default_database: str | None = attrs.field(default=None, validator=_TEXT_OR_NONE)
    """The first part of every name that lacks one."""
    usual_schema: str | None = attrs.field(default=None, validator=_TEXT_OR_NONE)
    """The schema of a bare name when the server can't be asked."""
    spellings: Mapping[str, str] = attrs.field(factory=dict, validator=instance_of(dict))
    """How events spell a database's name, as in `{"awsdatacatalog": "AwsDataCatalog"}`."""
    queries: CatalogQueries | None = attrs.field(
        default=None, validator=optional(instance_of(CatalogQueries))
    )
    """How to ask the database. With none, it is never asked."""
    provider: str | None = attrs.field(default=None, validator=_TEXT_OR_NONE)
    """A module. Where it is installed, a process that forks tasks loads the dialect beforehand."""
    hooks: Mapping[str, Sequence[str]] = attrs.field(default=None, converter=_hooks)
    """From `module:Class` to the hook's own methods that take SQL or a table.

    Those that it inherits from `DbApiHook` are watched already.
    """
    locate: Callable[[Connection, Settings], Database] | None = None
    """Where a connection leads, if not to its host and port, with its `schema` as the database."""
    claims: Callable[[Connection], bool] | None = None
    """Whether a connection of another type leads here. A URI is shown as its type and host."""
    address: Callable[[str, int | None], str] | None = None
    """From a host and a port to what follows `://` in the namespace, if not `host:port`."""
    split_uri: Callable[[str, list[str]], tuple[str, list[str]]] | None = None
    """From a URI's host and path segments to the server and the name's parts, if they differ."""
    connect: Callable[[Database], Any] | None = None
    """Opens the DB-API connection for `queries`, if the hook's `get_conn` won't do."""

    def __attrs_post_init__(self) -> None:
        for scheme in (self.scheme, *self.aliases):
            if not re.fullmatch(r"[a-z][a-z0-9._-]*", scheme):
                raise ValueError(f"a scheme must be one word in lower case: {scheme!r}")
        for rule in ("locate", "claims", "address", "split_uri", "connect"):
            if getattr(self, rule) is not None and not callable(getattr(self, rule)):
                raise TypeError(f"{rule!r} must be a function")
