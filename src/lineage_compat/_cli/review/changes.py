"""What differs between the tasks of two scans, and which columns and datasets that touches."""

from __future__ import annotations

import ast
import collections
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from lineage_compat._cli.check.findings import Quote
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._cli.diff.compare import compare
from lineage_compat._cli.diff.findings import Finding as Difference
from lineage_compat._cli.diff.sides import read_side
from lineage_compat._cli.review.files import Files, changed_files
from lineage_compat._cli.review.sql_changes import SqlChange, sql_changes
from lineage_compat._model.column_names import column_key
from lineage_compat._model.lineage import Dataset
from lineage_compat._store.impact import rules
from lineage_compat._store.impact.links import ANY, DATASET, Node, task_node
from lineage_compat._store.records import TaskKey

# The wordings of `diff` speak of runs.
_SENTENCES = {
    "lost_task": "is removed",
    "new_task": "is new",
    "not_loaded": "is in a file that no longer loads",
    "loaded_again": "is in a file that did not load before",
    "dropped_column": "no longer makes the column {0} of {1}",
    "added_column": "makes the new column {0} of {1}",
    "undefined_column": "the column {0} of {1}, which it read, is no longer defined",
    "changed_type": "the column {0} of {1} was {2}, and is {3}",
    "changed_expression": "computes the column {0} in another way",
    "changed_rows": "has other filters, joins or grouping",
    "changed_sql": "has other changes in its SQL",
    "changed_arguments": "has other arguments: {0}",
    "changed_order": "waited for {0}, and now waits for {1}",
    "changed_file": "may have changed: it is not seen whole, and {0} has changed",
    "unconfirmed": "may have more changes, as its {0} lineage is incomplete",
    "moved_dataset": "uses {0} on {2}, and no longer on {1}",
}
_NOTES = ("unconfirmed", "new_problem")
_DECIDING_NO_DATA = (
    *("task_id", "dag", "task_group", "owner", "email", "retr", "doc", "pool", "queue"),
    *("priority_weight", "weight_rule", "execution_timeout", "sla", "on_", "sql"),
)
"""The starts of arguments' names. SQL is compared once it is rendered."""

Touched = Mapping[Node, bool]
"""Columns, datasets and tasks, each with whether it is surely touched."""


class Side(NamedTuple):
    project: Project
    files: Files

    def sql_files(self, task: CheckedTask) -> set[Path]:
        return set(map(self.files.of_dag, task.plan.sql_files if task.plan else ()))


@attrs.frozen
class Change:
    task: TaskKey
    kind: str
    values: tuple[str, ...] = ()
    touched: Touched = attrs.field(factory=dict, eq=False)

    def sentence(self, quote: Quote = str) -> str:
        if self.kind in _SENTENCES:
            return _SENTENCES[self.kind].format(*map(quote, self.values))
        return Difference(self.kind, *self.task, self.values).sentence(quote)


