"""Names and lineage for the databases that have no server here, `@task.sql`, and the collector."""

import json

import pytest

from installed import has_provider
from scans import on_both_majors, scan_of, short_of_the_run

pytestmark = pytest.mark.skipif(
    not has_provider("teradata"), reason="this environment of the matrix lacks these providers"
)

CONNECTIONS = {
    "databricks": {"host": "https://localhost/"},
    "hive_cli": {},
    "hiveserver2": {"schema": "sales"},
    "mssql": {"schema": "Shop"},
    "oracle": {"login": "scott", "schema": "sales", "extra": {"service_name": "shop"}},
    "presto": {"schema": "sales"},
    "redshift": {"schema": "shop"},
    "teradata": {"schema": "sales"},
    "trino": {"port": 9, "schema": "sales", "extra": {"catalog": "iceberg"}},
}

ASK_THE_PROVIDER = """
import json, sys
from airflow.models.connection import Connection
from airflow.providers.openlineage.sqlparser import SQLParser

names = {}
for kind in sys.argv[1:]:
    connection = Connection.get_connection_from_secrets(kind)
    info = connection.get_hook().get_openlineage_database_info(connection)
    names[kind] = SQLParser.create_namespace(info)
print("NAMES", json.dumps(names))
"""


@pytest.fixture(scope="module")
def sandbox(sandbox_with):
    sandbox = sandbox_with("more_databases.py", "sql_decorator.py", "collector_dags.py")
    for kind, fields in CONNECTIONS.items():
        sandbox.connect(kind, **{"conn_type": kind, "host": "localhost", **fields})
    sandbox.connect("sqlite", conn_type="sqlite", host=sandbox.home / "shop.db")
    # There is no server to ask.
    sandbox.environment["AIRFLOW__LINEAGE_COMPAT__FOLLOW_VIEWS"] = "false"
    return sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run(in_process=True)


@pytest.mark.parametrize("scenario", ["more_databases", "sql_decorator"])
def test_golden(scenario, sandbox, outcome, matches_golden):
    assert set(outcome.states.values()) == {"success"}
    matches_golden(outcome.events, scenario, {str(sandbox.home): "/airflow"})


def test_namespaces_are_those_of_the_providers_hooks(sandbox, outcome):
    kinds = ["mssql", "oracle", "redshift", "trino", *["databricks"] * has_provider("databricks")]
    printed = sandbox.python("-c", ASK_THE_PROVIDER, *kinds).partition("NAMES")[2].splitlines()[0]
    ours = {kind: outcome.of(kind)[-1].lineage.outputs[0].namespace for kind in kinds}
    assert ours == json.loads(printed)


def test_what_hooks_tell_the_collector_is_kept_by_attempt_and_past_its_cap(outcome):
    assert len(outcome.of("many_files")[-1].lineage.outputs) == 150
    after = outcome.of("own_hook_method")[-1].lineage
    assert [dataset.name for dataset in after.outputs] == ["main.totals"]
    assert [(edge.source.column, edge.target.column) for edge in after.column_edges] == [("b", "a")]
    assert "hidden-parameter" not in repr(after)


@on_both_majors
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    assert short_of_the_run(scan_of(sandbox), outcome.events) == {
        *("collector.many_files", "collector.own_hook_method", "sql_decorator.copy")
    }
