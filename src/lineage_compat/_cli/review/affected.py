"""The tasks that lie downstream of a change."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterator

import attrs

from lineage_compat._cli.check.project import Project
from lineage_compat._cli.review.changes import Changes
from lineage_compat._store.impact.graph import Graph
from lineage_compat._store.impact.links import DAG, DATASET, TASK, Node, task_node
from lineage_compat._store.impact.walk import Step, walk
from lineage_compat._store.records import TaskKey


@attrs.define
class Affected:
    task: TaskKey
    owners: tuple[str, ...]
    is_sure: bool = False
    reads: set[str] = attrs.field(factory=set)
    writes: set[str] = attrs.field(factory=set)
    """The datasets and columns through which the change comes to it, and goes on."""
    needs: set[str] = attrs.field(factory=set)
    """The tasks and DAGs that it waits for or triggers, and that the change removes."""
    runs_after: TaskKey | None = None
    """For a task that is not seen whole, one that the change reaches and that runs before it."""


def affected_by(changes: Changes) -> list[Affected]:
    old, new = changes.old.project, changes.new.project
    found: dict[TaskKey, Affected] = {}

    def note(key: TaskKey, is_sure: bool) -> Affected:
        owners = new.tasks[key].owners if key in new.tasks else ()
        task = found.setdefault(key, Affected(key, owners))
        task.is_sure = task.is_sure or is_sure
        return task

    starts = [start for change in changes.found for start in change.touched.items()]
    own = {(change.task, node) for change in changes.found for node in change.touched}
    # The old side shows who got a lost column through `SELECT *`.
    edited = {
        key
        for key, task in old.tasks.items()
        if key not in new.tasks or task.script.text != new.tasks[key].script.text
    }
    for project, left_out in ((old, edited), (new, set())):
        for key, step, is_sure in _steps_from(project.graph, starts, left_out):
            # To go on with what it has written itself does not make a task affected.
            if (key, step.near) in own and step.near.dataset in project.writers:
                continue
            task = note(key, is_sure)
            for names, node in ((task.reads, step.near), (task.writes, step.far)):
                if node and node.kind == DATASET:
                    column = project.graph.spelled(node)
                    names.add(f"{node.name}.{column}" if column else node.name)
    for key, name in missing_tasks(old, new):
        note(key, True).needs.add(name)
    reached = {change.task for change in changes.found if change.touched} | found.keys()
    for key, earlier in _unseen_after(new, reached).items():
        note(key, False).runs_after = earlier
    return sorted(found.values(), key=lambda task: (not task.is_sure, task.task))


def _steps_from(
    graph: Graph, starts: list[tuple[Node, bool]], left_out: Collection[TaskKey]
) -> Iterator[tuple[TaskKey, Step, bool]]:
    """One walk from all the starts. A walk from each would cost the square of a large change."""
    waiting = {
        kind: [node for node, is_sure in starts if is_sure == kind] for kind in (True, False)
    }
    followed = set()
    while waiting[True] or waiting[False]:
        is_sure = bool(waiting[True])
        node = waiting[is_sure].pop()
        if node in followed:
            continue
        followed.add(node)
        for step in walk(graph, node, upstream=False, depth=1).steps:
            key = step.link.task
            if key in left_out:
                continue
            if key:
                yield key, step, is_sure and step.is_sure
            if step.far:
                waiting[is_sure and step.is_sure].append(step.far)


def missing_tasks(old: Project, new: Project) -> Iterator[tuple[TaskKey, str]]:
    """Each sensor or trigger, with the task or DAG that it names and that is gone."""
    unread = {
        key.dag_id
        for key, task in old.tasks.items()
        if any(failed.holds(task.file) for failed in new.failed_files)
    }
    gone = _names(old) - _names(new)
    for key, task in new.tasks.items():
        for event in task.run.events:
            for link in (*event.task.waits_for, *event.task.triggers):
                name = link.dag_id, link.task_id
                if name in gone and link.dag_id not in unread:
                    yield key, ".".join(filter(None, name))


def _names(project: Project) -> set[tuple[str, str | None]]:
    keys = list(project.graph.tasks)
    for start in project.history.dag_events(project.history.dags(), end=False).values():
        keys += (TaskKey(start.run.dag_id, outline.task_id) for outline in start.tasks)
    return {*keys, *((key.dag_id, None) for key in keys)}


def _unseen_after(project: Project, reached: set[TaskKey]) -> dict[TaskKey, TaskKey]:
    """Nothing shows what such a task reads, but what it runs after is the likeliest."""
    unseen = collections.defaultdict(list)
    for key in project.unseen:
        if key not in reached:
            unseen[key.dag_id].append(key)
    found = {}
    for earlier in sorted(reached & project.tasks.keys()) if unseen else ():
        nodes = [task_node(earlier)]
        scheduled = project.graph.schedule(nodes, upstream=False).values()
        for first in (nodes[0], *(link.target for links in scheduled for link in links)):
            for key in list(unseen.get(first.scope, ())):
                is_after = first.kind == TASK and project.runs_before(TaskKey(*first[1:3]), key)
                if is_after or first.kind == DAG:
                    found[key] = earlier
                    unseen[first.scope].remove(key)
    return found


def task_links(changes: Changes, affected: list[Affected]) -> list[tuple[TaskKey, TaskKey]]:
    """Each affected task, after each changed or affected one that leads to it."""
    known = {change.task for change in changes.found} | {task.task for task in affected}
    links = {(task.runs_after, task.task) for task in affected if task.runs_after}
    by_name = {str(key): key for key in known}
    for task in affected:
        links.update((by_name[name], task.task) for name in task.needs if name in by_name)
        for project in (changes.old.project, changes.new.project):
            inputs = project.tasks[task.task].lineage.inputs if task.task in project.tasks else ()
            writers = {w.key for dataset in inputs for w in project.writers.get(dataset, ())}
            links.update((key, task.task) for key in writers & known if key != task.task)
    return sorted(links)
