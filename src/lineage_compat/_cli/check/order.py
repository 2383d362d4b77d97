"""Which tasks of one DAG may run at the same time."""

from __future__ import annotations

import graphlib
from collections.abc import Sequence

from lineage_compat._model.context import Task, TaskOutline
from lineage_compat._model.events import TaskEvent

_IF_OTHERS_DO_NOT_SUCCEED = ("one_failed", "all_failed", "all_skipped")


class Order:
    """A set of tasks is an integer with a bit for each, so that a long chain stays small."""

    def __init__(self, outlines: Sequence[TaskOutline], events: Sequence[TaskEvent]) -> None:
        ran = {event.task.task_id: event for event in events}
        known: dict[str, Task | TaskOutline] = {name: event.task for name, event in ran.items()}
        known |= {outline.task_id: outline for outline in outlines}
        rules = {outline.task_id: outline.trigger_rule for outline in outlines}
        upstream = {task_id: task.upstream_task_ids for task_id, task in known.items()}
        try:
            in_order = list(graphlib.TopologicalSorter(upstream).static_order())
        except graphlib.CycleError:
            # The tasks were seen in different versions of the DAG.
            in_order = []
        self._bits = {task_id: 1 << place for place, task_id in enumerate(in_order)}
        self._above: dict[str, int] = {}
        """Each task with all that it waits for."""
        self._watched: dict[int, int] = {}
        """Each task whose trigger rule is not known, with the parents that could fail."""
        self._waiting = self._gates = self._on_failure = self._unseen = 0
        branching = set()
        for task_id in in_order:
            bit = self._above[task_id] = self._bits[task_id]
            task, event = known.get(task_id), ran.get(task_id)
            operator = (task and task.operator) or ""
            # Its name need not say that it is a sensor or a branch.
            is_authors_own = task is not None and _is_authors_own(task, event)
            # What a task waits for is not known if it left no event, and there is no outline.
            is_sensor = task is None or task.waits_for or task.triggers or "Sensor" in operator
            if is_sensor or is_authors_own:
                self._waiting |= bit
            if "ShortCircuit" in operator or "LatestOnly" in operator:
                self._gates |= bit
            if "Branch" in operator or is_authors_own:
                branching.add(task_id)
            if event and not event.lineage.complete:
                self._unseen |= bit
            rule = (event.task.settings or {}).get("trigger_rule") if event else rules.get(task_id)
            if rule in _IF_OTHERS_DO_NOT_SUCCEED:
                self._on_failure |= bit
            for parent in upstream.get(task_id, ()):
                self._above[task_id] |= self._above[parent]
                if parent in branching:
                    self._gates |= bit
                if event is None and rule is None and parent in ran:
                    self._watched[bit] = self._watched.get(bit, 0) | self._bits[parent]

    def is_before(self, first: str, second: str) -> bool:
        return first != second and bool(self._bits.get(first, 0) & self._above.get(second, 0))

    def may_wait(self, task: str, since: str | None = None) -> bool:
        """Whether a sensor or a trigger comes before it, and not before `since` too."""
        return bool(self._only(task, since) & self._waiting)

    def may_race(self, one: str, other: str) -> bool:
        """False if they are in order, or if `one` may wait."""
        if one == other or not self._bits or self.may_wait(one, other):
            return False
        return not self.is_before(one, other) and not self.is_before(other, one)

    def may_be_alternatives(self, one: str, other: str, *, by_skipping: bool) -> bool:
        """Whether a run may have only one. With `by_skipping`, unseen code may decide that."""
        only_one, only_other = self._only(one, other), self._only(other, one)
        if (only_one | only_other) & self._on_failure:
            return True
        gates = self._gates | (self._unseen if by_skipping else 0)
        if only_one & gates and only_other & gates:
            return True
        # In real runs, an EmptyOperator leaves no event, and may have the rule `one_failed`.
        shared = self._above[one] & self._above[other]
        either = only_one | only_other
        return any(bit & either and parents & shared for bit, parents in self._watched.items())

    def _only(self, task: str, other: str | None) -> int:
        return self._above.get(task, 0) & ~self._above.get(other or "", 0)


def _is_authors_own(task: Task | TaskOutline, event: TaskEvent | None) -> bool:
    if event and (event.lineage.queries or event.lineage.outputs):
        return False
    return not (task.operator_module or "airflow.").startswith("airflow.")
