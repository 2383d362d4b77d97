"""A session's lineage, worked out at the task's end."""

from __future__ import annotations

import functools
import re
import sys
from collections.abc import Sequence
from typing import Any

import attrs

from lineage_compat import Dataset, DatasetKind, Lineage, Problem, Query
from lineage_compat._integrations.drivers.journal import Journal
from lineage_compat._integrations.drivers.session import (
    MAX_CHARACTERS,
    MAX_STATEMENTS,
    Effect,
    NotedStatement,
    Session,
)
from lineage_compat._integrations.sql_calls import snapshot_database, with_file, without_catalogue
from lineage_compat.databases import Database
from lineage_compat.integrations import ExtractionContext, Note, attempt_state, combined

_OVERFLOW = Problem(
    code="too_many_hook_calls",
    message=f"The task's connections ran over {MAX_STATEMENTS:,} different statements, or over "
    f"{MAX_CHARACTERS:,} characters of them. Lineage comes from the first ones only.",
    fix="Split the task, or state its tables with lineage_compat.report().",
)
_CALL = r"(?i)\b(?:CALL|EXEC|EXECUTE)\s"
_ENDS_IN_COMMIT = r"(?i);\s*COMMIT\s*;\s*END\b[\s\w$;]{0,100}\Z"
_MAY_COMMIT = r"(?i)\b(?:COMMIT|TRUNCATE|ALTER|DROP|RENAME|START\s+TRANSACTION|CREATE\s+TABLE)\b"
_ENGINE = (
    "SELECT 1 FROM information_schema.tables t JOIN information_schema.engines e USING (engine)"
    " WHERE t.table_schema = %s AND t.table_name = %s AND e.transactions = 'NO'"
)


def read_note(note: Note, context: ExtractionContext) -> Lineage | None:
    if "unobserved" in note:
        return context.unobserved(note["unobserved"])
    # Only that integration can tell Airflow's own connections from the task's.
    if (
        "sqlalchemy" in map(str.lower, context.options.disable_integrations)
        and "sqlalchemy" in sys.modules
    ):
        return None
    journal = attempt_state(Journal)
    journal.readings += 1
    parts = []
    if journal.size.has_overflowed:
        parts.append(Lineage(problems=[_OVERFLOW], unknown=True))
    session = journal.numbered.get(note.get("session", -1))
    if session is not None and not session.is_ignored:
        session.has_been_read = True
        parts.append(_read_session(session, context))
    return combined(parts)


def _read_session(session: Session, context: ExtractionContext) -> Lineage:
    assert session.driver is not None
    database = database_of_session(session, context)
    if database is None:
        subject = f"a connection of {session.driver.package} that was made before the task began"
        return context.unobserved(subject, "Connect inside the task.")
    analyze = functools.partial(_analyze, session, database, context)
    if session.driver.read is None:
        return analyze()
    return session.driver.read(session, context, analyze)


def database_of_session(session: Session, context: ExtractionContext) -> Database | None:
    assert session.driver is not None
    hooks = snapshot_database(session.hook, context) if session.hook else None
    if session.address is None:
        return hooks
    connect = session.driver.connect
    own = context.database_at(
        session.address, connect and functools.partial(connect, session.address)
    )
    if hooks is None:
        return attrs.evolve(own, conn_id=session.conn_id)
    # Trino's own look-up can't copy a login, but the hook can log in again.
    open_own = None if session.address.extra.get("has_login") else own.open_catalog
    # The hook gives the server its name. The connection knows best where on it the SQL ran.
    return attrs.evolve(
        own,
        namespace=hooks.namespace,
        conn_id=hooks.conn_id,
        dialect=hooks.dialect or own.dialect,
        open_catalog=open_own or hooks.open_catalog,
    )


