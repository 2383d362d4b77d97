"""An event's row, and how the event is read back from it."""

from __future__ import annotations

import functools
import json
import zlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

import attrs

from lineage_compat._model.codec import decode
from lineage_compat._model.events import Event, State, TaskEvent, event_from_dict
from lineage_compat._model.lineage import Lineage
from lineage_compat._store import packing, tables
from lineage_compat._store.records import TaskKey, stored_elsewhere
from lineage_compat._store.tables import events, runs, tasks

# These two bound the memory of the decoded lineages that are kept.
_MOST_KEPT = 4096
_LONGEST_KEPT = 4096

DAMAGE = (IndexError, OverflowError, ValueError, zlib.error)
"""What `unpacked` raises for a damaged row."""

COLUMNS = (
    *(tasks.c.dag_id, tasks.c.task_id, runs.c.run_id, events.c.state, events.c.time),
    *(events.c.map_index, events.c.try_number, events.c.attempt, events.c.unknown, events.c.id),
    *(events.c.rowid, events.c.differences),
    *(events.c.run_template, events.c.lineage_template, events.c.rest_template),
)


class Entry(NamedTuple):
    """An event's row. `Store.events` gives the event."""

    key: TaskKey
    run_id: str
    state: State
    time: datetime
    map_index: int | None
    try_number: int
    attempt: bytes | None
    unknown: bool
    id: bytes
    arrival: int
    differences: bytes
    templates: tuple[int, int, int]


class Texts(NamedTuple):
    """The three parts of an event, each as JSON."""

    run: str
    lineage: str
    rest: str


def entry_of(row: Any) -> Entry:
    """From a row of `COLUMNS`."""
    return Entry._make((TaskKey(*row[:2]), row[2], tables.STATES[row[3]], *row[4:12], row[12:]))


def unpacked(entry: Entry, templates: Mapping[int, bytes]) -> Texts:
    known = stored_elsewhere(entry.id, entry.attempt, entry.run_id)
    differences, texts = iter(entry.differences), []
    for number in entry.templates:
        text = packing.unpack(differences, packing.decompressed(templates[number]), entry.time)
        texts.append(packing.restored(text, known))
    return Texts(*texts)


def event_of(texts: Texts) -> Event:
    event = event_from_dict(_without_lineage(texts))
    if not isinstance(event, TaskEvent):
        return event
    read = _kept_lineage if len(texts.lineage) < _LONGEST_KEPT else _lineage
    return attrs.evolve(event, lineage=read(texts.lineage))


def document_of(entry: Entry, texts: Texts) -> dict[str, Any]:
    document = _without_lineage(texts)
    if entry.key.task_id:
        document["lineage"] = json.loads(texts.lineage)
    return document


def _without_lineage(texts: Texts) -> dict[str, Any]:
    return {**json.loads(texts.rest), "run": json.loads(texts.run)}


def _lineage(text: str) -> Any:
    return decode(Lineage, json.loads(text))


# Decoding a lineage is most of the work, and a task has the same one run after run.
_kept_lineage = functools.lru_cache(maxsize=_MOST_KEPT)(_lineage)
