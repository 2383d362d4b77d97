"""What one SQL statement does to a table."""

from __future__ import annotations

import enum
from collections.abc import Iterator

from sqlglot import exp


class Act(enum.Enum):
    create = enum.auto()
    create_if_absent = enum.auto()
    build = enum.auto()
    """dbt makes it from a query. That may rebuild the table, or add to it."""
    drop = enum.auto()
    empty = enum.auto()
    add_rows = enum.auto()
    change_some = enum.auto()
    """Of some rows, or of one partition."""
    extend = enum.auto()
    """An ALTER that only adds columns or constraints."""
    unknown = enum.auto()
    """Any other ALTER, and whatever else may do anything to the table."""


_KEEPING_COLUMNS = (exp.Select, exp.SetOperation, exp.Grant, exp.Comment, exp.Analyze)


def acts_of(statement: exp.Expr, dialect: str | None) -> Iterator[tuple[str, Act]]:
    """Each with the table's name as it is written."""
    targets, acts = [statement.this], []
    has_partition = statement.find(exp.Partition) is not None
    if isinstance(statement, exp.Create) and statement.kind in ("TABLE", "VIEW"):
        acts = [Act.create_if_absent if statement.args.get("exists") else Act.create]
    elif isinstance(statement, exp.Drop) and statement.kind in ("TABLE", "VIEW"):
        targets, acts = list(statement.find_all(exp.Table)), [Act.drop]
    elif isinstance(statement, exp.TruncateTable):
        targets, acts = statement.expressions, [Act.change_some if has_partition else Act.empty]
    elif isinstance(statement, exp.Delete):
        acts = [Act.empty if _deletes_all(statement) else Act.change_some]
    elif isinstance(statement, exp.Update):
        acts = [Act.change_some]
    elif isinstance(statement, exp.Insert | exp.Merge | exp.Copy):
        acts = [Act.change_some if has_partition else Act.add_rows]
        # Elsewhere it may replace only the partitions that it has rows for.
        if statement.args.get("overwrite") and dialect == "snowflake":
            acts = [Act.empty, Act.add_rows]
    elif isinstance(statement, exp.Select) and statement.args.get("into"):
        targets, acts = [statement.args["into"].this], [Act.create]
    elif isinstance(statement, exp.Alter) and isinstance(statement.this, exp.Table):
        yield from _alterations(statement.this, statement.actions)
    for target in targets:
        table = target.this if isinstance(target, exp.Schema) else target
        if isinstance(table, exp.Table):
            yield from ((written_name(table), act) for act in acts)


def columns_removed(alter: exp.Alter) -> Iterator[exp.Expr]:
    for action in alter.actions:
        if isinstance(action, exp.RenameColumn):
            yield action.this.this
        elif isinstance(action, exp.Drop) and action.kind == "COLUMN":
            # With a dot, it is a field of a column.
            yield from (column.this for column in action.find_all(exp.Column) if not column.table)
        elif renamed := action.args.get("rename_from"):
            yield renamed


def written_name(table: exp.Table) -> str:
    return ".".join(part.name for part in table.parts)


def keeps_columns(statement: exp.Expr) -> bool:
    is_index = isinstance(statement, exp.Create | exp.Drop) and statement.kind == "INDEX"
    return is_index or isinstance(statement, _KEEPING_COLUMNS)


def truth(where: exp.Expr | None) -> bool | None:
    """Of a constant filter, such as `WHERE true` or `WHERE 1 = 0`."""
    test = where.this.unnest() if where else None
    if isinstance(test, exp.Boolean):
        return bool(test.this)
    if isinstance(test, exp.EQ) and test.left.is_int and test.right.is_int:
        return test.left.name == test.right.name
    return None


def _deletes_all(statement: exp.Delete) -> bool:
    clauses = {key for key, value in statement.args.items() if value} - {"this"}
    if truth(statement.args.get("where")):
        clauses.remove("where")
    return not clauses and not statement.find(exp.Join, exp.Partition)


def _alterations(table: exp.Table, actions: list[exp.Expr]) -> Iterator[tuple[str, Act]]:
    if len(actions) == 1 and isinstance(actions[0], exp.AlterRename):
        new = actions[0].this
        if isinstance(new, exp.Table):
            yield written_name(table), Act.drop
            yield written_name(new), Act.create
    elif actions and all(isinstance(a, exp.ColumnDef | exp.AddConstraint) for a in actions):
        yield written_name(table), Act.extend