def _analyze(session: Session, database: Database, context: ExtractionContext) -> Lineage:
    entries = list(session.entries)
    lineage = tried = _script(entries, database, context)
    own_texts = set(map(_text, entries))
    routines = [query for query in tried.queries if query.text not in own_texts]
    # A procedure may commit, except inside a transaction of PostgreSQL.
    calls = {e for e in entries if session.kind != "postgres" and re.search(_CALL, e.text)}
    calls_commit = bool(routines) and all(re.search(_ENDS_IN_COMMIT, r.text) for r in routines)
    kept = [
        entry
        for entry in entries
        if entry.is_committed or _outlasts(entry, session) or (calls_commit and entry in calls)
    ]
    if len(kept) < len(entries) and tried.outputs:
        committed = _script(kept, database, context)
        lineage = _what_lasted(tried, committed, session, database, context)
        may_commit = calls and any(re.search(_MAY_COMMIT, routine.text) for routine in routines)
        if len(lineage.outputs) < len(tried.outputs) and (session.may_autocommit or may_commit):
            subject = "a transaction that the task did not commit, and that the database may have,"
            lineage = combined([lineage, context.unobserved(subject, "Call commit().")])
    if not (lineage.inputs or lineage.outputs or lineage.problems):
        return Lineage()
    dialect = lineage.queries[0].dialect if lineage.queries else None
    shown = [_shown(entry, dialect, context) for entry in entries if not entry.is_implied]
    return attrs.evolve(lineage, queries=[*shown, *routines])


def _what_lasted(
    tried: Lineage,
    committed: Lineage,
    session: Session,
    database: Database,
    context: ExtractionContext,
) -> Lineage:
    lost = set(tried.outputs).difference(committed.outputs)
    lasting = [dataset for dataset in tried.outputs if dataset.kind is DatasetKind.file]
    if lost and session.kind == "mysql":
        lasting += context.ask(database, functools.partial(_without_transactions, lost)) or []
    return _without_lost_writes(tried, committed, lasting)


def _text(entry: NotedStatement) -> str:
    return with_file(entry.text, entry.file) if entry.file else entry.text


def _outlasts(entry: NotedStatement, session: Session) -> bool:
    """MySQL keeps a temporary table through a rollback. Its other definitions commit."""
    return session.kind == "mysql" and entry.effect is Effect.definition


def _script(
    entries: Sequence[NotedStatement], database: Database, context: ExtractionContext
) -> Lineage:
    texts = list(map(_text, entries))
    return without_catalogue(context.analyze(database, texts)) if texts else Lineage()


def _without_transactions(tables: set[Dataset], catalog: Any) -> list[Dataset]:
    """Those of MySQL's tables whose engine, such as MyISAM, keeps every write."""
    return [
        table
        for table in sorted(tables, key=str)
        if catalog._rows(_ENGINE, table.database, table.table)
    ]


def _without_lost_writes(tried: Lineage, committed: Lineage, lasting: list[Dataset]) -> Lineage:
    """What was read was read. `lasting` are the outputs that no rollback takes back."""
    targets = set(lasting)
    never_made = {d for d in tried.outputs if d.columns} - {*committed.outputs, *targets}

    def existed(dataset: Dataset) -> bool:
        return dataset not in never_made

    rest = Lineage(
        inputs=list(filter(existed, tried.inputs)),
        outputs=lasting,
        edges=[e for e in tried.edges if e.target.dataset in targets and existed(e.source.dataset)],
        definitions=tried.definitions,
        queries=tried.queries,
        problems=[found for found in tried.problems if not Lineage(problems=[found]).complete],
        unknown=tried.unknown,
    )
    # A committed statement may read a table that only the whole script shows to be temporary.
    named = {*tried.inputs, *tried.outputs, *committed.outputs}
    return combined([committed.with_datasets(lambda d: d if d in named else None), rest])


def _shown(entry: NotedStatement, dialect: str | None, context: ExtractionContext) -> Query:
    text = entry.text
    has_values = entry.has_values or attempt_state(Journal).has_mogrified
    if has_values and context.options.sql_text == "full":
        from lineage_compat.sql._redaction import redact

        text = redact(text, dialect, is_secret=lambda _name: False)
    return Query(text=text, dialect=dialect)
