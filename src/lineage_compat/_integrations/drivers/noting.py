"""Adding a statement that ran to its connection's session."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from lineage_compat import Lineage
from lineage_compat._integrations.drivers.journal import Driver, Journal, Tally, id_of
from lineage_compat._integrations.drivers.session import (
    NOTHING,
    Covered,
    Effect,
    NotedStatement,
    Part,
    Session,
    TransactionState,
)
from lineage_compat._integrations.plain import shape_of
from lineage_compat._safety.attributes import peek, whole_number
from lineage_compat.integrations import (
    Call,
    ExtractionContext,
    Note,
    Watch,
    attempt_state,
    covering_call,
    guarded,
    is_airflows_own,
    is_watching,
    note_query_failed,
    note_query_id,
    record,
    statements,
)

_SETTINGS = (Effect.setting, Effect.search_path)
_STATEMENTS = (Effect.data, Effect.definition, *_SETTINGS)
# A repeat that is counted takes the slow way, so a loop's rows are not counted.
_MOST_COUNTED_RUNS = 20
_MOST_TALLIES = 200
_LONGEST_COUNTED = 200_000
_OF_THE_DRIVER = ("COMMIT", "ROLLBACK", "ALTER SESSION SET AUTOCOMMIT")


def note_statement(
    journal: Journal,
    driver: Driver,
    connection: Any,
    sql: object,
    parameters: object = None,
    *,
    file: str | None = None,
    state: TransactionState | None = None,
    cursor: object = None,
) -> None:
    """Call this once the statement has succeeded. It never raises.

    Give the `cursor` if its `rowcount` is that of this statement.
    """
    session = journal.sessions.get(id_of(connection))
    if session is not None and file is None and _is_a_repeat(session, driver, connection, sql):
        return
    if not is_watching():
        return
    with guarded(f"noting a statement of {driver.package}"):
        # Its patterns take a while to compile, and on Airflow 2 every task has a driver loaded.
        from lineage_compat._integrations.drivers.statements import asks_the_catalogue

        session = session_of(journal, driver, connection)
        text = text_of(sql)
        if text is None:
            note_unobserved(driver.package, f"SQL that was given as a {type(sql).__name__}")
        elif asks_the_catalogue(text):
            session.remember(text, NOTHING)
        elif not journal.size.has_overflowed:
            run = _Run(journal, driver, session, state or driver.state(connection), cursor)
            run.follow(text, parameters, file, has_values=isinstance(sql, bytes | bytearray))


def _is_a_repeat(session: Session, driver: Driver, connection: Any, sql: object) -> bool:
    """The repeats that a wrapper's own glance at `session.known` does not settle."""
    if session.is_ignored:
        return True
    if type(sql) is not str:
        sql = text_of(sql)
        if sql is None:
            return False
    rows = session.last_rows
    entry = session.known.get(sql)
    if entry is None and rows and rows.is_repeated_by(sql):
        entry = session.known.get(rows.text)
    if entry is None:
        entry = session.known_by_shape(sql)
    if isinstance(entry, Covered):
        return not entry.is_undone
    if entry is not None and entry.is_undone:
        with guarded(f"noting a statement of {driver.package}"):
            session.redo(entry)
            session.settle(driver.state(connection))
    return entry is not None


def text_of(sql: object) -> str | None:
    if isinstance(sql, bytes | bytearray):
        return sql.decode(errors="replace")
    if isinstance(sql, str):
        return str.__str__(sql)
    return next(iter(statements(sql)), None)


def session_of(journal: Journal, driver: Driver, connection: Any) -> Session:
    session = journal.session(connection)
    if session.driver is None:
        session.driver, session.kind = driver, session.kind or driver.kind
        session.address = session.address or driver.address(connection)
    return session


