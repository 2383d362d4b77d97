"""The dataset facets that a transfer's own OpenLineage method gives, such as a table's schema.

Its datasets and its edges can be false, so nothing else is taken from it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import attrs

from lineage_compat import Dataset, DatasetKind, Lineage
from lineage_compat.integrations import attempt_state


class _Wanted(list[Lineage]):
    """What the reader found, if it asked for facets."""


def wanting_facets(lineage: Lineage) -> Lineage:
    """For the reader of an operator whose method has any. Other methods are never called."""
    attempt_state(_Wanted)[:] = [lineage]
    return lineage


def lineage_wanting_facets() -> Lineage | None:
    return next(iter(attempt_state(_Wanted)), None)


def facets_for(ours: Lineage, theirs: Lineage) -> Lineage | None:
    """Those of our datasets for which `theirs` has facets, with the facets."""
    inputs = list(_described(ours.inputs, theirs.inputs))
    outputs = list(_described(ours.outputs, theirs.outputs))
    return Lineage(inputs=inputs, outputs=outputs) if inputs or outputs else None


def _described(ours: Iterable[Dataset], theirs: Iterable[Dataset]) -> Iterator[Dataset]:
    named = {dataset: dataset for dataset in ours}
    for given in theirs:
        if given not in named:
            continue
        if not _has_true_schema(given, named[given]):
            facets = {k: facet for k, facet in (given.facets or {}).items() if k != "schema"}
            given = attrs.evolve(given, facets=facets, columns=None, column_types=None)
        if given.facets:
            yield given


def _has_true_schema(given: Dataset, ours: Dataset) -> bool:
    """The methods ask one end for its schema, and take the other end to have the same."""
    if ours.kind is DatasetKind.file:
        known = ours.columns or ours.columns_read or ()
        return {name.lower() for name in known} == {name.lower() for name in given.columns or ()}
    return bool(given.column_types)
