"""Columns that SQL names without reading or filling them, as an index or `ON CONFLICT` does.

No lineage says so, and yet such a statement fails once the column is gone. This searches the text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

_NOT_CODE = re.compile(r"'[^']*'|--[^\n]*|/\*.*?\*/", re.DOTALL)
_QUOTES = re.compile(r'["`\[\]]')
_NAME = re.compile(r"[\w$#]+(?:\.[\w$#]+)*")
# A query's columns are in the lineage, with the table that each one belongs to.
_QUERY = re.compile(
    r"(?:(?<!grant )(?<!revoke )\bselect\b"
    r"|(?<!delete )\bfrom\b|\busing (?!btree|hash|gin|gist|brin|spgist)\b).*?"
    r"(?=\b(?:on conflict|on duplicate|returning|create|alter|insert into|update|delete)\b|$)"
)
# SQL Server needs no semicolons.
_NEXT_STATEMENT = re.compile(r";|(?=\b(?:create|alter table|insert into|merge into|delete from)\b)")
_OWN_ROWS = frozenset({"excluded", "inserted", "deleted", "new", "old"})
_MOVING_NO_DATA = (
    *("index", "references", "statistics", "policy", "trigger", "rule", "sequence", "publication"),
    *("comment", "grant", "revoke", "analyze", "optimize", "vacuum"),
)
_SQL_IN_JSON = re.compile(r'"text":"([^"\\]*(?:\\.[^"\\]*)*)"')
_FILLING = re.compile(r"\b(?:insert|merge|replace|upsert|copy|load|into|clone)\b", re.IGNORECASE)


def may_lack_a_table(template: str) -> bool:
    """Whether a lineage, as JSON, may have a statement on a table that is none of its datasets."""
    if '"unreadable_statement"' in template:
        return True
    sql = _sql_in(template)
    return any(word in sql for word in _MOVING_NO_DATA)


def may_name(lineage: str, *names: str) -> bool:
    """Whether its SQL may hold them all. A template won't do: it may have `eu1.a` for `eu1.b`."""
    sql = _sql_in(lineage)
    # JSON may escape any other character.
    return all(name.lower() in sql for name in names if re.fullmatch(r"\w+", name, re.ASCII))


def _sql_in(lineage: str) -> str:
    """Only its SQL counts: `statistics` is also in the name of the facet that has the row count."""
    return " ".join(_SQL_IN_JSON.findall(lineage)).lower()


def names_column(sql: str, table: str, column: str) -> bool:
    """Whether one statement names both, outside its queries. `table` is a dataset's name."""
    parts, column = table.lower().split("."), column.lower()
    for statement in _statements(sql):
        names = [name.split(".") for name in _NAME.findall(statement)]
        if any(name[-1] == column and _is_table(name[:-1], parts) for name in names):
            return True
        if any(_is_table(name, parts) for name in names):
            bare = (".".join(name[name[0] in _OWN_ROWS :]) for name in names)
            if column in bare or (not _NAME.fullmatch(column) and column in statement):
                return True
    return False


def may_fill(texts: Iterable[str]) -> bool:
    """False for a script that only deletes, truncates, drops or alters."""
    codes = [_NOT_CODE.sub(" ", text) for text in texts]
    return not codes or any(_FILLING.search(code) or "select" in code.lower() for code in codes)


def _statements(sql: str) -> Iterator[str]:
    code = " ".join(_QUOTES.sub("", _NOT_CODE.sub(" ", sql)).lower().split())
    for statement in _NEXT_STATEMENT.split(code):
        yield _QUERY.sub(" ", statement)


def _is_table(name: list[str], parts: list[str]) -> bool:
    # A project's id may hold a hyphen, which ends a name here. So a schema is the most compared.
    shared = min(len(name), len(parts), 2)
    return shared > 0 and name[-shared:] == parts[-shared:]
