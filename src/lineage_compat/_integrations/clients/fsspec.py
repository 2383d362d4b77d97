"""fsspec, with s3fs, gcsfs and Airflow's `ObjectStoragePath`.

The methods for one file are watched. Those for many, with their globs and folders, call them.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from lineage_compat._integrations.clients._file_systems import UnknownFileSystem, url_in
from lineage_compat._integrations.clients._objects import Move, all_moved, copying_from, read_moves
from lineage_compat.integrations import (
    Call,
    Integration,
    Note,
    Patch,
    Watch,
    guarded,
    is_watching,
    location_of,
    record,
    without_data,
)


def _given(call: Call, *names: str) -> Any:
    return next(call.arguments[name] for name in names if name in call.arguments)


def _url(call: Call, *names: str) -> str | None:
    return url_in(call.instance, _given(call, *names))


def _opened(url: str | None, mode: str) -> list[Move]:
    moves: list[Move] = [(url, None)] if "r" in mode else []
    return moves if "r" in mode and "+" not in mode else [*moves, (None, url)]


def _open(call: Call) -> list[Move]:
    return _opened(_url(call, "path"), call.arguments.get("mode", "rb"))


def _open_many(call: Call) -> list[Move]:
    files = call.arguments["open_files"]
    return [move for f in files for move in _opened(url_in(call.instance, f.path), files.mode)]


def _read(call: Call) -> list[Move]:
    given = _given(call, "path", "paths", "url")
    paths = given if isinstance(given, list | tuple) else [given]
    return [(url_in(call.instance, path), None) for path in paths]


def _write(call: Call) -> list[Move]:
    return [(None, _url(call, "path"))]


def _download(call: Call) -> list[Move]:
    file = call.arguments.get("outfile") or _given(call, "lpath", "path2")
    return [(_url(call, "rpath", "path1"), location_of(file))]


def _upload(call: Call) -> list[Move]:
    return [(location_of(_given(call, "lpath", "path1")), _url(call, "rpath", "path2"))]


def _copy(call: Call) -> list[Move]:
    return [(_url(call, "path1", "old"), _url(call, "path2", "new"))]


def _merge(call: Call) -> list[Move]:
    parts = _given(call, "paths", "filelist")
    return [(url_in(call.instance, part), _url(call, "path")) for part in parts]


_MOVES: dict[str, Callable[[Call], list[Move]]] = {
    "open": _open,
    "open_async": _open,
    "open_many": _open_many,
    "cat": _read,
    "cat_file": _read,
    "cat_ranges": _read,
    "pipe_file": _write,
    "get_file": _download,
    "put_file": _upload,
    "cp_file": _copy,
    "mv": _copy,
    "mv_file": _copy,
    "merge": _merge,
}
_ASYNC = "_cat_file _pipe_file _get_file _put_file _cp_file _merge"
_METHODS = {
    "fsspec.spec:AbstractFileSystem": "open get_file put_file",
    "fsspec.implementations.local:LocalFileSystem": "get_file put_file cp_file mv mv_file",
    "fsspec.implementations.memory:MemoryFileSystem": "cat_file pipe_file cp_file",
    "fsspec.implementations.cached:WholeFileCacheFileSystem": "cat open_many",
    "fsspec.implementations.ftp:FTPFileSystem": "cat_file get_file mv",
    "fsspec.implementations.sftp:SFTPFileSystem": "get_file put_file mv",
    "fsspec.implementations.http:HTTPFileSystem": "_cat_file _pipe_file _get_file _put_file",
    "s3fs.core:S3FileSystem": f"{_ASYNC} open_async",
    "gcsfs.core:GCSFileSystem": f"{_ASYNC} _mv_file",
    "gcsfs.extended_gcsfs:ExtendedGcsFileSystem": f"{_ASYNC} _cat_ranges",
}
# These connect for a listing, or for a part of a file that was named when it was opened.
_WITHOUT_DATA = (
    "gcsfs.core:GCSFileSystem._call",
    "fsspec.implementations.http:HTTPFileSystem._exists",
    "fsspec.implementations.http:HTTPFileSystem._info",
    "fsspec.implementations.http:HTTPFile._fetch_all",
    "fsspec.implementations.http:HTTPFile._fetch_range",
    "fsspec.implementations.http:HTTPStreamFile.read",
)


def _note(call: Call) -> Note:
    if call.failed:
        return {}
    try:
        return all_moved(_MOVES[call.name.lstrip("_")](call))
    except UnknownFileSystem as unknown:
        return {"unobserved": f"the file system {unknown}"}


_IN_THE_LOOP = Watch("fsspec.asyn:sync", _note, read_moves)
_NOTED_FROM_OUTSIDE = (*_ASYNC.split(), "_mv_file")


def _note_loop(call: Call) -> Note | None:
    function = call.arguments.get("func")
    name = getattr(function, "__name__", "")
    is_request = name == "_call" and getattr(function, "__module__", "") == "gcsfs.core"
    return {} if is_request or name in _NOTED_FROM_OUTSIDE else None


def _run_in_the_loop(wrapped: Any, _instance: None, args: Any, kwargs: Any) -> Any:
    """A file system binds its blocking methods when it is made, which may be before any patch."""
    result = wrapped(*args, **kwargs)
    if len(args) > 1 and is_watching():
        with guarded("noting a call of fsspec"):
            _note_blocking_call(args[1], args[2:], kwargs)
    return result


def _note_blocking_call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    name = getattr(function, "__name__", "")
    if name not in _NOTED_FROM_OUTSIDE:
        return
    given = {**dict(zip(inspect.signature(function).parameters, args, strict=False)), **kwargs}
    system = getattr(function, "__self__", None) or given.get("self")
    if hasattr(type(system), "protocol"):
        record(_IN_THE_LOOP, Call(name, system, given))


def _copy_between_stores(wrapped: Any, path: Any, args: Any, kwargs: Any) -> Any:
    """It opens both files, and passes the data on through memory."""
    if not is_watching():
        return wrapped(*args, **kwargs)
    source = None
    with guarded("noting a copy"), contextlib.suppress(UnknownFileSystem):
        source = url_in(path.fs, path.path)
    with copying_from(source):
        return wrapped(*args, **kwargs)


def _note_whole_file(call: Call) -> Note | None:
    """From universal-pathlib 0.3, these open a local file without its file system."""
    if call.failed or call.instance.protocol not in ("", "file", "local"):
        return None
    return all_moved(_opened(location_of(call.instance.path), "r" if "read" in call.name else "w"))


INTEGRATION = Integration(
    name="fsspec",
    # Releases are named by their dates.
    libraries=dict.fromkeys(("fsspec", "gcsfs", "s3fs"), ">=2023.1,<2028"),
    watches=[
        *(
            Watch(f"{kind}.{method}", _note, read_moves)
            for kind, methods in _METHODS.items()
            for method in methods.split()
        ),
        *without_data(*_WITHOUT_DATA),
        *(
            Watch(f"airflow.sdk.io.path:ObjectStoragePath.{method}", _note_whole_file, read_moves)
            for method in ("read_bytes", "read_text", "write_bytes", "write_text")
        ),
        # Tasks, logs and XCom storage share one loop. This tells whose work runs on it.
        Watch("fsspec.asyn:sync", _note_loop, read_moves),
    ],
    patches=[
        # Applied after the watch, and so outside it.
        Patch("fsspec.asyn", "sync", _run_in_the_loop),
        Patch("airflow.io.path", "ObjectStoragePath._cp_file", _copy_between_stores),
        Patch("airflow.sdk.io.path", "ObjectStoragePath._cp_file", _copy_between_stores),
    ],
)
