"""Columns that a task uses, and that a new ALTER or new definitions take away."""

from __future__ import annotations

from collections.abc import Iterator

from lineage_compat._cli.check.acts import Act
from lineage_compat._cli.check.columns import is_a_column, key_of, unseen_between
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._model.lineage import Dataset

_ON_ROWS = {Act.add_rows, Act.change_some, Act.empty}


def dropped_columns(project: Project, before: Project) -> Iterator[Finding]:
    """What an old migration dropped, something outside Airflow may have added since."""
    for table, writers in project.writers.items():
        for dropper in writers:
            dropped = _dropped_by(dropper, table) if dropper.plan else None
            if not dropped:
                continue
            dropped.difference_update(
                *(_dropped_by(w, table) for w in before.writers.get(table, ()))
            )
            for task, name in _uses(project, table, dropped):
                if _runs_without(project, task, dropper, table, name):
                    yield task.finding("dropped_column", name, table.name, dropper.key)


def undefined_columns(project: Project, before: Project) -> Iterator[Finding]:
    for table in {*project.readers, *project.writers}:
        was, now = (_defined(side, table) for side in (before, project))
        if not now or was <= now:
            continue
        for task, name in _uses(project, table, was - now):
            writers = project.possible_writers(task, table)
            if all(_ON_ROWS.issuperset(writer.acts(its)) for writer, its in writers):
                yield task.finding("undefined_column", name, table.name)


def _defined(project: Project, table: Dataset) -> set[str]:
    """Its columns, as a scan was given them."""
    writers = project.writers.get(table, ())
    seen = [*project.readers.get(table, ()), *((w, w.outputs[table]) for w in writers)]
    lists = (dataset.columns or () for task, dataset in seen if task.plan)
    return {key_of(table, name) for names in lists for name in names}


def _dropped_by(task: CheckedTask, table: Dataset) -> set[str]:
    if "alter" not in task.script.text.lower() or not task.writes(table):
        return set()
    if Act.create in task.acts(table):
        return set()
    dropped = {key_of(table, name) for name in task.script.dropped_columns(table)}
    return dropped - {key_of(table, name) for name in task.script.added_columns()}


def _uses(project: Project, table: Dataset, keys: set[str]) -> Iterator[tuple[CheckedTask, str]]:
    """By name. A `*` takes whichever columns are left."""
    readers = (task for task, _ in project.readers.get(table, ()))
    for task in dict.fromkeys([*readers, *project.writers.get(table, ())]) if keys else ():
        names: set[str] = set()
        for each in task.instances_using(table):
            others = {d: d.columns for d in each.lineage.inputs if d.columns and d != table}
            names |= each.script.columns_read(table, others)
            if table in each.outputs and _ON_ROWS.issuperset(each.acts(table)):
                written = each.outputs[table].columns_written or ()
                names.update(name for name in written if name.lower() in each.script.text.lower())
        for name in sorted(names):
            if key_of(table, name) in keys and is_a_column(task, table, name):
                yield task, name


def _runs_without(
    project: Project, task: CheckedTask, dropper: CheckedTask, table: Dataset, column: str
) -> bool:
    if task is dropper or project.runs_before(task.key, dropper.key):
        return False
    # An earlier migration has run already.
    if task.runs_once and not project.runs_before(dropper.key, task.key):
        return False
    for writer, its in project.possible_writers(dropper, table):
        is_earlier = writer is dropper or project.runs_before(writer.key, dropper.key)
        if not is_earlier and _may_add(writer, its, column):
            return False
    return not any(unseen_between(project, dropper.key, task.key))


def _may_add(writer: CheckedTask, table: Dataset, column: str) -> bool:
    acts = set(writer.acts(table)) - _ON_ROWS - {Act.create_if_absent}
    if acts != {Act.extend}:
        return bool(acts)
    return key_of(table, column) in {key_of(table, name) for name in writer.script.added_columns()}
