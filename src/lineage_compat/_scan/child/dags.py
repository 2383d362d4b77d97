"""One planned DAG: its outline and its tasks, from each way through its file."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

import attrs

from lineage_compat._airflow.common import reader
from lineage_compat._airflow.common.planning import DagLoader
from lineage_compat._airflow.common.schedule import scheduling_assets
from lineage_compat._extract.sources.declared import plain_datasets
from lineage_compat._integrations.plain import leaves
from lineage_compat._model.context import Run, TaskOutline
from lineage_compat._model.intervals import spans_from_the_logical_date, widens_the_interval
from lineage_compat._model.lineage import Dataset, Problem
from lineage_compat._model.plans import Plan
from lineage_compat._safety.attributes import items, peek, text
from lineage_compat._scan.airflow3_keys import has_runs_with_no_date
from lineage_compat._scan.child.loading import Loading
from lineage_compat._scan.child.marked import is_marked, unknown_value
from lineage_compat._scan.child.reading import Setting
from lineage_compat._scan.child.spare_keys import Case, spare_keys
from lineage_compat._scan.child.tasks import PlannedTask, Rendering
from lineage_compat._scan.child.templates import Instance, Renderer, instances_of
from lineage_compat._scan.child.unknowns import origins_in, plain
from lineage_compat._scan.child.ways import Explored, Way, explore, following
from lineage_compat._tracking.left_out import is_left_out

RUN_ID = "planned"

# Another year, month, day, weekday and hour.
_LATER = timedelta(days=402, hours=1)
_DATE_WORDS = ("ds", "ts", "date", "interval", "run_after")

Begin = Callable[..., str | None]
"""Tells the parent of the next step. Gives the reason if that step ended an earlier child."""


@attrs.frozen
class _Version:
    """The DAG as one way through its file defines it."""

    renderer: Renderer
    way: Way


class PlannedDag:
    def __init__(
        self,
        versions: Sequence[tuple[Any, Way]],
        explored: Explored[Any],
        file: str,
        tools: tuple[DagLoader, Loading, Setting],
    ) -> None:
        self._loader, self._loading, self._setting = tools
        self._explored = explored
        stand_ins = self._setting.stand_ins
        self._versions = [
            _Version(Renderer(dag, self._loader.macros, stand_ins), way) for dag, way in versions
        ]
        first = versions[0][0]
        self.dag = attrs.evolve(reader.read_dag(first, plain(first.dag_id), None), file=file)
        kinds = {self._loading.schedule_kind(dag) for dag, _ in versions}
        kind = kinds.pop() if len(kinds) == 1 else None
        line, assets = self._loading.line_of(first), self._schedule_assets()
        self.plan = Plan(file=file, line=line, schedule_kind=kind, schedule_assets=assets)
        self.outlines = self._outlines()
        self.tasks: list[PlannedTask] = []

    def run_on(self, date: datetime) -> Run:
        length = self._loader.interval_length(self._versions[0].renderer.dag, date)
        is_timed = self.plan.schedule_kind in ("cron", "duration", "timetable", "default")
        return Run(
            dag_id=self.dag.dag_id,
            run_id=RUN_ID,
            logical_date=date,
            run_type="scheduled" if is_timed and self.dag.schedule else "manual",
            data_interval_start=date,
            data_interval_end=date + length,
        )

    def read_tasks(self, run: Run, begin: Begin) -> None:
        assert run.logical_date is not None
        later = functools.cache(functools.partial(self.run_on, run.logical_date + _LATER))
        for outline in self.outlines:
            if outline.is_noop:
                continue
            by_index: dict[int | None, list[tuple[_Version, Instance]]] = {}
            for version in self._versions:
                if (task := version.renderer.dag.task_dict.get(outline.task_id)) is not None:
                    for instance in instances_of(task):
                        by_index.setdefault(instance.map_index, []).append((version, instance))
            for instances in by_index.values():
                planned = self._new_task(instances, run)
                if planned is None:
                    continue
                self.tasks.append(planned)
                if reason := begin(self.plan.file, self.dag.dag_id, outline.task_id):
                    planned.give_up(_stopped(reason))
                else:
                    self._read(planned, instances, later)

    def _schedule_assets(self) -> tuple[Dataset, ...]:
        ways = [scheduling_assets(version.renderer.dag) for version in self._versions]
        if not all(text(asset, "uri") for assets in ways for asset in assets):
            return ()
        first, *others = map(plain_datasets, ways)
        if not all(self._known(first, other) == first for other in (first, *others)):
            return ()
        return tuple(map(self._setting.knowledge.final, first))

    def _outlines(self) -> list[TaskOutline]:
        """A task comes after another if it does on any way."""
        outlines: dict[str, TaskOutline] = {}
        for version in self._versions:
            for outline in self._loader.outlines(version.renderer.dag):
                first = outlines.setdefault(outline.task_id, outline)
                upstream = sorted({*first.upstream_task_ids, *outline.upstream_task_ids})
                task = version.renderer.dag.task_dict.get(outline.task_id)
                outlines[outline.task_id] = attrs.evolve(
                    first,
                    trigger_rule=text(task, "trigger_rule"),
                    upstream_task_ids=tuple(upstream),
                    inputs=self._known(first.inputs, outline.inputs),
                    outputs=self._known(first.outputs, outline.outputs),
                )
        placed = self._setting.knowledge.placed
        return [
            attrs.evolve(
                o, inputs=tuple(map(placed, o.inputs)), outputs=tuple(map(placed, o.outputs))
            )
            for _, o in sorted(outlines.items())
        ]

    def _known(self, first: Sequence[Dataset], other: Sequence[Dataset]) -> tuple[Dataset, ...]:
        if self._explored.is_blind:
            return ()
        return tuple(d for d in first if d in other and not is_marked(d))

    def _new_task(self, instances: list[tuple[_Version, Instance]], run: Run) -> PlannedTask | None:
        version, instance = instances[0]
        row = SimpleNamespace(
            dag_id=self.dag.dag_id,
            task_id=plain(instance.task.task_id),
            run_id=RUN_ID,
            map_index=instance.map_index,
        )
        task = reader.read_task(row, version.renderer.dag, instance.task)
        if task is None or is_left_out(task, self._setting.options):
            return None
        has_alias = any("Alias" in type(o).__name__ for o in items(instance.task, "outlets"))
        line = self._loading.line_of(instance.task)
        plan = attrs.evolve(self.plan, line=line, has_alias_outlet=has_alias)
        planned = PlannedTask(task, run, plan, explorations=[self._explored])
        if len(instances) < len(self._explored.tries):
            deciding = self._explored.deciding
            planned.problems += unknown_value(deciding, "which decides whether this task exists")
        origins = origins_in(task.task_id)
        planned.problems += unknown_value(origins, "which is in the task's id")
        return planned

    def _read(
        self,
        planned: PlannedTask,
        instances: list[tuple[_Version, Instance]],
        later: Callable[[], Run],
    ) -> None:
        places = self._setting.places
        keys: set[str] = set()
        cases: list[Case] = []
        with places.noting_sql_files() as sql_files:
            for version, instance in instances:
                render = functools.partial(_render, version.renderer, instance, planned.run, keys)
                explored = explore(render, version.way)
                planned.explorations.append(explored)
                cases += ((version.renderer, instance, tried.way) for tried in explored.tries)
                planned.renderings += (Rendering(t.result, t.error, t.way) for t in explored.tries)
            planned.read(self._setting)
        written = [text for _, instance in instances for text in _texts(instance)]
        sql_files.update(*map(places.sql_files_with, written))
        lineage = planned.extracted.lineage
        dated: tuple[Dataset, ...] = ()
        if any(word in key for key in keys for word in _DATE_WORDS):
            dated = self._dated(planned, instances[0], later)
        has_both_ends = all(
            any(key.endswith(f"data_interval_{end}") for key in keys) for end in ("start", "end")
        )
        if planned.run.data_interval_start == planned.run.data_interval_end:
            has_both_ends = has_both_ends and not widens_the_interval(written)
        if "data_interval_end" in keys and not has_both_ends:
            has_both_ends = spans_from_the_logical_date(written, self.dag.schedule)
        may_lack_a_date = has_runs_with_no_date(self.plan.schedule_kind, self.dag.schedule)
        keys -= spare_keys(keys, cases, planned.run, may_lack_a_date)
        planned.plan = attrs.evolve(
            planned.plan,
            sql_files=tuple(sorted(set(map(places.relative, sql_files)))),
            template_keys=tuple(sorted(keys)),
            dated_datasets=dated,
            spans_data_interval=has_both_ends and bool(lineage.queries),
        )

    def _dated(
        self,
        planned: PlannedTask,
        first: tuple[_Version, Instance],
        later: Callable[[], Run],
    ) -> tuple[Dataset, ...]:
        """Found by rendering for another date, and by reading that if a name may differ in it."""
        lineage = planned.extracted.lineage
        datasets = list(dict.fromkeys([*lineage.inputs, *lineage.outputs]))
        if not datasets:
            return ()
        (version, instance), now = first, planned.renderings[0]
        way = now.way
        with following(Way(dict(way.answers), way.assumed)):
            operator, error = version.renderer.render(instance, later())
        texts = [" ".join(_texts(Instance(each))).lower() for each in (now.operator, operator)]
        if error != now.error or all(_is_in_both(dataset, *texts) for dataset in datasets):
            return ()
        other = planned.reading(Rendering(operator, error, way), later(), self._setting)
        then = {*other.extracted.lineage.inputs, *other.extracted.lineage.outputs}
        return tuple(Dataset(d.namespace, d.name) for d in datasets if d not in then)


def _render(renderer: Renderer, instance: Instance, run: Run, keys: set[str]) -> Any:
    result = renderer.render(instance, run)
    keys |= renderer.keys
    return result


def _texts(instance: Instance) -> Iterator[str]:
    """Those of the templated fields."""
    task = instance.task
    fixed = peek(task, "partial_kwargs") or {}
    fields = [fixed.get(name, peek(task, name)) for name in task.template_fields]
    values = leaves([fields, dict(instance.arguments)])
    return (plain(value) for value in values if isinstance(value, str))


def _is_in_both(dataset: Dataset, one: str, other: str) -> bool:
    """Whether two renderings spell out its name alike. A connection may add its first parts."""
    parts = [dataset.table or dataset.name, *re.findall(r"[\w-]+", dataset.name)]
    parts += re.findall(r"[\w-]*\d[\w-]*", dataset.namespace)
    counts = [(one.count(part.lower()), other.count(part.lower())) for part in parts]
    return counts[0][0] > 0 and all(first == second for first, second in counts)


def _stopped(reason: str) -> Problem:
    return Problem(
        code="not_rendered",
        message=f"The task's templates can't be rendered: reading it {reason}.",
        fix="Correct the macro that it uses, or raise --timeout.",
    )
