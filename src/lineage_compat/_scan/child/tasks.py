"""One planned task: its renderings on each way, and the lineage that they share."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import attrs

from lineage_compat._extract.extraction import Extracted
from lineage_compat._integrations.operator import OperatorView
from lineage_compat._masking.masker import masker_for
from lineage_compat._model import sources
from lineage_compat._model.context import Run, Task
from lineage_compat._model.lineage import Dataset, Lineage, Problem
from lineage_compat._model.merge import credited, ranked
from lineage_compat._model.plans import Plan
from lineage_compat._scan.child.agreement import agreed, joint_effects
from lineage_compat._scan.child.knowledge import Effects, Knowledge
from lineage_compat._scan.child.marked import unknown_value
from lineage_compat._scan.child.reading import NEEDS_A_RUN, PlannedExtraction, Reading, Setting
from lineage_compat._scan.child.templates import CONF
from lineage_compat._scan.child.unknowns import Unknown
from lineage_compat._scan.child.ways import Explored, Origin, Way, following
from lineage_compat._scan.seen import Columns

# A scan has read these sources anew, and what they gave then may be gone.
_READ_BY_A_SCAN = {sources.OPERATOR, sources.HOOKS, sources.DECLARED}
_NOT_READ = Extracted(Lineage(unknown=True))


@attrs.frozen
class Rendering:
    operator: Any
    error: str | None
    way: Way


@attrs.define(eq=False)
class PlannedTask:
    task: Task
    run: Run
    plan: Plan
    renderings: list[Rendering] = attrs.field(factory=list)
    explorations: list[Explored[Any]] = attrs.field(factory=list)
    """Of its file, and of its templates."""
    problems: list[Problem] = attrs.field(factory=list)
    extracted: Extracted = _NOT_READ
    effects: Effects = attrs.field(factory=Effects)
    _other_columns: dict[Dataset, Columns] = attrs.field(factory=dict)
    _has_reader: bool = False

    def read(self, setting: Setting) -> None:
        """It is read again once other tasks have shown more of its tables."""
        readings = [self.reading(rendering, self.run, setting) for rendering in self.renderings]
        lineage, differs = agreed([reading.extracted.lineage for reading in readings])
        self.effects = joint_effects([reading.effects for reading in readings])
        self._has_reader = all(reading.has_reader for reading in readings)
        self._other_columns = dict(readings[0].other_columns)
        deciding = list(dict.fromkeys(o for each in self.explorations for o in each.deciding))
        problems = list(self.problems)
        assumed = {o: v for each in self.renderings for o, v in each.way.assumed.items()}
        is_blind = any(explored.is_blind for explored in self.explorations)
        if is_blind or any(map(_may_pick_names, assumed.values())):
            lineage = Lineage(problems=[p for p in lineage.problems if not p.datasets])
            self.effects.defines = dict.fromkeys(self.effects.defines)
        if is_blind:
            problems += unknown_value(deciding, "and a scan can't try all that may follow from it")
        elif differs:
            problems += unknown_value(deciding, "on which the lineage depends")
        elif not all(explored.is_whole for explored in self.explorations):
            problems += unknown_value(deciding, "and not all of its cases were tried")
        if assumed:
            lineage = _without_defaults(lineage, assumed)
            problems += unknown_value(assumed, "and the DAG was read with its default")
        errors = [each.error for each in self.renderings if each.error and self._has_reader]
        if errors and not is_blind:
            problems.append(_not_rendered(errors[0], self.renderings[0].way.asked, setting))
        own = [p for p in lineage.problems if not (errors and p.code == "not_rendered")]
        lineage = attrs.evolve(lineage, problems=[*problems, *own])
        lineage = _with_columns_read(lineage, self.extracted.lineage)
        self.extracted = Extracted(lineage, readings[0].extracted.sources)

    def give_up(self, problem: Problem) -> None:
        self.extracted = Extracted(Lineage(problems=[*self.problems, problem], unknown=True))

    def reading(self, rendering: Rendering, run: Run, setting: Setting) -> Reading:
        # Only a reader needs the templated fields. Inlets and outlets are filled in apart.
        is_rendered = rendering.error is None or not _may_be_read(rendering.operator)
        conf: Any = Unknown(CONF)
        view = OperatorView(rendering.operator, self.task, run, conf, None, is_rendered, False)
        with following(Way(dict(rendering.way.answers), rendering.way.assumed)):
            return PlannedExtraction(setting, view, self.effects.defines).read()

    def finished(self, setting: Setting) -> tuple[Extracted, datetime | None]:
        """With all that is known of its tables, and with what its last run showed, and when."""
        lineage = self.extracted.lineage
        seen = setting.knowledge.seen.tasks.get((self.task.dag_id, self.task.task_id))
        time = None
        is_open = any(problem.code in (NEEDS_A_RUN, "unobserved") for problem in lineage.problems)
        if seen and is_open and seen.operator == self.task.operator:
            earlier = _only_a_runs(seen.lineage, has_reader=self._has_reader)
            if earlier.inputs or earlier.outputs or not self._has_reader:
                time = seen.time
                problems = [_last_seen(p, time) for p in lineage.problems]
                lineage = ranked([attrs.evolve(lineage, problems=problems, unknown=False), earlier])
        if not lineage.complete and not lineage.inputs and not lineage.outputs:
            lineage = attrs.evolve(lineage, unknown=True)
        lineage = _with_views_unseen(lineage, setting.knowledge, self._other_columns)
        inputs = [self._described(dataset, setting) for dataset in lineage.inputs]
        outputs = [self._described(dataset, setting) for dataset in lineage.outputs]
        lineage = attrs.evolve(lineage, inputs=inputs, outputs=outputs)
        return attrs.evolve(self.extracted, lineage=lineage), time

    def _described(self, dataset: Dataset, setting: Setting) -> Dataset:
        """As a run's look-up after the task would."""
        if dataset.columns or dataset in self.effects.defines or dataset.table is None:
            return dataset
        columns = setting.knowledge.columns(dataset, self._other_columns.get(dataset))
        if not columns:
            return dataset
        types = {name: kind for name, kind in columns.items() if kind}
        return attrs.evolve(dataset, columns=tuple(columns), column_types=types or None)


