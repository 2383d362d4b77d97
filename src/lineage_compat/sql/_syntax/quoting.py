"""Patterns for what a dialect quotes, and for lists that hold nothing but literals."""

from __future__ import annotations

import functools
import re

from lineage_compat.sql._dialects import Dialect

COMMENT_EDGE = re.compile(r"/\*|\*/")
CLOSERS = {"[": "]", "(": ")", "{": "}", "<": ">"}

_BIND = r"%s\b|%\([\w.-]+\)s"
_NUMBER = r"\d[\w.]*(?![\w.])"
_CONSTANT = r"(?:NULL|TRUE|FALSE|DEFAULT|SYSDATE|CURRENT_[A-Z]+)\b"
_TYPE = r"(?:::|AS\s)\s*\w+\b(?:\s(?:PRECISION|VARYING|WITH(?:OUT)?\sTIME\sZONE)\b)?"
_CALL_OR_TYPED_LITERAL = r"(?!(?:SELECT|SEL|FROM|TABLE|WITH)\b)[A-Z_]\w*(?=\s*[('\[])"
_ROW_NESTING = 3
# Shorter lists stay whole, since a PIVOT names its columns after them.
_LONG_LIST = 1000

_TRIPLE_QUOTED = "|".join(
    rf"{q * 3}[^{q}\\]*(?:(?:\\.|{q}(?!{q}{q}))[^{q}\\]*)*{q * 3}" for q in "'\""
)
# A variable, or a field of Python's `str.format`.
_FIELD = r"\$\{[\w:.]+\}|\{[A-Z_][\w.]*\}"
# A notebook marks its cells with comments.
_NO_CELL = r"(?!--[ ](?:COMMAND|MAGIC)\b)"
_GO = r"(?:^|(?<=;))[ \t]*GO(?:[ \t]+\d+)?[ \t]*;?[ \t]*(?=$|--)"
_LONE_SLASH = r"^[ \t]*/[ \t]*$"
# It ends a block in SQL*Plus, and a slash or RUN then runs that.
_LONE_STOP = r"^\.[ \t]*$(?=\s*(?:/|RUN\b|\Z))"
_DELIMITER = r"(?P<delimiter>^[ \t]*DELIMITER[ \t]+\S+)"
_IN_STAGE = r"[&$]\{[\w.]+\}|<%[ \w.]+%>|[\w$&.~%/=*-]|\"[^\"\n]*\"|\{\{.{0,200}?\}\}"
_ONE_FAMILY = {
    "generic": (
        r"(?P<bracketed>(?<![\w)\]\"`])(?<!\bARRAY )\[(?:\d+ ?)?[^\W\d][\w #$%&/?-]*\])",
        rf"(?P<batch>{_GO}|{_LONE_SLASH})",
        _DELIMITER,
        r"(?P<remark>^[ \t]*\#+[ \t][^\n]*)",
        # No string ends straight before a letter, so this backslash is an escape.
        r"(?P<apostrophe>'[^'\\]*\\'[A-Z][^'\\]*(?:\\.[^'\\]*)*')",
    ),
    "bigquery": (
        rf"(?P<triple>(?:\b[RB]{{1,2}})?(?:{_TRIPLE_QUOTED}))",
        r"(?P<raw>\b(?:RB?|BR)(?:'[^'\\]*(?:\\.[^'\\]*)*'|\"[^\"\\]*(?:\\.[^\"\\]*)*\"))",
    ),
    "spark": (r"(?P<raw>\bR(?:'[^']*'|\"[^\"]*\"))",),
    "oracle": (r"(?P<fenced>\bN?Q'(?P<fence>[^\s']))", rf"(?P<batch>{_LONE_SLASH}|{_LONE_STOP})"),
    "snowflake": (rf"(?P<path>@(?:{_IN_STAGE})+|\bfile://(?:<%[ \w.]+%>|[^\s;])+)",),
    "tsql": (rf"(?P<batch>{_GO})",),
    "mysql": (_DELIMITER,),
    "clickhouse": (r"(?P<braced>\{\w+:\s*\w[^{}\n]{0,80}\})",),
}
# Finds a place at or before the next landmark. A pattern that starts with one set of characters
# is searched for several times as fast as the landmarks themselves.
HINT = re.compile(
    r"""[-;'"`\[/\#{$%@&^~:<\\\n,_bBeEfFiInNqQrRuUvVxX]
        (?: (?<=[^\w\n,<])
          | (?<=<) %
          | (?<=,) \s*\(
          | (?<=\n) [ \t]* (?i: go | delimiter | exit | quit | [./\#:!] )
          | (?<=\w) (?<!\w\w) (?i: \w*['"] | &' | alue | egin | n\s*\( | ile: ) )""",
    re.VERBOSE,
)
FLAGS = re.IGNORECASE | re.MULTILINE | re.DOTALL


