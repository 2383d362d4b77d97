"""Scans and runs for `check` and `review`, made without Airflow."""

import attrs
from tools_support import day, store

from lineage_compat import Dataset
from lineage_compat._model.context import TaskOutline
from lineage_compat._model.plans import Plan
from lineage_compat._store.scans import write_summary
from lineage_compat.sql import analyze
from lineage_compat.testing import dag_event, task_event

NAMESPACE = "postgres://db:5432"


def task(name, sql=None, after="", *, dialect="postgres", outlet=None, schemas=None, **fields):
    """Without SQL, a Python task that is not seen into."""
    host = fields.pop("host", "db:5432")
    plan = Plan(file=f"{name.partition('.')[0]}.py", line=7, **fields.pop("planned", {}))
    fields = {"plan": plan, "operator": "SQLExecuteQueryOperator", "time": day(1), **fields}
    fields.setdefault("schedule", "0 0 * * *")
    event = task_event(name, upstream_task_ids=tuple(after.split()), unknown=not sql, **fields)
    if not sql:
        return event
    platform = {"tsql": "mssql", "generic": "sql"}.get(dialect, dialect)
    lineage = analyze(sql, dialect=dialect, namespace=f"{platform}://{host}", schemas=schemas)
    lineage = lineage.with_datasets(lambda d: attrs.evolve(d, found_by=("operator",)))
    if outlet:
        outlet = outlet if isinstance(outlet, Dataset) else Dataset(NAMESPACE, outlet, kind="table")
        outputs = [*lineage.outputs, attrs.evolve(outlet, found_by=("declared",))]
        lineage = attrs.evolve(lineage, outputs=outputs)
    return attrs.evolve(event, lineage=lineage)


def with_outlines(tasks):
    starts = []
    for dag_id in sorted({event.task.dag_id for event in tasks}):
        own = {event.task.task_id: event.task for event in tasks if event.task.dag_id == dag_id}
        outlines = [
            TaskOutline(
                task_id=t.task_id,
                operator=t.operator,
                operator_module=t.operator_module,
                upstream_task_ids=t.upstream_task_ids,
                trigger_rule=(t.settings or {}).get("trigger_rule"),
                waits_for=t.waits_for,
                triggers=t.triggers,
            )
            for t in own.values()
        ]
        starts.append(dag_event(dag_id, "started", tasks=tuple(outlines), time=day(1)))
    return [*starts, *(event for event in tasks if event.task.operator != "EmptyOperator")]


def scanned(directory, *tasks, failed=()):
    store(directory, *with_outlines(tasks))
    write_summary(directory, failed)
    return directory
