"""OpenLineage's clients, whose events join the task's lineage. They still go where they went."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from lineage_compat import Lineage
from lineage_compat._integrations.children import ON_PROGRAM
from lineage_compat._integrations.children._lines import Scanner
from lineage_compat._integrations.children._state import OPENLINEAGE_FILE, Children
from lineage_compat.integrations import (
    Call,
    Command,
    ExtractionContext,
    Integration,
    Note,
    Patch,
    Watch,
    attempt_state,
    covering_call,
    guarded,
    is_airflows_own,
    is_watching,
)

_FOR_SPARK = (
    "Give Spark the OpenLineage listener, with no transport or with the console among them."
)


class _SparkLog:
    has_events = False


def _note_event(call: Call) -> Note:
    """The event is true even if its backend was down, and that backend is no dataset."""
    if not is_airflows_own() and not covering_call():
        serde = sys.modules["openlineage.client.serde"].Serde
        attempt_state(Children).receive(serde.to_json(call.arguments["event"]).encode())
    return {}


def _process_spark_log(original: Any, _hook: Any, args: Any, kwargs: Any) -> Any:
    if is_watching() and args:
        args = (_scanned(args[0]), *args[1:])
    return original(*args, **kwargs)


def _scanned(lines: Iterable[str]) -> Iterator[str]:
    scanner, log = Scanner(attempt_state(Children)), attempt_state(_SparkLog)
    for line in lines:
        with guarded("reading Spark's output"):
            scanner.read(line.encode(errors="replace"))
            log.has_events = log.has_events or scanner.has_reports
        yield line


def _read_spark(command: Command, context: ExtractionContext) -> Lineage:
    folder = attempt_state(Children).folder
    events = os.path.join(folder, OPENLINEAGE_FILE)
    # A file's clock is coarser than Python's.
    has_written = (
        folder and os.path.exists(events) and os.path.getmtime(events) > command.started - 1
    )
    if has_written or attempt_state(_SparkLog).has_events:
        return Lineage()
    if not context.unobserved_program(command.words[0]).problems:
        return Lineage()
    return context.unobserved(f"the program {command.program}", _FOR_SPARK)


INTEGRATION = Integration(
    name="openlineage",
    watches=[
        Watch("openlineage.client.client:OpenLineageClient.emit", _note_event, lambda *_: None)
    ],
    programs=dict.fromkeys(ON_PROGRAM["openlineage"], _read_spark),
    patches=[
        Patch(
            "airflow.providers.apache.spark.hooks.spark_submit",
            "SparkSubmitHook._process_spark_submit_log",
            _process_spark_log,
        )
    ],
)
