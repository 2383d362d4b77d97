"""The Iceberg and Delta tables that a task has met, so that each stands for its own files."""

from __future__ import annotations

from lineage_compat import Dataset, DatasetKind
from lineage_compat._model.locations import path_and_parents
from lineage_compat.integrations import to_dataset, with_symlink

_MAX_TABLES = 20_000


class KnownTables:
    def __init__(self) -> None:
        self.by_folder: dict[Dataset, Dataset] = {}

    def add(self, folder: str, table: Dataset | None = None) -> Dataset:
        """Gives the table. One that no catalog names is named after its folder."""
        place = to_dataset(folder)
        if table is None:
            table = self.by_folder.get(place) or table_at(folder)
        else:
            table = with_symlink(table, folder)
        if len(self.by_folder) < _MAX_TABLES:
            self.by_folder[place] = table
        return table

    def holding(self, file: Dataset) -> Dataset | None:
        if self.by_folder and file.kind is DatasetKind.file:
            for name in path_and_parents(file.name):
                if table := self.by_folder.get(Dataset(file.namespace, name)):
                    return table
        return None


def table_at(folder: str) -> Dataset:
    place = to_dataset(folder)
    return Dataset(place.namespace, place.name, kind=DatasetKind.table)
