"""The migration check: what differs between two stores."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import attrs

from lineage_compat._cli.diff.findings import Finding
from lineage_compat._cli.diff.lineages import compare_lineage
from lineage_compat._cli.diff.renames import pair_up, similarity
from lineage_compat._cli.diff.sides import ComparedTask, Side
from lineage_compat._model.context import Run
from lineage_compat._store.records import TaskKey

_CUT_SHORT = {"failed", "upstream_failed"}


@attrs.frozen
class Comparison:
    compared: int
    """How many tasks are on both sides."""
    findings: list[Finding]
    renamed: dict[TaskKey, TaskKey]
    """The new name of each task that is likely renamed."""

    @property
    def differences(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_difference]

    def without(self, findings: Iterable[Finding]) -> Comparison:
        left_out = set(findings)
        return attrs.evolve(self, findings=[f for f in self.findings if f not in left_out])


def compare(old: Side, new: Side) -> Comparison:
    lost = [key for key in old.tasks if key not in new.tasks and key not in new.unfinished]
    added = [key for key in new.tasks if key not in old.tasks and key not in old.unfinished]
    lost = [key for key in lost if not new.may_have(old.tasks[key])]
    added = [key for key in added if not old.may_have(new.tasks[key])]
    renamed = pair_up(lost, added, lambda a, b: _likeness(old.tasks[a], new.tasks[b]))
    pairs = {key: key for key in old.tasks if key in new.tasks} | renamed
    findings = [Finding("renamed_task", *to, (str(key), str(to))) for key, to in renamed.items()]
    findings += (_one_sided(old.tasks[k], "lost_task", new) for k in lost if k not in renamed)
    new_names = set(renamed.values())
    findings += (_one_sided(new.tasks[k], "new_task", old) for k in added if k not in new_names)
    findings += (Finding("unfinished", *key, ("old",)) for key in old.unfinished)
    findings += (Finding("unfinished", *key, ("new",)) for key in new.unfinished)
    for name, side in (("old", old), ("new", new)):
        findings += (Finding("unread_file", f.file, None, (name,)) for f in side.failed_files)
    for before, after in pairs.items():
        days = old.tasks[before].days | new.tasks[after].days
        found = _compare_task(old.tasks[before], new.tasks[after])
        findings += (attrs.evolve(finding, days=days) for finding in found)
        findings += _compare_runs(old.tasks[before].run, new.tasks[after].run)
    in_order = sorted(dict.fromkeys(findings), key=lambda f: (f.dag_id, f.task_id or ""))
    return Comparison(len(pairs), in_order, renamed)


def _one_sided(task: ComparedTask, kind: str, other: Side) -> Finding:
    # A task that fires no hook is seen only in DAG events, which some Airflows don't give.
    known_dag = any(key.dag_id == task.key.dag_id for key in other.tasks)
    if task.lineage is None and known_dag and task.key.dag_id not in other.listed_dags:
        return Finding("unseen_task", *task.key, ("old" if kind == "lost_task" else "new",))
    return Finding(kind, *task.key)


def _likeness(old: ComparedTask, new: ComparedTask) -> float:
    """Above 0 for a likely rename: the same datasets or, with none, nearly the same name."""
    if old.datasets != new.datasets or not (old.datasets or old.key.dag_id == new.key.dag_id):
        return 0
    names = similarity(old.key.task_id, new.key.task_id)
    return 1 + names if old.datasets or names >= 0.8 else 0


def _compare_task(old: ComparedTask, new: ComparedTask) -> Iterator[Finding]:
    key = new.key
    if old.outcome != new.outcome:
        yield Finding("changed_outcome", *key, (old.outcome, new.outcome))
        # What a task that did no work lacks follows from that, and is no news.
        if not (old.did_work and new.did_work):
            return
    elif old.states & _CUT_SHORT:
        yield Finding("failed_on_both", *key, (old.outcome,))
    elif not old.did_work:
        yield Finding("idle_on_both", *key, (old.outcome,))
    if not (old.did_work or old.datasets or new.datasets):
        return
    if old.lineage is not None and new.lineage is not None:
        found = list(compare_lineage(key, old.lineage, new.lineage))
        yield from found
        if any(finding.is_about_a_dataset for finding in found):
            yield from _other_dates(key, old.run, new.run)
    elif old.did_work and (old.datasets or new.datasets or old.lacks_events or new.lacks_events):
        if old.lineage is None and new.lineage is None:
            yield Finding("no_events_on_both", *key)
        else:
            yield Finding("no_events", *key, ("old" if old.lineage is None else "new",))


def _other_dates(key: TaskKey, old: Run, new: Run) -> Iterator[Finding]:
    if old.logical_date and new.logical_date and old.logical_date != new.logical_date:
        dates = (old.logical_date.isoformat(), new.logical_date.isoformat())
        yield Finding("other_dates", key.dag_id, None, dates)


def _compare_runs(old: Run, new: Run) -> Iterator[Finding]:
    types = (old.run_type or "unknown", new.run_type or "unknown")
    if old.logical_date and not new.logical_date:
        yield Finding("logical_date_gone", new.dag_id, None, types)
    start, end = old.data_interval_start, old.data_interval_end
    if start and end and start < end and new.data_interval_start == new.data_interval_end:
        kind = "data_interval_collapsed" if new.data_interval_start else "data_interval_gone"
        yield Finding(kind, new.dag_id, None, (str(end - start).removesuffix(", 0:00:00"), *types))
