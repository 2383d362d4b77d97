"""Naming a dataset from whatever people use to name one."""

from __future__ import annotations

import os
from collections.abc import Callable

import attrs

from lineage_compat._databases.names import canonical, from_uri
from lineage_compat._model.lineage import Dataset, DatasetKind, Lineage
from lineage_compat._model.locations import location_dataset
from lineage_compat._safety.attributes import items, text
from lineage_compat._safety.guard import attribute_or_none

TEMPORARY = "temporary"


def to_dataset(item: object, render: Callable[[str], str] = str) -> Dataset:
    """The dataset of a URI, a path, or an object of ours, Airflow's or OpenLineage's.

    `render` is applied to each text in it first. Raises `TypeError` for anything else.
    """
    if isinstance(item, str):
        return from_uri(render(item))
    if uri := text(item, "uri"):
        return from_uri(render(uri))
    if url := text(item, "url"):
        return location_dataset(render(url))
    if isinstance(item, os.PathLike):
        return location_dataset(str(item) if "://" in str(item) else os.path.abspath(item))
    name = text(item, "name")
    if name and text(item, "cluster"):
        return _table_entity(item, name, render)
    if name and (namespace := text(item, "namespace")):
        described = item if isinstance(item, Dataset) else Dataset(namespace, name)
        return canonical(attrs.evolve(described, namespace=render(namespace), name=render(name)))
    raise TypeError(f"a {type(item).__name__} names no dataset")


def location_of(target: object) -> str | None:
    """For a note: a URL, or the absolute path of a path or an open file. None for a buffer."""
    if hasattr(type(target), "read") or type(target).__module__ == "tempfile":
        target = _path_of_open_file(target)
    if not isinstance(target, str | bytes | os.PathLike) or not target:
        return None
    # An object store's path may download its file when it is asked for a local one.
    if not isinstance(target, bytes) and "://" in str(target):
        return str(target)
    path = os.path.abspath(os.path.expanduser(os.fsdecode(target)))
    return None if path.startswith(("/dev/std", "/dev/null", "/dev/fd/", "/proc/")) else path


def _path_of_open_file(file: object) -> str | None:
    """Its `name` may instead be `<stdout>`, an object's key, or a member of an archive."""
    name = attribute_or_none(file, "name")
    if type(file).__module__ in ("zipfile", "tarfile") or not isinstance(name, str | bytes):
        return None
    return os.fsdecode(name) if os.path.exists(name) else None


def temporary_dataset(name: str) -> Dataset:
    """Something that lives only in the task, such as a table in memory.

    It is left out of the event, and what feeds it is linked to what it feeds.
    """
    return Dataset(TEMPORARY, name)


def with_conn_id(lineage: Lineage, find: Callable[[Dataset], str | None]) -> Lineage:
    """Each input and output that has no connection yet gets the one that `find` gives."""

    def reached(dataset: Dataset) -> Dataset:
        conn_id = None if dataset.conn_id else find(dataset)
        return attrs.evolve(dataset, conn_id=conn_id) if conn_id else dataset

    inputs, outputs = map(reached, lineage.inputs), map(reached, lineage.outputs)
    return attrs.evolve(lineage, inputs=inputs, outputs=outputs)


def _table_entity(table: object, name: str, render: Callable[[str], str]) -> Dataset:
    if database := text(table, "database"):
        name = f"{database}.{name}"
    types = {render(text(c, "name") or ""): text(c, "data_type") for c in items(table, "columns")}
    dataset = Dataset(
        render(text(table, "cluster") or ""),
        render(name),
        kind=DatasetKind.table,
        columns=tuple(types) or None,
        column_types={column: kind for column, kind in types.items() if kind} or None,
    )
    return canonical(dataset)


def completed(lineage: Lineage) -> Lineage:
    """Someone else's lineage in our spelling, with the ends of its edges among its datasets.

    What it only passes on from another source stays as that source gave it.
    """
    written = set(lineage.outputs)
    inputs, outputs = list(lineage.inputs), list(lineage.outputs)
    for edge in lineage.edges:
        # `UPDATE t SET a = 1 WHERE b = 2` has an edge from `t`, which is no input.
        if not (edge.found_by and edge.source.dataset in written):
            inputs.append(edge.source.dataset)
        outputs.append(edge.target.dataset)
    already_named = set(filter(_is_a_found_table, [*lineage.inputs, *lineage.outputs]))

    def respelled(dataset: Dataset) -> Dataset:
        ours = canonical(dataset)
        if dataset in already_named:
            # Its letter case may come from quotes in the SQL.
            return attrs.evolve(dataset, namespace=ours.namespace)
        return ours

    return attrs.evolve(lineage, inputs=inputs, outputs=outputs).with_datasets(respelled)


def _is_a_found_table(dataset: Dataset) -> bool:
    parts = [part for part in (dataset.database, dataset.schema, dataset.table) if part]
    return bool(dataset.found_by) and dataset.name == ".".join(parts)
