"""A DAG's schedule as text that is the same on both majors and in every process.

A timetable's own `summary` won't do: its words changed in Airflow 3, and from 3.2 a worker's
timetables have none.
"""

from __future__ import annotations

from collections.abc import Iterator
from datetime import timedelta

from lineage_compat._safety.attributes import items, peek, text

_BY_CLASS = {
    "NullTimetable": None,
    "OnceTimetable": "@once",
    "ContinuousTimetable": "@continuous",
    "AssetTriggeredTimetable": "Asset",
    "DatasetTriggeredTimetable": "Asset",
    "PartitionedAssetTimetable": "Partitioned Asset",
}


def read_schedule(timetable: object) -> str | None:
    if timetable is None:
        return None
    name = type(timetable).__name__
    if name in _BY_CLASS:
        return _BY_CLASS[name]
    if name in ("AssetOrTimeSchedule", "DatasetOrTimeSchedule"):
        return f"Asset or {read_schedule(peek(timetable, 'timetable'))}"
    if name == "MultipleCronTriggerTimetable":
        parts = items(timetable, "timetables", "_timetables")
        return ", ".join(str(read_schedule(part)) for part in parts)
    if name == "EventsTimetable":
        return f"{len(items(timetable, 'event_dates'))} events"
    is_custom = not type(timetable).__module__.startswith("airflow.")
    if is_custom and (summary := text(timetable, "summary")):
        return summary
    if expression := text(timetable, "expression", "_expression"):
        return _without_preset(expression)
    delta = peek(timetable, "delta", "_delta")
    if isinstance(delta, timedelta):
        # Pendulum's durations print in words, until they have been serialized.
        return str(timedelta(seconds=delta.total_seconds()))
    return name if delta is None else str(delta)


def scheduling_assets(dag: object) -> list[object]:
    """The assets, aliases and references in its schedule, however they are combined."""
    timetable = peek(dag, "timetable")
    condition = peek(timetable, "asset_condition", "dataset_condition")
    return items(dag, "dataset_triggers") or list(_members(condition))


def _members(condition: object) -> Iterator[object]:
    kind = type(condition).__name__
    if kind.endswith(("All", "Any")):
        for member in items(condition, "objects"):
            yield from _members(member)
    elif condition is not None and not kind.startswith("_Null"):
        yield condition


def _without_preset(expression: str) -> str:
    """A worker on 3.2 has "@daily" where every other process has "0 0 * * *"."""
    if not expression.startswith("@"):
        return expression
    from airflow.utils.dates import cron_presets

    return cron_presets.get(expression, expression)
