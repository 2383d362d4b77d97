"""Bringing the index up to date with the files, from where it stopped."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import attrs
import sqlalchemy as sa
from sqlalchemy.engine import Connection

from lineage_compat._model.codec import FormatError
from lineage_compat._store import reader, removal, writer
from lineage_compat._store.errors import DamagedIndex
from lineage_compat._store.records import Record, Recorder
from lineage_compat._store.tables import AnyText
from lineage_compat._store.times import MICROSECOND, Period, as_microseconds, from_microseconds

MOST_NAMED = 20
_BATCH_EVENTS = 4000
_BATCH_BYTES = 16 * 2**20
_DAY = 86_400 * 10**6
_MOST_PASSES = 10

OnProgress = Callable[[int, int], None]
"""Is told how many bytes of the files have been read, and of how many."""

files = sa.Table(
    "files",
    sa.MetaData(),
    sa.Column("name", AnyText, primary_key=True),
    sa.Column("reading", sa.Text, nullable=False),
)


@attrs.define
class FileProgress:
    """How far a file has been read, and what it held."""

    status: list[int] | None = None
    """What `_status` gave when it was read to its end."""
    offset: int = 0
    checksum: int = 0
    lines: int = 0
    last_line: tuple[int, int] = (0, 0)
    """Its length and checksum."""
    times: tuple[int, int] | None = None
    """Of the earliest event and the latest, in microseconds."""
    skipped: int = 0
    reasons: list[tuple[int, str]] = attrs.field(factory=list)
    """The first few lines that are not events."""
    torn: str | None = None
    """Why the last line is not an event yet. It is read again when the file has grown."""

    def skips(self) -> list[tuple[int, str]]:
        return [*self.reasons, (self.lines + 1, self.torn)] if self.torn else self.reasons

    def overlaps(self, times: tuple[int, int], margin: int) -> bool:
        if self.times is None:
            return False
        return self.times[0] <= times[1] + margin and times[0] - margin <= self.times[1]


class Batches:
    """Reads files, and hands their events to `store` a bounded number at a time."""

    def __init__(
        self,
        store: Callable[[list[Record], dict[str, FileProgress]], None],
        total_bytes: int,
        on_progress: OnProgress,
    ) -> None:
        self._store = store
        self._on_progress = on_progress
        self._total_bytes, self._done_bytes = total_bytes, 0
        self._recorder = Recorder()
        self._records: list[Record] = []
        self._bytes = 0
        self._readings: dict[str, FileProgress] = {}

    def read(self, path: Path, reading: FileProgress) -> None:
        """Goes on from `reading`, and updates it. Raises `OSError` and `NewerFormat`."""
        with path.open("rb", buffering=2**20) as file:
            status = _status(os.fstat(file.fileno()))
            start = file.seek(reading.offset)
            reading.status = reading.torn = None
            self._readings[path.name] = reading
            for _ in self._read_lines(path, file, reading):
                if len(self._records) >= _BATCH_EVENTS or self._bytes >= _BATCH_BYTES:
                    self.flush()
                    self._readings[path.name] = reading
                    self._on_progress(self._done_bytes + file.tell() - start, self._total_bytes)
            if reader.is_archive(path) and not start:
                reading.offset, reading.checksum = status[1], _checksum(file, 0, status[1])
            reading.status = status
            self._done_bytes += status[1] - start

    def flush(self) -> None:
        self._store(self._records, self._readings)
        self._records, self._bytes, self._readings = [], 0, {}

    def _read_lines(self, path: Path, file: IO[bytes], reading: FileProgress) -> Iterator[None]:
        is_archive = reader.is_archive(path)
        if is_archive and reading.offset:
            return
        if is_archive:
            # One that was left half read can only be begun again.
            reading.lines, reading.skipped, reading.reasons = 0, 0, []
        try:
            for line in reader.lines_of(path, file):
                is_whole = line.endswith(b"\n")
                reason = self._read_line(line, path, reading)
                if reason and not is_whole:
                    reading.torn = reason
                    return
                if reason:
                    reading.skipped += 1
                    if reading.skipped <= MOST_NAMED:
                        reading.reasons.append((reading.lines + 1, reason))
                reading.lines += is_whole
                if not is_archive:
                    reading.offset += len(line)
                    reading.checksum = zlib.crc32(line, reading.checksum)
                    reading.last_line = len(line), zlib.crc32(line)
                yield
        except reader.DamagedArchive as error:
            reading.torn = str(error)

    def _read_line(self, line: bytes, path: Path, reading: FileProgress) -> str | None:
        """Gives the reason, if it is not an event."""
        if line.isspace():
            return None
        try:
            record = self._recorder.record(reader.document_of(line, path, reading.lines + 1))
        except FormatError as error:
            return str(error)
        self._records.append(record)
        self._bytes += len(line)
        time = as_microseconds(record.time)
        earliest, latest = reading.times or (time, time)
        reading.times = min(earliest, time), max(latest, time)
        return None


def update(connection: Connection, path: Path, on_progress: OnProgress) -> dict[Path, FileProgress]:
    """Afterwards the tables hold what the files do. The caller keeps other updates out."""
    for _ in range(_MOST_PASSES):
        # A file that vanishes meanwhile is being compressed or pruned, so list them again.
        with contextlib.suppress(FileNotFoundError):
            return _update(connection, path, on_progress)
        connection.rollback()
    return _update(connection, path, on_progress)


def _update(
    connection: Connection, path: Path, on_progress: OnProgress
) -> dict[Path, FileProgress]:
    paths = {file.name: file for file in reader.event_files(path)}
    statuses = {name: _status(file.stat()) for name, file in paths.items()}
    try:
        known = {
            name: FileProgress(**json.loads(text))
            for name, text in connection.execute(files.select())
        }
    except (TypeError, ValueError):
        raise DamagedIndex("the index's list of files is damaged") from None
    lost = {
        name
        for name, reading in known.items()
        if name not in paths or not _goes_on(paths[name], reading, statuses[name])
    }
    if lost:
        has_new_archive = any(reader.is_archive(paths[name]) for name in paths.keys() - known)
        # A less full copy of a lost event has a time of its own, and may be in another file.
        _forget(connection, known, lost, margin=0 if has_new_archive else _DAY)
    readings = {name: known.get(name) or FileProgress() for name in paths}
    unread = [name for name in paths if readings[name].status != statuses[name]]

    def store(records: list[Record], progress: dict[str, FileProgress]) -> None:
        if records:
            writer.write(connection, records)
        if progress:
            rows = [
                {"name": n, "reading": json.dumps(attrs.asdict(r))} for n, r in progress.items()
            ]
            connection.execute(files.insert().prefix_with("OR REPLACE"), rows)
        # Other commands must not see events missing that are only being read again.
        if not lost:
            connection.commit()

    total = sum(statuses[name][1] - readings[name].offset for name in unread)
    batches = Batches(store, total, on_progress)
    for name in unread:
        batches.read(paths[name], readings[name])
    batches.flush()
    if lost:
        removal.delete_unused(connection)
    writer.renew_search_keys(connection)
    connection.commit()
    return {paths[name]: reading for name, reading in readings.items()}


def _forget(
    connection: Connection, known: dict[str, FileProgress], lost: set[str], margin: int
) -> None:
    """Delete the events of the lost files' times, and have the files of those times read again."""
    spans: list[tuple[int, int]] = []
    for start, end in sorted(filter(None, (known[name].times for name in lost))):
        # A day of many hosts is deleted as one.
        if spans and start <= spans[-1][1] + _DAY:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    for start, end in spans:
        period = Period(from_microseconds(start), from_microseconds(end) + MICROSECOND)
        removal.delete_events(connection, period)
    for name, reading in list(known.items()):
        if name in lost or any(reading.overlaps(span, margin) for span in spans):
            connection.execute(files.delete().where(files.c.name == name))
            del known[name]


def _status(status: os.stat_result) -> list[int]:
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _goes_on(path: Path, reading: FileProgress, status: list[int]) -> bool:
    """Whether the file still begins with what was read of it."""
    if reading.status == status:
        return True
    inode, size = status[:2]
    if size < reading.offset or (reader.is_archive(path) and size != reading.offset > 0):
        return False
    with path.open("rb") as file:
        if reading.status and reading.status[0] == inode and reading.status[1] < size:
            # It was appended to, as today's file is all the time. To check it all would be slow.
            length, checksum = reading.last_line
            return _checksum(file, reading.offset - length, reading.offset) == checksum
        return _checksum(file, 0, reading.offset) == reading.checksum


def _checksum(file: IO[bytes], start: int, end: int) -> int:
    checksum = 0
    for offset in range(start, end, 2**20):
        checksum = zlib.crc32(os.pread(file.fileno(), min(2**20, end - offset), offset), checksum)
    return checksum
