"""Which rows of a table a task reads."""

from __future__ import annotations

from sqlglot import exp

from lineage_compat._cli.check.acts import truth
from lineage_compat._cli.check.project import CheckedTask
from lineage_compat._cli.check.statements import Script
from lineage_compat._model.lineage import Dataset

_RELATIVE = (
    *(exp.Interval, exp.CurrentDate, exp.CurrentTimestamp, exp.DateAdd, exp.DateSub, exp.Sub),
    *(exp.Select, exp.Placeholder, exp.Parameter),
)
_INCLUDING_THE_VALUE = (exp.EQ, exp.In, exp.LTE, exp.GTE, exp.Between)
_REDACTED = "***"


def reads_only_columns(script: Script, dataset: Dataset) -> bool:
    """As a view's definition does, or a copy with `LIMIT 0`."""
    tables = script.mentions(dataset)
    return bool(tables) and all(map(_reads_no_rows, tables))


def _reads_no_rows(table: exp.Table) -> bool:
    create = table.find_ancestor(exp.Create)
    if create and create.kind == "VIEW" and not create.find(exp.MaterializedProperty):
        return True
    select = table.find_ancestor(exp.Select)
    if select is None:
        return False
    limit = select.args.get("limit")
    is_limited_to_none = limit is not None and limit.text("expression") == "0"
    return is_limited_to_none or truth(select.args.get("where")) is False


def may_pick_other_rows(reader: CheckedTask, writer: CheckedTask, table: Dataset) -> bool:
    """Whether it may read only rows that the writer's run does not add, as yesterday's."""
    if reader.script.statements is None:
        return True
    # One that reads the table too names earlier rows as well as its own.
    added = [] if table in writer.lineage.inputs else writer.script.find_all(exp.Literal)
    shared = {literal.sql() for literal in added if _REDACTED not in literal.name}
    is_of_the_day = bool(added) and _is_only_value_the_day(reader, writer)
    for clause in reader.script.find_all(exp.Where, exp.Join):
        if clause.find(*_RELATIVE):
            return True
        for literal in clause.find_all(exp.Literal):
            test = literal.find_ancestor(exp.Predicate)
            if not (literal.is_string or isinstance(test, exp.EQ | exp.NEQ | exp.In)):
                continue
            if not isinstance(test, _INCLUDING_THE_VALUE) or test.find_ancestor(exp.Not):
                return True
            if literal.sql() not in shared and not (literal.is_string and is_of_the_day):
                return True
    return False


def _is_only_value_the_day(reader: CheckedTask, writer: CheckedTask) -> bool:
    """Values are redacted, but a lone one is the date if that is all that the template has."""
    if reader.plan is None or writer.plan is None or reader.plan.dated_datasets:
        return False
    keys = reader.plan.template_keys
    if keys not in (("ds",), ("ds_nodash",)) or keys != writer.plan.template_keys:
        return False
    if writer.script.find_all(exp.Interval, exp.DateAdd, exp.DateSub):
        return False
    return sum(literal.is_string for literal in reader.script.find_all(exp.Literal)) == 1
