"""PyArrow's readers and writers of files."""

from __future__ import annotations

import contextlib
import os
import sys
from types import FrameType
from typing import Any

from lineage_compat._integrations.frames._facts import Facts
from lineage_compat._integrations.frames._locations import UnknownPlace, locations
from lineage_compat._integrations.frames._notes import (
    Place,
    argument,
    arrow_sources,
    note_now,
    reads,
    unseen,
    watch,
    writes,
)
from lineage_compat.integrations import (
    Call,
    Integration,
    Note,
    Patch,
    covering_call,
    is_watching,
)

_PARQUET = "pyarrow.parquet"
_READERS = (
    *(f"{_PARQUET}:read_table", "pyarrow.orc:read_table", "pyarrow.feather:read_table"),
    *("pyarrow.feather:read_feather", "pyarrow.csv:read_csv", "pyarrow.csv:open_csv"),
    *("pyarrow.json:read_json", "pyarrow.json:open_json"),
)
# What these give reads in C, where we can't see it.
_OPENERS = (
    *("pyarrow.ipc:RecordBatchFileReader.__init__", "pyarrow.ipc:RecordBatchStreamReader.__init__"),
)
_READER_CLASSES = {
    f"{_PARQUET}:ParquetFile": ("read", "read_row_group", "read_row_groups", "iter_batches"),
    f"{_PARQUET}:ParquetDataset": ("read",),
    # What `ParquetDataset()` makes in PyArrow 14.
    f"{_PARQUET}.core:_ParquetDatasetV2": ("read",),
    "pyarrow.orc:ORCFile": ("read", "read_stripe"),
}
_WRITERS = (
    *(f"{_PARQUET}:{name}" for name in ("write_table", "write_to_dataset")),
    *(f"{_PARQUET}:ParquetWriter.__init__", "pyarrow.dataset:write_dataset"),
    *("pyarrow.orc:write_table", "pyarrow.orc:ORCWriter.__init__"),
    *("pyarrow.csv:write_csv", "pyarrow.feather:write_feather"),
    *("pyarrow.ipc:RecordBatchFileWriter.__init__", "pyarrow.ipc:RecordBatchStreamWriter.__init__"),
)
_FILE_PARAMETERS = (
    *("source", "input_file", "path_or_paths", "metadata_path"),
    *("where", "root_path", "base_dir", "output_file", "dest", "sink", "path"),
)
_IN_MEMORY = ("BufferReader", "BufferOutputStream", "FixedSizeBufferWriter", "MockOutputStream")
_ON_FILES = ("OSFile", "MemoryMappedFile", "CompressedInputStream", "CompressedOutputStream")
_STREAM_READS = ("read", "read_at", "read_buffer", "readinto", "download")
_DATASET = "pyarrow._dataset"
_SCANNING = ("to_table", "to_batches", "head", "take", "count_rows")

_scanners: Facts[Note] = Facts()
"""What each scanner will read, once it runs."""
_used: Facts[set[str]] = Facts()
"""The methods of each stream that have been noted."""
_opened: Facts[list[str]] = Facts()
"""The files behind each reader and stream, which keeps no path itself."""


def _files(call: Call) -> list[str]:
    file = argument(call, *_FILE_PARAMETERS)
    if any(kind.__name__ == "NativeFile" for kind in type(file).__mro__):
        return _files_of_stream(file)
    return locations(file, call.arguments.get("filesystem"))


def _files_of_stream(stream: Any) -> list[str]:
    if files := _opened.get(stream):
        return files
    if type(stream).__name__ in (*_IN_MEMORY, "PythonFile") or _is_for_a_table():
        return []
    with contextlib.suppress(OSError, ValueError, AttributeError):
        return [os.readlink(f"/proc/self/fd/{stream.fileno()}")]
    raise UnknownPlace("a PyArrow stream")


