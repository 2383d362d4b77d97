"""Airflow's features under a real scheduler. The tests in this folder share one deployment."""

import json

import pytest
from stories import WITH_GOLDENS, dag_events, story, task_events

from deployments import IS_3
from installed import AIRFLOW
from lineage_compat import Dataset
from scans import command
from servers import wait_until

FAILING = ["failures", "without_hooks"]

from_3_1 = pytest.mark.skipif(AIRFLOW < (3, 1), reason="needs Airflow 3.1")
from_3_3 = pytest.mark.skipif(AIRFLOW < (3, 3), reason="needs Airflow 3.3")


def test_a_timeout(deployment):
    assert story(deployment.settled_events("times_out")) == {
        "sleeps": ["1 started", "1 failed, final"]
    }


def test_a_trigger_ends_its_task_with_what_was_saved_at_the_pause(deployment):
    events = deployment.settled_events("ended_by_triggers")
    retried = ["1 started", "1 failed, retries", "2 started", "2 failed, final"]
    assert story(events) == {
        "success": ["1 started", "1 succeeded"],
        "failed": ["1 started", "1 failed, final"],
        "skipped": ["1 started", "1 skipped"],
        # Before 3.3, Airflow retries no failure that comes from a trigger.
        "retries": retried if AIRFLOW >= (3, 3) else ["1 started", "1 failed, final"],
    }
    ends = {e.task.task_id: e.lineage for e in task_events(events) if e.state != "started"}
    for task_id, outputs in [("success", ["out"]), ("failed", ["out"]), ("skipped", [])]:
        lineage = ends[task_id]
        assert (lineage.unknown, lineage.problems) == (False, ())
        assert sorted(dataset.name for dataset in lineage.inputs) == ["before_deferring", "in"]
        assert [dataset.name for dataset in lineage.outputs] == outputs


def test_a_run_knows_the_asset_event_that_triggered_it(deployment):
    events = deployment.settled_events("consumer")
    assert len(events) == 4
    for event in events:
        (trigger,) = event.run.triggers
        assert (event.run.run_type, trigger.dataset) == (
            "asset_triggered",
            Dataset("s3://lake", "orders"),
        )
        source = (trigger.source_dag_id, trigger.source_run_id, trigger.source_task_id)
        assert source == ("producer", "first", "do_nothing")


def test_sql_that_uses_an_empty_data_interval_gets_a_problem(deployment):
    events = task_events(deployment.settled_events("cron"))
    assert {event.run.run_type for event in events} == {"scheduled"}
    problems = {event.task.task_id: [p.code for p in event.lineage.problems] for event in events}
    assert problems == {"uses_date": [], "uses_interval": ["empty_data_interval"] * IS_3}
    subjects = {problem.subject for event in events for problem in event.lineage.problems}
    assert subjects == ({"both ends"} if IS_3 else set())
    checked = command("check", deployment.sandbox.directory, "--json")
    found = [f for f in json.loads(checked.stdout)["findings"] if f["dag_id"] == "cron"]
    expected = [("uses_interval", "airflow3_empty_interval")] * IS_3
    assert [(f["task_id"], f["code"]) for f in found] == expected


def test_a_task_that_reads_variables_in_a_loop_is_not_disturbed(deployment):
    assert story(deployment.settled_events("variables")) == {
        "reads_variables": ["1 started", "1 succeeded"]
    }


def test_a_tasks_forks_and_pythons_are_watched_and_emit_nothing_themselves(deployment):
    events = deployment.settled_events("with_children")
    once = ["1 started", "1 succeeded"]
    assert story(events) == {"forks": once, "starts_pythons": once}
    ends = {e.task.task_id: e.lineage for e in task_events(events) if e.state != "started"}
    assert [dataset.name for dataset in ends["forks"].inputs] == ["in"]
    assert [dataset.table for dataset in ends["forks"].outputs] == ["by_process"]
    assert [dataset.table for dataset in ends["starts_pythons"].outputs] == ["by_python"]
    assert [lineage.problems for lineage in ends.values()] == [(), ()]


@from_3_1
def test_a_task_awaiting_human_input_starts_once_and_ends_once(deployment):
    waiting = "awaiting_input" if AIRFLOW >= (3, 3) else "deferred"
    wait_until(lambda: deployment.task_states("human_input")["approve"] == waiting, "the question")
    path = "/dags/human_input/dagRuns/first/taskInstances/approve/-1/hitlDetails"
    deployment.api("PATCH", path, {"chosen_options": ["Approve"], "params_input": {}})
    assert story(deployment.settled_events("human_input")) == {
        "approve": ["1 started", "1 succeeded"]
    }


