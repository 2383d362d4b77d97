"""Polars' readers, writers, scans and sinks."""

from __future__ import annotations

import os
from typing import Any

from lineage_compat import Dataset, Lineage
from lineage_compat._integrations.frames import _polars_callbacks as callbacks
from lineage_compat._integrations.frames import _polars_queries as queries
from lineage_compat._integrations.frames import deltalake, pyiceberg
from lineage_compat._integrations.frames._database_urls import connection_at
from lineage_compat._integrations.frames._locations import locations
from lineage_compat._integrations.frames._notes import (
    TABLE_MET,
    after,
    argument,
    arrow_sources,
    reads,
    unseen,
    watch,
    writes,
)
from lineage_compat._integrations.frames._polars_queries import Scans, Target
from lineage_compat._integrations.frames._stack_levels import stack_level_patch
from lineage_compat._integrations.frames._tables import KnownTables
from lineage_compat.integrations import (
    Call,
    ExtractionContext,
    Integration,
    Note,
    Patch,
    Watch,
    attempt_state,
    covering_call,
    statements,
    to_dataset,
)

_STREAMED = ("csv", "ipc", "ndjson", "parquet")
_READ = (*_STREAMED, "avro", "csv_batched", "excel", "ipc_stream", "json", "lines", "ods")
_WRITTEN = (*_STREAMED, "avro", "excel", "ipc_stream", "json")
_RUNNING = (
    *("collect", "collect_async", "collect_batches", "execute"),
    *("fetch", "profile", "sink_batches"),
)
_IN_PLACE = ("__setitem__", "replace_column", "insert_column", "hstack")
_COMPILED_DRIVERS = ("adbc_driver", "arrow_odbc")
# These functions moved in Polars 2.
_WARNING_MODULES = ("polars._utils.various", "polars._warnings")


def _note_read(call: Call) -> Note | None:
    files = locations(call.arguments.get("source"))
    return reads(files, _columns_read(call)) if files else None


def _columns_read(call: Call) -> list[str] | None:
    arguments = call.arguments
    is_renamed = arguments.get("has_header") is False or arguments.get("new_columns")
    if is_renamed or call.name in ("read_lines", "read_csv_batched"):
        return None
    frames = call.result.values() if isinstance(call.result, dict) else [call.result]
    added = (arguments.get("row_index_name"), arguments.get("include_file_paths"))
    return [name for frame in frames for name in frame.columns if name not in added]


def _note_scan(call: Call) -> Note | None:
    source = call.arguments.get("source")
    sources = source if isinstance(source, list | tuple) else [source]
    open_files = []
    for each in sources:
        if isinstance(each, str | os.PathLike):
            for location in locations(each):
                attempt_state(Scans).add(location)
        else:
            open_files += locations(each)
    # No plan names an open file.
    return reads(open_files) or {}


def _target(call: Call) -> Target | None:
    given = argument(call, "path", "file", "workbook")
    # A partitioned sink, or a workbook that is already open.
    given = getattr(given, "_pl_partition_by", given)
    for name in ("base_path", "_base_path", "filename"):
        given = getattr(given, name, given)
    has_names = call.arguments.get("include_header", True)
    return next((Target(place, has_names) for place in locations(given)), None)


def _note_write(call: Call) -> Note | None:
    target = _target(call)
    return None if target is None else _frame_written(call.instance, target)


def _frame_written(frame: Any, target: Target) -> Note | None:
    collected = queries.collected.get(frame)
    if collected is None or collected.names != frame.columns:
        return writes([target.place], frame.columns if target.has_names else None)
    return queries.edges_note(collected.scanned, collected.rows, target)


def _note_sink(call: Call) -> Note | None:
    if covering_call():
        # An eager frame is written through a sink too.
        return None
    target = _target(call)
    if call.arguments.get("lazy"):
        queries.lazy_sinks.set(call.result, [target] if target else [])
        return {}
    plan = queries.plan_of(call.instance)
    return queries.written_note(plan, [target]) if target else queries.scans_note(plan)


def _table(call: Call, given: Any) -> Dataset | None:
    """An Iceberg or Delta table, however it was given."""
    if "delta" in call.name:
        return deltalake.known_table(given)
    if not isinstance(given, str | os.PathLike):
        return pyiceberg.known_table(given)
    if call.name != "sink_iceberg":
        return None
    return attempt_state(KnownTables).holding(to_dataset(call.result["metadata_path"][0]))


