"""Schemas flow from the tasks that define tables to those that use them.

Every task has been read once, with no schema. Each is read at most twice more, so this is linear.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from lineage_compat._model import sources
from lineage_compat._model.lineage import Dataset
from lineage_compat._scan.child.knowledge import Knowledge
from lineage_compat._scan.child.tasks import PlannedTask


def flow_schemas(
    tasks: Sequence[PlannedTask], knowledge: Knowledge, read: Callable[[PlannedTask], None]
) -> None:
    def read_again(task: PlannedTask) -> None:
        earlier = task.effects
        read(task)
        knowledge.count(earlier, -1)
        knowledge.count(task.effects, 1)

    for task in tasks:
        knowledge.count(task.effects, 1)
    # A routine may define tables, so these come first.
    knowledge.gives_routines = True
    for task in tasks:
        if not task.effects.asked_routines.isdisjoint(knowledge.routines):
            read_again(task)
    knowledge.gives_columns = True
    for task in _definers_first(tasks):
        asked = task.effects.asked_tables
        if any(asked[table] or knowledge.columns(table, None) for table in asked):
            read_again(task)
    for task in tasks:
        outputs = task.extracted.lineage.outputs
        knowledge.written.update(d for d in outputs if d.found_by != (sources.DECLARED,))


def _definers_first(tasks: Sequence[PlannedTask]) -> Iterator[PlannedTask]:
    """In a cycle, some task must do with what the first reading showed."""
    definers: dict[Dataset, list[PlannedTask]] = {}
    for task in tasks:
        for table in (*task.effects.defines, *task.effects.may_define):
            definers.setdefault(table, []).append(task)

    def needs(node: PlannedTask | Dataset) -> Iterator[PlannedTask | Dataset]:
        if isinstance(node, Dataset):
            return iter(definers.get(node, ()))
        return iter([*node.effects.asked_tables, *node.extracted.lineage.inputs])

    visited: set[PlannedTask | Dataset] = set()
    # No recursion, since a chain may be thousands of tasks long.
    path: list[tuple[object, Iterator[PlannedTask | Dataset]]] = [(None, iter(tasks))]
    while path:
        node, waiting = path[-1]
        needed = next((other for other in waiting if other not in visited), None)
        if needed is not None:
            visited.add(needed)
            path.append((needed, needs(needed)))
            continue
        path.pop()
        if isinstance(node, PlannedTask):
            yield node
