"""How many rows the task wrote to each table, where the drivers' counts leave no doubt."""

from __future__ import annotations

import collections
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lineage_compat import Dataset, Lineage
from lineage_compat._integrations.drivers import values
from lineage_compat._integrations.drivers.journal import Journal
from lineage_compat._integrations.drivers.statements import single_statements
from lineage_compat._integrations.facets import TABLE_NAME, tables_named
from lineage_compat._integrations.plain import shape_of

# The drivers of other databases give no count, or one that a trigger or a setting changes.
_COUNTING = ("postgres", "redshift", "mysql", "sqlite", "snowflake", "oracle")
_FLAGS = re.IGNORECASE | re.VERBOSE | re.DOTALL
_ADDS_NO_ROWS = re.compile(
    r"""(?: SELECT\b(?!.*\bINTO\b) | WITH\b(?!.*\b(?:INSERT|UPDATE|MERGE|INTO)\b)
          | CREATE\s+(?:UNIQUE\s+)?(?:INDEX|SCHEMA)\b
          | CREATE\s+(?:\w+\s+)?TABLE\b(?!.*\b(?:SELECT|AS|CLONE)\b)
          | (?:DELETE|TRUNCATE|DROP|ANALYZE|VACUUM|GRANT|SET|USE|LOCK|COMMIT)\b | BEGIN\s*\Z )""",
    _FLAGS,
)
_WRITES = re.compile(
    rf"""(?: (?P<insert>INSERT(?:\s+IGNORE|\s+OR\s+\w+)?\s+INTO)\s+ | (?P<update>UPDATE)\s+
           | (?P<create>CREATE)\s+(?:\w+\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?
           | (?P<copy>COPY)\s+(?={TABLE_NAME}\s*(?:\([^()]*\))?\s*FROM\b)
           | (?:MERGE|REPLACE)\s+INTO\s+ )
        (?P<table>{TABLE_NAME})""",
    _FLAGS,
)
# MySQL counts an updated row twice, and SQLite counts returned rows only as they are fetched.
_MISCOUNTED = re.compile(r"\bON\s+DUPLICATE\s+KEY\b|\bRETURNING\b", _FLAGS)
_ONE_TABLES_UPDATE = re.compile(r"(?:\s+AS)?(?:\s+\w+)?\s+SET\b", _FLAGS)


class _Write(NamedTuple):
    table: str
    """As the statement writes it."""
    rows: int | None


def rows_written(journal: Journal, parts: Sequence[Lineage]) -> dict[Dataset, int]:
    """`parts` are the lineage of the operator and of each call, which say what the names mean."""
    writes = _writes(journal)
    if not writes:
        return {}
    in_doubt: set[Dataset] = set()
    meanings = collections.defaultdict(set)
    for part in parts:
        if not part.outputs:
            continue
        shapes = [
            _shape(statement)
            for query in part.queries
            for statement in _adding_rows(query.text, query.dialect or "")
        ]
        if not part.queries or not writes.keys() >= set(shapes):
            in_doubt.update(part.outputs)
            continue
        for shape in shapes:
            meanings[shape].update(tables_named(writes[shape].table, part.outputs))
    outputs = {output for part in parts for output in part.outputs}
    totals: dict[Dataset, int] = collections.defaultdict(int)
    for shape, write in writes.items():
        if write.rows is None or len(meanings[shape]) != 1:
            in_doubt.update(tables_named(write.table, outputs))
        else:
            totals[meanings[shape].pop()] += write.rows
    return {table: rows for table, rows in totals.items() if table not in in_doubt}


def _writes(journal: Journal) -> dict[str, _Write]:
    """By each single statement's shape. Empty if any may have written rows to an unknown table."""
    writes: dict[str, _Write] = {}
    if journal.size.doubtful_counts:
        return writes
    for tally in list(journal.tallies.values()):
        statements = list(single_statements(tally.text, tally.kind))
        for statement in _adding_rows(tally.text, tally.kind):
            found = _WRITES.match(statement)
            if found is None:
                return {}
            # Of several statements in one call, these drivers count the last. Others differ.
            is_last = tally.package in ("psycopg", "psycopg2") and statement == statements[-1]
            is_counted = (len(statements) == 1 or is_last) and _has_a_true_count(found, tally.kind)
            rows = tally.rows if is_counted else None
            if earlier := writes.get(_shape(statement)):
                rows = None if rows is None or earlier.rows is None else rows + earlier.rows
            writes[_shape(statement)] = _Write(found["table"], rows)
    return writes


def _has_a_true_count(found: re.Match[str], kind: str) -> bool:
    if kind not in _COUNTING or _MISCOUNTED.search(found.string):
        return False
    if found["update"]:
        return _ONE_TABLES_UPDATE.match(found.string, found.end()) is not None
    # Snowflake answers these two with a table of messages, and counts the rows of that.
    if found["create"] or found["copy"]:
        return kind in ("postgres", "mysql")
    return found["insert"] is not None


def _adding_rows(text: str, kind: str) -> Iterator[str]:
    for statement in single_statements(text, kind):
        if not _ADDS_NO_ROWS.match(statement):
            yield statement


def _shape(statement: str) -> str:
    rows = values.rows_in(statement)
    return shape_of(rows.text if rows else statement)