def _note_table_scan(call: Call) -> Note:
    _table(call, call.arguments["source"])
    return TABLE_MET


def _note_delta_read(call: Call) -> Note | None:
    table = _table(call, call.arguments["source"])
    return reads([table] if table else [], call.result.columns)


def _note_table_write(call: Call) -> Note | None:
    """The table's own library has noted the write, with its partitions. This adds the edges."""
    table = _table(call, call.arguments["target"])
    if table is None or call.arguments.get("mode") in ("merge", "ignore"):
        return None
    if call.name.startswith("sink_"):
        return queries.written_note(queries.plan_of(call.instance), [Target(table)])
    return _frame_written(call.instance, Target(table))


def _note_arrow_scan(call: Call) -> Note | None:
    dataset = call.arguments["ds"]
    places = arrow_sources.get(dataset)
    return (
        reads(places, call.arguments.get("with_columns") or dataset.schema.names)
        if places
        else None
    )


def _note_compiled_driver(call: Call) -> Note | None:
    connection = call.arguments.get("connection")
    is_odbc = isinstance(connection, str) and call.name == "read_database"
    is_adbc = call.arguments.get("engine") == "adbc"
    if is_odbc or is_adbc or type(connection).__module__.startswith(_COMPILED_DRIVERS):
        return unseen("an ADBC or ODBC connection")
    return None


def _note_uri_query(call: Call) -> Note:
    if call.failed:
        return {}
    texts = statements(call.arguments.get("pre_execution_query"))
    texts += statements(call.arguments["query"])
    return {"sql": texts, "connection": connection_at(call.arguments["uri"])}


def _read_uri_query(note: Note, context: ExtractionContext) -> Lineage:
    if note["connection"] is None:
        return context.unobserved("Polars' read_database_uri")
    return context.analyze(context.database_at(note["connection"]), note["sql"])


def _warn_once(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    """Reading a plan works it out again, and its warnings have been given already."""
    return None if callbacks.is_reading_plan.get() else original(*args, **kwargs)


INTEGRATION = Integration(
    name="polars",
    libraries={"polars": ">=1,<3"},
    watches=[
        *(watch(f"polars:read_{name}", _note_read) for name in _READ),
        *(watch(f"polars:scan_{name}", _note_scan) for name in (*_STREAMED, "lines")),
        *(watch(f"polars:DataFrame.write_{name}", _note_write) for name in _WRITTEN),
        *(watch(f"polars:LazyFrame.sink_{name}", _note_sink) for name in _STREAMED),
        watch("polars:DataFrame.serialize", _note_write),
        watch("polars:DataFrame.deserialize", _note_read),
        watch("polars:read_delta", _note_delta_read),
        watch("polars:scan_delta", _note_table_scan),
        watch("polars:scan_iceberg", _note_table_scan),
        watch(
            "polars.io.pyarrow_dataset.anonymous_scan:_scan_pyarrow_dataset_impl", _note_arrow_scan
        ),
        Watch("polars:read_database_uri", _note_uri_query, _read_uri_query),
        *(
            watch(f"polars:{name}", lambda call: unseen(f"Polars' {call.name}"))
            for name in ("scan_database", "scan_lance", "scan_external_reader")
        ),
    ],
    patches=[
        *callbacks.PATCHES,
        *(Patch("polars", f"LazyFrame.{name}", queries.running) for name in _RUNNING),
        *(Patch("polars", name, queries.running) for name in ("collect_all", "collect_all_async")),
        *(Patch("polars", f"DataFrame.{name}", queries.changed_in_place) for name in _IN_PLACE),
        *(
            after(f"polars:{method}_{name}", _note_table_write, "target", "mode")
            for method in ("DataFrame.write", "LazyFrame.sink")
            for name in ("delta", "iceberg")
        ),
        after("polars:read_database", _note_compiled_driver, "query", "connection"),
        after("polars:DataFrame.write_database", _note_compiled_driver, "table", "connection"),
        *(stack_level_patch(module, "find_stacklevel") for module in _WARNING_MODULES),
        *(Patch(module, "_polars_warn", _warn_once) for module in _WARNING_MODULES),
    ],
)
