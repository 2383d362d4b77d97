"""Airflow 2's scheduler and DAG processor fail a row in whatever state they find it."""

import json

import pytest

from installed import AIRFLOW
from lineage_compat.store import read_events
from version_exceptions import lacks

pytestmark = pytest.mark.skipif(
    AIRFLOW >= (3,) or lacks(AIRFLOW, "killed-tasks"),
    reason="needs Airflow 2's hook for it; tests/deployment has Airflow 3",
)

# Each row is at its second try. The last start, of that try or of the first, was on another host.
ROWS = {
    "running": {"state": "running"},
    "retry_queued": {"state": "queued"},
    "retry_scheduled": {"state": "scheduled"},
    "deferred": {"state": "deferred", "next_method": "again"},
    "resumed_queued": {"state": "queued", "next_method": "again"},
    "resumed_scheduled": {"state": "scheduled", "next_method": "again"},
}
FAIL_ROWS = """
import json, sys
from datetime import datetime, timedelta, timezone
from airflow import settings
from airflow.models import DAG, TaskInstance
from airflow.operators.empty import EmptyOperator
from airflow.plugins_manager import integrate_listener_plugins
from airflow.listeners.listener import get_listener_manager

# A task instance's notes refer to the users' table.
import airflow.www.app, airflow.www.security

rows, counts_when_scheduled = json.loads(sys.argv[1])
began = datetime(2025, 3, 1, tzinfo=timezone.utc)
integrate_listener_plugins(get_listener_manager())
with DAG("outside", start_date=began, schedule=None) as dag:
    for task_id in rows:
        EmptyOperator(task_id=task_id, retries=1)
session = settings.Session()
run = dag.create_dagrun(state="running", execution_date=began, run_id="r", session=session)
for row in run.get_task_instances(session=session):
    facts = rows[row.task_id]
    row.state, row.next_method = facts["state"], facts.get("next_method")
    row.hostname, row.start_date = "elsewhere", began
    row.queued_dttm = began + timedelta(seconds=1 if row.state == "queued" else -1)
    row.try_number = 2 if counts_when_scheduled or row.state == "running" else 1
session.commit()
for task in dag.tasks:
    row = session.query(TaskInstance).filter_by(task_id=task.task_id).one()
    row.refresh_from_task(task)
    row.handle_failure(error="it was a zombie", session=session)
    session.commit()
"""


@pytest.fixture(scope="module")
def told(sandbox_with):
    sandbox = sandbox_with()
    sandbox.environment["AIRFLOW__LINEAGE_COMPAT__TIMEOUT"] = "60"
    sandbox.python("-c", FAIL_ROWS, json.dumps([ROWS, AIRFLOW >= (2, 10)]))
    events = read_events(sandbox.directory)

    def told(task_id):
        """Each event's try and state, and whether it has the row's start date."""
        return [
            (e.task.try_number, e.state, e.task.start_date == e.run.logical_date)
            for e in events
            if e.task.task_id == task_id
        ]

    return told


@pytest.mark.parametrize("task_id", ["running", "deferred", "resumed_queued", "resumed_scheduled"])
def test_a_try_that_began_elsewhere_gets_only_its_end(told, task_id):
    assert told(task_id) == [(2, "failed", True)]


def test_a_queued_retry_gets_a_start_and_a_date_of_its_own(told):
    assert told("retry_queued") == [(2, "started", False), (2, "failed", False)]


def test_a_scheduled_retry_gets_them_once_airflow_has_counted_it(told):
    its_own = [(2, "started", False), (2, "failed", False)]
    assert told("retry_scheduled") == (its_own if AIRFLOW >= (2, 10) else [(1, "failed", True)])
