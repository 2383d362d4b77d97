"""The state of the session that a script runs in, and the journal of what its statements did."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import attrs
from sqlglot import TokenType, exp
from sqlglot.errors import ParseError

from lineage_compat._model.lineage import EdgeKind, Problem
from lineage_compat.sql import _limits
from lineage_compat.sql._clients.state import Client
from lineage_compat.sql._deadline import Deadline
from lineage_compat.sql._dialects import Dialect
from lineage_compat.sql._known_tables import KnownTables, Name
from lineage_compat.sql._names import TableName, fold_parts
from lineage_compat.sql._problems import (
    TooLarge,
    Unreadable,
    has_unknown_effects,
    missing_definition,
    problem,
)
from lineage_compat.sql._routines import built_in
from lineage_compat.sql._routines.constants import Constants
from lineage_compat.sql._routines.frame import Frame, Held
from lineage_compat.sql._routines.library import Library
from lineage_compat.sql._routines.routine import Routine, why_unread
from lineage_compat.sql._routines.texts import is_whole
from lineage_compat.sql._syntax.cursor import Cursor, Part
from lineage_compat.sql._syntax.parser import QueryParser
from lineage_compat.sql._syntax.scanner import UNBOUND
from lineage_compat.sql._values import (
    Field,
    Item,
    Origin,
    Relation,
    RowSources,
    Sources,
    Struct,
    Table,
    UnknownColumns,
    UnknownSource,
)


class Place(NamedTuple):
    """A line of one of the texts that the caller gave, each counted from 1."""

    text: int
    line: int


class Result(NamedTuple):
    """The rows that a statement returned, and when."""

    rows: Relation
    place: Place
    journal_length: int


@attrs.frozen
class Read:
    """A query selected from the table."""

    table: Table


@attrs.frozen
class Write:
    """The table's data or definition changed."""

    table: Table
    place: Place
    items: Sequence[Item] = ()
    """The columns written, under the table's names for them."""
    row_sources: RowSources = attrs.Factory(set)
    empties: bool = False
    """All earlier rows are gone."""
    overwrites: bool = False
    """The earlier values of the columns written are gone."""
    is_drop: bool = False


@attrs.frozen
class ColumnChange:
    """A column was renamed or, with no new name, dropped."""

    table: Table
    old: str
    new: str | None


