"""The ids that databases gave the task's queries, by which people find them in a query history."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from lineage_compat._integrations.activity import attempt_state, extracting, has_attempt

if TYPE_CHECKING:
    from lineage_compat._databases.definition import Database
    from lineage_compat._integrations.context import ExtractionContext
    from lineage_compat._integrations.hook_snapshot import HookSnapshot

    Source = str | HookSnapshot | Callable[[ExtractionContext], Database | None]

MAX_QUERY_IDS = 200
_MAX_CHARACTERS = 50_000


class NotedQuery(NamedTuple):
    source: Source
    sql: str | None
    dialect: str | None


class QueryIds:
    """One for each attempt."""

    def __init__(self) -> None:
        self.queries: dict[str, NotedQuery] = {}
        self.failed: set[str] = set()
        self.characters = 0


def note_query_id(
    query_id: object, source: Source, sql: str | None = None, dialect: str | None = None
) -> bool:
    """Note the id that a database gave a query of the task's. Gives whether the id is new.

    `source` is the database's namespace, the hook that ran the query, or `source(context)`, which
    gives the `Database` at the task's end. An id that is known keeps its SQL.
    """
    if not isinstance(query_id, str) or not query_id or not (has_attempt() or extracting.get()):
        return False
    state = attempt_state(QueryIds)
    # A driver and then the hook around it tell of one query, and the hook names the server.
    if earlier := state.queries.get(query_id):
        state.queries[query_id] = earlier._replace(
            source=source, dialect=dialect or earlier.dialect
        )
    elif len(state.queries) < MAX_QUERY_IDS:
        if sql and state.characters + len(sql) > _MAX_CHARACTERS:
            sql = None
        state.characters += len(sql or "")
        state.queries[query_id] = NotedQuery(source, sql, dialect)
    return earlier is None


def note_query_failed(query_id: str) -> None:
    """Mark as failed a query whose id `note_query_id` was given."""
    state = attempt_state(QueryIds)
    if query_id in state.queries:
        state.failed.add(query_id)
