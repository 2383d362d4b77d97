"""Cuts SQL into tokens in each way that its quotes and comments could be meant.

A connection's dialect may be unknown or wrong, and a server's settings change what a backslash
does. So every dialect's quoting is recognised in every dialect.
"""

from __future__ import annotations

import itertools
import re
from typing import NamedTuple

from lineage_compat.sql._dialects import Dialect
from lineage_compat.sql._redaction.keywords import KEYWORDS
from lineage_compat.sql._syntax.quoting import CLOSERS, COMMENT_EDGE, quoted

_TOKEN = re.compile(
    r"""(?P<string>(?:[nN]?[qQ]|[uU]&|[rRbB]{2}|[nNeExXbBrRgG]|_[a-zA-Z0-9]{1,12})?['"])
      | (?P<url>[a-zA-Z][a-zA-Z0-9+]{0,20}://)
      | (?P<dollars>\$(?:[^\W\d]\w{0,100})?\$)
      | (?P<bind>%\([\w.-]{1,100}\)s | %s\b | \$\{[\w:.]{1,100}\})
      | (?P<number>\d[\w]*(?:[.-]\d\w*)*)
      | (?P<word>\w+(?:-\w+){1,8}(?=\.[^\W\d]) | @{0,2}\w[\w$]*)
      | (?P<comment>--|//|\#+)
      | (?P<block>/\*|\{\#)
      | (?P<name>[`\[])
      | (?P<stray>\*/(?!\*))
      | (?P<symbol>[<>!=:]=|<>|=>|\|\||::|\S)""",
    re.VERBOSE,
)
_QUOTED = {
    (quote, backslash): re.compile(quoted(quote, backslash), re.DOTALL)
    for quote in "'\"`["
    for backslash in (False, True)
}
_TRIPLE_QUOTED = {
    quote: re.compile(rf"{quote * 3}(?:[^\\]|\\.)*?{quote * 3}", re.DOTALL) for quote in "'\""
}
_WORD = re.compile(r"\w*")
# Teradata and Db2 write a literal's type after it.
_SUFFIXES = frozenset({"", "X", "XB", "XC", "XI"})


class Reading(NamedTuple):
    """One answer to each question on which dialects contradict each other."""

    backslash_escapes: bool
    nested_comments: bool
    triple_quotes: bool


class Quoted(NamedTuple):
    """A string, a quoted name or a comment, whose content lies between `start` and `end`."""

    start: int
    end: int
    after: int
    quote: str = ""
    """The character that stands doubled in the content, if one does."""
    backslash_escapes: bool = False


class Unclosed(Exception):
    """A quote or a comment has no end. The argument is where its content starts."""


class Misread(Exception):
    """What was taken for code is probably the inside of a string or a comment."""


def readings(sql: str, dialect: Dialect) -> list[Reading]:
    """The dialect's own reading, then each other one that could differ for this text."""

    def choices(own: bool, matters: bool) -> tuple[bool, ...]:
        return (own, not own) if matters else (own,)

    has_triple_quotes = dialect.family == "bigquery"
    combinations = itertools.product(
        choices(dialect.backslash_escapes, "\\'" in sql or '\\"' in sql),
        choices(dialect.nested_comments, sql.count("/*") > 1),
        choices(has_triple_quotes, not has_triple_quotes and ("'''" in sql or '"""' in sql)),
    )
    return [Reading(*combination) for combination in combinations]


def next_token(sql: str, at: int) -> re.Match[str] | None:
    """A whole word, number or symbol, or the opening of anything longer."""
    return _TOKEN.search(sql, at)


def read_string(opening: re.Match[str], reading: Reading, dialect: Dialect) -> Quoted:
    sql, start = opening.string, opening.end()
    prefix, quote = opening[0][:-1].upper(), opening[0][-1]
    if opening.lastgroup == "dollars":
        return _until(sql, start, opening[0])
    if prefix.endswith("Q") and quote == "'":
        fence = sql[start : start + 1]
        return _until(sql, start + 1, CLOSERS.get(fence, fence) + quote)
    if reading.triple_quotes and sql.startswith(quote * 2, start):
        if (match := _TRIPLE_QUOTED[quote].match(sql, start - 1)) is None:
            raise Unclosed(start + 2)
        found = Quoted(start + 2, match.end() - 3, match.end(), backslash_escapes=True)
    else:
        is_raw = prefix == "R" and dialect.family == "spark"
        backslash = prefix == "E" or (reading.backslash_escapes and not is_raw)
        found = read_quoted(sql, start - 1, backslash)
    if quote == "'" or quote in dialect.string_quotes:
        _check_neighbour(sql, found.after)
    return found


def read_quoted(sql: str, at: int, backslash: bool = False) -> Quoted:
    if (match := _QUOTED[sql[at], backslash].match(sql, at)) is None:
        raise Unclosed(at + 1)
    return Quoted(at + 1, match.end() - 1, match.end(), sql[at], backslash)


def read_comment(opening: re.Match[str], reading: Reading) -> Quoted:
    sql, start = opening.string, opening.end()
    if opening[0] == "{#":
        return _until(sql, start, "#}")
    if not reading.nested_comments:
        return _until(sql, start, "*/")
    depth = 1
    for edge in COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return Quoted(start, edge.start(), edge.end())
    raise Unclosed(start)


def unescaped(sql: str, literal: Quoted) -> tuple[str, list[int]]:
    """A literal's value, and where in `sql` each of its characters starts and the last one ends."""
    characters, places = [], []
    at = literal.start
    while at < literal.end:
        places.append(at)
        character = sql[at]
        if character == "\\" and literal.backslash_escapes:
            at += 1
            character = {"n": "\n", "r": "\r", "t": "\t"}.get(sql[at], sql[at])
        elif character == literal.quote:
            at += 1
        characters.append(character)
        at += 1
    return "".join(characters), [*places, literal.end]


def _until(sql: str, start: int, closer: str) -> Quoted:
    end = sql.find(closer, start)
    if end < 0:
        raise Unclosed(start)
    return Quoted(start, end, end + len(closer))


def _check_neighbour(sql: str, at: int) -> None:
    """A string that runs into a word, as in `'O'Brien'`, did not end there."""
    word = _WORD.match(sql, at)
    if word and word[0].upper() not in KEYWORDS and word[0].upper() not in _SUFFIXES:
        raise Misread
