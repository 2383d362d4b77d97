"""A store of either kind, ready for questions."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from lineage_compat._config.options import Options
from lineage_compat._store.address import Address
from lineage_compat._store.store import Store
from lineage_compat._store.writer import renew_search_keys

if TYPE_CHECKING:
    from lineage_compat._store.indexing import FileProgress, OnProgress

Place = Path | Address

_QUERY_SECONDS = 300


def ignore(*_: object) -> None:
    pass


@contextlib.contextmanager
def opened(
    place: Place,
    *,
    on_skipped: Callable[[str], None] = ignore,
    on_progress: OnProgress = ignore,
    on_wait: Callable[[], None] = ignore,
    keeps_index: bool = True,
    options: Options | None = None,
) -> Iterator[Store]:
    """Safe beside writers, other readers and `prune`. Raises `StoreError` and `OSError`.

    A process that lives long opens the store for each question, and so sees the latest events.
    """
    # Each kind imports only its own driver.
    if isinstance(place, Path):
        from lineage_compat._store import index

        with index.opened(place, on_progress, on_wait, is_kept=keeps_index) as (connection, read):
            yield Store(
                connection, str(place), on_skipped, report_skipped(read, on_skipped), options
            )
        return

    from lineage_compat._store.postgres import Database

    database = Database(place)
    with database.connect() as connection:
        if database.begin(connection, seconds=_QUERY_SECONDS, may_idle=True):
            if renew_search_keys(connection):
                connection.commit()
                database.begin(connection, seconds=_QUERY_SECONDS, may_idle=True)
            yield Store(connection, str(place), on_skipped, options=options)
            return

    from lineage_compat._store import index

    # Reading creates no tables. An empty index gives the same answers.
    with index.empty() as connection:
        yield Store(connection, str(place), on_skipped)


def report_skipped(readings: Mapping[Path, FileProgress], on_skipped: Callable[[str], None]) -> int:
    """Name the first few lines that are not events, and count them all."""
    from lineage_compat._store.indexing import MOST_NAMED

    skips = [(path, *skip) for path, reading in readings.items() for skip in reading.skips()]
    for path, number, reason in skips[:MOST_NAMED]:
        on_skipped(f"{path}, line {number}, is skipped: {reason}")
    count = sum(reading.skipped + bool(reading.torn) for reading in readings.values())
    if count > MOST_NAMED:
        on_skipped(f"{count - MOST_NAMED} more lines are skipped")
    return count
