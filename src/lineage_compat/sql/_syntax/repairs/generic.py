"""Repairs of vendors' syntax that sqlglot's generic grammar would take for something else."""

from __future__ import annotations

from sqlglot import Token, TokenType

from lineage_compat.sql._dialects import words
from lineage_compat.sql._syntax import calls
from lineage_compat.sql._syntax.cursor import NAME_TOKENS, Cursor
from lineage_compat.sql._syntax.repairs.base import Replacement, follows_word
from lineage_compat.sql._syntax.repairs.values import BEFORE_AN_OPERAND

_TYPES = words(
    """
    BIGINT BINARY BIT CHAR DATE DATETIME DATETIME2 DATETIMEOFFSET DECIMAL FLOAT INT INTEGER MONEY
    NCHAR NUMERIC NVARCHAR REAL SIGNED SMALLDATETIME SMALLINT TEXT TIME TIMESTAMP TINYINT
    UNIQUEIDENTIFIER UNSIGNED VARBINARY VARCHAR XML
    """
)


def top(here: Cursor) -> Replacement:
    """`TOP (5) a` looks like a call with an alias."""
    starts_list = here.peek(-1) in ("SELECT", "DISTINCT", "ALL")
    if not starts_list or not (here.peek() == "(" or here.peek().isdigit()):
        return None
    here.at += 1
    count = here.up_to(here.stream.partners.get(here.at, here.at) + 1)
    here.take("PERCENT")
    here.take("WITH TIES")
    return None if "SELECT" in count.words or here.word in ("AS", ",", "FROM") else []


def convert(here: Cursor) -> Replacement:
    """SQL Server's CONVERT has its type first, and MySQL's last."""
    name = here.token
    here.at += 1
    inside = here.group()
    arguments = inside.split() if inside else []
    if len(arguments) < 2 or not _is_type(arguments[0]):
        return None
    is_unclear = len(arguments) == 2 and _is_type(arguments[1]) and len(arguments[0]) == 1
    return None if is_unclear else [calls.plain_name(name), "(", arguments[1], ")"]


def _is_type(argument: Cursor) -> bool:
    return argument.word in _TYPES and argument.peek() in ("", "(")


def joined_name(here: Cursor) -> Replacement:
    """A table's name with a dash or a link in it: `my-project.d.t`, `t@remote`."""
    keyword = here.token
    here.at += 1
    if not here.at_name or here.peek(-2) == "DISTINCT":
        return None
    ahead = here.copy()
    while ahead.peek() == ".":
        ahead.at += 2
    ahead.at += 1
    if ahead.word not in ("-", "@") or not follows_word(ahead):
        return None
    is_link = ahead.word == "@"
    name = here.name()
    # In `EXTRACT(DAY FROM a.x-b.y)`, a dash subtracts.
    if not is_link and (len(name) != 3 or "-" not in name[0].text):
        return None
    tokens: list[str | Token] = []
    for text, quoted in name:
        tokens += [".", Token(TokenType.IDENTIFIER if quoted else TokenType.VAR, text)]
    return [keyword, *tokens[1:]]


def separator(here: Cursor) -> Replacement:
    here.at += 1
    return [] if here.string() is not None and here.word == ")" else None


def postgres_operator(here: Cursor) -> Replacement:
    """`~`, `@>`, `<@` and `@@` between two values."""
    if here.peek(-1) in BEFORE_AN_OPERAND or (here.word != "~" and not here.sees_joined()):
        return None
    if not here.take("~", "@ >", "< @", "@ @"):
        return None
    is_variable = here.peek(-1) == "@" and Cursor(here.stream, here.at - 1, here.end).sees_joined()
    return None if is_variable else ["||"]


def only(here: Cursor) -> Replacement:
    """PostgreSQL's `FROM ONLY t`."""
    is_table = here.peek(-1) in ("FROM", "JOIN")
    here.at += 1
    return [] if is_table and here and here.token.token_type in NAME_TOKENS else None
