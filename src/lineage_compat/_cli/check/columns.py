"""Columns that a task reads, and that the table's creator does not make."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lineage_compat._cli.check.acts import Act
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._cli.check.statements import is_named_in
from lineage_compat._model.column_names import column_key
from lineage_compat._model.lineage import Dataset
from lineage_compat._store.records import TaskKey

# Databases give every table columns that its definition does not list.
_BUILT_IN = re.compile(r"(?i)[_$].*|.*\$.*|(row|o|ct|tableo)id|rownum|ora_rowscn|[xc]m(in|ax)")
# Some database reads each of these as a function with no brackets.
_ANY_DATABASES_WORDS = re.compile(r"(?i)(system_)?user|uid|(current|utc)_\w+")
# A table's definition does not list what it inherits, or the partitions that Hive adds.
_HAS_MORE_COLUMNS = re.compile(r"(?i)\b(INHERITS|PARTITIONED\s+BY|ENABLE_SCHEMA_EVOLUTION)\b")
_CREATING = {Act.create, Act.build}
_ONLY_WAITS_OR_TELLS = re.compile(r"Sensor|Email|Slack")
_MOST_LISTED = 12


class _Made(NamedTuple):
    creator: CheckedTask
    """The last task to create the table."""
    columns: tuple[str, ...]
    """All that it may have."""


def missing_columns(project: Project, before: Project | None) -> Iterator[Finding]:
    # SQL whose lineage is not whole may alter a table in a statement that it puts together.
    unseen = (project.tasks[key] for key in project.unseen if key in project.tasks)
    texts = (task.script.text for task in unseen)
    altering = "\n".join(text for text in texts if "alter" in text.lower())
    made = {}
    for table, writers in project.writers.items():
        is_used = table in project.readers or len(writers) > 1
        if is_used and not is_named_in(table, altering) and (found := _made(project, table)):
            made[table] = found
    lacking: dict[tuple[CheckedTask, str], list[Dataset]] = {}
    for table in made:
        for task, name in dict.fromkeys(_lacking_from(project, table, made)):
            lacking.setdefault((task, name), []).append(table)
    for (task, name), tables in lacking.items():
        if any(_may_be_added(project, before, made[t].creator, task, t, name) for t in tables):
            continue
        names = ", ".join(sorted(table.name for table in tables))
        creators = ", ".join(sorted({str(made[table].creator.key) for table in tables}))
        if len(tables) > 1:
            yield task.finding("missing_join_column", name, names, creators)
            continue
        columns = made[tables[0]].columns
        listed = ", ".join(columns[:_MOST_LISTED]) + (", …" if columns[_MOST_LISTED:] else "")
        yield task.finding("missing_column", name, names, creators, listed)


def _made(project: Project, table: Dataset) -> _Made | None:
    """None unless the tasks decide its columns."""
    writers = project.writers[table]
    if not any(writer.outputs[table].columns for writer in writers):
        return None
    creators = [writer for writer in writers if _creates(writer, table)]
    if not creators:
        return None
    creator = max(creators, key=lambda task: task.event.time)
    columns: dict[str, None] = {}
    for writer, name in project.possible_writers(creator, table):
        given = _columns_given(writer, name)
        if given is None:
            return None
        columns |= dict.fromkeys(given)
    return _Made(creator, tuple(columns))


def _creates(writer: CheckedTask, table: Dataset) -> bool:
    return writer.lineage.complete and not _CREATING.isdisjoint(writer.acts(table))


def _columns_given(writer: CheckedTask, table: Dataset) -> list[str] | None:
    """All that it may give the table. None if that is not known."""
    output, acts = writer.outputs[table], writer.acts(table)
    texts = (instance.script.text for instance in writer.instances_using(table))
    if not writer.writes(table) or any(map(_HAS_MORE_COLUMNS.search, texts)):
        return None
    # The columns of a script that creates the table include those that it adds later.
    if Act.unknown in acts and not _creates(writer, table):
        return None
    written = list(output.columns_written or ())
    if Act.create_if_absent in acts or not _CREATING.isdisjoint(acts):
        return [*output.columns, *written] if output.columns else None
    if Act.extend in acts:
        return [*writer.script.added_columns(), *written]
    return written


def _lacking_from(
    project: Project, table: Dataset, made: dict[Dataset, _Made]
) -> Iterator[tuple[CheckedTask, str]]:
    creator, columns = made[table]
    readers = list(project.readers.get(table, ()))
    # An UPDATE reads columns too, though its table is no input.
    updaters = (w for w in project.writers[table] if Act.change_some in w.acts(table))
    readers += ((task, Dataset(table.namespace, table.name)) for task in updaters)
    there = list(columns)
    for task, read in readers:
        # A later look-up, or a query that succeeded, shows what was there after all.
        if task.ran_after(creator):
            there += read.columns or ()
        if task.ran_after(creator) and task.has_succeeded:
            there += read.columns_read or ()
    keys = {key_of(table, column) for column in there}
    for task, read in readers:
        # One dbt task builds a model and the models that read it.
        is_planned_by_dbt = task.plan is not None and task.acts(table) == [Act.build]
        is_its_own = table in task.outputs and not _CREATING.isdisjoint(task.acts(table))
        if is_its_own and not is_planned_by_dbt:
            continue
        if task.has_succeeded and task.ran_after(creator):
            continue
        names = set(read.columns_read or ())
        for instance in task.instances_using(table):
            others: dict[Dataset, Sequence[str]] = {}
            for other in instance.lineage.inputs:
                known = made[other].columns if other in made else other.columns
                if known and other != table:
                    others[other] = known
            names |= instance.script.columns_read(table, others)
        for name in sorted(names):
            if key_of(table, name) not in keys and is_a_column(task, table, name):
                yield task, name


def key_of(table: Dataset, column: str) -> str:
    # A scan that lacks the connection does not know the database, which may ignore case.
    return column.lower() if table.platform == "sql" else column_key(table.platform, column)


def is_a_column(task: CheckedTask, table: Dataset, name: str) -> bool:
    # dbt adds such columns to a snapshot.
    if _BUILT_IN.fullmatch(name) or name.lower().startswith("dbt_"):
        return False
    if table.platform == "sql" and _ANY_DATABASES_WORDS.fullmatch(name):
        return False
    # SQLite takes a name in double quotes for a text, if there is no such column.
    if table.platform in ("sqlite", "sql") and f'"{name}"' in task.script.text:
        return False
    return name.lower() not in task.script.aliases()


def _may_be_added(
    project: Project,
    before: Project | None,
    creator: CheckedTask,
    reader: CheckedTask,
    table: Dataset,
    column: str,
) -> bool:
    """By a task that is not seen whole, or from outside Airflow."""
    if reader is creator:
        return False
    suspects = set(unseen_between(project, creator.key, reader.key))
    if before and _had_column(before, table, column):
        # Nothing had to add it then.
        return not suspects.issubset(before.unseen)
    if suspects:
        return True
    return not project.runs_before(creator.key, reader.key) and _is_made_once(
        project, creator, table
    )


def _had_column(project: Project, table: Dataset, column: str) -> bool:
    creators = (w for w in project.writers.get(table, ()) if _creates(w, table))
    names = (name for creator in creators for name in creator.outputs[table].columns or ())
    return key_of(table, column) in {key_of(table, name) for name in names}


def _is_made_once(project: Project, creator: CheckedTask, table: Dataset) -> bool:
    """Then a migration may change it. A table that is rebuilt loses such a change each time."""
    if creator.event.dag.schedule:
        return creator.runs_once
    if creator.script.may_run_again():
        return False
    own = (w for w in project.writers[table] if w.key.dag_id == creator.key.dag_id)
    for writer in own:
        if writer.lineage.inputs or {Act.drop, Act.add_rows}.intersection(writer.acts(table)):
            return False
    return True


def unseen_between(project: Project, creator: TaskKey, reader: TaskKey) -> Iterator[TaskKey]:
    """Those that may be meant to run after the one and before the other."""
    before = project.runs_before
    is_ordered = before(creator, reader)
    awaited = project.dags_awaited_by(reader) - {creator.dag_id, reader.dag_id}
    for key in project.unseen:
        if _ONLY_WAITS_OR_TELLS.search(project.graph.tasks[key].operator or ""):
            continue
        follows, leads = before(creator, key), before(key, reader)
        if (
            key.dag_id in awaited
            or (follows and leads)
            or (
                not is_ordered and key != reader and (follows or leads) and not before(key, creator)
            )
        ):
            yield key