def quoted(opener: str, backslash: bool) -> str:
    close = r"\]" if opener == "[" else opener
    plain, escape = (rf"[^{close}\\]*", r"|\\.") if backslash else (f"[^{close}]*", "")
    return f"{re.escape(opener)}{plain}(?:(?:{close}{close}{escape}){plain})*{close}(?!{close})"


def _string(dialect: Dialect) -> str:
    return "|".join(quoted(quote, dialect.backslash_escapes) for quote in dialect.string_quotes)


def _landmark(dialect: Dialect, delimiter: str, more: tuple[str, ...]) -> str:
    comment = rf"(?:{'|'.join(map(re.escape, dialect.line_comments))})[^\n]*"
    names = "|".join(quoted(quote, backslash=False) for quote in dialect.name_quotes)
    escaped = quoted("'", backslash=True)
    choices = (
        f"(?P<end>{re.escape(delimiter)}|;)",
        *_ONE_FAMILY.get(dialect.family, ()),
        *more,
        rf"(?P<comment>{comment}(?:\s*{_NO_CELL}{comment}){{0,500}}|\{{\#[^#]{{0,2000}}\#\}})",
        r"(?P<block_comment>/\*)",
        rf"(?P<escaped>\bE{escaped})",
        rf"(?P<string>(?:\b(?:[NXB]|U&|_UTF8\w*|_LATIN1|_BINARY))?(?:{_string(dialect)}))",
        f"(?P<name>{names})",
        *([r"(?P<dollars>(?<![\w$])\$(?:[^\W\d]\w*)?\$)"] if dialect.dollar_quotes else []),
        rf"(?P<parameter>(?<![\w)])(?:{_BIND})|\{{\{{[^{{}}]{{0,500}}\}}\}}|{_FIELD})",
        r"(?P<percent>%%)",
        r"(?P<rows>(?<!\.)\bVALUES?\s*(?=\(|ROW\b))",
        r"(?P<next_row>,(?=\s*\())",
        r"(?P<items>\bIN\s*\(|\[)",
        r"(?P<begin>\bBEGIN\b)",
        f"(?P<unclosed>[{re.escape(dialect.string_quotes + dialect.name_quotes)}])",
    )
    return "|".join(choices)


def _row(dialect: Dialect) -> str:
    """A bracketed list with no name in it. No text matches two ways, so failing is quick."""
    atoms = (
        r"[\s,.+*|?]|-(?!-)|/(?![*/])",
        _NUMBER,
        _string(dialect),
        "E" + quoted("'", backslash=True),
        rf"{_CONSTANT}(?!\s*[('\[])",
        _TYPE,
        rf"(?!AS\s|E'){_CALL_OR_TYPED_LITERAL}",
        rf"{_BIND}|[:$]\w+\b",
    )
    flat = "|".join(atoms)
    row = rf"[(\[](?:{flat})*[)\]]"
    for _ in range(_ROW_NESTING):
        row = rf"[(\[](?:{flat}|{row})*[)\]]"
    return rf"(?:ROW\s*)?{row}"


@functools.lru_cache(maxsize=64)
def landmarks(dialect: Dialect, delimiter: str, more: tuple[str, ...]) -> re.Pattern[str]:
    """Finds the next thing that the scanner acts on. The group's name says which."""
    return re.compile(_landmark(dialect, delimiter, more), FLAGS)


@functools.cache
def literal_row(dialect: Dialect) -> re.Pattern[str]:
    return re.compile(_row(dialect), FLAGS)


@functools.cache
def more_literal_rows(dialect: Dialect) -> re.Pattern[str]:
    """Matches a stretch of further rows. The engine keeps a record of each, so not all at once."""
    gap = r"\s*(?:(?:--[^\n]*\n|/\*[^*]*\*/)\s*)*"
    return re.compile(rf"(?:{gap},{gap}{_row(dialect)}){{1,100}}", FLAGS)


@functools.cache
def literal_items(dialect: Dialect) -> re.Pattern[str]:
    """Matches a long stretch of a list of literals, each with its comma."""
    return re.compile(rf"(?:\s*(?:-?{_NUMBER}|{_string(dialect)})\s*,){{{_LONG_LIST}}}", FLAGS)


@functools.cache
def strings(dialect: Dialect) -> re.Pattern[str]:
    """Matches a string with its prefix or type, or a DB-API parameter, in a row of literals."""
    escaped = quoted("'", backslash=True)
    typed = rf"(?:\b[A-Z_]\w*\s*)?(?:{_string(dialect)})"
    return re.compile(rf"\bE{escaped}|{typed}|{_BIND}", FLAGS)
