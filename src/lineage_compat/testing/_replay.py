"""Calling a plugin as lineage-compat would, with no Airflow."""

from __future__ import annotations

import contextlib
import json
import random
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import attrs

from lineage_compat._config.connections import Connection, ConnectionUnavailable
from lineage_compat._config.context import SetupContext, observed
from lineage_compat._config.options import SECTION, Options
from lineage_compat._config.sections import Reading
from lineage_compat._model.events import DagEvent, Event, TaskEvent
from lineage_compat._model.lineage import Lineage
from lineage_compat._plugins.api import Check, FinishedTask, Rejected
from lineage_compat._plugins.loading import Plugin, as_plugin
from lineage_compat._safety.guard import caught
from lineage_compat.testing._arguments import checked, one_of
from lineage_compat.testing._builders import task_event
from lineage_compat.testing._scenarios import golden_events

Settings = Mapping[str, Mapping[str, object]]
Outage = Callable[[Any], contextlib.AbstractContextManager[object]]

_LARGEST_BATCH = 8


def replay(
    plugin: Any,
    events: Iterable[Event] | None = None,
    *,
    settings: Settings | None = None,
    connections: Iterable[Connection] = (),
    redeliver: bool = False,
    reorder: bool = False,
    fail_flush: bool = False,
    outage: Outage | None = None,
    seed: int = 0,
) -> Any:
    """Check a plugin, set it up, hand it `events` (by default every golden), and flush it.

    Gives the plugin's instance. `settings` are Airflow's, by section and key. Whatever the plugin
    raises reaches the test, except in an outage. `Rejected` always does.

    The other arguments add the faults of real delivery, which `seed` places:

    - `redeliver`: some events come again, at once or after later ones.
    - `reorder`: attempts overtake each other. Each still has its start before its end.
    - `fail_flush`: some flushes count as failed, as after a timeout, so their events come again.
    - `outage(plugin)` gives a context manager in which your backend is down. Some batches are
      tried inside it. Their events come again only if the plugin raised.
    """
    faults = {"redeliver": redeliver, "reorder": reorder, "fail_flush": fail_flush}
    for name, flag in faults.items():
        checked(name, flag, bool)
    if outage is not None and not callable(outage):
        raise TypeError("outage takes a function from the plugin to a context manager")
    chance = random.Random(checked("seed", seed, int))
    given = golden_events() if events is None else events
    queue = list(checked("events", given, tuple[TaskEvent | DagEvent, ...]))
    instance, loaded = _loaded(plugin)
    if not loaded.implements("on_task_event") and not loaded.implements("on_dag_event"):
        raise TypeError(f"{loaded.name} takes no events. To test its extractor, use `extract`.")
    if reorder:
        queue = _reordered(queue, chance)
    if redeliver:
        queue = _with_repeats(queue, chance)
    batches = _in_batches(queue, chance) if outage or any(faults.values()) else [queue]
    with _context(settings, connections) as context:
        _set_up(loaded, context)
        for number, batch in enumerate(batches):
            is_unlucky = number == 0 or chance.random() < 0.5
            if outage and is_unlucky:
                with outage(instance):
                    batch = _not_taken(loaded, batch)
            if fail_flush and is_unlucky:
                _deliver(loaded, batch)
            _deliver(loaded, batch)
    return instance


def extract(
    plugin: Any,
    operator: object,
    *,
    lineage: Lineage | None = None,
    event: TaskEvent | None = None,
    settings: Settings | None = None,
    connections: Iterable[Connection] = (),
) -> Lineage | None:
    """What a plugin's `extract_lineage` says of an operator, or of a stand-in for one.

    `event` gives the task, its run and its state. `lineage` is what the other sources found, and
    by default the event's.
    """
    event = checked("event", event, TaskEvent | None) or task_event()
    found = checked("lineage", lineage, Lineage | None) or event.lineage
    loaded = _loaded(plugin, needs="extract_lineage")[1]
    with _context(settings, connections) as context:
        _set_up(loaded, context)
        task = FinishedTask(
            task=event.task,
            run=event.run,
            state=event.state,
            operator=operator,
            connection=context.connection,
            lineage=found,
        )
        answer: Lineage | None = loaded.call("extract_lineage", task=task)
    if not isinstance(answer, Lineage | None):
        raise TypeError(f"extract_lineage must give a Lineage or None, not {answer!r}")
    return answer


def doctor_checks(
    plugin: Any,
    *,
    settings: Settings | None = None,
    connections: Iterable[Connection] = (),
) -> list[Check]:
    """A plugin's own lines in `lineage-compat doctor`. As there, its `setup` may fail first."""
    loaded = _loaded(plugin, needs="doctor_checks")[1]
    with _context(settings, connections) as context:
        with caught():
            loaded.call("setup", context=context)
        checks = list(loaded.call("doctor_checks", context=context) or ())
    for check in checks:
        if not isinstance(check, Check):
            raise TypeError(f"doctor_checks must give Check objects, not {check!r}")
    return checks


