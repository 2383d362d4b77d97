"""The `[datahub]` settings and connections that users of DataHub's own plugin already have."""

from __future__ import annotations

import contextlib
import os
from typing import Any, Literal

import attrs

from lineage_compat import Connection, SetupContext, option
from lineage_compat._config.datahub_names import DataHubNames

_KINDS = {"datahub_rest": "rest", "datahub_kafka": "kafka", "datahub_file": "file"}


class DataHubOptions(DataHubNames):
    enabled: bool = option("Whether DataHub's own plugin is on. This one ignores it.", default=True)
    conn_id: tuple[str, ...] = option("The connections to send to.", default="datahub_rest_default")
    token: str = option("Used in place of the connection's password.", default="", secret=True)
    platform_instance: str = option("This Airflow's platform instance.", default="")
    emit_mode: Literal["async", "async_wait", "sync_primary", "sync_wait"] = option(
        "`async`, `async_wait`, `sync_primary` or `sync_wait`.", default="async"
    )
    dag_filter_str: dict[str, Any] = option(
        "JSON with `allow` and `deny` patterns of DAG ids.", default={}
    )
    dataset_pattern: dict[str, Any] = option(
        "JSON with `allow` and `deny` patterns of a dataset's `platform:name`.", default={}
    )
    capture_ownership_info: bool = option("Send the DAG's owners.", default=True)
    capture_ownership_as_group: bool = option("Send owners as groups.", default=False)
    capture_tags_info: bool = option("Send the DAG's tags.", default=True)
    capture_executions: bool = option("Send each run.", default=True)
    capture_airflow_assets: bool = option(
        "Send inlets and outlets that are Airflow's own.", default=True
    )
    enable_extractors: bool = option("Send what was read from SQL, hooks and code.", default=True)
    enable_datajob_lineage: bool = option("Send datasets, SQL and dependencies.", default=True)
    materialize_iolets: bool = option(
        "Create the datasets that DataHub lacks, and send an operation for each write.",
        default=True,
    )
    remove_stale_tasks: bool = option("Remove a task that has left its DAG.", default=True)
    capture_ol_file_datasets: bool = option("Send local files that no one declared.", default=True)
    capture_bigquery_temp_datasets: bool = option(
        "Send BigQuery's temporary tables.", default=False
    )
    bigquery_temp_table_dataset_prefix: str = option(
        "How the name of a BigQuery dataset of temporary tables starts.", default="_"
    )
    datajob_url_link: str = option(
        "Link a job to `grid` or, on Airflow 2, to `taskinstance`.", default=""
    )


@attrs.frozen
class Destination:
    kind: str
    connection: Connection


def read_destinations(options: DataHubOptions, context: SetupContext) -> list[Destination]:
    conn_ids = options.conn_id or DataHubOptions().conn_id
    return [_destination(context.connection(conn_id)) for conn_id in conn_ids]


def _destination(connection: Connection) -> Destination:
    conn_type = (connection.conn_type or "").strip().lower().replace("-", "_")
    kind = _KINDS.get(conn_type, "kafka" if "kafka" in connection.conn_id else "rest")
    # `datahub-file:///var/x.json` parses into no host and a schema.
    if kind == "file" and connection.schema:
        path = f"{connection.host or ''}/{connection.schema.lstrip('/')}"
        connection = attrs.evolve(connection, host=path, schema=None)
    if not connection.host and kind != "kafka":
        raise ValueError(
            f"connection {connection.conn_id!r} needs a host: DataHub's URL, or a file"
        )
    return Destination(kind, connection)


def name_the_caller() -> None:
    """Unless told who calls it, the REST emitter runs `ps` up to eight times to find out."""
    if "DATAHUB_CALLER" in os.environ:
        return
    with contextlib.suppress(ImportError):
        from datahub.utilities.caller_context import identify_caller

        # The answer is cached, so the task need not see the variable.
        os.environ["DATAHUB_CALLER"] = "lineage-compat"
        try:
            identify_caller()
        finally:
            del os.environ["DATAHUB_CALLER"]