class _Run:
    """One text on its way into a session."""

    def __init__(
        self,
        journal: Journal,
        driver: Driver,
        session: Session,
        state: TransactionState,
        cursor: object,
    ) -> None:
        self._journal = journal
        self._cursor = cursor
        self._package = driver.package
        self._session = session
        self._state = state

    def follow(self, given: str, parameters: object, file: str | None, has_values: bool) -> None:
        from lineage_compat._integrations.drivers import values
        from lineage_compat._integrations.drivers.statements import parts_of

        session = self._session
        rows, as_given = values.rows_in(given), given
        if rows is not None:
            session.last_rows, given = rows, rows.text
        text = values.with_places(given, parameters)
        parts = list(parts_of(text, session.kind))
        counts_repeats = self._count_rows(text)
        entry: NotedStatement | Covered | None = None
        for part in parts:
            if part.effect in _STATEMENTS:
                entry = self._add(part, file, has_values)
            else:
                session.control(part)
            if part.commits:
                session.commit()
            elif self._state is TransactionState.autocommit:
                session.settle(self._state)
        session.settle(self._state)
        is_plain = len(parts) == 1 and parts[0].effect is Effect.data and not parts[0].commits
        # One that names a place by a parameter may name another the next time.
        if entry is not None and is_plain and file is None and text == given and not counts_repeats:
            session.remember(given, entry)
            session.remember_shape(as_given, entry)

    def _count_rows(self, text: str) -> bool:
        """Gives whether the statement's next run is to be counted too."""
        from lineage_compat._integrations.drivers.statements import may_write_rows

        journal, kind = self._journal, self._session.kind
        if len(text) > _LONGEST_COUNTED or len(journal.tallies) > _MOST_TALLIES:
            journal.size.doubtful_counts += 1
            return False
        if not may_write_rows(text):
            return False
        key = (shape_of(text), self._package)
        if key not in journal.tallies and is_airflows_own():
            return False
        tally = journal.tallies.setdefault(key, Tally(text, kind, self._package))
        tally.runs += 1
        rows = self._rows_of_the_last_statement()
        if tally.rows is None or rows is None or rows < 0 or tally.runs > _MOST_COUNTED_RUNS:
            tally.rows = None
            return False
        tally.rows += rows
        self._session.count_rows()
        return True

    def _rows_of_the_last_statement(self) -> int | None:
        if self._package == "psycopg":
            # Its `rowcount` is the first statement's, and `nextset` would move the task's cursor.
            results = peek(self._cursor, "_results")
            if not isinstance(results, list):
                return None
            if len(results) > 1:
                return whole_number(results[-1], "command_tuples")
        return whole_number(self._cursor, "rowcount")

    def _add(self, part: Part, file: str | None, has_values: bool) -> NotedStatement | Covered:
        session = self._session
        entry = NotedStatement(part.text, file, has_values, part.effect)
        # Whoever changes a setting, it holds for the task's statements too.
        if part.effect in _SETTINGS:
            return session.add(entry)
        if outer := covering_call():
            if session.covered is None or session.covered.call is not outer:
                # This counts only if that call turns out not to stand for what it did.
                note_unobserved(self._package, f"SQL that {self._package} ran for another library")
                session.covered = Covered(outer)
            return session.covered
        earlier = session.knows(entry)
        if earlier is None:
            if is_airflows_own():
                return NOTHING
            if session.number is None:
                number = self._journal.number(session)
                session.note_again = functools.partial(_note_session, self._package, number)
                session.note_again()
            if part.effect is Effect.definition:
                # Earlier calls must not be given this table's columns as they are at the end.
                _record(self._package, sql=part.text)
        return session.add(entry)


def note_failure(
    journal: Journal,
    driver: Driver,
    connection: Any,
    sql: object,
    parameters: object = None,
    *,
    commits_each: bool = False,
) -> None:
    """Call this when a statement has raised. It wrote nothing, and may have ended a transaction."""
    if not is_watching():
        return
    with guarded(f"noting a failed statement of {driver.package}"):
        from lineage_compat._integrations.drivers.statements import (
            asks_the_catalogue,
            may_write_rows,
            parts_of,
        )

        session = journal.sessions.get(id_of(connection))
        text = text_of(sql) or ""
        if session is not None:
            if session.is_ignored:
                return
            # MySQL commits before it tries a definition.
            if any(part.commits for part in parts_of(text.partition(";")[0], session.kind)):
                session.commit()
            session.fail(driver.state(connection))
        if may_write_rows(text):
            # Some of its rows may have stayed.
            journal.size.doubtful_counts += 1
        if text and not asks_the_catalogue(text):
            # The task's error may echo the values, which are then masked in it.
            arguments = {"sql": text, "parameters": parameters, "autocommit": commits_each}
            record(_watch(driver.package), Call("execute", None, arguments, failed=True))


def note_id(
    journal: Journal, driver: Driver, connection: Any, cursor: object, sql: object, has_failed: bool
) -> None:
    """Note the id that the server gave the cursor's statement, even inside a hook's call."""
    query_id = None
    # A subclass of the task's own may lack what the driver's cursor has.
    with contextlib.suppress(AttributeError):
        query_id = driver.query_id and driver.query_id(cursor)
    if not isinstance(query_id, str) or not is_watching():
        return
    with guarded(f"noting a query's id from {driver.package}"):
        from lineage_compat._integrations.drivers.reading import database_of_session
        from lineage_compat._integrations.drivers.statements import asks_the_catalogue

        session, text = session_of(journal, driver, connection), text_of(sql) or ""
        is_housekeeping = text[:30].upper().startswith(_OF_THE_DRIVER) or asks_the_catalogue(text)
        if session.is_ignored or is_housekeeping or is_airflows_own():
            return
        # After an error on the client's side, the cursor still has the id of the query before.
        is_new = note_query_id(query_id, functools.partial(database_of_session, session), text)
        if has_failed and is_new:
            note_query_failed(query_id)


def note_unobserved(package: str, subject: str) -> None:
    _record(package, unobserved=subject)


def _note_session(package: str, number: int) -> None:
    _record(package, session=number, reading=attempt_state(Journal).readings)


def _record(package: str, **note: object) -> None:
    record(_watch(package), Call(package, None, note))


@functools.cache
def _watch(package: str) -> Watch:
    return Watch(f"{package}:execute", _note, read_note)


def read_note(note: Note, context: ExtractionContext) -> Lineage | None:
    # Airflow imports a driver in every task, and most tasks have nothing to read.
    from lineage_compat._integrations.drivers import reading

    return reading.read_note(note, context)


def _note(call: Call) -> Note:
    kept = ("session", "reading", "sql", "unobserved")
    return {name: call.arguments[name] for name in kept if name in call.arguments}