def _is_for_a_table() -> bool:
    """PyIceberg writes a table's files on threads that outlast the call that started them."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if str(frame.f_globals.get("__name__")).startswith("pyiceberg."):
            return True
        frame = frame.f_back
    return False


def _names(data: Any) -> list[object] | None:
    """Of a table, a reader, a schema or a pandas frame."""
    if type(data).__module__.startswith("pandas"):
        return list(data.columns)
    if not type(data).__module__.startswith("pyarrow"):
        return None
    names: list[object] | None = getattr(getattr(data, "schema", data), "names", None)
    return names


def _note_read(call: Call) -> Note | None:
    options = call.arguments.get("read_options")
    # Such names are not the file's own.
    is_renamed = any(
        getattr(options, option, None) for option in ("column_names", "autogenerate_column_names")
    )
    return reads(_files(call), None if is_renamed else _names(call.result))


def _note_write(call: Call) -> Note | None:
    has_names = getattr(call.arguments.get("write_options"), "include_header", True)
    data = argument(call, "table", "data", "df", "schema")
    written = writes(_files(call), _names(data) if has_names else None)
    scanned = _scanners.get(data) or reads(_sources(data), _names(data))
    return {**(scanned or {}), **(written or {})} or None


def _sources(dataset: Any) -> list[Place]:
    """Empty for data in memory."""
    if (known := arrow_sources.get(dataset)) is not None:
        return known
    if type(dataset).__name__ == "UnionDataset":
        return [place for child in dataset.children for place in _sources(child)]
    if type(dataset).__name__ == "FileSystemDataset":
        # Never ask for its `filesystem`: that crashes the process if it was made from a buffer.
        files = [file for file in dataset.files if file != "<Buffer>"]
        if files and not (os.path.isabs(files[0]) and os.path.exists(files[0])):
            raise UnknownPlace("a PyArrow dataset that dataset() did not make in the task")
        return [*locations(files)]
    return []


def _note_dataset(call: Call) -> Note | None:
    """It has listed the files and read a schema, but no rows."""
    source = call.instance if call.name == "filter" else call.arguments.get("source")
    parts = source if isinstance(source, list | tuple) else [source]
    places = [place for part in parts for place in _sources(part)] or [*_files(call)]
    if not places:
        return None
    arrow_sources.set(call.result, places)
    return {}


def _scan(call: Call) -> Note:
    dataset = call.arguments["dataset"] if call.instance is None else call.instance
    columns = call.arguments.get("columns")
    if call.name == "count_rows" or isinstance(columns, dict):
        # The keys are new names for expressions.
        return reads(_sources(dataset)) or {}
    stored = dataset.schema.names
    names = stored if columns is None else [name for name in columns if name in stored]
    return reads(_sources(dataset), names) or {}


def _note_scanner(call: Call) -> Note:
    _scanners.set(call.result, _scan(call))
    return {}


def _note_whole_datasets(call: Call) -> Note | None:
    datasets = (call.instance, call.arguments.get("right_dataset"))
    return reads(place for dataset in datasets for place in _sources(dataset))


def _note_opened(call: Call) -> Note | None:
    """By a file system."""
    if _is_for_a_table():
        return {}
    files = locations(call.arguments["path"], call.instance)
    _opened.set(call.result, files)
    return reads(files) if "input" in call.name else writes(files)


def _bytes_moved(original: Any, stream: Any, args: Any, kwargs: Any) -> Any:
    """For a stream that a compiled class has opened, which no patch can see."""
    result = original(*args, **kwargs)
    if type(stream).__name__ in _ON_FILES and is_watching():
        name, used = original.__name__, _used.get(stream) or set()
        if name not in used and not covering_call():
            _used.set(stream, {name, *used})
            note = writes if name in ("write", "upload") else reads
            note_now(f"pyarrow:{name}", lambda: note(_files_of_stream(stream)))
    return result


def _rows_written(original: Any, writer: Any, args: Any, kwargs: Any) -> Any:
    """A `CSVWriter` is made in compiled code, and does not say where it writes."""
    if type(writer).__name__ == "CSVWriter":
        note_now("pyarrow:CSVWriter", lambda: unseen("PyArrow's CSVWriter"))
    return original(*args, **kwargs)


def _note_reader(call: Call) -> Note | None:
    files = _files(call)
    _opened.set(call.instance, files)
    return {} if files else None


def _note_readers_read(call: Call) -> Note | None:
    columns = _names(call.result) or call.arguments.get("columns")
    if columns is None:
        columns = _names(getattr(call.instance, "schema_arrow", None))
    return reads(_opened.get(call.instance) or (), columns)


def _note_stream(call: Call) -> Note | None:
    files = _files(call)
    _opened.set(call.result, files)
    if call.name.endswith("memory_map"):
        return {}
    return reads(files) if call.name == "input_stream" else writes(files)


def _note_copy(call: Call) -> Note | None:
    sources, targets = (
        locations(argument(call, end, short), argument(call, f"{end}_filesystem") or call.instance)
        for end, short in (("source", "src"), ("destination", "dest"))
    )
    if not sources or not targets:
        return None
    edge = (sources[0], None, None, None, "dataset")
    return {**(reads(sources) or {}), **(writes(targets) or {}), "edges": [edge]}


INTEGRATION = Integration(
    name="pyarrow",
    libraries={"pyarrow": ">=14,<28"},
    watches=[
        *(watch(target, _note_read) for target in _READERS),
        *(watch(target, lambda call: reads(_files(call))) for target in _OPENERS),
        *(watch(target, _note_write) for target in _WRITERS),
        *(watch(f"{owner}.__init__", _note_reader) for owner in _READER_CLASSES),
        *(
            watch(f"{owner}.{method}", _note_readers_read)
            for owner, methods in _READER_CLASSES.items()
            for method in methods
        ),
        *(watch(f"{_PARQUET}:read_{part}", lambda _call: {}) for part in ("schema", "metadata")),
        watch("pyarrow:input_stream", _note_stream),
        watch("pyarrow:output_stream", _note_stream),
        watch("pyarrow.fs:copy_files", _note_copy),
        *(watch(f"pyarrow:{name}", _note_stream) for name in ("memory_map", "create_memory_map")),
        watch("pyarrow._fs:FileSystem.copy_file", _note_copy),
        *(
            watch(f"pyarrow._fs:FileSystem.open_{name}", _note_opened)
            for name in ("input_file", "input_stream", "output_stream", "append_stream")
        ),
        *(watch(f"pyarrow.dataset:{n}", _note_dataset) for n in ("dataset", "parquet_dataset")),
        watch(f"{_DATASET}:Dataset.filter", _note_dataset),
        *(watch(f"{_DATASET}:Dataset.{name}", _scan) for name in _SCANNING),
        *(
            watch(f"{_DATASET}:Dataset.{name}", _note_whole_datasets)
            for name in ("get_fragments", "sort_by", "join", "join_asof")
        ),
        watch(f"{_DATASET}:Dataset.scanner", _note_scanner),
        watch(f"{_DATASET}:Scanner.from_dataset", _note_scanner),
        *(
            watch(f"{_DATASET}:Scanner.{name}", lambda call: _scanners.get(call.instance))
            for name in (*_SCANNING, "scan_batches", "to_reader")
        ),
    ],
    patches=[
        *(
            Patch("pyarrow.lib", f"NativeFile.{name}", _bytes_moved)
            for name in (*_STREAM_READS, "write", "upload")
        ),
        *(
            Patch("pyarrow.lib", f"_CRecordBatchWriter.{name}", _rows_written)
            for name in ("write_table", "write_batch")
        ),
    ],
)
