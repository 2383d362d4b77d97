"""What a template can use on Airflow 2.11, and not on any release from 3.0 to 3.3."""

from __future__ import annotations

REMOVED = {
    "execution_date": "logical_date",
    "next_execution_date": "data_interval_end",
    "next_ds": "data_interval_end | ds",
    "next_ds_nodash": "data_interval_end | ds_nodash",
    "prev_execution_date": "logical_date - macros.timedelta(...)",
    "prev_ds": "macros.ds_add(ds, -DAYS)",
    "prev_ds_nodash": "(logical_date - macros.timedelta(...)) | ds_nodash",
    "prev_execution_date_success": "prev_data_interval_start_success",
    "yesterday_ds": "macros.ds_add(ds, -1)",
    "yesterday_ds_nodash": "(logical_date - macros.timedelta(days=1)) | ds_nodash",
    "tomorrow_ds": "macros.ds_add(ds, 1)",
    "tomorrow_ds_nodash": "(logical_date + macros.timedelta(days=1)) | ds_nodash",
    "conf": "var.value.NAME",
    "test_mode": "a param",
    "expanded_ti_count": "the length of what the task is mapped over",
    "triggering_dataset_events": "triggering_asset_events",
    "dag_run.execution_date": "dag_run.logical_date",
    "dag_run.external_trigger": "dag_run.run_type",
    "dag_run.is_backfill": "dag_run.run_type",
    "dag_run.id": "run_id",
    "dag_run.queued_at": "dag_run.run_after",
    "dag_run.get_task_instance": "ti.get_task_states",
    "dag_run.get_task_instances": "ti.get_task_states",
    "dag_run.get_previous_dagrun": "ti.get_previous_dagrun",
    "ti.execution_date": "logical_date",
    "ti.logical_date": "logical_date",
    "ti.dag_run": "dag_run",
    "ti.get_dagrun": "dag_run",
    "ti.job_id": "ti.id",
    "ti.operator": "task.task_type",
    "ti.pool": "task.pool",
    "ti.prev_attempted_tries": "ti.try_number",
}
"""Each with what stands for it. Of `dag_run` and `ti`, these are the attributes in common use."""

NEEDING_A_DATE = frozenset(
    [
        *("logical_date", "ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz"),
        *("data_interval_start", "data_interval_end"),
        *("prev_data_interval_start_success", "prev_data_interval_end_success"),
        *("dag_run.logical_date", "dag_run.data_interval_start", "dag_run.data_interval_end"),
    ]
)
"""In a run with no logical date the keys are absent, and the attributes are None."""


def has_runs_with_no_date(schedule_kind: str | None, schedule: str | None) -> bool:
    return schedule_kind == "assets" or (schedule or "").startswith("Asset or ")
