"""The tasks of one store, with who reads and writes each dataset."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Iterator, Sequence

from lineage_compat._cli.check.acts import Act, written_name
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.order import Order
from lineage_compat._cli.check.statements import Script, ends_with, last_name
from lineage_compat._model import sources
from lineage_compat._model.events import State
from lineage_compat._model.lineage import Dataset, DatasetKind
from lineage_compat._store.history import History, TaskRun
from lineage_compat._store.impact import dates
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.links import DATASET, task_node
from lineage_compat._store.records import TaskKey
from lineage_compat._store.scans import FailedFile

# A scan's namespace for a connection that it was not given.
_BY_CONNECTION = ":///connection/"


class CheckedTask:
    """A task, as its plan or the run that best shows it has it."""

    def __init__(self, run: TaskRun) -> None:
        self.run, self.key, self.lineage, self.event = run, run.key, run.lineage, run.last
        self.plan = self.event.plan
        self.file = self.plan.file if self.plan else self.event.dag.file
        self.line = self.plan.line if self.plan else None
        self.owners = self.event.task.owners or self.event.dag.owners
        self.has_succeeded = State.succeeded in run.states
        self.script = Script(self.lineage.queries, (*self.lineage.outputs, *self.lineage.inputs))
        self.outputs = {dataset: dataset for dataset in self.lineage.outputs}
        """To look up what this task says of a dataset."""
        self.acts = functools.cache(self._acts)
        self.name_of = functools.cache(self._name_of)

    @functools.cached_property
    def days(self) -> dates.Days:
        return dates.days_of(self.run.events)

    @functools.cached_property
    def instances(self) -> list[CheckedTask]:
        if len(self.run.events) == 1:
            return [self]
        return [CheckedTask(TaskRun(self.key, (e,), e.lineage)) for e in self.run.events]

    def instances_using(self, dataset: Dataset) -> list[CheckedTask]:
        return self._by_dataset.get(dataset, [])

    @functools.cached_property
    def _by_dataset(self) -> dict[Dataset, list[CheckedTask]]:
        found = collections.defaultdict(list)
        for instance in self.instances:
            for dataset in {*instance.lineage.inputs, *instance.outputs}:
                found[dataset].append(instance)
        return found

    def _acts(self, table: Dataset) -> list[Act]:
        if len(self.instances) == 1:
            return self.script.acts(table) or [Act.build if self._builds(table) else Act.unknown]
        writing = (each for each in self.instances_using(table) if table in each.outputs)
        return [act for each in writing for act in each.acts(table)] or [Act.unknown]

    def _builds(self, table: Dataset) -> bool:
        """Of a dbt model, only the query is stored, and it gives all of the columns."""
        output = self.outputs.get(table)
        if not (output and output.columns and self.script.statements):
            return False
        if any(table in problem.datasets for problem in self.lineage.problems):
            return False
        may_be_dbt = re.search("Bash|Dbt", self.event.task.operator or "") is not None
        return may_be_dbt and set(output.columns) == set(output.columns_written or ())

    @property
    def runs_once(self) -> bool:
        return self.event.dag.schedule == "@once"

    def ran_after(self, other: CheckedTask) -> bool:
        started = self.event.task.start_date or self.event.time
        return self.plan is None and started > other.event.time

    def _name_of(self, table: Dataset) -> str:
        """As far as its SQL spells it out. A scan assumes the rest."""
        if self.plan is None:
            return table.name
        mentions = (m for each in self.instances_using(table) for m in each.script.mentions(table))
        return min(map(written_name, mentions), key=len, default=table.name)

    def is_proven(self, dataset: Dataset) -> bool:
        """Whether today's code uses it. A declaration is only a claim."""
        found_by = set(dataset.found_by)
        return not found_by or not found_by <= {sources.DECLARED, sources.LAST_SEEN}

    def writes(self, dataset: Dataset) -> bool:
        output = self.outputs.get(dataset)
        return output is not None and self.has_succeeded and self.is_proven(output)

    def overwrites(self, dataset: Dataset) -> bool:
        if len(self.instances) > 1:
            return any(each.overwrites(dataset) for each in self.instances_using(dataset))
        acts = self.acts(dataset)
        is_refilled = Act.empty in acts and Act.add_rows in acts
        return (Act.create in acts or is_refilled) and acts[-1] is not Act.drop

    def finding(self, code: str, *values: object) -> Finding:
        texts = tuple(map(str, values))
        return Finding(code, self.key, texts, self.file, self.line, self.owners, self.days)


