"""Deleting old events, except those that show what each task does now."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import attrs
import sqlalchemy as sa

from lineage_compat._model.codec import FormatError
from lineage_compat._model.events import State
from lineage_compat._safety import files
from lineage_compat._store import compress, index, opening, reader, removal, tables
from lineage_compat._store.address import Address
from lineage_compat._store.days import DayFile, day_files
from lineage_compat._store.errors import NewerFormat
from lineage_compat._store.filters import EVERYTHING, Filter
from lineage_compat._store.history import History
from lineage_compat._store.impact.recent import earlier_runs
from lineage_compat._store.indexing import OnProgress
from lineage_compat._store.postgres import Database
from lineage_compat._store.records import THE_DAG, Recorder, TaskKey, as_json, digest
from lineage_compat._store.store import Store
from lineage_compat._store.times import Period, start_of

KEPT = "kept-by-prune.jsonl"

_STATEMENT_SECONDS = 1800
_A_SUCCESS = Filter(states=(State.succeeded,))


@attrs.define
class Pruned:
    files: dict[Path, int] = attrs.field(factory=dict)
    """Those that were deleted, with their sizes."""
    failures: dict[Path, OSError] = attrs.field(factory=dict)
    events: int = 0
    """The number deleted from a database."""
    kept: int = 0
    """The number of old events that stay."""


def _runs_to_keep(store: Store, old: Filter) -> Iterator[tuple[TaskKey, set[str]]]:
    """For each task with an old event, the ids of the runs that some command would use."""
    history = History(store)
    for keys in tables.in_chunks(store.tasks(old)):
        kept: dict[TaskKey, set[str]] = {key: set() for key in keys}
        tasks = [key for key in keys if key.task_id != THE_DAG]
        currents = history.current(tasks)
        earlier = earlier_runs(history, currents)
        for current in currents:
            used = [current, *earlier[current.key]]
            kept[current.key].update(run.last.run.run_id for run in used)
        for choose in (history.latest, history.finished, history.last):
            for task in choose(tasks):
                kept[task.key].add(task.last.run.run_id)
        # One instance may have succeeded in a run that failed.
        for key, run in store.latest_runs(tasks, EVERYTHING, _A_SUCCESS).items():
            kept[key].add(run[0].run_id)
        dag_ids = [key.dag_id for key in keys if key.task_id == THE_DAG]
        for end in (False, True):
            for dag_id, event in history.dag_events(dag_ids, end=end).items():
                kept[TaskKey(dag_id, THE_DAG)].add(event.run.run_id)
        yield from kept.items()


def prune_files(
    path: Path,
    first_day: date,
    *,
    keeps_latest: bool = True,
    dry_run: bool = False,
    on_progress: OnProgress = opening.ignore,
) -> Pruned:
    """Delete the files of earlier days. What stays of them is first copied to `KEPT`.

    The caller holds `compress.rewriting`.
    """
    folder = reader.events_folder(path)
    old = [file for file in day_files(folder) if file.day < first_day]
    if path.is_file():
        old = [file for file in old if file.path == path]
    pruned = Pruned()
    renews_kept = bool(old) if keeps_latest else path.is_dir() or path.name == KEPT
    if not old and not renews_kept:
        return pruned
    # A late writer's event is either in these files by now, and may be kept, or in a new file.
    going = {file.path: file.path if dry_run else _closed(file) for file in old}
    cutoff = Filter(until=start_of(first_day))
    lines: list[bytes] = []
    if keeps_latest:
        with opening.opened(folder, on_progress=on_progress) as store:
            for key, run_ids in _runs_to_keep(store, cutoff):
                for run_id in sorted(run_ids):
                    entries = store.entries_of_run(key, run_id, cutoff)
                    lines += (as_json(document).encode() for document in store.documents(entries))
    pruned.kept = len(lines)
    if renews_kept and not dry_run:
        _replace_kept(folder / KEPT, lines, cutoff)
    for name, file in going.items():
        try:
            size = file.stat().st_size
            if not dry_run:
                file.unlink()
            pruned.files[name] = size
        except FileNotFoundError:
            pass
        except OSError as error:
            pruned.failures[name] = error
    if not dry_run:
        update_index(folder, on_progress)
    return pruned


def update_index(folder: Path, on_progress: OnProgress = opening.ignore) -> None:
    """If there is one. What was deleted then leaves it too, and no later command has to wait."""
    own = index.beside(folder)
    if own and os.access(own, os.W_OK):
        with contextlib.suppress(NewerFormat), opening.opened(folder, on_progress=on_progress):
            pass


def _closed(file: DayFile) -> Path:
    """One that can't be renamed can't be deleted either, which is reported."""
    with contextlib.suppress(OSError):
        return compress.close(file).path
    return file.path


def _replace_kept(path: Path, lines: list[bytes], old: Filter) -> None:
    """An earlier `prune` may have kept events that are not old for this one."""
    recorder, recent = Recorder(), []
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        for number, line in enumerate(file, 1):
            with contextlib.suppress(FormatError):
                time = recorder.record(reader.document_of(line, path, number)).time
                if old.until and time >= old.until:
                    recent.append(line.rstrip())
    if lines or recent:
        files.write_whole(path, b"\n".join([*lines, *recent, b""]), sync=True)
        compress.give_to_owner(path, of=path.parent)
    else:
        path.unlink(missing_ok=True)


def prune_database(
    address: Address, first_day: date, *, keeps_latest: bool = True, dry_run: bool = False
) -> Pruned:
    """Task by task, so that no transaction is long. Writers of recent events never wait for it."""
    database, pruned = Database(address), Pruned()
    events, runs, tasks = tables.events, tables.runs, tables.tasks
    cutoff = start_of(first_day)
    with database.connect() as connection:

        def begin() -> bool:
            connection.commit()
            return database.begin(connection, seconds=_STATEMENT_SECONDS)

        if not begin():
            return pruned
        store, old = Store(connection, str(address)), Filter(until=cutoff)
        chosen = _runs_to_keep(store, old) if keeps_latest else ((k, ()) for k in store.tasks(old))
        for key, run_ids in chosen:
            task = sa.select(tasks.c.id).where(tasks.c.digest == digest(*key)).scalar_subquery()
            is_old = (events.c.task == task) & (events.c.time < cutoff)
            digests = [digest(key.dag_id, run_id) for run_id in run_ids]
            is_kept = events.c.run.in_(sa.select(runs.c.id).where(runs.c.digest.in_(digests)))
            counts = sa.select(sa.func.count(), sa.func.count().filter(is_kept))
            total, kept = connection.execute(counts.select_from(events).where(is_old)).one()
            pruned.events += total - kept
            pruned.kept += kept
            if total > kept and not dry_run:
                connection.execute(events.delete().where(is_old, ~is_kept))
                begin()
        if not dry_run:
            removal.shorten_links(connection, Period(start_of(date.min), cutoff))
            begin()
            removal.delete_unused(connection, begin)
    return pruned
