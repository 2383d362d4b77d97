"""The least that any tool pays for a SQL task on these libraries, with none of our code.

It reads the task's connection, as datasets are named after it, parses the statement, and sends
an empty message with the backend's client. For forked tasks the scheduler sends, with one client.
"""

import contextlib
import functools
import gc
import os
import sys

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

BACKEND, _, URL = os.environ.get("BENCH_FLOOR", "").partition(" ")


@contextlib.contextmanager
def _no_collection():
    """As we do for our imports."""
    gc.disable()
    yield
    gc.enable()


def _parse(sql):
    with _no_collection():
        import sqlglot
    sqlglot.parse_one(sql, dialect="postgres")


def _read_connection(conn_id):
    import airflow

    if airflow.__version__ < "3":
        from airflow.models.connection import Connection

        return Connection.get_connection_from_secrets(conn_id)
    from airflow.sdk import Connection

    return Connection.get(conn_id)


def _openlineage():
    from openlineage.client import OpenLineageClient, event_v2

    client = OpenLineageClient(config={"transport": {"type": "http", "url": URL}})
    run, job = event_v2.Run("01890a5d-ac96-774b-bcce-b302099a8057"), event_v2.Job("n", "j")
    bare = {"eventTime": "2025-01-01T00:00:00Z", "run": run, "job": job}
    states = event_v2.RunState.START, event_v2.RunState.COMPLETE
    return lambda: [client.emit(event_v2.RunEvent(eventType=state, **bare)) for state in states]


def _datahub():
    # Or the emitter runs `ps` to find out.
    os.environ["DATAHUB_CALLER"] = "floor"
    from datahub.emitter.mcp import MetadataChangeProposalWrapper
    from datahub.emitter.rest_emitter import DataHubRestEmitter
    from datahub.metadata.schema_classes import StatusClass

    emitter = DataHubRestEmitter(URL, openapi_ingestion=False)
    bare = {"entityUrn": "urn:li:dataFlow:(airflow,d,prod)", "aspect": StatusClass(removed=False)}
    return lambda: emitter.emit_mcps([MetadataChangeProposalWrapper(**bare)])


@functools.cache
def _sender():
    with _no_collection():
        return {"openlineage": _openlineage, "datahub": _datahub}[BACKEND]()


@hookimpl
def on_task_instance_running(task_instance):
    if sql := getattr(task_instance.task, "sql", None):
        _read_connection(task_instance.task.conn_id)
        _parse(sql)


@hookimpl
def on_task_instance_success(task_instance):
    if task_instance.dag_id == "cold":
        _sender()()


@hookimpl
def on_dag_run_success(dag_run):
    for _ in dag_run.dag.task_ids if dag_run.dag_id != "cold" else ():
        _sender()()


# A forked task runs this file again.
if BACKEND and "scheduler" in sys.argv and "sqlglot" not in sys.modules:
    _parse("INSERT INTO a.b (c) SELECT sum(d.e * 2) FROM d JOIN f ON f.g = d.g GROUP BY 1")


class Floor(AirflowPlugin):
    name = "floor"
    listeners = (sys.modules[__name__],) if BACKEND else ()