def _with_views_unseen(
    lineage: Lineage, knowledge: Knowledge, in_ddl: Container[Dataset]
) -> Lineage:
    """In a run, the record of a BigQuery job adds the tables beneath its views to the inputs."""
    read = [d for d in lineage.inputs if d.platform == "bigquery" and lineage.queries]
    views = lineage.by_view()
    unseen = [d for d in read if not (d in in_ddl or d in views or knowledge.knows_sources_of(d))]
    if not unseen:
        return lineage
    problem = Problem(
        code="lookup_failed",
        message="A scan asks no database, so if an input is a view, its tables are missing.",
        fix="Give the scan --definitions or --runs.",
        datasets=tuple(unseen),
    )
    return attrs.evolve(lineage, problems=[*lineage.problems, problem])


def _may_be_read(operator: object) -> bool:
    return getattr(operator, "python_callable", None) is None


def _not_rendered(error: str, asked: Iterable[Origin], setting: Setting) -> Problem:
    fix = "Correct the template, or install what it needs."
    for origin in list(asked)[-1:]:
        fix = f"Correct the template. If it needs the value of {origin.description}: {origin.fix}"
    message = masker_for(setting.options).text(setting.places.without_paths(error))
    if setting.options.error_text == "none":
        message = error.partition(":")[0]
    return Problem(
        code="not_rendered",
        message=f"The task's templates can't be rendered: {message[:500]}",
        fix=fix,
        exception=error.partition(":")[0],
    )


def _may_pick_names(default: object) -> bool:
    """As `dev` picks the file `dev.yaml`. A number or a date shows in the names that it makes."""
    return re.fullmatch(r"[\d\s.:T+-]+", str(default)) is None


def _without_defaults(lineage: Lineage, assumed: dict[Origin, Any]) -> Lineage:
    # A name may spell a date with other separators, or with none.
    words = ["[-_/]?".join(re.findall(r"\d+", str(value))[:3]) for value in assumed.values()]

    def kept(dataset: Dataset) -> Dataset | None:
        name = f"{dataset.namespace}/{dataset.name}"
        is_named = any(re.search(rf"(?<!\d){word}(?!\d)", name) for word in words if word)
        return None if is_named else dataset

    return lineage.with_datasets(kept)


def _with_columns_read(lineage: Lineage, earlier: Lineage) -> Lineage:
    """A column that the SQL names is read, even if the table turns out to lack it."""
    named = [Dataset(d.namespace, d.name, columns_read=d.columns_read) for d in earlier.inputs]
    inputs = set(lineage.inputs)
    more = [dataset for dataset in named if dataset in inputs and dataset.columns_read]
    return attrs.evolve(lineage, inputs=[*lineage.inputs, *more]) if more else lineage


def _only_a_runs(lineage: Lineage, *, has_reader: bool) -> Lineage:
    read_anew = _READ_BY_A_SCAN if has_reader else {sources.DECLARED}

    def kept(datasets: Sequence[Dataset]) -> Iterator[Dataset]:
        for dataset in datasets:
            if not dataset.found_by or not read_anew.issuperset(dataset.found_by):
                # Its columns, partitions and row counts were those of that run.
                yield attrs.evolve(dataset, found_by=(), columns=None, partitions=(), facets=None)

    inputs, outputs = list(kept(lineage.inputs)), list(kept(lineage.outputs))
    known = {*inputs, *outputs}
    edges = [e for e in lineage.edges if known.issuperset([e.source.dataset, e.target.dataset])]
    earlier = Lineage(
        inputs=inputs,
        outputs=outputs,
        edges=[attrs.evolve(edge, found_by=None) for edge in edges],
        xcom_pulls=lineage.xcom_pulls,
    )
    return credited(earlier, sources.LAST_SEEN)


def _last_seen(problem: Problem, time: datetime) -> Problem:
    if problem.code != NEEDS_A_RUN:
        return problem
    message = f"{problem.message} This is as it was last seen, on {time:%Y-%m-%d at %H:%M} UTC."
    return attrs.evolve(problem, message=message, fix="A change to its code shows once it has run.")