@from_3_1
def test_a_backfill_says_which_it_is_and_which_code_it_used(deployment):
    day = "2025-01-01T00:00:00+00:00"
    order = {"dag_id": "backfilled", "from_date": day, "to_date": day}
    backfill = deployment.api("POST", "/backfills", order)
    wait_until(lambda: deployment.sql("SELECT 1 FROM dag_run WHERE backfill_id > 0"), "its run")
    (run_id,) = deployment.sql("SELECT run_id FROM dag_run WHERE backfill_id > 0")
    events = deployment.settled_events("backfilled", run_id)
    assert len(events) == 4
    assert {(e.run.run_type, e.run.bundle_name, e.run.bundle_version) for e in events} == {
        ("backfill", "releases", "3f2a9c1")
    }
    (version,) = deployment.sql("SELECT id FROM dag_version WHERE dag_id = 'backfilled'")
    assert {event.run.dag_version_id for event in events} == {version}
    assert {event.run.backfill_id for event in dag_events(events)} == {backfill["id"]}


@from_3_1
def test_asset_references_are_resolved(deployment):
    end = [
        e
        for e in task_events(deployment.settled_events("references"))
        if e.task.task_id == "refers"
    ][-1]
    assert end.lineage.inputs == end.lineage.outputs == (Dataset("s3://lake", "named"),)


@from_3_3
def test_a_retry_policy_that_stops_early(deployment):
    assert story(deployment.settled_events("retry_policy")) == {
        "is_refused": ["1 started", "1 failed, final"]
    }


@from_3_3
def test_a_stub_task_is_emitted_by_its_dags_events(deployment):
    start, end = dag_events(deployment.settled_events("stubs"))
    assert (start.tasks[1].task_id, start.tasks[1].outputs) == (
        "written_in_go",
        (Dataset("s3://lake", "from_go"),),
    )
    assert (end.results[1].task_id, end.results[1].state) == ("written_in_go", "skipped")


@from_3_3
def test_a_rollup_leads_back_to_its_hours_and_each_correction_is_kept(deployment):
    hours = [f"2025-03-01T{hour:02}:00:00" for hour in range(24)]
    deployment.trigger("hourly", logical_date=None, conf={"hours": list(range(24))})
    assert task_events(deployment.settled_events("hourly"))[-1].lineage.outputs[
        0
    ].partitions == tuple(hours)
    first_run = deployment.settled_events("daily")[0].run
    assert sorted(trigger.partition_key for trigger in first_run.triggers) == hours
    assert {trigger.source_task_id for trigger in first_run.triggers} == {"writes_hours"}

    deployment.clear("daily", first_run.run_id)
    deployment.settled_events("daily", runs=2)
    deployment.trigger("daily", "correction", None, partition_key="2025-03-01")
    ends = [
        e for e in task_events(deployment.settled_events("daily", runs=3)) if e.state == "succeeded"
    ]
    assert [(end.run.run_id, end.task.try_number) for end in ends] == [
        (first_run.run_id, 1),
        (first_run.run_id, 2),
        ("correction", 1),
    ]
    assert len(ends[0].run.triggers) == 24
    assert ends[0].run.partition_date.isoformat() == "2025-03-01T00:00:00+00:00"
    for end in ends:
        assert (end.run.partition_key, end.lineage.outputs[0].partitions) == (
            "2025-03-01",
            ("2025-03-01",),
        )


@from_3_3
def test_the_end_is_stored_before_airflow_kills_the_process_whatever_the_sql(deployment):
    # This deployment's `extraction_timeout` is longer than Airflow's 20 seconds of overtime.
    deployment.trigger("too_much_sql")
    end = task_events(deployment.settled_events("too_much_sql"))[-1]
    assert end.state == "succeeded"
    assert "timeout" in [problem.code for problem in end.lineage.problems]
    assert "main.target" in [dataset.name for dataset in end.lineage.outputs]


@pytest.mark.parametrize("scenario", WITH_GOLDENS)
def test_golden(scenario, deployment, matches_golden):
    events = deployment.settled_events(scenario)
    assert dag_events(events)[-1].state == ("failed" if scenario in FAILING else "succeeded")
    matches_golden(events, scenario, {str(deployment.home): "/airflow"}, folder="deployment")


def test_a_plugin_is_set_up_once_a_process_and_reads_its_connection_there(deployment):
    deployment.settled_events("variables")
    set_ups = [line.split() for line in (deployment.home / "set_ups").read_text().splitlines()]
    databases = {int(pid): database for pid, database, _, _ in set_ups}
    assert len(databases) == len(set_ups)
    assert deployment.scheduler.pid in databases
    assert set(databases.values()) == {"shop"}


def test_the_scheduler_preloads_once_and_its_tasks_inherit_that(deployment):
    deployment.settled_events("variables")
    assert (deployment.home / "preloads").read_text().split() == ["scheduler"]
    set_ups = [line.split() for line in (deployment.home / "set_ups").read_text().splitlines()]
    assert {parent for _, _, command, parent in set_ups if command == "scheduler"} == {"scheduler"}
