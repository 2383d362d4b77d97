"""The datasets whose names change when lineage-compat takes over from the OpenLineage provider.

The providers' rules are stated here and not called, because some of their hooks connect.
"""

from __future__ import annotations

import re
from collections.abc import Callable

import attrs

from lineage_compat._config.connections import Connection
from lineage_compat._databases.base import aws_extras, database_of, extra
from lineage_compat._databases.definition import Database, Settings
from lineage_compat._databases.names import from_uri
from lineage_compat._databases.registry import type_of_scheme

_PLAIN_HOST = re.compile(r"[\w.-]+(:\d+)?")
_BY_HOST_AND_PORT = ("mssql", "mysql", "oracle", "postgres", "trino")
_TABLE_ASSETS = (*_BY_HOST_AND_PORT, "hive", "presto", "redshift", "snowflake", "teradata")
_ASSET_PORTS = {"ftp": 21, "sftp": 22}

_ANOTHER_SERVER = "The provider's name is not that of the server which the driver reaches."
_BY_CLUSTER = "OpenLineage names Redshift by its cluster and its region."
_BY_ACCOUNT = "OpenLineage names Snowflake as org-account, or as locator.region.cloud."
_BY_VENDOR = "A table has one name, whether it is reached through JDBC or not."
_LETTER_CASE = "The database ignores letter case, so the provider can give one table several names."
_LOST_DATABASE = "The provider leaves out or mistakes the database, so two databases can merge."
_ONE_PORT = "One server has a native port and an HTTP port, and a table has one name for both."
_REASONS = {"clickhouse": _ONE_PORT, "redshift": _BY_CLUSTER, "snowflake": _BY_ACCOUNT}


@attrs.frozen
class Renaming:
    """Each name is a namespace, a dataset's name, or both with a space between. None is secret."""

    theirs: str | None
    """None where the provider's is garbled, and could hold a password."""
    ours: str
    reason: str


def renamings_of_connection(
    connection: Connection, find_connection: Callable[[str], Connection] | None = None
) -> list[Renaming]:
    """`find_connection` gives another connection, or a blank one if it does not exist."""
    kind = connection.conn_type or ""
    if kind in ("ftp", "sftp", "ssh", "wasb"):
        return _of_files(connection)
    if kind not in (*_BY_HOST_AND_PORT, "athena", "clickhouse", "jdbc", "redshift", "snowflake"):
        return []
    settings = {"find_connection": find_connection}
    ours = database_of(connection, settings)
    theirs = _their_namespace(connection, settings)
    found = []
    if theirs != ours.namespace:
        reason = _REASONS.get(ours.namespace.partition("://")[0], _ANOTHER_SERVER)
        found.append(Renaming(theirs, ours.namespace, _BY_VENDOR if kind == "jdbc" else reason))
    return found + _of_the_database(connection, ours)


def _their_namespace(connection: Connection, settings: Settings) -> str | None:
    kind, host = connection.conn_type or "", connection.host or ""
    if kind == "jdbc":
        return _their_jdbc_namespace(connection)
    if kind == "snowflake":
        return _their_snowflake_namespace(connection)
    if kind == "athena":
        region = aws_extras(settings).get("region_name") or extra(connection, "region_name")
        domain = extra(connection, "aws_domain") or "amazonaws.com"
        return "awsathena://" + ".".join(filter(None, ["athena", region, domain]))
    if host and not re.fullmatch(r"[\w.-]+", host):
        return None
    if kind == "redshift" or (kind == "postgres" and extra(connection, "redshift")):
        return f"redshift://{_their_cluster(connection, settings)}:{connection.port or 5439}"
    if kind == "clickhouse":
        # The hook of airflow-clickhouse-plugin names it, and that is a native client.
        return f"clickhouse://{host.lower()}:{connection.port or 9000}" if host else None
    known = type_of_scheme(kind)
    return f"{kind}://{host.lower()}:{connection.port or (known and known.port)}" if host else None


def _their_cluster(connection: Connection, settings: Settings) -> str:
    labels = (connection.host or "").split(".")
    if connection.conn_type == "postgres":
        region = aws_extras(settings, extra(connection, "aws_conn_id")).get("region_name")
        return f"{extra(connection, 'cluster-identifier') or labels[0]}.{region}"
    if extra(connection, "iam") and (cluster := extra(connection, "cluster_identifier")):
        return f"{cluster}.{aws_extras(settings).get('region_name')}"
    if labels[4:] in (["amazonaws", "com"], ["amazonaws", "com", "cn"]):
        return f"{labels[0]}.{labels[2]}"
    return connection.host or ""


