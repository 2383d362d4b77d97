"""One quote-aware pass that cuts a script at its semicolons and takes out the bulk.

Strings and quoted names are set aside, and comments and rows of literals dropped, so sqlglot's
tokenizer sees little text, no secret, and nothing that its versions read differently.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from sqlglot import TokenType

from lineage_compat.sql import _limits
from lineage_compat.sql._deadline import Deadline
from lineage_compat.sql._dialects import Dialect
from lineage_compat.sql._problems import TooLarge, Unreadable
from lineage_compat.sql._syntax import batches, quoting
from lineage_compat.sql._syntax.pieces import Piece, Quoted

UNBOUND = "__unbound__"
"""Stands for a parameter or template. As a word, it stays joined to a name that it is part of."""

_TOO_LONG = f"longer than {_limits.STATEMENT_CHARACTERS:,} characters in one statement"
_LONGEST_ROW = 5_000
# Each costs a search to the end of the script.
_MOST_UNCLOSED_QUOTES = 10
# MySQL runs what is in these, unless the version is one that no server has.
_CODE_COMMENT = re.compile(r"M?!(?!9{5})(?P<version>\d{5,6})?")
_BACKSLASHED = re.compile(r"\\(.)", re.DOTALL)
_CONTROL_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r"}
_PLAIN_INSERT = re.compile(r"\s*(?:INSERT|REPLACE)\s", re.IGNORECASE)
_HOLDS_STATEMENTS = re.compile(r"\s*(CREATE|REPLACE)( OR REPLACE)? (MACRO|RULE)\s", re.IGNORECASE)
# Athena hands these to Hive, whose strings have backslash escapes.
_HIVE_DDL = re.compile(r"\s*CREATE\s+EXTERNAL\s", re.IGNORECASE)
_BACKSLASHED_STRING = re.compile(quoting.quoted("'", backslash=True), re.DOTALL)
_STATEMENT_END = re.compile(r"\s*;")
_COPY_FROM_CLIENT = re.compile(r"\s*COPY\s.*\sFROM\s+STDIN\b", re.IGNORECASE | re.DOTALL)


def scan(sql: str, dialect: Dialect, line: int = 1) -> Iterator[Piece]:
    """The pieces of a script that starts on `line`."""
    return Scanner(sql, dialect, line, Deadline()).pieces()


class Scanner:
    """Has a method `_on_…` for each named group of `quoting.landmarks`."""

    def __init__(
        self, sql: str, dialect: Dialect, line: int, deadline: Deadline, more: tuple[str, ...] = ()
    ) -> None:
        # No database takes a NUL, so it is free to mark our own stand-ins.
        sql = sql.replace("\ufeff", "").replace("\0", " ")
        self.sql = sql.replace("\r\n", "\n").replace("\r", "\n")
        self.dialect = dialect
        self.deadline = deadline
        self.more_landmarks = more
        self.landmarks = quoting.landmarks(dialect, ";", more)
        self.is_at_start = True
        """The piece is blank so far."""
        self.has_own_delimiter = False
        self.at = 0
        self.piece = Piece(line)
        self.piece_start = 0
        self.finished: list[Piece] = []
        self.kept = 0
        self.unclosed_quotes = 0
        self.statements = 0
        self.literal_inserts: set[tuple[object, ...]] = set()
        self.is_literal_insert = False
        self.is_in_code_comment = False

    def pieces(self) -> Iterator[Piece]:
        while self._step():
            while self.finished:
                yield self.finished.pop(0)
            if excess := self._excess():
                fault = TooLarge(f"{excess}, and is cut off here")
                yield Piece(self.piece.line, fault=fault, original=self.remainder())
                return
        self._keep_code(self.sql[self.at :])
        self.at = len(self.sql)
        self._finish(ends_batch=True)
        yield from self.finished

    def _step(self) -> bool:
        self.deadline.check()
        if self.is_at_start and self._before_statement():
            return True
        match = self._next_landmark()
        if match is None:
            return False
        self._keep_code(self.sql[self.at : match.start()])
        self.at = match.end()
        getattr(self, f"_on_{match.lastgroup}")(match)
        return True

    def _before_statement(self) -> bool:
        """Take a client's command, if one comes next."""
        return False

    def _starts_command(self, at: int) -> bool:
        return False

    def remainder(self) -> str:
        """The text after the last piece that was given."""
        return self.sql[self.piece_start :]

    def discount(self, piece: Piece) -> None:
        """Don't count a piece towards the limits on a script's size."""
        self.kept -= piece.size
        self.statements -= 1

    def _next_landmark(self) -> re.Match[str] | None:
        if self.has_own_delimiter:
            return self.landmarks.search(self.sql, self.at)
        at = self.at
        while not (match := self.landmarks.match(self.sql, at)):
            self.deadline.check()
            hint = quoting.HINT.search(self.sql, at)
            if hint is None:
                return None
            # A line's hint is the break before it.
            at = max(hint.start() + hint[0].startswith("\n"), at + 1)
        return match

    def _excess(self) -> str | None:
        if self.statements > _limits.STATEMENTS:
            return f"more than {_limits.STATEMENTS:,} statements"
        if len(self.piece.parts) > _limits.STATEMENT_CHARACTERS:
            return _TOO_LONG
        if self.kept > _limits.SCRIPT_CHARACTERS:
            return f"longer than {_limits.SCRIPT_CHARACTERS:,} characters"
        return None

    def _keep(self, text: str) -> None:
        self.piece.parts.append(text)
        self.piece.size += len(text)
        if self.is_at_start and text.strip():
            self.is_at_start = False

    def _keep_code(self, text: str) -> None:
        if self.is_in_code_comment and "*/" in text:
            text, self.is_in_code_comment = text.replace("*/", " ", 1), False
        self._keep(text)

    def _drop(self, start: int, end: int) -> None:
        """Skip text, but keep its line breaks so that problems name the right line."""
        self.piece.parts.append("\n" * self.sql.count("\n", start, end) or " ")
        self.piece.size += 1
        self.at = end

    def _set_aside(self, kind: TokenType | None, text: str, start: int) -> None:
        self.piece.quoted.append(Quoted(kind, text))
        self._keep(" 'x'")
        self._drop(start, self.at)

    def _start_piece(self) -> None:
        self.piece = Piece(self.piece.line + self.sql.count("\n", self.piece_start, self.at))
        self.piece_start, self.is_at_start = self.at, True

    def _finish(self, *, ends_batch: bool) -> None:
        piece = self.piece
        piece.original = self.sql[self.piece_start : self.at]
        self._start_piece()
        piece.ends_batch = ends_batch
        if self.is_literal_insert:
            self.is_literal_insert = False
        else:
            self.literal_inserts.clear()
        self.statements += 1
        if piece.size > _limits.STATEMENT_CHARACTERS:
            piece.fault = TooLarge(_TOO_LONG)
        elif piece.size > _limits.OPERATORS and _operators(piece.text) > _limits.OPERATORS:
            piece.fault = TooLarge(f"more than {_limits.OPERATORS:,} operators in one statement")
        else:
            self.kept += piece.size
        self.finished.append(piece)

    def _on_end(self, match: re.Match[str]) -> None:
        text = self.piece.text
        if _HOLDS_STATEMENTS.match(text) and text.count("(") > text.count(")"):
            self._keep(";")
            return
        self._skip_copy_data(text)
        self._finish(ends_batch=match[0] != ";")

    def _skip_copy_data(self, statement: str) -> None:
        if self.dialect.inline_copy_data and _COPY_FROM_CLIENT.match(statement):
            data_end = self.sql.find("\n\\.", self.at)
            self.at = self.at if data_end < 0 else data_end + len("\n\\.")

    def _on_batch(self, match: re.Match[str]) -> None:
        # Oracle's lone slash is a division when it stands inside brackets or before an operand.
        after = self.sql[self.at : self.at + 200]
        is_before_command = self._starts_command(self.at + len(after) - len(after.lstrip()))
        if (
            "/" in match[0]
            and not is_before_command
            and batches.is_division(self.piece.text, after)
        ):
            self._keep("/")
        elif "/" not in match[0] and batches.wants_a_name(self.piece.text):
            self._keep(match[0])
        else:
            self._finish(ends_batch=True)

    def _on_delimiter(self, match: re.Match[str]) -> None:
        if not self.piece.is_blank:
            self._keep(match[0])
        else:
            self.landmarks = quoting.landmarks(
                self.dialect, match[0].split()[1], self.more_landmarks
            )
            self.has_own_delimiter = True

    def _on_comment(self, match: re.Match[str]) -> None:
        self._drop(*match.span())

    _on_remark = _on_comment

    def _on_block_comment(self, match: re.Match[str]) -> None:
        code = _CODE_COMMENT.match(self.sql, self.at)
        if code and (self.dialect.code_comments or (self.dialect.any_vendor and code["version"])):
            self.is_in_code_comment = True
            self._drop(match.start(), code.end())
            return
        end = self._end_of_comment()
        if end is None:
            self.piece.fault = Unreadable()
            end = len(self.sql)
        self._drop(match.start(), end)

    def _end_of_comment(self) -> int | None:
        if not self.dialect.nested_comments:
            end = self.sql.find("*/", self.at)
            return None if end < 0 else end + 2
        depth = 1
        for edge in quoting.COMMENT_EDGE.finditer(self.sql, self.at):
            depth += 1 if edge[0] == "/*" else -1
            if depth == 0:
                return edge.end()
        return None

    def _on_string(self, match: re.Match[str]) -> None:
        if self.dialect.hive_ddl and "\\'" in match[0] and _HIVE_DDL.match(self.piece.text):
            match = _BACKSLASHED_STRING.match(self.sql, match.start()) or match
            self.at = match.end()
        quote = match[0][-1]
        text = match[0][match[0].index(quote) + 1 : -1].replace(quote * 2, quote)
        if self.dialect.backslash_escapes or match.lastgroup == "escaped":
            text = _unescaped(text)
        self._set_aside(TokenType.STRING, text, match.start())

    _on_escaped = _on_apostrophe = _on_string

    def _on_raw(self, match: re.Match[str]) -> None:
        text = match[0].lstrip("rRbB")[1:-1]
        self._set_aside(TokenType.STRING, text, match.start())

    def _on_triple(self, match: re.Match[str]) -> None:
        text = _unescaped(match[0].lstrip("rRbB")[3:-3])
        self._set_aside(TokenType.STRING, text, match.start())

    def _on_path(self, match: re.Match[str]) -> None:
        self._set_aside(TokenType.STRING, match[0], match.start())

    def _on_name(self, match: re.Match[str]) -> None:
        close = match[0][-1]
        text = match[0][1:-1].replace(close * 2, close)
        self._set_aside(TokenType.IDENTIFIER, text, match.start())

    _on_bracketed = _on_name

    def _on_dollars(self, match: re.Match[str]) -> None:
        self._string_until(match[0], match)

    def _on_fenced(self, match: re.Match[str]) -> None:
        self._string_until(quoting.CLOSERS.get(match["fence"], match["fence"]) + "'", match)

    def _string_until(self, closer: str, match: re.Match[str]) -> None:
        end = self.sql.find(closer, self.at)
        if end < 0:
            self.piece.fault = Unreadable()
            self.at = len(self.sql)
            return
        self.at = end + len(closer)
        self._set_aside(TokenType.STRING, self.sql[match.end() : end], match.start())

    def _on_unclosed(self, match: re.Match[str]) -> None:
        self.piece.fault = Unreadable()
        self._keep("?")
        self.unclosed_quotes += 1
        if self.unclosed_quotes > _MOST_UNCLOSED_QUOTES:
            self.at = len(self.sql)

    def _on_parameter(self, match: re.Match[str]) -> None:
        self._keep(UNBOUND + "\n" * match[0].count("\n"))

    _on_braced = _on_parameter

    def _on_percent(self, match: re.Match[str]) -> None:
        self._keep("%")

    def _on_begin(self, match: re.Match[str]) -> None:
        # After BEGIN, sqlglot would take a word such as CALL and all that follows as one token.
        self._keep(match[0])
        self._set_aside(None, "", self.at)

    def _on_items(self, match: re.Match[str]) -> None:
        self._keep(match[0])
        if self.sql.count(",", self.at, self.at + 400) > 3:
            self._drop(self.at, self._end_of_run(quoting.literal_items(self.dialect)))

    def _on_rows(self, match: re.Match[str]) -> None:
        """Reduce rows of literals to one row of the same width."""
        self._keep(match[0])
        start = self.at
        first = quoting.literal_row(self.dialect).match(self.sql, start)
        if first is None:
            self.piece.row_start = len(self.piece.parts)
            return
        end = self.at = first.end()
        if not _STATEMENT_END.match(self.sql, end):
            end = self._end_of_run(quoting.more_literal_rows(self.dialect))
        if not self._skip_repeated_insert(end):
            self._keep(quoting.strings(self.dialect).sub("0", first[0]).replace("\n", " "))
            self._drop(start, end)
            self.piece.row_start = len(self.piece.parts)

    def _on_next_row(self, match: re.Match[str]) -> None:
        """After a row that has a name in it, go back to dropping the rows that have none."""
        piece = self.piece
        row = "" if piece.row_start is None else "".join(piece.parts[piece.row_start :]).strip()
        if row and _is_one_row(row):
            self.at = match.start()
            self._drop(self.at, self._end_of_run(quoting.more_literal_rows(self.dialect)))
            piece.row_start = len(piece.parts)
            if self.at > match.start():
                return
            self.at = match.end()
        elif row and (row.count("(") <= row.count(")") or len(row) > _LONGEST_ROW):
            piece.row_start = None
        self._keep(",")

    def _skip_repeated_insert(self, rows_end: int) -> bool:
        """A dump repeats one INSERT many thousand times, and only the first says anything new."""
        end = _STATEMENT_END.match(self.sql, rows_end)
        head = self.piece.text.strip() if end else ""
        if not end or not _PLAIN_INSERT.match(head):
            return False
        key = (head, *self.piece.quoted)
        if key not in self.literal_inserts:
            self.literal_inserts.add(key)
            self.is_literal_insert = True
            return False
        self.at = end.end()
        self._start_piece()
        return True

    def _end_of_run(self, pattern: re.Pattern[str]) -> int:
        end = self.at
        while more := pattern.match(self.sql, end):
            self.deadline.check()
            end = more.end()
        return end


def _operators(text: str) -> int:
    return sum(map(text.count, "+-*/|=<>,("))


def _is_one_row(text: str) -> bool:
    text = text.lstrip(", \t\n")
    depths = list(itertools.accumulate((c == "(") - (c == ")") for c in text))
    return text.startswith("(") and depths[-1] == 0 and depths.count(0) == 1


def _unescaped(text: str) -> str:
    return _BACKSLASHED.sub(lambda m: _CONTROL_CHARACTERS.get(m[1], m[1]), text)
