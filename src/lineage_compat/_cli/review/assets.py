"""DAGs that are scheduled on an asset whose last outlet the change removes."""

from __future__ import annotations

from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._model import sources
from lineage_compat._model.lineage import Dataset
from lineage_compat._scan.airflow3_keys import has_runs_with_no_date
from lineage_compat._store.names import full_name

_HIDING_AN_OUTLET = ("unknown_value", "unreadable_declaration", "not_rendered")


def lost_assets(old: Project, new: Project) -> tuple[list[Finding], list[str]]:
    """The breaks, and the ids of the DAGs for which there is a doubt."""
    lost = _outlets(old) - _outlets(new)
    if not lost:
        return [], []
    is_proven = not _hiding(new) - _hiding(old) and not any(
        _may_hide_an_outlet(task) and lost.intersection(old.tasks[key].outputs)
        for key, task in new.tasks.items()
        if key in old.tasks
    )
    firsts: dict[str, CheckedTask] = {}
    for task in sorted(new.tasks.values(), key=lambda t: bool(t.event.task.upstream_task_ids)):
        firsts.setdefault(task.key.dag_id, task)
    breaks: list[Finding] = []
    doubted = []
    for dag_id, task in sorted(firsts.items()):
        assert task.plan is not None
        assets = task.plan.schedule_assets
        gone = [asset for asset in assets if asset in lost]
        is_on_assets = has_runs_with_no_date(task.plan.schedule_kind, task.event.dag.schedule)
        if gone and is_proven:
            breaks += (task.finding("missing_outlet", full_name(asset)) for asset in gone)
        elif gone or (is_on_assets and not assets):
            doubted.append(dag_id)
    return breaks, doubted


def _outlets(project: Project) -> set[Dataset]:
    outputs = (output for task in project.tasks.values() for output in task.outputs)
    return {output for output in outputs if sources.DECLARED in output.found_by}


def _hiding(project: Project) -> set[object]:
    """The tasks and files to which an outlet may have moved."""
    tasks = (key for key, task in project.tasks.items() if _may_hide_an_outlet(task))
    return {*tasks, *(failed.file for failed in project.failed_files)}


def _may_hide_an_outlet(task: CheckedTask) -> bool:
    is_unread = any(problem.code in _HIDING_AN_OUTLET for problem in task.lineage.problems)
    return is_unread or bool(task.plan and task.plan.has_alias_outlet)