def _their_snowflake_namespace(connection: Connection) -> str | None:
    parts = [extra(connection, "account"), extra(connection, "region")]
    account = ".".join(str(part) for part in parts if part)
    address = str(extra(connection, "host") or account).lower()
    if not _PLAIN_HOST.fullmatch(address):
        return None
    if not re.search("[-_]", address):
        return f"snowflake://{address}.us-west-1.aws"
    if "." in address:
        return "snowflake://" + ".".join([*address.split("."), "aws"][:3])
    # It takes the name of a cloud, even inside a word, for the start of a region.
    return None if re.search(r"(aws|gcp|azure)[-_]*[^-_]", address) else f"snowflake://{address}"


def _their_jdbc_namespace(connection: Connection) -> str | None:
    url = re.match(r"(?i)jdbc:(\w+)(?::thin:@|:)//([^/?;]*)", connection.host or "")
    # What comes before a later "@" may be a user and a password.
    if url is None or not _PLAIN_HOST.fullmatch(url[2]) or "@" in url.string[url.end() :]:
        return None
    scheme = str(extra(connection, "sqlalchemy_scheme") or url[1].lower()).partition("+")[0]
    return f"{scheme.replace('postgresql', 'postgres')}://{url[2]}"


def _of_the_database(connection: Connection, ours: Database) -> list[Renaming]:
    kind = connection.conn_type
    if kind == "mssql":
        name = f"{connection.schema or 'Sales'}.dbo.Orders"
        return [Renaming(name, name.lower(), _LETTER_CASE)]
    if kind == "oracle":
        theirs = extra(connection, "service_name", "sid")
    elif kind == "athena":
        theirs = extra(connection, "catalog") or "AwsDataCatalog"
        if theirs == "AwsDataCatalog" and ours.database == theirs.lower():
            return []
    elif kind in ("jdbc", "postgres"):
        theirs = connection.schema
    else:
        return []
    if theirs == ours.database or not ours.database:
        return []
    reason = _LETTER_CASE if str(theirs).lower() == ours.database.lower() else _LOST_DATABASE
    return [Renaming(f"{theirs}.*" if theirs else "*", f"{ours.database}.*", reason)]


def _of_files(connection: Connection) -> list[Renaming]:
    if connection.conn_type == "wasb":
        reason = "Blob Storage and Data Lake Storage are two ways to the same files."
        ours = "abfss://CONTAINER@ACCOUNT.dfs.core.windows.net"
        return [Renaming("wasbs://CONTAINER@ACCOUNT", ours, reason)]
    reason = "The operator names a local file by its worker's address, which can change each run."
    port = 21 if connection.conn_type == "ftp" else 22
    found = [Renaming(f"file://WORKER_ADDRESS:{port}", "file", reason)]
    host = (connection.host or "").lower()
    if port == 22 and re.fullmatch(r"[\w.-]*[a-z][\w.-]*", host):
        reason = "SFTPOperator names the server by its address, and other operators by its name."
        port = connection.port or port
        found.append(Renaming(f"file://SERVER_ADDRESS:{port}", f"file://{host}:{port}", reason))
    return found


def renaming_of_asset(uri: str) -> Renaming | None:
    """None if the name stays, or if the provider does not send such an asset."""
    scheme, _, rest = uri.strip().partition("://")
    scheme = {"postgresql": "postgres", "mariadb": "mysql"}.get(scheme.lower(), scheme.lower())
    server, _, path = rest.partition("?")[0].partition("/")
    server = server.rpartition("@")[2]
    if not server or "@" in path:
        return None
    ours = from_uri(uri)
    known = type_of_scheme(scheme)
    if scheme in _ASSET_PORTS:
        namespace, name = f"file://{_with_port(server, _ASSET_PORTS[scheme])}", path
        reason = "The provider's transfers give the same file a slash in front."
    elif known and scheme in _TABLE_ASSETS:
        namespace = f"{scheme}://{_with_port(server, None if scheme == 'hive' else known.port)}"
        name = ".".join(path.split("/")[-known.name_parts :])
        reason = _REASONS.get(ours.platform, "A table has one name, in SQL and as an asset.")
    else:
        return None
    if (namespace, name) == (ours.namespace, ours.name):
        return None
    if namespace == ours.namespace and known:
        reason = _LETTER_CASE
    return Renaming(f"{namespace} {name}", f"{ours.namespace} {ours.name}", reason)


def _with_port(server: str, port: int | None) -> str:
    return f"{server}:{port}" if port and not re.search(r":\d+$", server) else server
