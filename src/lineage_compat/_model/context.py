"""The task, run and DAG that an event is about. A fact that Airflow did not give is None."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import attrs

from lineage_compat._model.lineage import Dataset


@attrs.frozen(kw_only=True)
class TaskLink:
    """A task in another DAG or, with no `task_id`, that whole DAG."""

    dag_id: str
    task_id: str | None = None


@attrs.frozen(kw_only=True)
class Task:
    """One attempt at a task: one try of one task instance."""

    dag_id: str
    task_id: str
    run_id: str
    map_index: int | None = None
    """None unless the task is mapped."""
    try_number: int = 1
    """1 for the first try, on every Airflow."""
    attempt_id: str | None = None
    """A UUID that this attempt's start and end share, and no other attempt has."""
    operator: str | None = None
    """The operator's class name, such as `SQLExecuteQueryOperator`."""
    operator_module: str | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    duration: float | None = None
    """Seconds from start to end."""
    log_url: str | None = None
    pool: str | None = None
    queue: str | None = None
    max_tries: int | None = None
    """Airflow's count: the number of the last try that may be followed by another."""
    priority_weight: int | None = None
    """The weight set on the task, before Airflow's weight rule adds other tasks' to it."""
    external_executor_id: str | None = None
    owners: tuple[str, ...] = ()
    description: str | None = None
    description_type: str | None = None
    """The media type of `description`, such as `text/markdown`."""
    task_group: str | None = None
    upstream_task_ids: tuple[str, ...] = ()
    downstream_task_ids: tuple[str, ...] = ()
    waits_for: tuple[TaskLink, ...] = ()
    """What an `ExternalTaskSensor` waits for."""
    triggers: tuple[TaskLink, ...] = ()
    """The DAG that a `TriggerDagRunOperator` starts."""
    settings: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """How Airflow runs it, under Airflow's names, such as `trigger_rule` and `retries`.

    Durations are in seconds. What is not set is left out. So are the trigger rule `all_success`,
    zero retries, a `label` that is the task's id, and Airflow's own switches when they are off.
    """
    openlineage_params: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """What the OpenLineage provider's `disable_lineage` and the like set on it, by param.

    Empty if nothing is set, and None if that could not be read.
    """


@attrs.frozen(kw_only=True)
class ParentRun:
    """A run of another OpenLineage job, as a DAG run's `conf["openlineage"]` names it."""

    namespace: str
    name: str
    run_id: str


@attrs.frozen(kw_only=True)
class AssetTrigger:
    """An asset event that made the scheduler start a run."""

    dataset: Dataset
    time: datetime | None = None
    partition_key: str | None = None
    source_dag_id: str | None = None
    source_run_id: str | None = None
    source_task_id: str | None = None
    source_map_index: int | None = None
    source_try_number: int | None = None
    """In a DAG event, the try that updated the asset. None if that task has been cleared since."""
    source_run_date: datetime | None = None
    """With `source_try_number`, the logical date of that try's run, or else its `run_after`."""
    source_job: ParentRun | None = None
    """The job outside Airflow that the event's `extra["openlineage"]` names."""


@attrs.frozen(kw_only=True)
class Run:
    """One run of a DAG."""

    dag_id: str
    run_id: str
    logical_date: datetime | None = None
    partition_key: str | None = None
    partition_date: datetime | None = None
    execution_id: str | None = None
    """A UUID for this execution of the run. Clearing or re-creating the run gives a new one."""
    run_type: str | None = None
    """`scheduled`, `manual`, `backfill` or `asset_triggered`, as Airflow 3 spells them."""
    triggered_by: str | None = None
    """What started it, in Airflow 3's word, such as `ui` or `rest_api`. Workers are not told."""
    triggering_user: str | None = None
    run_after: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    start_date: datetime | None = None
    end_date: datetime | None = None
    clear_number: int | None = None
    backfill_id: int | None = None
    dag_version_id: str | None = None
    bundle_name: str | None = None
    bundle_version: str | None = None
    triggers: tuple[AssetTrigger, ...] = ()
    parent: ParentRun | None = None
    """The job that triggered this run, such as a `TriggerDagRunOperator`."""
    root: ParentRun | None = None
    """The first job of that chain. It is the parent, unless `conf` names another."""


@attrs.frozen(kw_only=True)
class Dag:
    """A DAG, as its file defines it."""

    dag_id: str
    description: str | None = None
    owners: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    file: str | None = None
    url: str | None = None
    parent_dag_id: str | None = None
    """The DAG that holds this one, if this is one of Airflow 2's SubDAGs."""
    schedule: str | None = None
    """A cron expression, a duration or the timetable's own summary. None if it has no schedule."""
    doc_md: str | None = None
    start_date: datetime | None = None
    settings: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """How Airflow schedules it, under Airflow's names, such as `catchup` and `timezone`."""
    removed_tasks: tuple[str, ...] = ()
    """For the `datahub` plugin, on a run's start: the tasks that its last runs had, and that the
    DAG no longer has. Each is a digest of the id, since the task may have been excluded."""
    deployed_tasks: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """For the `datahub` plugin, on the start of the DAG `Datahub_Cleanup`: the tasks of every DAG
    that Airflow has, all as such digests. They are None for a DAG that can't be read."""
    openlineage_params: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """What the OpenLineage provider's `disable_lineage` and the like set on it, by param.

    Empty if nothing is set, and None if that could not be read.
    """


@attrs.frozen(kw_only=True)
class TaskOutline:
    """A task as its DAG defines it, before anything is rendered or run."""

    task_id: str
    operator: str | None = None
    operator_module: str | None = None
    task_group: str | None = None
    outer_groups: tuple[str, ...] = ()
    """The groups around `task_group`, from the inside out."""
    owners: tuple[str, ...] = ()
    upstream_task_ids: tuple[str, ...] = ()
    waits_for: tuple[TaskLink, ...] = ()
    triggers: tuple[TaskLink, ...] = ()
    inputs: tuple[Dataset, ...] = ()
    """Its inlets, except those that hold a template."""
    outputs: tuple[Dataset, ...] = ()
    """Its outlets, except those that hold a template."""
    datahub_jobs: tuple[str, ...] = ()
    """The URNs of the DataHub jobs among its inlets."""
    trigger_rule: str | None = None
    """Only a scan gives it."""
    is_setup: bool = False
    is_teardown: bool = False
    is_noop: bool = False
    """Whether the scheduler marks it done without running it, so that it has no events."""
    openlineage_params: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """As on `Task`, but None if nothing is set."""


@attrs.frozen(kw_only=True)
class TaskResult:
    """The state in which a run left one task instance."""

    task_id: str
    map_index: int | None = None
    try_number: int | None = None
    """None if it was never tried."""
    state: str | None = None
    """Airflow's own word, such as `success`, `skipped` or `upstream_failed`."""
    duration: float | None = None
    """Seconds that its last try took."""
