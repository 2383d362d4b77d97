"""Copying events from files into PostgreSQL."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from lineage_compat._store import reader, tables, writer
from lineage_compat._store.address import Address
from lineage_compat._store.indexing import Batches, FileProgress, OnProgress
from lineage_compat._store.postgres import Database
from lineage_compat._store.records import Record

_STATEMENT_SECONDS = 300


def load(
    paths: Sequence[Path], address: Address, on_progress: OnProgress
) -> tuple[int, dict[Path, FileProgress]]:
    """Gives the number of events that were read, and what each file held."""
    database, count = Database(address), 0
    readings: dict[Path, FileProgress] = {}

    def unread() -> list[Path]:
        listed = dict.fromkeys(file for path in paths for file in reader.event_files(path))
        return [file for file in listed if file not in readings]

    with database.connect() as connection:

        def store(records: list[Record], _: object) -> None:
            nonlocal count
            if records:
                database.begin(connection, seconds=_STATEMENT_SECONDS, create=True)
                writer.write(connection, records)
                connection.commit()
                count += len(records)

        batches = Batches(store, sum(file.stat().st_size for file in unread()), on_progress)
        # A file that is compressed meanwhile comes back under another name.
        while files := unread():
            for file in files:
                with contextlib.suppress(FileNotFoundError):
                    reading = FileProgress()
                    batches.read(file, reading)
                    readings[file] = reading
        batches.flush()
        if database.begin(connection, seconds=_STATEMENT_SECONDS):
            # Without this, the first queries are planned as if the tables were empty.
            connection.exec_driver_sql(f"ANALYZE {', '.join(tables.metadata.tables)}")
            connection.commit()
    return count, readings
