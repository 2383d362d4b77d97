"""A scan's child, its output, and the commands that must not take a plan for a run."""

import json

import pytest

from lineage_compat import Dataset, Lineage
from lineage_compat.testing import task_event
from scans import Scanned, command, facts, on_the_newest

pytestmark = on_the_newest

DAG = """\
import os, time
from datetime import datetime
from lineage_compat import shims  # airflow

START, MACROS = datetime(2025, 1, 1), dict(leave=os._exit)

with shims.DAG("{name}", schedule=None, start_date=START, user_defined_macros=MACROS):
    shims.SQLExecuteQueryOperator(task_id="sql", conn_id="pg", sql={sql!r})
    shims.PythonOperator(task_id="python", python_callable=print)
"""
PLUGIN = """\
import os
from airflow.plugins_manager import AirflowPlugin

SCHEMA = "mart" if os.getenv("STAGE") == "prod" else "trial"

def schema():
    return SCHEMA

class Ours(AirflowPlugin):
    name, macros = "ours", [schema]
"""
STAR = "CREATE TABLE mart.day_{{ ds_nodash }} AS SELECT * FROM raw.sales"
SALES = Dataset(
    "postgres://db:5432",
    "shop.raw.sales",
    columns=("id",),
    conn_id="pg",
    database="shop",
    schema="raw",
    table="sales",
    found_by=("hooks",),
)
DECLARED = Dataset("s3://lake", "gone", found_by=("declared",))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    (folder / "dags").mkdir()
    (folder / "plugins").mkdir()
    (folder / "plugins/ours.py").write_text(PLUGIN)
    for name in ("first", "second"):
        (folder / f"dags/{name}.py").write_text(DAG.format(name=name, sql=STAR))
    lineage = Lineage(inputs=[SALES], outputs=[DECLARED])
    event = task_event("first.python", lineage=lineage, operator="PythonOperator")
    (folder / "runs/events").mkdir(parents=True)
    (folder / "runs/events/2025-03-01.host.jsonl").write_text(event.to_json() + "\n")
    return folder


def scan_into(folder, name, *more):
    options = "--runs", folder / "runs", "--logical-date", "2026-02-03", *more
    return Scanned(folder / "dags", folder / name, *options)


@pytest.fixture(scope="module")
def before(folder):
    return scan_into(folder, "before")


@pytest.fixture(scope="module")
def after(folder, before):
    """It replaces a copy of the first scan."""
    (folder / "after/events").mkdir(parents=True)
    for name in ("scan.json", "events/planned.jsonl"):
        (folder / "after" / name).write_bytes((before.output / name).read_bytes())
    (folder / "dags/second.py").write_text("# airflow dag\nimport time\ntime.sleep(600)\n")
    (folder / "dags/third.py").write_text(DAG.format(name="third", sql="{{ leave(7) }}"))
    by_plugin = "DELETE FROM {{ macros.ours.schema() }}.old"
    (folder / "dags/fourth.py").write_text(DAG.format(name="fourth", sql=by_plugin))
    return scan_into(folder, "after", "--timeout", "20")


def test_a_store_of_runs_gives_connections_columns_and_python_tasks(before):
    assert ("shop.raw.sales", "id", "shop.mart.day_20260203", "id", "identity") in facts(
        before["second.sql"]
    )
    assert before["second.sql"].outputs[0].namespace == SALES.namespace
    python = before.tasks["first.python"]
    assert [(d, d.found_by) for d in python.lineage.inputs] == [(SALES, ("last seen",))]
    assert (python.lineage.outputs, python.lineage.complete) == ((), False)
    seen = f"{python.plan.last_seen:%Y-%m-%d}"
    assert seen in command("why", "first", "python", "--directory", before.output).stdout
    assert seen in command("show", "raw.sales", "--directory", before.output).stdout


def test_what_stops_the_child_costs_only_itself(before, after):
    assert [(file, found["error"]) for file, found in after.failed.items()] == [
        ("second.py", "it took over 20 s")
    ]
    assert "status 7" in after["third.sql"].problems[0].message
    dags = "first", "fourth", "third"
    assert sorted(after.tasks) == [f"{dag}.{task}" for dag in dags for task in ("python", "sql")]
    assert after["first.sql"] == before["first.sql"]


def test_a_branch_in_a_plugin_names_nothing(after):
    lineage = after["fourth.sql"]
    assert (lineage.outputs, lineage.problems[0].subject) == ((), "the environment variable STAGE")


def test_a_failed_files_dags_are_neither_removed_nor_fine(before, after):
    differences = json.loads(command("diff", before.output, after.output, "--json").stdout)
    kinds = {(found["kind"], found["dag_id"]) for found in differences["differences"]}
    assert kinds == {
        ("unread_file", "second.py"),
        ("new_task", "third"),
        ("new_task", "fourth"),
        ("unknown_on_both", "first"),
    }
    coverage = command("coverage", "--directory", after.output, "--fail-under", "0")
    assert (coverage.returncode, "second.py did not load" in coverage.stderr) == (1, True)


def test_planned_events_go_nowhere_else(before, folder):
    (folder / "sink.py").write_text(
        "from lineage_compat import hookimpl\n@hookimpl\ndef on_dag_event(event): print('got')\n"
    )
    environment = {"PYTHONPATH": str(folder), "AIRFLOW_HOME": str(folder / "home")}
    sent = command(
        "events", "--directory", before.output, "--send-to", "sink", environment=environment
    )
    loaded = command("load", before.output, "--store", "postgresql://127.0.0.1:9/none")
    for done in (sent, loaded):
        assert (done.returncode, "planned" in done.stderr, "got" in done.stdout) == (2, True, False)


def test_a_store_of_real_runs_is_never_replaced(folder):
    done = command("scan", folder / "dags", "--output", folder / "runs")
    assert (done.returncode, "is not from a scan" in done.stderr) == (2, True)
    assert [path.name for path in folder.glob("runs/events/*")] == ["2025-03-01.host.jsonl"]