class Changes:
    def __init__(self, old: Side, new: Side) -> None:
        self.old, self.new = old, new
        self.files = changed_files(old.files, new.files)
        self._read_by_the_scan = {
            file
            for side in (old, new)
            for task in side.project.tasks.values()
            for file in side.sql_files(task)
        }
        comparison = compare(*(read_side(side.project.history, None) for side in (old, new)))
        self.renamed = comparison.renamed
        found: dict[TaskKey, list[Change]] = collections.defaultdict(list)
        for difference in comparison.findings:
            if difference.task_id and (difference.sign in "-+~" or difference.kind in _NOTES):
                key = TaskKey(difference.dag_id, difference.task_id)
                found[key].append(self._from_difference(key, difference))
        for key, before in old.project.tasks.items():
            if after := new.project.tasks.get(self.renamed.get(key, key)):
                found[after.key] = self._of_task(before, after, found[after.key])
        self.found = [change for key in sorted(found) for change in found[key]]

    def files_of(self, side: Side, task: CheckedTask) -> set[Path]:
        """The changed files that the task may use."""
        used = self.files & side.files.used_by(side.files.of_dag(task.file))
        used -= self._read_by_the_scan
        used |= self.files & side.sql_files(task)
        said = [task.event.task.operator, *(problem.message for problem in task.lineage.problems)]
        if "dbt" in str(said).lower():
            projects = side.files.copy.dbt_projects
            used.update(file for file in self.files if any(map(file.is_relative_to, projects)))
        return used

    def _from_difference(self, key: TaskKey, difference: Difference) -> Change:
        if difference.kind == "unconfirmed":
            return Change(key, difference.kind, difference.values[:1])
        if difference.kind not in ("lost_task", "new_task"):
            return Change(key, difference.kind, difference.values)
        is_lost = difference.kind == "lost_task"
        own, other = (self.old, self.new) if is_lost else (self.new, self.old)
        task = own.project.tasks.get(key)
        if task is None:
            return Change(key, difference.kind)
        if any(failed.holds(task.file) for failed in other.project.failed_files):
            kind = "not_loaded" if is_lost else "loaded_again"
            return Change(key, kind, (), _everything(task, False))
        return Change(key, difference.kind, (), _everything(task, True))

    def _of_task(self, old: CheckedTask, new: CheckedTask, found: list[Change]) -> list[Change]:
        columns = list(_column_changes(old, new))
        own = [*found, *columns, *_sql_changes(old, new, found + columns)]
        own += _definition_changes(old, new, self.new.project)
        own += self._changed_files(old, new)
        if all(change.kind == "renamed_task" for change in own):
            own += self._changed_arguments(old, new)
        if not own:
            return list(self._changed_order(old, new))
        touched = _together([self._changed_links(old, new), *(change.touched for change in own)])
        first, *rest = _without_repeats(own)
        return [attrs.evolve(first, touched=touched), *rest, *self._changed_order(old, new)]

    def _changed_files(self, old: CheckedTask, new: CheckedTask) -> Iterator[Change]:
        is_cut = any(query.truncated for query in (*old.lineage.queries, *new.lineage.queries))
        if old.lineage.complete and new.lineage.complete and not is_cut:
            return
        if files := self.files_of(self.old, old) | self.files_of(self.new, new):
            # Of a file that has moved, the new name.
            first = min(files, key=lambda file: (file not in self.new.files.copy.files, file))
            yield Change(new.key, "changed_file", (str(first),), _everything(new, False))

    def _changed_arguments(self, old: CheckedTask, new: CheckedTask) -> Iterator[Change]:
        """Such as bound values, or whether a transfer replaces its table. No event holds those."""
        given = []
        for side, task in ((self.old, old), (self.new, new)):
            call = side.files.calls(side.files.of_dag(task.file)).get(task.line or 0)
            if call is None:
                return
            given.append({(k.arg, ast.dump(k.value)) for k in call.keywords if k.arg})
        names = {name for name, _ in given[0] ^ given[1] if not name.startswith(_DECIDING_NO_DATA)}
        if names:
            values = (", ".join(sorted(names)),)
            yield Change(new.key, "changed_arguments", values, _everything(new, False))

    def _changed_order(self, old: CheckedTask, new: CheckedTask) -> Iterator[Change]:
        keys = (TaskKey(old.key.dag_id, name) for name in old.event.task.upstream_task_ids)
        was = sorted(self.renamed.get(key, key).task_id for key in keys)
        now = sorted(new.event.task.upstream_task_ids)
        if was != now:
            values = tuple(", ".join(names) or "nothing" for names in (was, now))
            yield Change(new.key, "changed_order", values)

    def _changed_links(self, old: CheckedTask, new: CheckedTask) -> Touched:
        """The ends of the links that only one side has."""
        found = []
        sides = [(self.old.project, old), (self.new.project, new)]
        for (project, task), (other_project, other) in (sides, sides[::-1]):
            kept = {(*link[:2], link.kind) for link in other_project.graph.tasks[other.key].links}
            still_written = {target.whole for _, target, _ in kept if target}
            for link in project.graph.tasks[task.key].links:
                target = link.target
                if (link.source, target, link.kind) in kept or target.kind != DATASET:
                    continue
                # What the other side can't see, it has not been shown to lack.
                is_sure = other.lineage.complete
                if target.whole not in still_written:
                    found.append({target.whole: is_sure})
                else:
                    is_sure = is_sure and bool(target.column) and not link.doubt
                    found.append({target.whole if target.column == ANY else target: is_sure})
        return _together(found)


def _together(parts: Iterable[Touched]) -> Touched:
    found: dict[Node, bool] = {}
    for part in parts:
        for node, is_sure in part.items():
            found[node] = found.get(node, False) or is_sure
    return found


def _everything(task: CheckedTask, is_sure: bool) -> Touched:
    nodes = [rules.node_of(output, task.days) for output in task.outputs]
    return dict.fromkeys([*nodes, task_node(task.key)], is_sure)


