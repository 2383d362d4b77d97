"""Airflow 2.4 has no DAG events, so its web server starts a database's retention."""

import pytest

from installed import AIRFLOW

SERVE = """
import subprocess, threading
from unittest import mock

import flask
from lineage_compat._airflow.plugin import LineageCompatPlugin

def serve():
    app = flask.Flask("web server")
    app.appbuilder = mock.Mock()
    app.get("/health")(lambda: "well")
    app.register_blueprint(*LineageCompatPlugin().flask_blueprints)
    for _ in range(3):
        assert app.test_client().get("/health").data == b"well"
    for thread in threading.enumerate():
        if thread.name == "lineage-compat":
            thread.join()

with mock.patch.object(subprocess, "Popen") as popen:
    serve()
    serve()
(orders,) = popen.return_value.stdin.__enter__.return_value.write.call_args_list
print(orders.args[0].decode())
"""


@pytest.mark.skipif(AIRFLOW >= (2, 5), reason="the scheduler starts it")
def test_any_request_starts_it_once_a_day_for_all_workers(airflow_sandbox):
    airflow_sandbox.connect("store", conn_type="postgres", host="/nowhere", schema="lineage")
    airflow_sandbox.environment["AIRFLOW__LINEAGE_COMPAT__STORE_CONN_ID"] = "store"
    airflow_sandbox.environment["AIRFLOW__LINEAGE_COMPAT__RETENTION_DAYS"] = "30"
    orders = airflow_sandbox.python("-c", SERVE)
    assert '"retention_days": 30' in orders
    assert '"dbname": "lineage"' in orders
