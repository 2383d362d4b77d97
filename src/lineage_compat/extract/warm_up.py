"""Doing once, in a parent, what is the same for every task that it will fork."""

from __future__ import annotations

import importlib.util

from lineage_compat.extract.bench import Bench
from lineage_compat.extract.databases import Database, database_of, is_known
from lineage_compat.extract.extraction import apply_patches
from lineage_compat.extract.merge import ranked
from lineage_compat.guard import caught
from lineage_compat.host import Host
from lineage_compat.masking import Masker
from lineage_compat.model.codec import encode
from lineage_compat.options import Options
from lineage_compat.plugin_api import Connection

# Enough kinds of clause to fill the parser's and our own lazy tables.
_SAMPLE = """WITH w AS (SELECT a, 'x' AS b FROM db.s.t WHERE c > 1)
INSERT INTO db.s.u (a, b) SELECT w.a, sum(v.d * 2) FROM w JOIN db.s.v v ON v.a = w.a GROUP BY 1"""
# Connection types or, where there is none, dialects. All that a parent holds makes each of its
# forks dearer, so only those of the installed providers are loaded.
_KINDS_BY_PROVIDER = {
    "amazon": ("athena", "redshift"),
    "apache.hive": ("hive_cli",),
    "google": ("bigquery",),
    "microsoft.mssql": ("mssql",),
    **{name: (name,) for name in ("databricks", "mysql", "oracle", "postgres", "presto")},
    **{name: (name,) for name in ("snowflake", "sqlite", "teradata", "trino")},
}


def warm_up(host: Host, options: Options) -> None:
    apply_patches(host)
    bench = Bench(host, options)
    for provider in filter(_is_installed, _KINDS_BY_PROVIDER):
        for kind in _KINDS_BY_PROVIDER[provider]:
            connection = Connection(conn_id="", conn_type=kind)
            # With no hook, neither can be asked anything.
            database = database_of(connection, {}) if is_known(connection) else Database("", kind)
            encode(Masker.knowing(["sample"]).lineage(ranked([bench.analyze(database, _SAMPLE)])))


def _is_installed(provider: str) -> bool:
    with caught():
        return importlib.util.find_spec(f"airflow.providers.{provider}") is not None
    return False
