"""Reports as lines of output, for a child that shares no disk with its task.

People write `::lineage-compat:: JSON`. Our own reports may be long, so they come in numbered parts
that a pipe writes whole and that no container runtime splits.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator

from lineage_compat._integrations.children._state import MAX_BYTES, Children
from lineage_compat.integrations import caught

MAX_LINE_BYTES = 1_000_000

_WHOLE = b"::lineage-compat::"
_PART = b"::lineage-compat-part::"
# What OpenLineage's Java client logs before each event.
_CONSOLE = b"ConsoleTransport: {"
_JAVA_PROGRAMS = ("java", "spark-submit", "spark2-submit", "spark3-submit", "spark-sql")
_PART_BYTES = 3_000
_NUMBERED = re.compile(rb" ([0-9a-f]{8}) (\d{1,5})/(\d{1,5}) (.*)", re.DOTALL)
# Docker stores a long line in pieces of this size, and Kubernetes may put a time before each.
_STORED_PIECE_BYTES = 16_384
_TIME = re.compile(rb"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}(?:Z|[+-]\d\d:\d\d) ")


def as_lines(report: bytes) -> Iterator[bytes]:
    name = os.urandom(4).hex().encode()
    starts = range(0, len(report), _PART_BYTES)
    for number, start in enumerate(starts, start=1):
        part = report[start : start + _PART_BYTES]
        yield b"%b %b %d/%d %b\n" % (_PART, name, number, len(starts), part)


class Scanner:
    """Finds the reports in one stream of output, however that is cut into chunks."""

    def __init__(self, children: Children) -> None:
        self.has_reports = False
        self.has_statement = False
        """Whether somebody stated the lineage, which answers for all that the command ran."""
        self.programs: set[str] = set()
        """Those that reported for themselves."""
        self.is_from_main_process = False
        self._children = children
        self._line = bytearray()
        self._is_too_long = False
        self._parts: dict[bytes, dict[int, bytes]] = {}
        self._bytes_in_parts = 0

    def read(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._extend(end)
            self._end_line()
        self._extend(rest)

    def close(self) -> None:
        self._end_line()
        self._children.lost_reports += len(self._parts)
        self._parts.clear()

    def _extend(self, text: bytes) -> None:
        if self._is_too_long:
            return
        self._line += text
        if len(self._line) > MAX_LINE_BYTES:
            if _WHOLE in self._line or _CONSOLE in self._line:
                self._children.lost_reports += 1
                self._is_too_long = True
                self._line.clear()
            else:
                # A progress bar never ends its line, and one of our parts may follow it.
                del self._line[: -2 * _PART_BYTES]

    def _end_line(self) -> None:
        line = bytes(self._line).rstrip(b"\r")
        self._line.clear()
        self._is_too_long = False
        if _PART in line:
            self._read_part(line.partition(_PART)[2])
        elif _WHOLE in line or _CONSOLE in line:
            self._read_whole(line)

    def _read_whole(self, line: bytes) -> None:
        line = _TIME.sub(b"", line, count=0 if len(line) > _STORED_PIECE_BYTES else 1)
        before, marker, report = line.partition(_WHOLE)
        if not marker:
            self.programs.update(_JAVA_PROGRAMS)
            self.is_from_main_process = True
            self._receive(b"{" + line.partition(_CONSOLE)[2])
        # A line that only quotes one, as `set -x` does, goes on after the JSON.
        elif not before.strip() or report.rstrip().endswith(b"}"):
            self.has_statement = True
            self._receive(report)

    def _read_part(self, text: bytes) -> None:
        found = _NUMBERED.fullmatch(text)
        self._bytes_in_parts += len(text)
        if found is None or self._bytes_in_parts > MAX_BYTES:
            self._children.lost_reports += 1
            return
        parts = self._parts.setdefault(found[1], {})
        parts[int(found[2])] = found[4]
        if len(parts) == int(found[3]):
            del self._parts[found[1]]
            report = b"".join(parts[number] for number in sorted(parts))
            self._receive(report)
            # The task's end says what is wrong with it.
            with caught():
                document = json.loads(report)
                self.has_statement |= "stated" in document
                self.programs.update(map(str, document["programs"]))
                self.is_from_main_process |= document["is_main"] is True

    def _receive(self, report: bytes) -> None:
        self.has_reports = True
        self._children.receive(report)


class PartRemover:
    """Takes our own lines out of a stream, since an operator may return its output as an XCom."""

    def __init__(self) -> None:
        self.held = b""
        """The end of the stream so far, if it may be the start of such a line."""
        self._is_removing = False

    def without_parts(self, chunk: bytes) -> bytes:
        text, self.held = self.held + chunk, b""
        kept, position = [], 0
        while position < len(text):
            sought = b"\n" if self._is_removing else _PART
            found = text.find(sought, position)
            if not self._is_removing:
                kept.append(text[position:] if found < 0 else text[position:found])
            if found < 0:
                break
            position = found + len(sought)
            self._is_removing = not self._is_removing
        if kept and not self._is_removing:
            for length in range(len(_PART) - 1, 0, -1):
                if text.endswith(_PART[:length]):
                    kept[-1], self.held = kept[-1][:-length], _PART[:length]
                    break
        return b"".join(kept)
