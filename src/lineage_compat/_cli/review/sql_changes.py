"""How a task's SQL has changed, where its lineage may have stayed the same."""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from sqlglot import ErrorLevel, exp

from lineage_compat._cli.diff.expressions import named_values
from lineage_compat._cli.review.reachable import reachable

_CHOOSING_ROWS = (
    *(exp.Where, exp.Join, exp.Group, exp.Having, exp.Qualify),
    *(exp.Limit, exp.Fetch, exp.Offset, exp.TableSample),
)


class SqlChange(NamedTuple):
    kind: str
    """`changed_rows`, `changed_expression`, or `changed_sql` for what is neither."""
    table: str
    """The last part of the name of what is written, in lower case. Empty for a bare query."""
    column: str | None = None
    feeds: frozenset[str] | None = None
    """The other columns that the column may feed. None if it may decide which rows there are."""


class _Writing:
    """All that a script's statements do to one table, without layout, comments and aliases."""

    def __init__(self) -> None:
        self.values: dict[str, list[str]] = collections.defaultdict(list)
        self.users: dict[str, set[str]] = collections.defaultdict(set)
        """For each name, the columns that are computed from it."""
        self.rows: list[str] = []
        self.choosing: set[str] = set()
        """The names that are used outside any column's expression."""
        self.rest: list[str] = []

    def add(self, statement: exp.Expr) -> None:
        statement = _without_aliases(statement)
        values = list(named_values(statement))
        values += ((column.name, column) for column in statement.find_all(exp.ColumnDef))
        for name, value in values:
            self.values[name.lower()].append(_text(value.unnest()))
            for column in value.find_all(exp.Column):
                self.users[column.name.lower()].add(name.lower())
        for select in statement.find_all(exp.Select):
            self.rows += map(_text, _making_rows_distinct(select))
        for _, value in values:
            _remove(value)
        # What is left of a filter lacks its subqueries' columns, which are compared by name.
        self.rows += map(_text, statement.find_all(*_CHOOSING_ROWS))
        unions = statement.find_all(exp.SetOperation)
        self.rows += (f"{union.key} {union.args.get('distinct')}" for union in unions)
        self.choosing.update(column.name.lower() for column in statement.find_all(exp.Column))
        if values and isinstance(statement.this, exp.Schema):
            listed = statement.this.expressions
            statement.this.set(
                "expressions", [e for e in listed if not isinstance(e, exp.Identifier)]
            )
        self.rest.append(_text(statement))

    def unused(self) -> set[str]:
        return {name for name in self.values if self.users[name] <= {name}}

    def fed_by(self, name: str) -> frozenset[str] | None:
        found = reachable(name, self.users.__getitem__)
        return None if found & self.choosing else found - {name}


def sql_changes(
    old: Sequence[exp.Expr], new: Sequence[exp.Expr], told: Collection[str] = ()
) -> Iterator[SqlChange]:
    """`told` has the columns that are known to be dropped or added, in lower case."""
    before, after = _by_table(old), _by_table(new)
    for table in {**before, **after}:
        was, now = before.get(table), after.get(table)
        if was is None or now is None or len(was.rest) != len(now.rest):
            yield SqlChange("changed_sql", table)
            continue
        # What no other expression names may count by its place, as in a UNION.
        unnamed = (was.unused() | now.unused()) & (was.values.keys() ^ now.values.keys())
        if was.rows != now.rows:
            yield SqlChange("changed_rows", table)
        elif was.rest != now.rest or unnamed.difference(told):
            yield SqlChange("changed_sql", table)
        for name, texts in now.values.items():
            if was.values.get(name, texts) != texts:
                yield SqlChange("changed_expression", table, name, now.fed_by(name))


def _by_table(statements: Sequence[exp.Expr]) -> dict[str, _Writing]:
    found: dict[str, _Writing] = collections.defaultdict(_Writing)
    for statement in statements:
        target = statement.args.get("into") or statement.this
        if isinstance(target, exp.Schema | exp.Into):
            target = target.this
        found[target.name.lower() if isinstance(target, exp.Table) else ""].add(statement)
    return found


def _making_rows_distinct(select: exp.Select) -> list[exp.Expr]:
    """The expressions that DISTINCT, `GROUP BY ALL` and `GROUP BY 1` stand for."""
    values = [value.unalias() for value in select.expressions]
    distinct, group = select.args.get("distinct"), select.args.get("group")
    if distinct:
        return [distinct] if distinct.args.get("on") else [distinct, *values]
    if group and group.args.get("all"):
        return [value for value in values if not value.find(exp.AggFunc)]
    places = {place.name for place in group.expressions if place.is_int} if group else set()
    return [value for place, value in enumerate(values, 1) if str(place) in places]


def _remove(value: exp.Expr) -> None:
    """With its name."""
    holder = value.parent
    (holder if isinstance(holder, exp.Alias | exp.EQ) else value).pop()


def _without_aliases(statement: exp.Expr) -> exp.Expr:
    """A copy in which a table is called by its place, unless it is the only one in sight."""
    statement = statement.copy()
    tables = list(statement.find_all(exp.Table))
    places = {table.alias_or_name.lower(): f"_{place}" for place, table in enumerate(tables)}
    has_choice = statement.find(exp.Join, exp.Subquery, exp.Exists, exp.Merge, exp.Update)
    for column in statement.find_all(exp.Column):
        if place := places.get(column.table.lower()):
            column.set("table", exp.to_identifier(place) if has_choice else None)
    for table in tables:
        if not table.alias_column_names:
            table.set("alias", None)
    return statement


def _text(node: exp.Expr) -> str:
    return node.sql(comments=False, normalize=True, unsupported_level=ErrorLevel.IGNORE)
