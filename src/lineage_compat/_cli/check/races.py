"""Tasks of one DAG that use one dataset, in no order."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Iterator

from lineage_compat._cli.check import rows
from lineage_compat._cli.check.acts import Act
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._model.lineage import Dataset, DatasetKind

_LIMITS = ("max_active_tis_per_dag", "max_active_tis_per_dagrun")


def races(project: Project) -> Iterator[Finding]:
    for dataset, writers in project.writers.items():
        by_dag = collections.defaultdict(list)
        for writer in writers:
            if writer.writes(dataset):
                by_dag[writer.key.dag_id].append(writer)
        for reader, _ in project.readers.get(dataset, ()):
            # A task that reads its own output, as for a watermark, wants the rows of earlier runs.
            if dataset not in reader.outputs:
                yield from _unordered_read(project, dataset, reader, by_dag[reader.key.dag_id])
        for own in by_dag.values():
            if len(own) > 1:
                yield from _unordered_overwrites(project, dataset, own)
    for task in project.tasks.values():
        if len(task.run.events) > 1:
            yield from _among_instances(task)


def _may_race(
    project: Project, one: CheckedTask, other: CheckedTask, *, by_skipping: bool = False
) -> bool:
    if one.event.run.run_id != other.event.run.run_id:
        return False
    # What only a run knows may decide which of the two exists.
    if all(any(p.code == "unknown_value" for p in t.lineage.problems) for t in (one, other)):
        return False
    order, ids = project.order(one.key.dag_id), (one.key.task_id, other.key.task_id)
    if not order.may_race(*ids):
        return False
    both_ran = one.plan is None and one.has_succeeded and other.has_succeeded
    return both_ran or not order.may_be_alternatives(*ids, by_skipping=by_skipping)


def _unordered_read(
    project: Project, dataset: Dataset, reader: CheckedTask, writers: list[CheckedTask]
) -> Iterator[Finding]:
    for writer in writers:
        if not _may_race(project, reader, writer):
            continue
        # In a loop, one of the two must read what the last run left.
        if not reader.outputs.keys().isdisjoint(writer.lineage.inputs):
            continue
        if _needs_what_it_makes(dataset, reader, writer):
            yield reader.finding("unordered_read", dataset.name, writer.key)
        elif rows.reads_only_columns(reader.script, dataset):
            continue
        elif _reads_what_it_adds(project, dataset, reader, writer):
            yield reader.finding("unordered_read", dataset.name, writer.key)
        elif writer.acts(dataset)[-1] in (Act.drop, Act.empty):
            is_filled_first = any(project.runs_before(w.key, reader.key) for w in writers)
            is_made_again = any(project.runs_before(writer.key, w.key) for w in writers)
            if is_filled_first and not is_made_again:
                yield reader.finding("unordered_drop", dataset.name, writer.key)


def _needs_what_it_makes(dataset: Dataset, reader: CheckedTask, writer: CheckedTask) -> bool:
    if not writer.overwrites(dataset):
        return False
    return Act.create in writer.acts(dataset) or not rows.reads_only_columns(reader.script, dataset)


def _reads_what_it_adds(
    project: Project, dataset: Dataset, reader: CheckedTask, writer: CheckedTask
) -> bool:
    output = writer.outputs[dataset]
    if output.partitions:
        return False
    if output.kind is DatasetKind.file:
        # In a folder, the two may use different files.
        return "." in dataset.name.rpartition("/")[2] and "*" not in dataset.name
    for other in project.writers[dataset]:
        # Each of several chains may add its own rows to one table, and read them.
        if project.runs_before(other.key, reader.key) and _adds_rows(other, dataset):
            return False
    return _adds_rows(writer, dataset) and not rows.may_pick_other_rows(reader, writer, dataset)


def _adds_rows(task: CheckedTask, table: Dataset) -> bool:
    if task.lineage.queries:
        return Act.add_rows in task.acts(table)
    # A transfer loads a table with no statement that names it.
    return any(edge.target.dataset == table for edge in task.lineage.edges)


def _unordered_overwrites(
    project: Project, table: Dataset, writers: list[CheckedTask]
) -> Iterator[Finding]:
    filling: dict[CheckedTask, list[CheckedTask]] = {}
    for task in writers:
        if task.overwrites(table):
            filling[task] = [task]
        elif task.acts(table)[-1] is Act.empty:
            later = (w for w in writers if project.runs_before(task.key, w.key))
            filling[task] = [w for w in later if _adds_rows(w, table)]

    def may_undo(one: CheckedTask, other: CheckedTask) -> bool:
        return any(_may_race(project, one, fill, by_skipping=True) for fill in filling[other])

    for place, task in enumerate(filling):
        for other in itertools.islice(filling, place):
            is_race = may_undo(task, other) and may_undo(other, task)
            if is_race and not _take_turns(table, task, other):
                yield task.finding("unordered_overwrite", table.name, other.key)
                break


def _take_turns(table: Dataset, one: CheckedTask, other: CheckedTask) -> bool:
    """Whether each uses the table as a workspace, while something keeps the other out."""
    if table not in one.lineage.inputs or table not in other.lineage.inputs:
        return False
    # The lock lasts until the transaction ends.
    if table.platform == "postgres" and all(task.script.truncates() for task in (one, other)):
        return True
    if one.key == other.key and _runs_singly(one):
        return True
    return one.event.task.pool == other.event.task.pool and _has_own_pool(one)


def _runs_singly(task: CheckedTask) -> bool:
    settings = task.event.task.settings or {}
    return any(settings.get(name) == 1 for name in _LIMITS)


def _has_own_pool(task: CheckedTask) -> bool:
    """Its size is not known, and may be one."""
    return task.event.task.pool not in (None, "default_pool")


def _among_instances(task: CheckedTask) -> Iterator[Finding]:
    """Nothing orders the instances of a mapped task."""
    first_writers: dict[Dataset, CheckedTask] = {}
    for instance in task.instances:
        for table in instance.outputs:
            if not instance.writes(table) or not instance.overwrites(table):
                continue
            first = first_writers.setdefault(table, instance)
            if first is not instance and not _take_turns(table, first, instance):
                yield task.finding("unordered_mapped_overwrite", table.name)
    # One at a time, they start in the order of their indexes.
    if _runs_singly(task) or _has_own_pool(task):
        return
    for instance in task.instances:
        for table in filter(instance.is_proven, instance.lineage.inputs):
            writer = first_writers.get(table)
            if writer is None or table in instance.outputs:
                continue
            if _needs_what_it_makes(table, instance, writer):
                yield task.finding("unordered_mapped_read", table.name)
