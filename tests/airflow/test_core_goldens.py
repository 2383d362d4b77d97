"""Real DAG runs that need only SQLite, against the goldens that every version shares."""

import contextlib
import json
import re
import sqlite3
from pathlib import Path

import pytest

import lineage_compat._sandbox.sandbox
from installed import AIRFLOW
from lineage_compat._scan.airflow3_keys import NEEDING_A_DATE, REMOVED
from scans import command, on_both_majors, scan_of, short_of_the_run

DATED = ["declared", "demo", "failing_task", "mapped_sql", "templated_file"]
KEYS = ["template_keys"] if AIRFLOW >= (2, 11) else []
FAULTS = ["faults"] if AIRFLOW in [(2, 11), (3, 3)] else []
ALWAYS_THERE = {
    *("conn", "dag", "dag_run", "inlet_events", "inlets", "macros", "map_index_template"),
    *("outlet_events", "outlets", "params", "prev_end_date_success", "prev_start_date_success"),
    *("run_id", "task", "task_instance", "task_instance_key_str", "templates_dict", "ti", "var"),
}

PLUGIN = """
from lineage_compat import TaskEvent, hookimpl

class Printer:
    @hookimpl
    def on_task_event(self, event: TaskEvent) -> None:
        with open({path!r}, "a") as file:
            for edge in event.lineage.column_edges:
                source, target = edge.source, edge.target
                print(event.state, source.dataset.name, source.column, target.column, file=file)

class Misspelt:
    @hookimpl
    def on_task_evnet(self, event):
        pass

class Raises:
    @hookimpl
    def on_task_event(self, event):
        raise RuntimeError("the catalogue is down")
"""


@pytest.fixture(scope="module")
def sandbox(sandbox_with):
    sandbox = sandbox_with("core", "check_runs.py")
    sandbox.add(Path(lineage_compat._sandbox.sandbox.__file__).with_name("demo_dags"))
    with contextlib.closing(sqlite3.connect(sandbox.home / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id, region, amount, day)")
    sandbox.connect("sqlite", conn_type="sqlite", host=sandbox.home / "shop.db")
    sandbox.connect("demo", conn_type="sqlite", host=sandbox.home / "demo.db")
    (sandbox.home / "mine.py").write_text(PLUGIN.format(path=str(sandbox.home / "edges.txt")))
    sandbox.environment["PYTHONPATH"] = str(sandbox.home)
    sandbox.environment["AIRFLOW__LINEAGE_COMPAT__PLUGINS"] = (
        "absent:Plugin, mine:Misspelt, mine:Raises, mine:Printer, Local"
    )
    return sandbox


@pytest.fixture(scope="module")
def outcome(sandbox):
    return sandbox.run([*DATED, *KEYS, *FAULTS])


@pytest.fixture(scope="module")
def undated(sandbox):
    return sandbox.run(["no_logical_date", *KEYS], logical_date=None)


@pytest.mark.parametrize("scenario", DATED)
def test_golden(scenario, sandbox, outcome, matches_golden):
    matches_golden(outcome.events, scenario, {str(sandbox.home): "/airflow"})


def test_a_run_with_no_logical_date(sandbox, undated, matches_golden):
    assert undated.states["no_logical_date", "copy", None] == "success"
    matches_golden(undated.events, "no_logical_date", {str(sandbox.home): "/airflow"})


def test_only_the_task_that_should_fail_does(outcome):
    assert {key[1]: state for key, state in outcome.states.items() if state != "success"} == {
        "fails": "failed",
        "never_runs": "upstream_failed",
        **({"lost_column": "failed"} if FAULTS else {}),
    }


def test_a_plugin_that_imports_no_airflow_gets_column_lineage(sandbox, outcome):
    lines = (sandbox.home / "edges.txt").read_text().splitlines()
    assert sorted(line for line in lines if line.endswith(" cost_per_area")) == [
        "started main.costs area cost_per_area",
        "started main.costs total_cost cost_per_area",
        "succeeded main.costs area cost_per_area",
        "succeeded main.costs total_cost cost_per_area",
    ]


def test_broken_plugins_are_named_with_their_fix(outcome):
    assert "plugin 'absent:Plugin' could not be imported" in outcome.output
    assert "unknown hook, on_task_evnet. Did you mean on_task_event?" in outcome.output


def test_times_and_links_are_this_attempts_own(outcome):
    start, end = outcome.of("daily_totals")
    assert start.task.start_date == end.task.start_date <= start.time <= end.time
    assert end.task.duration == (end.task.end_date - end.task.start_date).total_seconds() > 0
    assert "daily_totals" in end.task.log_url
    assert "templated_file" in end.task.log_url


def usable_keys(result):
    return set(re.findall(r"[\w.]+", re.search(r"Usable keys: \[(.*?)]", result.output)[1]))


@pytest.mark.skipif(not KEYS, reason="the lists are of what changed since 2.11")
def test_the_keys_that_check_reports_are_those_that_airflow_3_lacks(outcome, undated):
    if AIRFLOW < (3, 0):
        assert usable_keys(outcome) == {*REMOVED, *NEEDING_A_DATE, *ALWAYS_THERE}
    else:
        assert usable_keys(outcome).isdisjoint(REMOVED)
        assert usable_keys(outcome) - usable_keys(undated) == NEEDING_A_DATE
        assert usable_keys(undated) >= ALWAYS_THERE


@pytest.mark.skipif(not FAULTS, reason="one of each will do")
def test_check_finds_the_faults_of_real_runs(sandbox, outcome):
    findings = json.loads(command("check", sandbox.directory, "--json").stdout)["findings"]
    assert [(f["dag_id"], f["task_id"], f["code"]) for f in findings] == [
        ("faults", "lost_column", "missing_column"),
        ("faults", "refill", "unordered_mapped_overwrite"),
        ("faults", "too_early", "unordered_read"),
    ]
    assert all(finding["file"].endswith("check_runs.py") for finding in findings)


@on_both_majors
def test_a_scan_gives_the_same_or_says_what_it_lacks(sandbox, outcome):
    assert short_of_the_run(scan_of(sandbox), outcome.events) == set()
