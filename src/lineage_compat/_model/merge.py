"""Several accounts of one task as one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs

from lineage_compat._model.column_names import spelled_alike
from lineage_compat._model.lineage import (
    Dataset,
    Edge,
    EdgeKind,
    Endpoint,
    Lineage,
    Problem,
    may_hide_datasets,
)

# The fix of each of these says to state the task's lineage.
_SETTLED_BY_STATING = (
    "unobserved",
    "procedure_call",
    "dynamic_sql",
    "no_query",
    "too_large",
    "included_file",
    "client_command",
)


def combined(parts: Iterable[Lineage]) -> Lineage:
    """Everything that any part says. Where facets clash, the earlier part wins."""
    parts = list(parts)
    return _with_edges(parts, [edge for part in parts for edge in part.edges])


def ranked(parts: Iterable[Lineage]) -> Lineage:
    """Like `combined`, but a column's sources come only from the first part that gives any."""
    parts = spelled_alike(list(parts))
    edges: list[Edge] = []
    settled: set[Endpoint] = set()
    for part in parts:
        edges += (edge for edge in part.edges if edge.target not in settled)
        settled.update(edge.target for edge in part.column_edges)
    return _with_edges(parts, edges)


def is_settled_by_stating(problem: Problem) -> bool:
    return problem.code in _SETTLED_BY_STATING


def without_problems(lineage: Lineage, is_answered: Callable[[Problem], bool]) -> Lineage:
    problems = [problem for problem in lineage.problems if not is_answered(problem)]
    if len(problems) == len(lineage.problems):
        return lineage
    unknown = lineage.unknown and any(map(may_hide_datasets, problems))
    return attrs.evolve(lineage, problems=problems, unknown=unknown, complete=True)


def credited(lineage: Lineage, source: str) -> Lineage:
    """The lineage with `source` named on each dataset and edge that names none yet."""

    def credit(dataset: Dataset) -> Dataset:
        return dataset if dataset.found_by else attrs.evolve(dataset, found_by=(source,))

    return attrs.evolve(
        lineage,
        inputs=map(credit, lineage.inputs),
        outputs=map(credit, lineage.outputs),
        edges=[
            Edge(e.source, e.target, e.kind, found_by=e.found_by or source, field=e.field)
            for e in lineage.edges
        ],
    )


def with_described_ends(lineage: Lineage) -> Lineage:
    """The lineage as it is read from JSON: its edges' ends are its own inputs and outputs."""
    inputs = {dataset: dataset for dataset in lineage.inputs}
    outputs = {dataset: dataset for dataset in lineage.outputs}
    edges = []
    for edge in lineage.edges:
        source = Endpoint(inputs.get(edge.source.dataset, edge.source.dataset), edge.source.column)
        target = Endpoint(outputs.get(edge.target.dataset, edge.target.dataset), edge.target.column)
        edges.append(Edge(source, target, edge.kind, found_by=edge.found_by, field=edge.field))
    return attrs.evolve(lineage, edges=edges)


def linked(sources: Sequence[Dataset], targets: Sequence[Dataset]) -> Lineage:
    """One statement or job, of which only the datasets are known."""
    edges = [Edge(Endpoint(s), Endpoint(t), EdgeKind.dataset) for s in sources for t in targets]
    return Lineage(inputs=sources, outputs=targets, edges=edges)


def _first_definitions(parts: list[Lineage]) -> list[Edge]:
    """A view has one definition, which is that of the first part to give any."""
    edges: list[Edge] = []
    defined: set[Dataset] = set()
    for part in parts:
        edges += (edge for edge in part.definitions if edge.target.dataset not in defined)
        defined.update(edge.target.dataset for edge in part.definitions)
    return edges


def grouped_by_pair(edges: Iterable[Edge]) -> list[Edge]:
    """Each pair of datasets together, which the JSON form then names once."""
    by_pair: dict[tuple[Dataset, Dataset], list[Edge]] = {}
    for edge in edges:
        by_pair.setdefault((edge.source.dataset, edge.target.dataset), []).append(edge)
    return [edge for between in by_pair.values() for edge in between]


def _with_edges(parts: list[Lineage], edges: list[Edge]) -> Lineage:
    run_facets: dict[str, Any] = {}
    job_facets: dict[str, Any] = {}
    for part in reversed(parts):
        run_facets.update(part.run_facets or {})
        job_facets.update(part.job_facets or {})
    return Lineage(
        inputs=[dataset for part in parts for dataset in part.inputs],
        outputs=[dataset for part in parts for dataset in part.outputs],
        edges=grouped_by_pair(edges),
        definitions=_first_definitions(parts),
        queries=[query for part in parts for query in part.queries],
        problems=[problem for part in parts for problem in part.problems],
        unknown=any(part.unknown for part in parts),
        complete=all(part.complete for part in parts),
        xcom_pulls=[pull for part in parts for pull in part.xcom_pulls],
        datahub_jobs=[urn for part in parts for urn in part.datahub_jobs],
        run_facets=run_facets or None,
        job_facets=job_facets or None,
    )
