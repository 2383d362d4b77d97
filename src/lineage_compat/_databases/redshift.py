"""Amazon Redshift, through its own connection type or PostgreSQL's."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from lineage_compat import Connection
from lineage_compat.databases import (
    WHOLE_SCHEMA,
    CatalogConnection,
    CatalogQueries,
    Database,
    DatabaseType,
    Definition,
    Settings,
    TableName,
    aws_extras,
    connection_namespace,
    extra,
)

_ENDPOINT = r"([^.]+)\.[^.]+\.([^.]+)\.redshift(?:-serverless)?\.amazonaws\.com(?:\.cn)?"


def _claims(connection: Connection) -> bool:
    if connection.conn_type != "postgres":
        return False
    host = str(extra(connection, "host") or connection.host).lower()
    is_endpoint = ".redshift" in host and re.search(rf"(?:^|[/@]){_ENDPOINT}\.?(?:$|[:/?;])", host)
    return bool(is_endpoint or extra(connection, "redshift"))


def _address(host: str, port: int | None) -> str:
    """An endpoint is named by its cluster and its region, as the Data API's requests are."""
    if endpoint := re.fullmatch(_ENDPOINT, host):
        host = ".".join(endpoint.groups())
    return f"{host}:{port}"


def _cluster(connection: Connection, settings: Settings, host: str | None) -> str | None:
    """`cluster.region`, for a connection whose host is no endpoint but that names its cluster."""
    cluster = extra(connection, "cluster_identifier", "cluster-identifier", "serverless_work_group")
    aws_conn_id = None
    if connection.conn_type == "postgres":
        aws_conn_id = extra(connection, "aws_conn_id")
        if host and extra(connection, "iam"):
            # The hook asks for the credentials of the cluster that has this name.
            cluster = cluster or host.partition(".")[0]
    elif host and not extra(connection, "iam"):
        return None
    if not cluster:
        return None
    region = (
        extra(connection, "region", "region_name")
        or aws_extras(settings, aws_conn_id).get("region_name")
        or os.environ.get("AWS_DEFAULT_REGION")
    )
    return f"{cluster}.{region}" if region else host or str(cluster)


def _locate(connection: Connection, settings: Settings) -> Database:
    host = extra(connection, "host") or connection.host
    is_serverless = ".redshift-serverless." in str(host).lower() or extra(
        connection, "is_serverless", "serverless_work_group"
    )
    if not re.search(_ENDPOINT, str(host).lower()):
        host = _cluster(connection, settings, host) or host
    database = extra(connection, "database")
    if connection.conn_type == "postgres":
        database = settings.get("database") or settings.get("schema")
    port = extra(connection, "port") or connection.port
    return Database(
        connection_namespace("redshift", connection, host, port),
        database=database or connection.schema,
        # An idle workgroup bills a minute for any query.
        awake_seconds=30 if is_serverless else None,
    )


# Redshift does not support the functions that tell whether a routine is on the search path.
_PROCEDURES = """
SELECT current_database(), array_to_string(current_schemas(false), ','), n.nspname,
  oidvectortypes(p.proargtypes)
FROM pg_catalog.pg_proc_info p JOIN pg_catalog.pg_namespace n ON n.oid = p.pronamespace
WHERE p.prokind = 'p' AND p.proname = %s
"""
_VIEWS = """
SELECT current_database(), array_to_string(current_schemas(false), ','), schemaname, viewname,
  definition
FROM pg_catalog.pg_views WHERE schemaname IN ({schemas})
"""
# Unlike the information schema, this has external tables and late-binding views.
_OWN_COLUMNS = """
SELECT column_name, data_type FROM svv_columns
WHERE table_catalog = %s AND table_schema = %s AND table_name = %s ORDER BY ordinal_position
"""
# This slower one has the cluster's other databases too, and those of datashares.
_ALL_COLUMNS = """
SELECT column_name, data_type FROM svv_all_columns
WHERE database_name = %s AND schema_name = %s AND table_name = %s ORDER BY ordinal_position
"""


def _columns(
    connection: CatalogConnection, tables: Sequence[TableName]
) -> Iterable[tuple[TableName, Mapping[str, str | None]]]:
    found = connection.columns(_OWN_COLUMNS, tables, takes_database=True)
    if not any(found.values()):
        found = connection.columns(_ALL_COLUMNS, tables, takes_database=True)
    return found.items()


def _procedures(connection: CatalogConnection, name: TableName) -> list[Definition]:
    """Redshift's functions can't read tables."""
    found = []
    for database, schema, types in _overloads(connection, name):
        rows = connection.rows(f"SHOW PROCEDURE {connection.quoted(schema, name.table)}({types})")
        sql = "\n".join(row[0] for row in rows)
        found.append(Definition(sql, database=database, schema=schema))
    return found


def _overloads(connection: CatalogConnection, name: TableName) -> list[tuple[str, str, str]]:
    """Those of the name's schema, or of the first on the search path that has any."""
    rows = connection.rows(_PROCEDURES, name.table)
    if not rows:
        return []
    database, path, *_ = rows[0]
    if database != name.database:
        return []
    schemas = [name.schema] if name.schema else path.split(",")
    for schema in schemas:
        if found := [(database, schema, types) for *_, home, types in rows if home == schema]:
            return found
    return []


def _views(
    connection: CatalogConnection, tables: Sequence[TableName]
) -> dict[TableName, Definition | None]:
    found: dict[TableName, Definition | None] = {
        TableName(table.database, table.schema, WHOLE_SCHEMA): None for table in tables
    }
    query = _VIEWS.format(schemas=", ".join(["%s"] * len(found)))
    for database, path, schema, name, sql in connection.rows(query, *(s.schema for s in found)):
        # A view is printed without the schema of any table that this session would find anyway.
        search_path = () if "," in path else (path,)
        found[TableName(database, schema, name)] = Definition(
            sql or "", database=database, schema=schema, name=name, search_path=search_path
        )
    return found


DATABASE = DatabaseType(
    scheme="redshift",
    connection_types=["redshift"],
    dialect="redshift",
    port=5439,
    letter_case="lower",
    usual_schema="public",
    provider="airflow.providers.amazon",
    locate=_locate,
    claims=_claims,
    address=_address,
    queries=CatalogQueries(
        defaults="SELECT current_database(), current_schema()",
        placement=(
            "SELECT n.nspname FROM pg_catalog.pg_class c"
            " JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
            " WHERE c.relname = %s AND pg_table_is_visible(c.oid)"
        ),
        columns=_columns,
        routines=_procedures,
        views=_views,
    ),
)
