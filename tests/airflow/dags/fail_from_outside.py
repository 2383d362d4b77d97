"""A script for Airflow 2 that puts rows at their second try, and fails them as a scheduler does.

The last start, of that try or of the first, was on another host.
"""

import contextlib
from datetime import datetime, timedelta, timezone

# A task instance's notes refer to the users' table.
import airflow.www.app
import airflow.www.security
from airflow import settings
from airflow.listeners.listener import get_listener_manager
from airflow.models import DAG, BaseOperator, TaskReschedule
from airflow.models.taskinstance import clear_task_instances
from airflow.plugins_manager import integrate_listener_plugins
from packaging.version import Version

COUNTS_WHEN_SCHEDULED = Version(airflow.__version__).release >= (2, 10)
BEGAN = datetime(2025, 3, 1, tzinfo=timezone.utc)
EARLIER = BEGAN - timedelta(hours=1)
STATES = {
    "running": "running",
    "deferred": "deferred",
    "up_for_reschedule": "up_for_reschedule",
    **{
        f"{history}_{state}": state
        for history in ("retry", "resumed", "rescheduled")
        for state in ("scheduled", "queued")
    },
}

integrate_listener_plugins(get_listener_manager())
session = settings.Session()


class FailsOnlyInATest(BaseOperator):
    def execute(self, context):
        assert not context["ti"].test_mode


def second_try(scenario, name, retries=1, **of_the_dag):
    with DAG(f"{scenario}.{name}", start_date=BEGAN, schedule=None, **of_the_dag) as dag:
        task = FailsOnlyInATest(task_id="task", retries=retries)
        FailsOnlyInATest(task_id="other")
    run = dag.create_dagrun(state="running", execution_date=BEGAN, run_id="r", session=session)
    # Stopping a running task commits, before the hook fires.
    run.get_task_instance("other", session=session).state = "running"
    row = run.get_task_instance("task", session=session)
    row.refresh_from_task(task)
    row.state, row.try_number, row.hostname = "failed", 1, "elsewhere"
    row.start_date = BEGAN if name.startswith("retry") else EARLIER
    if COUNTS_WHEN_SCHEDULED:
        from airflow.models.taskinstancehistory import TaskInstanceHistory

        TaskInstanceHistory.record_ti(row, session=session)
    row.state, row.start_date = STATES[name], BEGAN
    row.try_number = 2 if COUNTS_WHEN_SCHEDULED or name == "running" else 1
    row.queued_dttm = BEGAN + timedelta(seconds=1 if row.state == "queued" else -1)
    if name.startswith(("deferred", "resumed")):
        row.next_method = "again"
    if "reschedule" in name:
        key = {"dag_id": dag.dag_id, "task_id": "task", "run_id": "r", "try_number": 2}
        dates = dict.fromkeys(("start_date", "end_date", "reschedule_date"), BEGAN)
        session.execute(TaskReschedule.__table__.insert().values(**key, **dates, duration=0))
    session.commit()
    return row


def fail(row):
    task = row.task
    row.handle_failure(error="it was a zombie", session=session)
    session.commit()
    row.task = task
    return row


def queue_again(row):
    row.get_dagrun(session).schedule_tis([row], session=session)
    row.refresh_from_db(session)
    row.state = "queued"
    session.merge(row)
    session.commit()
    return row


def run_again(row):
    queue_again(row).run(ignore_all_deps=True, job_id=1)


for name in STATES:
    fail(second_try("last_try", name))
    fail(second_try("stops_the_rest", name, fail_stop=True))
    run_again(fail(second_try("runs_again", name, retries=5)))
    cleared = fail(second_try("cleared", name))
    clear_task_instances([cleared], session, dag=cleared.task.dag)
    run_again(cleared)

# Airflow's history has no row for a try that was failed while it was not running.
# By the second failure the row is also detached, as in a backfill.
fail(queue_again(fail(second_try("twice", "resumed_queued", retries=5))))
began_later = queue_again(fail(second_try("twice", "retry_queued", retries=5)))
began_later.start_date, began_later.next_method = datetime.now(timezone.utc), "again"
session.merge(began_later)
session.commit()
fail(began_later)

tested = second_try("tested", "retry_queued")
run_again(tested)
with contextlib.suppress(AssertionError):
    tested.run(ignore_all_deps=True, ignore_ti_state=True, test_mode=True, job_id=1)
