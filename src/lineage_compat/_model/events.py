"""The events that plugins receive."""

from __future__ import annotations

import json
from datetime import datetime
from typing import Any, TypeVar

import attrs

from lineage_compat._model.codec import FormatError, decode, encode
from lineage_compat._model.context import Dag, Run, Task, TaskOutline, TaskResult
from lineage_compat._model.lineage import Lineage, TextEnum
from lineage_compat._model.plans import Plan

FORMAT = 1

_E = TypeVar("_E", bound="_Event")


class State(TextEnum):
    """The state of an attempt or a DAG run."""

    started = "started"
    succeeded = "succeeded"
    failed = "failed"
    skipped = "skipped"


@attrs.frozen(kw_only=True)
class Source:
    """One place where lineage was looked for, and how much it gave."""

    name: str
    inputs: int = 0
    outputs: int = 0
    edges: int = 0


@attrs.frozen(kw_only=True)
class _Event:
    id: str
    """A UUID that stays the same on every redelivery."""
    state: State = attrs.field(converter=State)
    time: datetime
    run: Run
    dag: Dag = attrs.field()
    deployment: str = "default"
    airflow_version: str | None = None
    plan: Plan | None = None
    """Set if the event is planned: `lineage-compat scan` made it, and nothing ran."""

    @dag.default
    def _bare_dag(self) -> Dag:
        return Dag(dag_id=self.run.dag_id)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form, as plain values."""
        return {"format": FORMAT, "type": _TYPE_NAMES[type(self)], **encode(self)}

    def to_json(self) -> str:
        """The JSON form, as one line of ASCII."""
        return json.dumps(self.to_dict(), separators=(",", ":"))

    @classmethod
    def from_json(cls: type[_E], text: str | bytes) -> _E:
        """The event that `to_json` wrote. Raises `FormatError` for anything else."""
        event = event_from_json(text)
        if not isinstance(event, cls):
            raise FormatError(f"this is a {type(event).__name__}, not a {cls.__name__}")
        return event


@attrs.frozen(kw_only=True)
class TaskEvent(_Event):
    """The start or the end of one attempt at a task."""

    task: Task
    lineage: Lineage = attrs.field(factory=Lineage)
    error: str | None = None
    will_retry: bool | None = None
    """On a failure, whether another try follows."""
    sources: tuple[Source, ...] = ()


@attrs.frozen(kw_only=True)
class DagEvent(_Event):
    """The start or the end of a DAG run."""

    reason: str | None = None
    """On an end, the reason that Airflow gives for it."""
    tasks: tuple[TaskOutline, ...] = ()
    """On a start, the DAG's tasks."""
    results: tuple[TaskResult, ...] = ()
    """On an end, each task instance's final state."""


Event = TaskEvent | DagEvent

_TYPES: dict[str, type[TaskEvent] | type[DagEvent]] = {"task": TaskEvent, "dag": DagEvent}
_TYPE_NAMES: dict[type, str] = {kind: name for name, kind in _TYPES.items()}


def event_from_json(text: str | bytes) -> Event:
    """Read either kind of event. Raises `FormatError` for anything else."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"not JSON: {error}") from None
    return event_from_dict(document)


def event_from_dict(document: object) -> Event:
    """Read what `to_dict` gave."""
    if not isinstance(document, dict) or type(document.get("format")) is not int:
        raise FormatError('not a lineage-compat event: it has no "format" number')
    if document["format"] != FORMAT:
        raise FormatError(
            f"this event has format {document['format']}, and this release reads format "
            f"{FORMAT}: upgrade lineage-compat"
        )
    kind = _TYPES.get(str(document.get("type")))
    if kind is None:
        raise FormatError('not a lineage-compat event: "type" is neither "task" nor "dag"')
    event: Event = decode(kind, document)
    return event
