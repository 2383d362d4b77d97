"""Polars' lazy queries. A scan reads nothing until a query that holds it runs."""

from __future__ import annotations

import re
from typing import Any

import attrs

from lineage_compat import Dataset
from lineage_compat._integrations.frames._facts import Facts
from lineage_compat._integrations.frames._locations import locations
from lineage_compat._integrations.frames._notes import Place, column_names, note_now, unseen, writes
from lineage_compat._integrations.frames._polars_callbacks import is_reading_plan
from lineage_compat._integrations.frames._polars_plan import UNKNOWN, Plan, Rows
from lineage_compat._integrations.frames._tables import KnownTables
from lineage_compat._model.locations import path_and_parents
from lineage_compat.integrations import (
    Note,
    attempt_state,
    caller_frame,
    covering_call,
    is_watching,
    to_dataset,
)

# Every method of an eager frame runs a lazy query inside, and so does each `read_*`.
_EAGER_MODULES = ("polars.dataframe.", "polars.series.", "polars.functions.eager", "polars.io.")
_WILDCARD = re.compile(r"[*?\[]")
_MAX_SOURCES = 100_000


class Scans:
    """What each scan was given. A plan has only the files that a folder or a glob came to."""

    def __init__(self) -> None:
        self._given: dict[str, str] = {}

    def add(self, location: str) -> None:
        if len(self._given) < _MAX_SOURCES:
            start, *pattern = _WILDCARD.split(location, maxsplit=1)
            folder = start.rpartition("/")[0] if pattern else start
            self._given[location.removeprefix("file://")] = location
            self._given.setdefault(folder.removeprefix("file://").rstrip("/"), location)

    def places_of(self, paths: list[str]) -> list[Place]:
        tables = attempt_state(KnownTables)
        places: dict[Place, None] = {}
        for path in locations(paths):
            table = tables.holding(to_dataset(path)) if tables.by_folder else None
            given = (self._given.get(p) for p in path_and_parents(path.removeprefix("file://")))
            places[table or next(filter(None, given), path)] = None
        return list(places)


@attrs.frozen
class Target:
    """Where a query's rows go."""

    place: str | Dataset
    has_names: bool = True


@attrs.frozen
class Collected:
    """How an eager frame came to be, which holds for as long as nothing changes it in place."""

    names: list[str]
    scanned: list[Place]
    rows: Rows


collected: Facts[Collected] = Facts()
lazy_sinks: Facts[list[Target]] = Facts()


def changed_in_place(original: Any, instance: Any, args: Any, kwargs: Any) -> Any:
    collected.forget(instance)
    return original(*args, **kwargs)


def running(original: Any, instance: Any, args: Any, kwargs: Any) -> Any:
    """Around each function that runs one query, or a list of them."""
    result = original(*args, **kwargs)
    if kwargs.get("_eager"):
        return result
    caller = str(caller_frame().f_globals.get("__name__"))
    if caller.startswith(_EAGER_MODULES) or not is_watching() or covering_call():
        return result
    frames: Any = [instance]
    if instance is None:
        frames = args[0] if args else kwargs["lazy_frames"]
    if not isinstance(frames, list | tuple):
        note_now("polars:collect_all", lambda: unseen("queries that Polars took from an iterator"))
    elif instance is None and kwargs.get("lazy"):
        # They have only been joined into one query.
        lazy_sinks.set(result, [each for frame in frames for each in lazy_sinks.get(frame) or ()])
    else:
        results = result if isinstance(result, list) else [result] * len(frames)
        for frame, rows in zip(frames, results, strict=False):
            _note_run(frame, rows, is_polars_own=caller.startswith("polars."))
    return result


def _note_run(frame: Any, result: Any, *, is_polars_own: bool) -> None:
    def note() -> Note | None:
        plan = plan_of(frame)
        targets = lazy_sinks.get(frame)
        if targets:
            return written_note(plan, targets)
        if plan.is_sink and targets is None and not is_polars_own:
            return {**scans_note(plan), **unseen("a Polars sink that was made before the task")}
        if plan.scanned and type(result).__name__ == "DataFrame":
            collected.set(result, Collected(result.columns, list(plan.scanned), plan.rows))
        return scans_note(plan) or None

    note_now("polars:LazyFrame.collect", note)


def plan_of(frame: Any) -> Plan:
    token = is_reading_plan.set(True)
    try:
        return Plan(frame, attempt_state(Scans).places_of)
    finally:
        is_reading_plan.reset(token)


def scans_note(plan: Plan) -> Note:
    note: dict[str, Any] = {}
    if plan.scanned:
        note["reads"] = [(place, column_names(names)) for place, names in plan.scanned.items()]
    if not plan.is_whole:
        note.update(unseen("a Polars query whose plan does not show all its sources"))
    return note


def written_note(plan: Plan, targets: list[Target]) -> Note:
    if len(targets) > 1:
        # The plan of several sinks does not say which scan feeds which.
        return {**scans_note(plan), **(writes([target.place for target in targets]) or {})}
    return {**scans_note(plan), **edges_note(list(plan.scanned), plan.rows, targets[0])}


def edges_note(scanned: list[Place], rows: Rows, target: Target) -> Note:
    edges: list[tuple[Any, ...]] = []
    columns = rows.columns if target.has_names else {}
    for name, sources in columns.items():
        for origin, kind in sources.items():
            if origin != UNKNOWN:
                edges.append((*origin, name, kind))
    edges += [(*origin, None, kind) for origin, kind in rows.deciding]
    edges += [(place, None, None, None, "dataset") for place in scanned]
    unresolved = [name for name, sources in columns.items() if UNKNOWN in sources]
    written = writes([target.place], columns) or {}
    return {**written, "edges": edges, "unresolved": unresolved if scanned else []}
