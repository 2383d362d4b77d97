"""`check` on a real scan of tests/airflow/dags/check."""

import json
import shutil

import pytest

from installed import AIRFLOW
from requirements import ROOT
from scans import Scanned, command

pytestmark = pytest.mark.skipif(AIRFLOW not in [(2, 11), (3, 3)], reason="one of each will do")

DAGS = ROOT / "tests" / "airflow" / "dags"
CODES = {
    "sound": None,
    "key": "airflow3_removed_key",
    "date": "airflow3_no_logical_date",
    "interval": "airflow3_empty_interval",
    # It shrinks on the way to Airflow 3. Once there, it is how an author makes up for that.
    "widened": "airflow3_empty_interval" if AIRFLOW < (3, 0) else None,
    "column": "missing_column",
    "read": "unordered_read",
    "overwrite": "unordered_mapped_overwrite",
}


def test_each_planted_fault_is_found_and_nothing_else(tmp_path):
    dags = shutil.copytree(DAGS / "check", tmp_path / "dags")
    shutil.copy(DAGS / "scenario.py", dags)
    connection = {"AIRFLOW_CONN_PG": "postgres://db/shop"}
    scanned = Scanned(dags, tmp_path / "planned", environment=connection)
    findings = json.loads(command("check", scanned.output, "--json").stdout)["findings"]
    expected = set()
    for task in (event.task for event in scanned.events):
        for word in task.task_id.split("_"):
            if code := CODES.get(word):
                expected.add((task.dag_id, task.task_id, code))
            elif word == "sound":
                break
    assert {(f["dag_id"], f["task_id"], f["code"]) for f in findings} == expected
    assert len(expected) > 15
    assets = scanned.dags["on_assets"].plan.schedule_assets
    assert [(asset.namespace, asset.name) for asset in assets] == [("s3://lake", "in")]
    assert scanned.dags["hourly"].plan.schedule_assets == ()
    said = [f["message"] for f in findings if f["task_id"] == "key_one_of_two"]
    assert said == ["has a template that uses tomorrow_ds"]
