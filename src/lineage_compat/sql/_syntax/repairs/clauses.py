"""Repairs of the other clauses of a query."""

from __future__ import annotations

from sqlglot import Token, TokenType

from lineage_compat.sql._syntax.cursor import NAME_TOKENS, Cursor
from lineage_compat.sql._syntax.repairs.base import (
    Replacement,
    dropping,
)

_Parts = list[str | Token | Cursor]
_QUERIES = ("SELECT", "WITH", "FROM")
_ENDS_OF_VALUES = (
    *NAME_TOKENS,
    TokenType.STRING,
    TokenType.NUMBER,
    TokenType.R_BRACKET,
    TokenType.END,
)


def settings(here: Cursor) -> Replacement:
    return dropping("SETTINGS …")(here) if here.peek(2) == "=" else None


def pipe_operator(here: Cursor) -> Replacement:
    """The pipe operators that are short for a star with modifiers or further columns."""
    here.at += 1
    if short := here.take("WINDOW", "DISTINCT"):
        return ["|> EXTEND" if short == "WINDOW" else "|> SELECT DISTINCT *"]
    operator = here.take("DROP", "RENAME", "SET")
    items = here.until("|>")
    if operator != "SET":
        modifier = "EXCEPT" if operator == "DROP" else operator
        return [f"|> SELECT * {modifier} (", items, ")"] if operator else None
    parts: list[str | Token | Cursor] = []
    for item in items.split():
        name = item.until("=")
        item.skip()
        parts += [",", item, "AS", name]
    return ["|> SELECT * REPLACE (", *parts[1:], ")"]


def pipe_aggregate(here: Cursor) -> Replacement:
    """`|> AGGREGATE` gives its keys first, and older sqlglot its aggregates."""
    if not here.take("|> AGGREGATE"):
        return None
    keys = here.until("|>")
    aggregates = keys.until("GROUP BY", "GROUP AND ORDER BY").split()
    grouping = keys.take("GROUP BY", "GROUP AND ORDER BY")
    if not grouping or not aggregates:
        return None
    grouped = list(_single_keys(keys).values())
    key_count = len(grouped)
    items: list[_Parts] = []
    names: list[_Parts] = []
    sorted_by: list[_Parts] = []
    for index, item in enumerate([*grouped, *aggregates]):
        value = item.until("ASC", "DESC", "NULLS FIRST", "NULLS LAST")
        name: Cursor | Token = _item_name(value)
        if name:
            items.append([value])
        else:
            name = Token(TokenType.IDENTIFIER, f"\0item{index}")
            items.append([value, "AS", name])
        names.append([name])
        if item or (grouping != "GROUP BY" and index < key_count):
            sorted_by.append([name])
    parts: _Parts = ["|> AGGREGATE", *_listed(items[key_count:])]
    if grouped:
        parts += ["GROUP BY", *_listed(items[:key_count])]
    if sorted_by:
        parts += ["|> SELECT * |> ORDER BY", *_listed(sorted_by)]
    return [*parts, "|> SELECT", *_listed(names)]


def _single_keys(keys: Cursor) -> dict[tuple[str, ...], Cursor]:
    """Each key once, by its text, out of any grouping sets, which make no difference to lineage."""
    found: dict[tuple[str, ...], Cursor] = {}
    for key in keys.split():
        ahead = key.copy()
        ahead.take("ROLLUP", "CUBE", "GROUPING SETS")
        group = ahead.group() if ahead.word == "(" and ahead.peek() not in _QUERIES else None
        if group is None or ahead:
            found.setdefault(tuple(token.text.lower() for token in key.tokens), key)
        else:
            found |= _single_keys(group)
    return found


def _listed(items: list[_Parts]) -> _Parts:
    return [part for item in items for part in (",", *item)][1:]


def _item_name(item: Cursor) -> Cursor:
    """The alias or column that ends an item. Empty if there is none."""
    last = Cursor(item.stream, item.end - 1, item.end)
    is_named = len(item) == 1 or last.peek(-1) in ("AS", ")")
    if not is_named and last.peek(-1) == ".":
        is_named = set(item.words[1::2]) == {"."}
    elif not is_named and not item.find("INTERVAL"):
        before, own = item.tokens[-2:]
        is_named = before.token_type in _ENDS_OF_VALUES and own.token_type in NAME_TOKENS
    return last if is_named and last.at_name and last.word != "END" else last.up_to(last.at)


def bare_set_operator(here: Cursor) -> Replacement:
    """Where the dialect wants ALL or DISTINCT, leaving both out makes no difference to lineage."""
    operator = here.token
    here.at += 1
    return [operator, "DISTINCT"] if here.word == "SELECT" or here.sees("( SELECT") else None


def limit_by(here: Cursor) -> Replacement:
    """ClickHouse's `LIMIT 1 BY key`, after which only a plain LIMIT can come."""
    if here.peek(2) != "BY":
        return None
    here.at += 3
    keys = here.until("LIMIT", "SETTINGS", "FORMAT", "UNION")
    here.until("UNION")
    return ["LIMIT 1 BY", keys]


def output_format(here: Cursor) -> Replacement:
    here.at += 1
    return [] if len(here) == 1 and here.at_name and here.name() else None


def minus(here: Cursor) -> Replacement:
    here.at += 1
    return ["EXCEPT DISTINCT"] if here.word == "SELECT" or here.sees("( SELECT") else None


def query_option(here: Cursor) -> Replacement:
    """SQL Server's closing `OPTION (…)`, as against a table or an alias of that name."""
    is_name = here.peek(-1) in ("AS", "FROM", "JOIN", ",")
    here.at += 1
    return [] if not is_name and here.group() and not here else None


def privacy(here: Cursor) -> Replacement:
    """BigQuery's `SELECT WITH DIFFERENTIAL_PRIVACY OPTIONS (…)`."""
    if not here.take("WITH DIFFERENTIAL_PRIVACY", "WITH AGGREGATION_THRESHOLD"):
        return None
    if here.take("OPTIONS"):
        here.group()
    return []