class Session:
    """What the statements so far have declared and done.

    Whether a table lasts is only known at the end, so statements write a journal and
    `replay` goes through it.
    """

    def __init__(
        self,
        dialect: Dialect,
        *,
        namespace: str = "",
        database: str | None = None,
        schema: str | None = None,
        schemas: Mapping[str, Collection[str]] | None = None,
        placements: Mapping[str, str] | None = None,
        schema_database: str | None = None,
        deadline: Deadline | None = None,
        client: Client | None = None,
        library: Library | None = None,
    ) -> None:
        self.dialect = dialect
        self.client = client or Client()
        self.deadline = deadline or Deadline()
        self.parser = QueryParser(
            dialect,
            on_loss=lambda part: self.note("unreadable_expression", part),
            name_in=self.name_in,
            deadline=self.deadline,
        )
        self.known_tables = KnownTables(
            dialect,
            namespace=namespace,
            database=database,
            schema=schema,
            schema_database=schema_database,
            schemas=schemas or {},
            placements=placements or {},
            on_problem=self.note,
        )
        self.text_number = 1
        self.line = 1
        self.stopped_at: Place | None = None
        """Where time ran out."""
        self.unread: list[str] = []
        """The SQL from there on, with the routines and strings that it could run."""
        self.unreadable: list[str] = []
        """The statements whose effects are not known."""
        self.journal: list[Read | Write | ColumnChange] = []
        self.problems: list[Problem] = []
        self.result: Result | None = None
        """That of the last query, unless a later statement could have been one."""
        self.variables: dict[str, Sources] = {}
        self.records: dict[str, Relation] = {}
        """Cursors, and the row variables of loops."""
        self.constants = Constants(dialect)
        self.frame = Frame()
        self.library = library or Library()
        self.proven_columns: set[tuple[Table, str]] = set()
        """The columns that the SQL has so far shown tables without a schema to have."""
        self.used: set[Origin | UnknownSource] = set()
        """Every column that a statement selects, or decides its rows by."""
        self.has_unplaced_write = False
        """Whether it is not known which of some tables a statement wrote."""
        self.has_branched = False
        self.open_branches = 0
        self.changes = 0
        """How often something has changed what later statements mean."""
        self._steps = 0
        self._to_empty: list[tuple[Table, int]] = []

    @property
    def place(self) -> Place:
        return Place(self.text_number, self.line)

    @property
    def version(self) -> int:
        """While this stays the same, so does the meaning of any statement."""
        changes = self.changes + self.known_tables.changes + self.client.changes
        return changes + len(self.proven_columns)

    def note(self, code: str, subject: str = "", exception: str | None = None) -> None:
        self.problems.append(problem(code, subject, line=self.line, exception=exception))

    def note_call(self, kind: str, name: Name, found: Sequence[Routine]) -> None:
        """A call that can't be followed. `found` has the definitions that fit it."""
        what = f"the {kind} {'.'.join(part.text for part in name)}"
        if found:
            self.note("procedure_call", f"{what} ({why_unread(found)})")
            return
        path = [part.text for part in name]
        is_built_in = kind == "function" and built_in.is_function(path, self.dialect)
        if is_built_in and not built_in.is_only_named_like_one(path, self.dialect):
            self.note("procedure_call", what)
            return
        self.library.note_missing(name, self.known_tables)
        is_bare = len(fold_parts(name, self.dialect)) == 1
        full = self.known_tables.full_name(name)
        self.note_missing(what, full.table if is_bare else full.dotted)

    def note_missing(self, what: str, name: str) -> None:
        self.problems.append(missing_definition(what, name, line=self.line))

    def given_name(self, last: str) -> TableName:
        """The name of the definition that is being loaded, whose place is the session's."""
        return self.known_tables.full_name([Part(last, quoted=True)])

    def note_unknown_owner(self, column: str, tables: Sequence[Table]) -> None:
        """A column that is written could be in any of these tables."""
        datasets = tuple(dict.fromkeys(table.dataset for table in tables if table.dataset))
        if not datasets:
            self.note("unresolved_column", column)
            return
        self.has_unplaced_write = True
        names = ", ".join(dataset.name for dataset in datasets)
        self.problems.append(problem("unknown_columns", names, line=self.line, datasets=datasets))

    def note_result(self, rows: Relation | None, problems: list[Problem]) -> None:
        """A statement of the caller's own has ended, with these rows and problems."""
        if rows is not None:
            self.note_used(rows)
            self._send_to_file(rows)
            self.result = Result(rows, self.place, len(self.journal))
        elif has_unknown_effects(problems):
            self.result = None

    def _send_to_file(self, rows: Relation) -> None:
        client = self.client
        if client.output and rows.row_sources:
            self.write(self.known_tables.location(client.output), Relation([], rows.row_sources))
        if client.output and client.output_ends:
            client.output = None
            client.changes += 1

    def note_used(self, rows: Relation) -> None:
        for item in rows.items:
            self.used.update(item.sources if isinstance(item, Field) else item.whole())
        self.used.update([origin for origin, _ in rows.row_sources])

    def count_step(self) -> None:
        self.deadline.check()
        self._steps += 1
        if self._steps > _limits.STEPS:
            raise TooLarge(f"more than {_limits.STEPS:,} queries and statements, counting repeats")

    def column_name(self, part: Part) -> str:
        # Whatever works through a list of columns comes here for each.
        self.deadline.check()
        return self.dialect.columns(part.text, part.quoted)

    def proven_column(self, rest: UnknownColumns, name: str) -> Sources:
        """The sources of a column that the SQL proves to be among these unknown ones."""
        for table in rest.tables:
            self.proven_columns.add((table, name))
        return rest.column(name)

    def held(self, variable: str) -> Held:
        return self.variables.get(variable, {}), self.records.get(variable)

    def hold(self, variable: str, held: Held) -> None:
        sources, record = held
        self.records.pop(variable, None)
        if record is not None:
            self.records[variable] = record
            if len(record.items) > 1 or record.unknown_columns:
                sources = Struct(sources, record)
        self.variables[variable] = sources
        self.changes += 1

    def assign(
        self,
        variable: str,
        sources: Sources,
        value: exp.Expr | None = None,
        record: Relation | None = None,
    ) -> None:
        """`value` is its expression, which may be a constant, and `record` has its fields."""
        self.frame.before_assignment(variable, self.held(variable))
        self.hold(variable, (sources, record))
        self.constants.assign(variable, value)

    def parse_value(self, cursor: Cursor) -> exp.Expr | None:
        """The expression, unless it can't be a constant or can't be read."""
        if len(cursor) == 1 and cursor.token.token_type is TokenType.STRING:
            return exp.Literal.string(cursor.token.text)
        if not cursor or cursor.word in ("SELECT", "WITH") or cursor.sees("( SELECT"):
            return None
        problems = len(self.problems)
        try:
            return self.parser.expression(cursor.copy())
        except (ParseError, Unreadable):
            return None
        finally:
            del self.problems[problems:]

    def texts(self, cursor: Cursor) -> list[str]:
        """Each text that an expression can give, with gaps where it is not known."""
        return self.constants.texts(self.parse_value(cursor))

    def constant(self, cursor: Cursor) -> str | None:
        """The one text that an expression gives, if all of it is known."""
        text, *others = self.texts(cursor)
        return text if text and is_whole(text) and not others else None

    def name_in(self, cursor: Cursor) -> Name:
        """The name that a string or a variable holds."""
        text = self.constant(cursor)
        name = None if text is None else self.parser.tokenizer.name(text)
        return name or [Part(UNBOUND)]

    def read(self, table: Table) -> Relation:
        self.journal.append(Read(table))
        table.links.clear()
        if table.may_predate:
            table.created = False  # Nobody reads a table that is sure to be empty.
        if table.name and table.dataset is None and not table.created:
            self.note("unknown_temporary_table", table.name.table)
        rows = table.view or Relation(table.items, {(Origin(table, None), EdgeKind.dataset)})
        if table.hidden:
            rows.also_by_name(map(table.field, table.hidden))
        return rows

    def write(
        self,
        table: Table,
        data: Relation | None = None,
        *,
        empties: bool = False,
        overwrites: bool = False,
    ) -> None:
        items, row_sources = (data.items, data.row_sources) if data else ([], set())
        if data:
            self.note_used(data)
        table.may_predate = False
        if table.dataset is None and table.note_write(items):
            self.changes += 1
        if self.open_branches:
            empties = overwrites = False
        self.journal.append(Write(table, self.place, items, row_sources, empties, overwrites))
        if table.locations and (items or row_sources or empties):
            self._write_files(table, row_sources)

    def keep_in(self, table: Table, addresses: Iterable[str]) -> None:
        """A table over files reads them, unless the script goes on to fill it."""
        start, earlier = len(self.journal), table.locations
        table.locations = []
        locations = [self.known_tables.location(address) for address in addresses]
        for location in locations:
            rows = self.read(location)
            self.write(table, Relation([], rows.row_sources) if table.dataset else rows)
        table.locations = earlier + locations
        table.links += range(start, len(self.journal))

    def unlink_files(self, table: Table) -> None:
        """Take back that the table reads its files, unless a query has read the table since."""
        for index in table.links:
            if index < len(self.journal):
                self.journal[index] = Write(table, self.place)
        table.links.clear()

    def _write_files(self, table: Table, row_sources: RowSources) -> None:
        self.unlink_files(table)
        self.changes += 1
        for location in table.locations:
            self.write(location, Relation([], row_sources))

    def empty_after_statement(self, table: Table) -> None:
        self._to_empty.append((table, len(self.journal)))

    def end_statement(self) -> None:
        """Empty the tables that were waiting for it, unless it failed or filled them again."""
        while self._to_empty:
            table, start = self._to_empty.pop()
            writes = [w for w in self.journal[start:] if isinstance(w, Write) and w.table is table]
            if writes and not any(write.items for write in writes):
                self.write(table, empties=True)

    def drop(self, table: Table) -> None:
        self.deadline.check()
        earlier: Table | None = table
        while earlier is not None:
            earlier.dropped = True
            earlier = earlier.replaced
        self.known_tables.remove(table)
        self.journal.append(Write(table, self.place, is_drop=True))


def variable_key(name: str) -> str:
    """Variables ignore letter case in every dialect."""
    return name.lower()
