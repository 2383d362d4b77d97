"""200 short runs against a slow plugin: all finish, the scheduler never stalls, nothing is left.

tox run -e deployment3.3 --notest && .tox/deployment3.3/bin/python benchmarks/many_runs.py
"""

import itertools
import os
import sys
import tempfile
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

import servers
from deployments import Deployment

RUNS = 200
DAG = """
# An Airflow DAG.
from datetime import datetime
from lineage_compat.shims import DAG, PythonOperator

with DAG("short", start_date=datetime(2025, 1, 1), schedule=None, max_active_runs=16):
    PythonOperator(task_id="only", python_callable=lambda: None)
"""
SLOW_PLUGIN = """
import os, time
from lineage_compat import hookimpl

def take(event):
    time.sleep(0.25)
    with open(os.environ["AIRFLOW_HOME"] + "/taken", "a") as file:
        print(event.id, file=file)

@hookimpl
def on_task_event(event):
    take(event)

@hookimpl
def on_dag_event(event):
    take(event)
"""


def census(deployment):
    """The scheduler's threads, and its processes apart from those that parse DAG files."""
    scheduler = psutil.Process(deployment.scheduler.pid)
    titles = [" ".join(child.cmdline()) for child in scheduler.children(recursive=True)]
    return scheduler.num_threads(), sum("DagFileProcessor" not in title for title in titles)


def run_all(deployment, numbers):
    """The heartbeats seen meanwhile."""
    beats = set()
    heartbeat = (
        "SELECT extract(epoch FROM latest_heartbeat) FROM job WHERE job_type = 'SchedulerJob'"
    )
    waiting = list(numbers)
    while len(deployment.sql("SELECT 1 FROM dag_run WHERE state = 'success'")) < numbers.stop:
        assert deployment.sql("SELECT 1 FROM dag_run WHERE state = 'failed'") == []
        if waiting:
            date = datetime(2025, 3, 1, tzinfo=timezone.utc) + timedelta(minutes=waiting[0])
            deployment.trigger("short", f"run{waiting.pop(0)}", date.isoformat())
        beats.update(map(float, deployment.sql(heartbeat)))
        time.sleep(0.1)
    taken = deployment.home / "taken"
    servers.wait_until(
        lambda: len(set(taken.read_text().split())) == 4 * numbers.stop, "events", 600
    )
    time.sleep(10)
    return sorted(beats)


with (
    tempfile.TemporaryDirectory() as home,
    servers.postgres() as postgres,
    Deployment(Path(home), postgres, os.environ.get("EXECUTOR", "LocalExecutor")) as deployment,
):
    (deployment.sandbox.dags / "short.py").write_text(DAG)
    (deployment.sandbox.dags / "slow.py").write_text(SLOW_PLUGIN)
    (deployment.home / "taken").touch()
    deployment.sandbox.environment["AIRFLOW__LINEAGE_COMPAT__PLUGINS"] = "slow"
    deployment.start(["short"], triggerer=False)
    run_all(deployment, range(8))
    before = census(deployment)
    beats = run_all(deployment, range(8, 8 + RUNS))
    after = census(deployment)
    gap = max(later - earlier for earlier, later in itertools.pairwise(beats))
    print(f"{RUNS} runs succeeded, and the plugin took all {4 * RUNS} of their events.")
    print(f"Longest gap between the scheduler's heartbeats, set to 1 s: {gap:.1f} s")
    print(f"Its threads and processes before: {before}; after: {after}")
    assert deployment.internal_errors() == []
    assert after[0] <= before[0]
    assert after[1] <= before[1]
