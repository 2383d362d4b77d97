"""Airflow 3's runtime task instances and ORM rows as our values."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from urllib.parse import quote

import attrs
from airflow.configuration import conf

from lineage_compat._airflow.airflow3.releases import RUNS_FOR_INLETS
from lineage_compat._airflow.common import reader, try_history
from lineage_compat._airflow.common.queries import fetch, fetch_related
from lineage_compat._airflow.common.triggers import read_triggers
from lineage_compat._model.context import Task
from lineage_compat._safety.attributes import moment, peek, text, whole_number
from lineage_compat._tracking.snapshots import RunSnapshot, TaskSnapshot


def read_task_in_worker(instance: object, *, rendered: bool) -> TaskSnapshot | None:
    dag, operator = reader.find_definition(instance, in_worker=True)
    task = _read_task(instance, dag, operator)
    if task is None:
        return None
    server = peek(instance, "_ti_context_from_server")
    return TaskSnapshot(
        task=task,
        run=_read_run(peek(server, "dag_run"), dag, task.dag_id, task.run_id, instance, operator),
        task_instance=instance,
        operator=operator,
        in_worker=True,
        rendered=rendered,
        resumed=bool(peek(server, "next_method") or peek(server, "task_reschedule_count")),
    )


def read_task_row(row: object) -> TaskSnapshot | None:
    """A task instance in the scheduler, the API server or the triggerer."""
    if not whole_number(row, "try_number"):
        # Its state was set by hand before it was ever scheduled.
        return None
    dag, operator = reader.find_definition(row, in_worker=False)
    task = _read_task(row, dag, operator)
    if task is None:
        return None
    run = _read_run(_related(row, "dag_run"), dag, task.dag_id, task.run_id, row)
    snapshot = TaskSnapshot(task=task, run=run, in_worker=False, may_be_excluded=dag is None)
    return try_history.with_start(snapshot, row, is_stale=try_history.has_stale_start(row))


def read_run_row(row: object) -> RunSnapshot | None:
    dag_id, run_id = text(row, "dag_id"), text(row, "run_id")
    dag = reader.find_dag_of_run(row)
    if dag_id is None or run_id is None or dag is None:
        return None
    snapshot = _read_run(row, dag, dag_id, run_id)
    return attrs.evolve(
        reader.with_tasks(snapshot, row, dag, runs_for_inlets=RUNS_FOR_INLETS),
        failed_tries=lambda: _failed_tries(row, dag, snapshot),
    )


def _read_task(instance: object, dag: object, operator: object) -> Task | None:
    tries = whole_number(instance, "try_number") or 0
    log_url = _log_url(instance, tries)
    return reader.read_task(instance, dag, operator, try_number=max(1, tries), log_url=log_url)


def _failed_tries(run_row: object, dag: object, run: RunSnapshot) -> Iterator[TaskSnapshot]:
    """The tries that Airflow lists as failed, of which a lost worker may have left no event."""
    from airflow.models.taskinstance import TaskInstance
    from airflow.models.taskinstancehistory import TaskInstanceHistory

    def read_failures(session: Any) -> list[object]:
        where = {"dag_id": run.run.dag_id, "run_id": run.run.run_id, "state": "failed"}
        earlier = session.query(TaskInstanceHistory).filter_by(**where).all()
        return [*earlier, *session.query(TaskInstance).filter_by(**where)]

    for row in fetch(run_row, read_failures) or ():
        started = moment(row, "start_date")
        scheduled = moment(row, "scheduled_dttm") or started
        if not scheduled or not whole_number(row, "try_number"):
            continue
        # Anything earlier belongs to the run as it was before someone cleared it.
        if run.run.start_date and max(started or scheduled, scheduled) < run.run.start_date:
            continue
        task = _read_task(row, dag, reader.operators_of(dag).get(text(row, "task_id") or ""))
        if task is None:
            continue
        snapshot = TaskSnapshot(task=task, run=run, in_worker=False)
        snapshot = try_history.with_start(snapshot, row, is_stale=try_history.has_stale_start(row))
        if snapshot.task.start_date is None:
            snapshot = attrs.evolve(snapshot, task=_dated_by_its_failure(task, row, scheduled))
        yield snapshot


def _dated_by_its_failure(task: Task, row: object, scheduled: datetime) -> Task:
    ended = task.end_date
    # Setting a state also keeps the end date of the try before.
    if ended is None or ended < scheduled:
        ended = moment(row, "updated_at")
    return attrs.evolve(task, start_date=ended, end_date=ended)


def _read_run(
    run: object,
    dag: object,
    dag_id: str,
    run_id: str,
    instance: object = None,
    worker_operator: object = None,
) -> RunSnapshot:
    run_after = moment(run, "run_after")
    version_id = peek(instance, "dag_version_id") or peek(run, "created_dag_version_id")
    bundle = peek(instance, "bundle_instance")
    bundle_name = text(bundle, "name") or text(_related(run, "created_dag_version"), "bundle_name")
    return RunSnapshot(
        run=reader.read_run(
            run,
            dag_id,
            run_id,
            logical_date=moment(run, "logical_date"),
            run_after=run_after,
            partition_date=moment(run, "partition_date"),
            partition_key=text(run, "partition_key"),
            backfill_id=whole_number(run, "backfill_id"),
            dag_version_id=version_id and str(version_id),
            bundle_name=bundle_name,
            bundle_version=text(bundle, "version") or text(run, "bundle_version"),
            triggers=read_triggers(run, "asset"),
        ),
        dag=reader.read_dag(dag, dag_id, worker_operator, url=f"{_base_url()}/dags/{dag_id}"),
        # A worker is not given the row's id. A run that is made again starts at another time.
        marker=f"{run_after} {moment(run, 'start_date')}",
        conf=reader.read_conf(run),
    )


def _related(row: object, name: str) -> Any:
    return peek(row, name) or fetch_related(row, lambda attached: getattr(attached, name))


@functools.cache
def _base_url() -> str:
    return (conf.get("api", "base_url", fallback=None) or "http://localhost:8080").rstrip("/")


def _log_url(instance: object, tries: int) -> str:
    """Airflow's own form. 3.0 leaves it unset under test commands, and a row's would query."""
    dag_id, run_id, task_id = (text(instance, n) or "" for n in ("dag_id", "run_id", "task_id"))
    url = f"{_base_url()}/dags/{dag_id}/runs/{quote(run_id)}/tasks/{task_id}"
    index = whole_number(instance, "map_index")
    if index is not None and index >= 0:
        url += f"/mapped/{index}"
    if tries:
        url += f"?try_number={tries}"
    return url
