"""One dataset for files that are one thing: a glob, a partitioned folder, an upload's parts."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Iterable, Mapping

import attrs

from lineage_compat._model import sources
from lineage_compat._model.lineage import Dataset, DatasetKind, Endpoint, Lineage
from lineage_compat._model.locations import (
    FOLDED_SOURCES,
    folder_above_pattern,
    parents_of,
    partition_of,
)
from lineage_compat._model.merge import grouped_by_pair

_FEWEST_ALIKE = 3
_FEWEST_IN_A_FOLDER = 20
_MAX_PARTITIONS = 1_000

_SERIAL = re.compile(r"(?i)\b[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b|[0-9a-f]{8,}|\d+")


def with_files_folded(found: Mapping[str, Lineage]) -> dict[str, Lineage]:
    """Each source's lineage, with the same folder standing for the same files in all of them."""
    read = _folders(found, "inputs")
    written = _folders(found, "outputs")
    if not read and not written:
        return dict(found)
    return {
        name: _folded(lineage, read, written) if name in FOLDED_SOURCES else lineage
        for name, lineage in found.items()
    }


def without_files_under(lineage: Lineage, folders: Iterable[Dataset]) -> Lineage:
    names = {(folder.namespace, folder.name) for folder in folders}

    def kept(dataset: Dataset) -> Dataset | None:
        places = [dataset.name, *parents_of(dataset.name)] if _is_file(dataset) else []
        return None if any((dataset.namespace, place) in names for place in places) else dataset

    return lineage.with_datasets(kept) if names else lineage


def _folders(found: Mapping[str, Lineage], side: str) -> dict[Dataset, str]:
    """For each file on one side that is part of something larger, the name of that."""
    named: set[tuple[str, str]] = set()
    names: dict[Dataset, str] = {}
    for source, lineage in found.items():
        for dataset in filter(_is_file, getattr(lineage, side)):
            name = dataset.name
            if source in FOLDED_SOURCES:
                name = names[dataset] = folder_above_pattern(name)
            # A whole bucket, as an outlet, would hide every name that joins this task to others.
            if name != "/" or source in (sources.OPERATOR, sources.OPERATOR_METHODS):
                named.add((dataset.namespace, name))
    for dataset, name in names.items():
        above = [parent for parent in parents_of(name) if (dataset.namespace, parent) in named]
        names[dataset] = above[-1] if above else name
    groups = _grouped({(dataset.namespace, name) for dataset, name in names.items()})
    final = {dataset: groups.get((dataset.namespace, n), n) for dataset, n in names.items()}
    return {dataset: name for dataset, name in final.items() if name != dataset.name}


def _grouped(files: set[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """The folder for files that differ only in their numbers, or that crowd one folder."""
    if len(files) < _FEWEST_ALIKE:
        return {}
    alike = collections.defaultdict(list)
    neighbours = collections.defaultdict(list)
    for namespace, name in files:
        alike[namespace, _SERIAL.sub("#", name)].append(name)
        neighbours[namespace, name.rpartition("/")[0]].append(name)
    folders = {}
    for fewest, groups in ((_FEWEST_IN_A_FOLDER, neighbours), (_FEWEST_ALIKE, alike)):
        for (namespace, _), names in groups.items():
            if len(names) >= fewest:
                folder = _common_folder(names)
                folders.update({(namespace, name): folder for name in names})
    # A file beside such parts, like `_SUCCESS` or a manifest, belongs to their folder.
    whole = {(namespace, folder) for (namespace, _), folder in folders.items() if folder != "/"}
    for namespace, name in files:
        above = [parent for parent in parents_of(name) if (namespace, parent) in whole]
        if above:
            folders[namespace, name] = above[-1]
    return folders


def _common_folder(names: list[str]) -> str:
    first, last = min(names).split("/")[:-1], max(names).split("/")[:-1]
    shared = []
    for ours, theirs in zip(first, last, strict=False):
        if ours != theirs:
            break
        shared.append(ours)
    return "/".join(shared) or "/"


def _is_file(dataset: Dataset) -> bool:
    return dataset.kind is DatasetKind.file


def _folded(lineage: Lineage, read: dict[Dataset, str], written: dict[Dataset, str]) -> Lineage:
    @functools.cache
    def end(old: Endpoint, is_source: bool) -> Endpoint:
        name = (read if is_source else written).get(old.dataset)
        if name is None:
            return old
        return Endpoint(Dataset(old.dataset.namespace, name, kind=DatasetKind.file), old.column)

    edges = [
        attrs.evolve(edge, source=end(edge.source, True), target=end(edge.target, False))
        for edge in lineage.edges
    ]
    return attrs.evolve(
        lineage,
        inputs=_folded_side(lineage.inputs, read, with_partitions=False),
        outputs=_folded_side(lineage.outputs, written, with_partitions=True),
        edges=grouped_by_pair(edges),
    )


def _folded_side(
    datasets: Iterable[Dataset], folders: dict[Dataset, str], *, with_partitions: bool
) -> list[Dataset]:
    members = collections.defaultdict(list)
    for dataset in datasets:
        members[dataset.namespace, folders.get(dataset, dataset.name)].append(dataset)
    folded = []
    for (_, name), files in members.items():
        partitions = [key for file in files for key in file.partitions]
        if with_partitions:
            partitions += filter(None, (partition_of(f.name) for f in files if f in folders))
        # Files with different columns leave the folder's open.
        columns = files[0].columns if len({file.columns for file in files}) == 1 else None
        kept = tuple(dict.fromkeys(partitions))[:_MAX_PARTITIONS]
        for file in files:
            folded.append(attrs.evolve(file, name=name, columns=columns, partitions=kept))
            kept = ()
    return folded