def _attempt(event: Event) -> tuple[object, ...]:
    run = event.deployment, event.run.dag_id, event.run.run_id
    if isinstance(event, DagEvent):
        return (*run, event.run.execution_id)
    task = event.task
    return (*run, task.task_id, task.map_index, task.try_number, task.attempt_id)


def _reordered(events: list[Event], chance: random.Random) -> list[Event]:
    waiting: dict[tuple[object, ...], list[Event]] = {}
    for event in events:
        waiting.setdefault(_attempt(event), []).append(event)
    turns = [_attempt(event) for event in events]
    chance.shuffle(turns)
    return [waiting[attempt].pop(0) for attempt in turns]


def _with_repeats(events: list[Event], chance: random.Random) -> list[Event]:
    """Now and then, and at the end, an earlier attempt is sent again from one of its events on."""
    sent: dict[tuple[object, ...], list[Event]] = {}
    queue = []
    for count, event in enumerate(events, 1):
        queue.append(event)
        sent.setdefault(_attempt(event), []).append(event)
        if count == len(events) or chance.random() < 0.5:
            again = sent[_attempt(events[chance.randrange(count)])]
            queue += again[chance.randrange(len(again)) :]
    return queue


def _in_batches(events: list[Event], chance: random.Random) -> Iterable[list[Event]]:
    start = 0
    while start < len(events):
        size = chance.randint(1, _LARGEST_BATCH)
        yield events[start : start + size]
        start += size


def _hand_over(plugin: Plugin, event: Event) -> None:
    plugin.call("on_task_event" if isinstance(event, TaskEvent) else "on_dag_event", event=event)


def _deliver(plugin: Plugin, batch: list[Event]) -> None:
    for event in batch:
        _hand_over(plugin, event)
    plugin.call("flush")


def _not_taken(plugin: Plugin, batch: list[Event]) -> list[Event]:
    """Try a batch, and give what would stay in the outbox."""
    taken = 0
    with caught() as handing_over:
        for event in batch:
            _hand_over(plugin, event)
            taken += 1
    with caught() as flushing:
        plugin.call("flush")
    for error in (handing_over.error, flushing.error):
        # Delivery would set the event aside, although only the backend was at fault.
        if isinstance(error, Rejected):
            raise error
    return batch if flushing.error else batch[taken:]


def _loaded(plugin: Any, needs: str | None = None) -> tuple[Any, Plugin]:
    if isinstance(plugin, str | list):
        raise TypeError(f"plugin takes a plugin's class, instance or module, not {plugin!r}")
    instance = plugin() if isinstance(plugin, type) else plugin
    loaded = as_plugin(getattr(plugin, "__name__", type(plugin).__name__), instance)
    if needs and not loaded.implements(needs):
        raise TypeError(f"{loaded.name} has no {needs} hook.")
    return instance, loaded


def _set_up(plugin: Plugin, context: SetupContext) -> None:
    plugin.call("setup", context=context)
    plugin.call("preload")


@contextlib.contextmanager
def _context(
    settings: Settings | None,
    connections: Iterable[Connection],
) -> Iterator[SetupContext]:
    """Nothing comes from the environment, so a test can't reach the user's own catalogue."""
    checked("settings", settings, Mapping[str, Mapping[str, object]] | None)
    connections = checked("connections", connections, tuple[Connection, ...])
    by_id: dict[str, Connection] = {connection.conn_id: connection for connection in connections}
    texts = {}
    for section, values in (settings or {}).items():
        for key, value in values.items():
            texts[section.lower(), key.lower()] = _as_typed(value)

    def setting(section: str, key: str) -> str | None:
        return texts.get((section.lower(), key.lower()))

    def connection(conn_id: str) -> Connection:
        if conn_id not in by_id:
            raise ConnectionUnavailable(f"pass connections=[Connection(conn_id={conn_id!r}, …)]")
        return by_id[conn_id]

    def check_keys(reading: Reading) -> None:
        for section, key in texts:
            if section == reading.section and not reading.is_shared:
                one_of(f"settings[{section!r}]", key, reading.options)

    with tempfile.TemporaryDirectory() as directory:
        texts.setdefault((SECTION, "directory"), directory)
        context = SetupContext(options=Options(), setting=setting, connection=connection)
        context = observed(context, check_keys)
        yield attrs.evolve(context, options=context.read_options(Options))


def _as_typed(value: object) -> str | None:
    """A value as it would stand in airflow.cfg."""
    if isinstance(value, dict | list | tuple):
        return json.dumps(value, ensure_ascii=False)
    return None if value is None else str(value)