class Project:
    """Use one for as long as its store is open."""

    def __init__(self, history: History, failed_files: Sequence[FailedFile] = ()) -> None:
        self.history, self.failed_files = history, failed_files
        self.graph = Graph(history)
        self.graph.load_all()
        self.tasks: dict[TaskKey, CheckedTask] = {}
        self.removed: list[CheckedTask] = []
        for key, facts in sorted(self.graph.tasks.items()):
            if facts.run and "removed" in facts.marks:
                self.removed.append(CheckedTask(facts.run))
            elif facts.run:
                self.tasks[key] = CheckedTask(facts.run)
        self.writers: dict[Dataset, list[CheckedTask]] = collections.defaultdict(list)
        self.readers: dict[Dataset, list[tuple[CheckedTask, Dataset]]] = {}
        """Each with what it says of the dataset."""
        self._by_dag = collections.defaultdict(list)
        for task in self.tasks.values():
            self._by_dag[task.key.dag_id].append(task.event)
            for dataset in task.lineage.outputs:
                self.writers[dataset].append(task)
            for dataset in filter(task.is_proven, task.lineage.inputs):
                self.readers.setdefault(dataset, []).append((task, dataset))
        self._by_last_name = collections.defaultdict(list)
        for dataset in self.writers:
            if dataset.kind is not DatasetKind.file:
                self._by_last_name[last_name(dataset)].append(dataset)
        self._starts = history.dag_events(self._by_dag, end=False)
        self.order = functools.cache(self._order)
        self.unseen = [
            key
            for key in self.graph.tasks
            if {"incomplete", "not_run"}.intersection(self.graph.tasks[key].marks)
        ]
        """The tasks that may do more than their lineage says."""

    def runs_before(self, first: TaskKey, second: TaskKey) -> bool:
        is_one_dag = first.dag_id == second.dag_id
        return is_one_dag and self.order(first.dag_id).is_before(first.task_id, second.task_id)

    def may_wait(self, task: TaskKey, since: TaskKey | None = None) -> bool:
        """For something outside its DAG, and after `since` if that is given."""
        return self.order(task.dag_id).may_wait(task.task_id, since and since.task_id)

    def dags_awaited_by(self, key: TaskKey) -> set[str]:
        """Those that start its DAG, and those that a task before it senses or triggers."""
        found = set()
        for links in self.graph.schedule([task_node(key)], upstream=True).values():
            for source in filter(None, (link.source for link in links)):
                if source.kind == DATASET:
                    writing = self.graph.links(source, upstream=True)
                    found |= {link.task.dag_id for link in writing if link.task}
                else:
                    found.add(source.scope)
        # A scan has no asset events, so any DAG that passes an asset on may come first.
        if _is_planned_on_assets(self.tasks[key]):
            for other in filter(_is_planned_on_assets, self.tasks.values()):
                if any(sources.DECLARED in output.found_by for output in other.outputs):
                    found.add(other.key.dag_id)
        for task in (event.task for event in self._by_dag[key.dag_id]):
            if task.triggers and self.runs_before(TaskKey(key.dag_id, task.task_id), key):
                found |= {link.dag_id for link in task.triggers}
        return found

    def possible_writers(
        self, task: CheckedTask, table: Dataset
    ) -> Iterator[tuple[CheckedTask, Dataset]]:
        """The table's own and those of its namesakes, each with the dataset that it writes."""
        for writer in self.writers.get(table, ()):
            yield writer, table
        yield from self.namesakes(task, table)

    def namesakes(self, task: CheckedTask, table: Dataset) -> Iterator[tuple[CheckedTask, Dataset]]:
        """The writers of what may be the same table, by another connection or a shorter name."""
        for other in self._by_last_name.get(last_name(table), ()):
            may_share_a_server = other.namespace == table.namespace or any(
                _BY_CONNECTION in dataset.namespace for dataset in (table, other)
            )
            if other == table or not may_share_a_server:
                continue
            own = task.name_of(table)
            for writer in self.writers[other]:
                name = writer.name_of(other)
                if ends_with(own, name) or ends_with(name, own):
                    yield writer, other

    def _order(self, dag_id: str) -> Order:
        start = self._starts.get(dag_id)
        return Order(start.tasks if start else (), self._by_dag.get(dag_id, []))


def _is_planned_on_assets(task: CheckedTask) -> bool:
    return task.plan is not None and task.plan.schedule_kind == "assets"
