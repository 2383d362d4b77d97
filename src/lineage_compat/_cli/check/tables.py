"""Tables that a task reads, and that are dropped or no longer made."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from lineage_compat._cli.check.acts import Act
from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import CheckedTask, Project
from lineage_compat._model.events import State
from lineage_compat._store.history import TaskRun
from lineage_compat._store.impact import rules
from lineage_compat._store.impact.links import DATASET


def dropped_tables(project: Project) -> Iterator[Finding]:
    for table, readers in project.readers.items():
        writers = project.writers.get(table, [])
        # A statement that only drops a table has no columns to tell of.
        for dropper in (w for w in writers if not w.outputs[table].columns_written):
            for task, _ in readers:
                if not project.runs_before(dropper.key, task.key) or not task.lineage.complete:
                    continue
                if task.has_succeeded and task.ran_after(dropper):
                    continue
                others = (w for w in writers if w is not dropper)
                if not all(project.runs_before(w.key, dropper.key) for w in others):
                    continue
                is_dropped = dropper.writes(table) and dropper.acts(table)[-1] is Act.drop
                if not is_dropped or not dropper.lineage.complete:
                    continue
                may_be_made = any(
                    project.runs_before(key, task.key) and not project.runs_before(key, dropper.key)
                    for key in project.unseen
                )
                may_be_made |= project.may_wait(task.key, dropper.key)
                if not may_be_made and not any(project.namesakes(dropper, table)):
                    yield task.finding("dropped_table", table.name, dropper.key)


def missing_tables(project: Project, before: Project | None) -> Iterator[Finding]:
    """A table that no task was ever seen to write is written outside Airflow."""
    written = {
        rules.node_of(output, task.days)
        for task in project.tasks.values()
        for output in task.outputs
    }
    written.update(
        link.target.whole for key in project.unseen for link in project.graph.tasks[key].links
    )
    former = [*project.removed, *_before_they_changed(project)]
    if before:
        newly_unseen = set(project.unseen).difference(before.unseen)
        failed = {f.file for f in project.failed_files} - {f.file for f in before.failed_files}
        # The writing may have moved there.
        if not failed and not newly_unseen:
            former += before.tasks.values()
    unseen, abandoned = set(project.unseen), {}
    for old in former:
        if old.key in unseen or any(failed.holds(old.file) for failed in project.failed_files):
            continue
        # What was loaded once stays when its DAG is deleted.
        if old.runs_once:
            continue
        for table in old.outputs:
            node = rules.node_of(table, old.days)
            if node in written or not old.writes(table) or any(project.namesakes(old, table)):
                continue
            if {Act.create, Act.build, Act.add_rows}.intersection(old.acts(table)):
                abandoned[node] = old
    for table, readers in project.readers.items():
        for task, _ in readers:
            if writer := abandoned.get(rules.node_of(table, task.days)):
                yield task.finding("missing_table", table.name, writer.key)


def _before_they_changed(project: Project) -> Iterator[CheckedTask]:
    """Real runs of tasks that always wrote a table, and then never. Some write one only weekly."""
    for key, task in project.tasks.items():
        links = project.graph.tasks[key].links
        earlier = {link.target.whole for link in links if link.target.kind == DATASET}
        earlier -= {rules.node_of(output, task.days) for output in task.outputs}
        if not earlier or not task.has_succeeded or not task.lineage.queries:
            continue
        runs: dict[str, CheckedTask] = {}

        def note(run: TaskRun, runs: dict[str, CheckedTask] = runs) -> bool:
            if run.states == {State.succeeded}:
                runs.setdefault(run.last.run.run_id, CheckedTask(run))
            return False

        project.history.best_run(key, note)
        eras = [list(era) for _, era in itertools.groupby(runs.values(), _written)]
        if len(eras) == 2 and len(eras[1]) > 1:
            yield eras[1][0]


def _written(task: CheckedTask) -> set[object]:
    return {rules.node_of(output, task.days) for output in task.outputs}
