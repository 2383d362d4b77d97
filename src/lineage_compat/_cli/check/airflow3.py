"""Templates and schedules that stop working on Airflow 3. These hold from 3.0 to 3.3."""

from __future__ import annotations

from collections.abc import Iterator

from sqlglot import exp

from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._scan.airflow3_keys import NEEDING_A_DATE, REMOVED, has_runs_with_no_date

_TIMETABLES = {"cron": "CronDataIntervalTimetable", "duration": "DeltaDataIntervalTimetable"}


def not_ready(project: Project) -> Iterator[Finding]:
    for task in project.tasks.values():
        schedule = task.event.dag.schedule
        if (timetable := _timetable_lacking(task)) and _may_span(task):
            yield task.finding("airflow3_empty_interval", schedule, timetable)
        plans = [event.plan for event in task.run.events if event.plan]
        keys = {key for plan in plans for key in plan.template_keys}
        for key in sorted(keys & REMOVED.keys()):
            yield task.finding("airflow3_removed_key", key, REMOVED[key])
        needing = ", ".join(sorted(keys & NEEDING_A_DATE))
        if needing and has_runs_with_no_date(plans[0].schedule_kind, schedule):
            names = sorted({dataset.name for plan in plans for dataset in plan.dated_datasets})
            yield task.finding("airflow3_no_logical_date", ", ".join(names) or "templates", needing)


def _timetable_lacking(task: CheckedTask) -> str | None:
    run, plan = task.event.run, task.plan
    if plan is None:
        # Without a subject, the SQL uses one end only.
        if any(p.code == "empty_data_interval" and p.subject for p in task.lineage.problems):
            is_duration = ":" in (task.event.dag.schedule or "")
            return _TIMETABLES["duration" if is_duration else "cron"]
        return None
    is_on_airflow_2 = (task.event.airflow_version or "").startswith("2.")
    is_empty = run.data_interval_start == run.data_interval_end
    if plan.spans_data_interval and (is_on_airflow_2 or is_empty):
        return _TIMETABLES.get(plan.schedule_kind or "")
    return None


def _may_span(task: CheckedTask) -> bool:
    if task.script.statements is None:
        return True
    run, filters = task.event.run, task.script.find_all(exp.Where)
    # The SQL may make up for an interval that is empty already.
    is_empty = run.data_interval_start == run.data_interval_end
    if is_empty and any(where.find(exp.Interval, exp.DateAdd, exp.DateSub) for where in filters):
        return False
    # With fewer than two values, the ends are in a comment or in another field.
    values = task.script.find_all(exp.Literal, exp.Placeholder, exp.Parameter)
    return sum(not value.is_number or len(value.name) > 3 for value in values) > 1
