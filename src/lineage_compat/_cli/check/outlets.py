"""Outlets that a task's SQL does not write."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lineage_compat._cli.check.findings import Finding
from lineage_compat._cli.check.project import Project
from lineage_compat._model import sources
from lineage_compat._model.lineage import Dataset, DatasetKind
from lineage_compat._store.impact import rules

_UNPLACED = ("lookup_failed", "ambiguous_schema")
_SHARD = r"[_$]?[a-z]?\d{4}[\w-]*"


def unwritten_outlets(project: Project) -> Iterator[Finding]:
    for task in project.tasks.values():
        lineage = task.lineage
        if not (task.has_succeeded and lineage.complete and lineage.queries):
            continue
        written = [output for output in lineage.outputs if sources.OPERATOR in output.found_by]
        is_placed = not any(p.code in _UNPLACED for p in lineage.problems)
        for outlet in lineage.outputs:
            if outlet.found_by != (sources.DECLARED,) or outlet.kind is not DatasetKind.table:
                continue
            # Elsewhere, it may be a signal, or the same server under another name.
            if not any(output.namespace == outlet.namespace for output in written):
                continue
            if any(_may_stand_for(outlet, output, is_placed) for output in written):
                continue
            # The last task of a DAG often announces what those before it wrote or waited for.
            is_announced = project.may_wait(task.key) or any(
                project.runs_before(key, task.key)
                for key in (*project.unseen, *(w.key for w in project.writers[outlet]))
            )
            if not is_announced and not project.graph.is_view(rules.node_of(outlet, task.days)):
                names = ", ".join(output.name for output in written)
                yield task.finding("unwritten_outlet", outlet.name, names)


def _may_stand_for(outlet: Dataset, output: Dataset, is_placed: bool) -> bool:
    """A name may differ in its case, or in the parts that a connection supplies."""
    declared, written = outlet.name.lower().split("."), output.name.lower().split(".")
    # An outlet can't hold a date, so it names the whole of which a task writes one shard.
    if re.fullmatch(re.escape(declared[-1]) + _SHARD, written[-1]):
        written[-1] = declared[-1]
    compared = min(len(written), len(declared)) if is_placed else 1
    is_its_schema = written[: len(declared)] == declared
    return is_its_schema or written[-compared:] == declared[-compared:]
