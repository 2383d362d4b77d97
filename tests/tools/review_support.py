"""Real repositories for `review`. In place of Airflow's scan, each file `DAG.TASK.sql` is a task.

Its first line may give more of the task's fields, as in `-- after="load"`. With no SQL, it is a
Python task. A file `DAG.py` that holds `raise` does not load.
"""

import os
import subprocess
from pathlib import Path

import attrs
import pytest
from check_support import task, with_outlines

from lineage_compat import Dataset, TaskLink
from lineage_compat._cli.review import scanning
from lineage_compat._scan.scanning import Scan
from lineage_compat._store.scans import FailedFile

TOTALS = "CREATE TABLE totals AS SELECT id, cost * 2 AS tax, cost FROM sales"
WITHOUT_TAX = "CREATE TABLE totals AS SELECT id, cost FROM sales"
TASKS = {
    "sales.totals": TOTALS,
    "finance.report": "INSERT INTO report (due) SELECT sum(tax) FROM totals",
    "legal.filing": "INSERT INTO filing (amount) SELECT due FROM report",
    "ops.costs": "INSERT INTO costs (total) SELECT sum(cost) FROM totals",
    "old.broken": "SELECT never_there FROM totals",
}
DAGS = Path("etl/dags")


def git(*words):
    settings = ["user.name=a", "user.email=a@example.com", "commit.gpgsign=false"]
    settings += ["protocol.file.allow=always", "gc.auto=0"]
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *words], check=True, capture_output=True)


def put(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, "utf-8")


def write(name, sql):
    put(DAGS / f"{name}.sql", sql)


def commit():
    git("add", "--all")
    git("commit", "--message", "change")


def planned(file):
    sql, fields = file.read_text("utf-8"), {}
    if sql.startswith("-- ") and "=" in sql.partition("\n")[0]:
        first, _, sql = sql.partition("\n")
        fields = eval(f"dict({first[3:]})", {"TaskLink": TaskLink, "Dataset": Dataset})
    outputs = fields.pop("outputs", None)
    owners = (f"@{file.stem.partition('.')[0]}",)
    plan = {"sql_files": (file.name,), "schedule_kind": fields.pop("schedule", None)}
    plan |= fields.pop("planned", {})
    event = task(file.stem, sql, owners=owners, planned=plan, **fields)
    if outputs:
        event = attrs.evolve(event, lineage=attrs.evolve(event.lineage, outputs=outputs))
    return event


def scan(request):
    assert os.environ["AIRFLOW__LINEAGE_COMPAT__SQL_TEXT"] == "full"
    failed = [file for file in request.dags.glob("*.py") if "raise" in file.read_text()]
    dag_ids = tuple(f"{file.stem}." for file in failed)
    files = sorted(f for f in request.dags.glob("**/*.*.sql") if not f.name.startswith(dag_ids))
    errors = [FailedFile(file=file.name, error=f"Error in {file}") for file in failed]
    return Scan(with_outlines(list(map(planned, files))), errors)


@pytest.fixture(autouse=True)
def repository(own_home, monkeypatch):
    monkeypatch.setattr(scanning, "scan_with_progress", scan)
    put(".gitattributes", "*.sql export-ignore\n")
    for name, sql in TASKS.items():
        write(name, sql)
    git("init")
    commit()
    git("branch", "base")


def review(cli, *options):
    return cli("review", DAGS, "--json", *options)


def affected(answer):
    return {task["dag_id"]: task["sure"] for task in answer.json["affected"]}


def changes(answer):
    return [f"{change['task_id']} {change['message']}" for change in answer.json["changes"]]


def breaks(answer):
    return [(finding["code"], finding["task_id"]) for finding in answer.json["breaks"]]
