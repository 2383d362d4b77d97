"""Doing once, in a parent, what is the same for every task that it will fork."""

from __future__ import annotations

import importlib.util
from datetime import datetime, timezone

import attrs

from lineage_compat._config.connections import Connection
from lineage_compat._config.options import Options
from lineage_compat._config.runtime import AirflowRuntime
from lineage_compat._databases.base import database_of
from lineage_compat._databases.registry import database_types
from lineage_compat._extract.extraction import apply_patches
from lineage_compat._integrations.facets import with_row_count
from lineage_compat._integrations.registry import registry
from lineage_compat._masking.masker import masker_for
from lineage_compat._model.context import Run, Task
from lineage_compat._model.events import Source, State, TaskEvent, event_from_json
from lineage_compat._safety.guard import caught

# Enough kinds of clause to fill the parser's and our own lazy tables.
_SAMPLE = """WITH w AS (SELECT a, 'x' AS b FROM db.s.t WHERE c > 1)
INSERT INTO db.s.u (a, b) SELECT w.a, sum(v.d * 2) FROM w JOIN db.s.v v ON v.a = w.a GROUP BY 1"""


def preload(runtime: AirflowRuntime, options: Options) -> None:
    registry().load_installed()
    apply_patches(runtime, options)
    # The patterns for errors are compiled on first use, and any problem needs them.
    masker_for(options).error(OSError())
    # Every task compares its libraries' versions with those that we know.
    importlib.import_module("packaging.specifiers").SpecifierSet(">=1").contains("1")
    # All that a parent holds makes each fork dearer, so it loads only what its providers use.
    for known in database_types():
        with caught():
            if known.provider and importlib.util.find_spec(known.provider):
                _analyze_sample(known.dialect, options)
                database_of(
                    Connection(conn_id="", conn_type=known.connection_types[0], host="db"), {}
                )


def _analyze_sample(dialect: str, options: Options) -> None:
    """From SQL to an event's JSON and back. The result is thrown away."""
    from lineage_compat.sql import analyze
    from lineage_compat.sql._shape import shape_of

    # These compile some thirty patterns, which every statement that a task runs passes through.
    importlib.import_module("lineage_compat._integrations.drivers.row_counts")
    shape_of(_SAMPLE)
    lineage = analyze(_SAMPLE, dialect=dialect)
    lineage = attrs.evolve(lineage, outputs=[with_row_count(table, 1) for table in lineage.outputs])
    event = TaskEvent(
        id="",
        state=State.started,
        time=datetime.now(timezone.utc),
        run=Run(dag_id="", run_id=""),
        task=Task(dag_id="", task_id="", run_id=""),
        lineage=masker_for(options).lineage(lineage),
        sources=(Source(name=""),),
    )
    event_from_json(event.to_json())
