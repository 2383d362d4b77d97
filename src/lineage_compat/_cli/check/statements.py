"""A task's stored SQL, for what it says beyond the lineage."""

from __future__ import annotations

import contextlib
import functools
import logging
import re
from collections.abc import Iterable, Mapping, Sequence

import sqlglot
from sqlglot import exp

from lineage_compat._cli.check.acts import (
    Act,
    acts_of,
    columns_removed,
    keeps_columns,
    written_name,
)
from lineage_compat._model.lineage import Dataset, Lineage, Query
from lineage_compat._store.impact.rules import read_by
from lineage_compat.sql import inspect
from lineage_compat.sql._dialects import find_dialect
from lineage_compat.sql._syntax.fallback_dialects import GRAMMARS

_RESULT = Dataset("", "result")


class Script:
    """Nothing is parsed until it is asked for."""

    def __init__(self, queries: Sequence[Query], datasets: Iterable[Dataset]) -> None:
        self._queries = queries
        self._datasets = list(dict.fromkeys(datasets))
        self.text = "\n".join(query.text for query in queries)

    @functools.cached_property
    def statements(self) -> list[exp.Expr] | None:
        """None unless all of the SQL is stored, and can be parsed."""
        if not self._queries or any(query.truncated for query in self._queries):
            return None
        logging.getLogger("sqlglot").setLevel(logging.CRITICAL)
        try:
            return [statement for query in self._queries for statement in _parsed(query)]
        except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
            return None

    def find_all(self, *kinds: type[exp.Expr]) -> list[exp.Expr]:
        return [node for statement in self.statements or () for node in statement.find_all(*kinds)]

    def mentions(self, dataset: Dataset) -> list[exp.Table]:
        tables = (table for each in self.statements or () for table in each.find_all(exp.Table))
        return [table for table in tables if self._named(written_name(table)) == dataset]

    def acts(self, dataset: Dataset) -> list[Act]:
        """In order. Empty if the SQL is not understood, or if no statement acts on the table."""
        found: list[Act] = []
        for statement, acts in self._acting:
            for written, act in acts:
                if not ends_with(dataset.name, written):
                    continue
                if self._named(written) != dataset:
                    act = Act.unknown
                elif act is Act.create_if_absent and found[-1:] == [Act.drop]:
                    act = Act.create
                found.append(act)
            if not acts and is_named_in(dataset, statement.sql()):
                found.append(Act.unknown)
        return found

    @functools.cached_property
    def _acting(self) -> list[tuple[exp.Expr, list[tuple[str, Act]]]]:
        """The statements that may change a table."""
        found = []
        for statement in self.statements or ():
            acts = list(acts_of(statement, self._queries[0].dialect))
            if acts or not keeps_columns(statement):
                found.append((statement, acts))
        return found

    def added_columns(self) -> list[str]:
        """As the database would store their names, of whichever table."""
        added = [node.this for node in self.find_all(exp.ColumnDef)]
        added += (node.args["to"].this for node in self.find_all(exp.RenameColumn))
        return list(map(self._stored, added))

    def dropped_columns(self, table: Dataset) -> list[str]:
        """Those that an ALTER drops or renames, as the database stores their names."""
        alters = (each for each in self.statements or () if isinstance(each, exp.Alter))
        own = (each for each in alters if each.this in self.mentions(table))
        return [self._stored(name) for alter in own for name in columns_removed(alter)]

    def _stored(self, name: exp.Expr) -> str:
        fold = find_dialect(self._queries[0].dialect or "").columns
        return fold(name.name, bool(name.args.get("quoted")))

    def may_run_again(self) -> bool:
        """Whether it replaces what it creates."""
        return any(create.args.get("replace") for create in self.find_all(exp.Create))

    def truncates(self) -> bool:
        return bool(self.find_all(exp.TruncateTable))

    def columns_read(self, dataset: Dataset, others: Mapping[Dataset, Sequence[str]]) -> set[str]:
        """Read again without the table's schema.

        With it, the engine takes a bare name that the table lacks for no column of that table. For
        a query that succeeds, that is so.
        """
        if self.statements is None:
            return set()
        texts, dialect = [query.text for query in self._queries], self._queries[0].dialect or ""
        lineage = self._without_schemas
        # A routine's body is stored without its header, so its parameters look like columns.
        if lineage.missing_definitions and len(texts) > 1:
            return set()
        named = {source.name: self._named(source.name) for source in read_by(lineage)}
        if schemas := {name: others[d] for name, d in named.items() if d and d in others}:
            # Plain queries don't bear on each other, and a dbt project has hundreds.
            if not self._acting:
                texts = [text for text in texts if is_named_in(dataset, text)]
            lineage = inspect(texts, dialect=dialect, target=_RESULT, schemas=schemas).lineage
        ends = [d.column(name) for d in lineage.inputs for name in d.columns_read or ()]
        # Only edges show what an UPDATE reads of its own table, or what comes through a `*`.
        doubted = set(lineage.missing_schemas)
        ends += (edge.source for edge in lineage.edges if edge.source.dataset not in doubted)
        own = (end for end in ends if named.get(end.dataset.name) == dataset)
        return {end.column for end in own if end.column}

    @functools.cached_property
    def _without_schemas(self) -> Lineage:
        texts = [query.text for query in self._queries]
        return inspect(texts, dialect=self._queries[0].dialect or "", target=_RESULT).lineage

    def aliases(self) -> set[str]:
        """In lower case. A bare one may stand for a whole row, or for another expression."""
        found = set()
        for statement in self.statements or ():
            found |= {table.alias_or_name.lower() for table in statement.find_all(exp.Table)}
            for alias in statement.find_all(exp.Alias):
                inner = {column.name.lower() for column in alias.find_all(exp.Column)}
                found |= {alias.alias.lower()} - inner
            # T-SQL writes `SELECT alias = value`, and a scan may not know the dialect.
            for test in statement.find_all(exp.EQ):
                if isinstance(test.parent, exp.Select):
                    found.add(test.left.name.lower())
        return found

    def _named(self, name: str) -> Dataset | None:
        """The connection may have supplied the first parts of a dataset's name."""
        found = [dataset for dataset in self._datasets if ends_with(dataset.name, name)]
        return found[0] if len(found) == 1 else None


def last_name(dataset: Dataset) -> str:
    return dataset.name.rpartition(".")[2].lower()


def is_named_in(table: Dataset, sql: str) -> bool:
    name = last_name(table)
    return name in sql.lower() and bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", sql))


def ends_with(name: str, last_parts: str) -> bool:
    return f".{name}".lower().endswith(f".{last_parts}".lower())


def _parsed(query: Query) -> list[exp.Expr]:
    dialect = find_dialect(query.dialect or "")
    guesses = ("", *GRAMMARS) if dialect.fallback_grammars else ()
    for grammar in guesses:
        with contextlib.suppress(sqlglot.errors.SqlglotError):
            statements = list(filter(None, sqlglot.parse(query.text, read=grammar)))
            # A Command is a statement that the grammar gave up on.
            if not any(isinstance(statement, exp.Command) for statement in statements):
                return statements
    return list(filter(None, sqlglot.parse(query.text, read=dialect.grammar)))