def _column(task: CheckedTask, table: Dataset, name: str) -> Node:
    return rules.node_of(table, task.days).at(column_key(table.platform, name))


def _only_in(these: Iterable[str], those: Iterable[str], table: Dataset) -> list[str]:
    keys = {column_key(table.platform, name) for name in those}
    return [name for name in these if column_key(table.platform, name) not in keys]


def _column_changes(old: CheckedTask, new: CheckedTask) -> Iterator[Change]:
    for table in filter(old.outputs.__contains__, new.outputs):
        before, after = old.outputs[table], new.outputs[table]
        # A table that the task only adds rows to has its columns from elsewhere.
        was, now = (d.columns_written or d.columns or () for d in (before, after))
        for kind, these, those in (("dropped_column", was, now), ("added_column", now, was)):
            for name in _only_in(these, those, table) if those else ():
                yield Change(new.key, kind, (name, table.name), {_column(new, table, name): True})
        for name, kind in (after.column_types or {}).items():
            earlier = (before.column_types or {}).get(name, kind)
            if earlier.lower() != kind.lower():
                values = name, table.name, earlier, kind
                yield Change(new.key, "changed_type", values, {_column(new, table, name): True})


def _definition_changes(old: CheckedTask, new: CheckedTask, project: Project) -> Iterator[Change]:
    """Of the tables that it reads and that no task writes, as `--definitions` has them."""
    inputs = {dataset: dataset for dataset in old.lineage.inputs}
    for after in new.lineage.inputs:
        before = inputs.get(after)
        if not (before and before.columns and after.columns) or after in project.writers:
            continue
        types = [dataset.column_types or {} for dataset in (before, after)]
        for name in before.columns_read or ():
            was, now = (known.get(name) for known in types)
            touched = {_column(new, after, name): True}
            if _only_in([name], after.columns, after) and not _only_in(
                [name], before.columns, after
            ):
                yield Change(new.key, "undefined_column", (name, after.name), touched)
            elif was and now and was.lower() != now.lower():
                yield Change(new.key, "changed_type", (name, after.name, was, now), touched)


def _sql_changes(old: CheckedTask, new: CheckedTask, known: list[Change]) -> Iterator[Change]:
    if old.script.text == new.script.text:
        return
    before, after = old.script.statements, new.script.statements
    if before is None or after is None:
        if old.script.text.split() != new.script.text.split():
            yield Change(new.key, "changed_sql", (), _everything(new, False))
        return
    retyped = {change.values[0].lower() for change in known if change.kind == "changed_type"}
    told = {c.values[0].lower() for c in known if c.kind in ("dropped_column", "added_column")}
    for change in sql_changes(before, after, told):
        if change.column is None:
            yield Change(new.key, change.kind, (), _touched_by(change, old, new))
        elif change.column not in retyped:
            yield Change(new.key, change.kind, (change.column,), _touched_by(change, old, new))


def _touched_by(change: SqlChange, old: CheckedTask, new: CheckedTask) -> Touched:
    tables = [
        table
        for table in {**old.outputs, **new.outputs}.values()
        if table.name.lower().rpartition(".")[2] == change.table
    ]
    if not tables:
        # A temporary table or a bare query may feed any output.
        return _everything(new, change.kind == "changed_rows" and len(new.outputs) < 2)
    found = {}
    for table in tables:
        columns = {name.lower(): name for name in table.columns_written or table.columns or ()}
        reached = columns.keys() & {change.column, *(change.feeds or ())}
        if change.feeds is None or not reached:
            found[rules.node_of(table, new.days)] = change.kind == "changed_rows"
        for name in reached:
            is_sure = name == change.column or change.column not in columns
            found[_column(new, table, columns[name])] = is_sure
    return found


def _without_repeats(changes: list[Change]) -> list[Change]:
    """A column that is dropped, added or renamed is told once, and so are its edges."""
    renamed = {name for c in changes if c.kind == "renamed_column" for name in c.values}
    told = {
        f"{c.values[1]}.{c.values[0]}": c
        for c in changes
        if c.kind in ("dropped_column", "added_column")
    }
    repeats = {change for name, change in told.items() if name in renamed}
    for change in changes:
        is_of_a_column = change.kind in ("lost_edge", "new_edge", "lost_column", "new_column")
        if is_of_a_column and change.values[1] in told:
            repeats.add(change)
    return [change for change in dict.fromkeys(changes) if change not in repeats]
