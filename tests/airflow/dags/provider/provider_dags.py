"""Airflow DAGs whose operators call the OpenLineage provider's SQL parser."""

import os
from pathlib import Path
from unittest import mock

from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.providers.openlineage.sqlparser import DatabaseInfo, SQLParser
from airflow.providers.sqlite.hooks.sqlite import SqliteHook
from openlineage.client.serde import Serde
from openlineage.client.transport import Transport
from scenario import scenario

from lineage_compat.shims import BaseOperator, SQLExecuteQueryOperator, chain

SQL = "INSERT INTO totals (a, b) SELECT amount, id FROM orders"


class VendorHook(DbApiHook):
    conn_name_attr = "vendor_conn_id"


class VendorOperator(BaseOperator):
    """A third party's operator, for a database that lineage-compat has never heard of."""

    def __init__(self, sql, **arguments):
        super().__init__(**arguments)
        self.sql = sql

    def execute(self, context):
        pass

    def get_openlineage_facets_on_start(self):
        info = DatabaseInfo(scheme="vendordb", authority="db.example.com:7000", database="shop")
        parser = SQLParser(dialect="postgres", default_schema="sales")
        return parser.generate_openlineage_metadata_from_sql(self.sql, VendorHook("vendor"), info)


class TeamOperator(SQLExecuteQueryOperator):
    def get_openlineage_facets_on_start(self):
        lineage = super().get_openlineage_facets_on_start()
        assert (
            lineage.outputs[0].facets["columnLineage"].fields["a"].inputFields[0].field == "amount"
        )
        lineage.job_facets["team"] = {"name": "finance", "api_key": "facet-secret"}
        return lineage


class HookUser(VendorOperator):
    def get_openlineage_facets_on_start(self):
        hook = SqliteHook("sqlite")
        info = hook.get_openlineage_database_info(hook.get_connection("sqlite"))
        parser = SQLParser(dialect="sqlite", default_schema=hook.get_openlineage_default_schema())
        return parser.generate_openlineage_metadata_from_sql(self.sql, hook, info)


class IntoTheSameFile(Transport):
    def emit(self, event):
        with Path(os.environ["AIRFLOW_HOME"], "sent.jsonl").open("a") as file:
            print(Serde.to_json(event), file=file)


class SendsItsOwnEvents(VendorOperator):
    """As Snowflake's and Databricks's hooks do, for each query."""

    def get_openlineage_facets_on_complete(self, task_instance):
        from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
        from openlineage.client import OpenLineageClient
        from openlineage.client.run import Job, Run, RunEvent, RunState

        run, job = Run("01890a5d-ac96-774b-bcce-b302099a8057"), Job("tests", "one_query")
        event = RunEvent(
            RunState.COMPLETE, "2025-03-01T00:00:00+00:00", run, job, "https://example.com"
        )
        OpenLineageAdapter().emit(event)
        OpenLineageClient(transport=IntoTheSameFile()).emit(event)
        return self.get_openlineage_facets_on_start()


class WhenOursFails(VendorOperator):
    def get_openlineage_facets_on_start(self):
        with mock.patch("lineage_compat.sql.inspect", side_effect=RuntimeError("a fault of ours")):
            return super().get_openlineage_facets_on_start()


with scenario("parser_fallback"):
    WhenOursFails(task_id="fallback", sql="INSERT INTO shop.mart.t (a) SELECT x FROM shop.raw.s")

with scenario("parser_patch"):
    VendorOperator(task_id="third_party", sql=SQL)
    # In one process, the provider tells a task's SQL again as that of a later task in which it
    # finds no datasets. Unless their order is fixed, two runs can't be compared.
    chain(
        TeamOperator(task_id="subclass", conn_id="sqlite", sql=SQL),
        HookUser(task_id="sqlite_hook", sql="CREATE TABLE copy AS SELECT * FROM orders"),
    )
    SendsItsOwnEvents(task_id="sends_its_own", sql=SQL)

with scenario("stock"):
    SQLExecuteQueryOperator(task_id="stock", conn_id="postgres", sql=SQL)
