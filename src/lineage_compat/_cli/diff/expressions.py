"""Columns that are computed in another way, from the same sources."""

from __future__ import annotations

import collections
import logging
from collections.abc import Iterator

import sqlglot
from sqlglot import exp

from lineage_compat._model.lineage import Lineage
from lineage_compat._store.impact import dates

_LONGEST = 120


def changed_expressions(old: Lineage, new: Lineage) -> Iterator[tuple[str, str, str]]:
    """Each column's name, with its expression before and after."""
    # What one side has redacted can't be compared.
    is_redacted = any("***" in q.text or "?" in q.text for q in (*old.queries, *new.queries))
    before, after = _expressions(old, is_redacted), _expressions(new, is_redacted)
    was, now = _sources(old), _sources(new)
    for name, texts in after.items():
        lost, added = before.get(name, texts) - texts, texts - before.get(name, texts)
        # A name that no output has is a subquery's, and may feed any of them.
        is_same = was.get(name) == now.get(name) if name in was or name in now else was == now
        if lost and added and is_same:
            yield name, _listed(lost), _listed(added)


def _sources(lineage: Lineage) -> dict[str, set[object]]:
    sources: dict[str, set[object]] = {}
    for edge in lineage.column_edges:
        sources.setdefault(str(edge.target.column).lower(), set()).add((edge.source, edge.field))
    return sources


def _expressions(lineage: Lineage, is_redacted: bool) -> dict[str, set[str]]:
    found = collections.defaultdict(set)
    logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
    for query in lineage.queries:
        try:
            statements = sqlglot.parse(query.text, read=query.dialect)
        except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
            continue
        for statement in filter(None, statements):
            tables = {
                t.alias_or_name.lower(): t.name.lower() for t in statement.find_all(exp.Table)
            }
            for name, value in named_values(statement):
                found[name.lower()].add(_normal(value, tables, is_redacted))
    return found


def named_values(statement: exp.Expr) -> Iterator[tuple[str, exp.Expr]]:
    """Each column that a query or a subquery gives or that is set, with its expression."""
    for select in statement.find_all(exp.Select):
        writer = select.parent
        while isinstance(writer, exp.Subquery | exp.SetOperation):
            writer = writer.parent
        names = [value.alias_or_name for value in select.expressions]
        if isinstance(writer, exp.Insert | exp.Create) and isinstance(writer.this, exp.Schema):
            names = [column.name for column in writer.this.expressions]
        for name, value in zip(names, select.expressions, strict=False):
            if name and not value.is_star:
                yield name, value.unalias()
    for update in statement.find_all(exp.Update, exp.OnConflict):
        for assignment in update.expressions:
            if isinstance(assignment, exp.EQ):
                yield assignment.this.name, assignment.expression


def _normal(value: exp.Expr, tables: dict[str, str], is_redacted: bool) -> str:
    """Without what may differ while the meaning stays: layout, case, aliases and the run's date."""
    owners = collections.defaultdict(set)
    for column in value.find_all(exp.Column):
        owners[column.name.lower()].add(tables.get(column.table.lower()))

    def plain(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            name = node.name.lower()
            # Only its table tells `a.x - b.x` from `b.x - a.x`.
            is_shared = len(owners[name] - {None}) > 1
            return exp.column(name, tables.get(node.table.lower()) if is_shared else None)
        if isinstance(node, exp.Literal) and node.is_string:
            return exp.Literal.string("***" if is_redacted else dates.pattern(node.name))
        if isinstance(node, exp.Literal) and is_redacted and sum(map(str.isdigit, node.name)) > 4:
            return exp.Placeholder()
        return node

    return value.unnest().transform(plain).sql(comments=False)


def _listed(texts: set[str]) -> str:
    text = "; ".join(sorted(texts))
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
